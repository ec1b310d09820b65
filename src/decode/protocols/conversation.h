/* Pairs the requests on one connection with their replies. It keeps no bytes but a message's start.
 */
#pragma once

#include "base/buffer.h"
#include "decode/protocols/protocol.h"

/* When a thread read or wrote something. */
struct moment {
	uint64_t time_ns;
	uint64_t arrived_ns; /* when what it read had come; otherwise the same time */
	uint32_t tid;
};

struct transfer {
	struct moment moment;
	uint64_t opened_ns;	 /* of the connection, in its first transfer; or 0 */
	struct reply_ends bytes; /* of a request too; the head may be any part of the size */
	bool is_reply;
};

enum exchange_ending {
	EXCHANGE_ANSWERED,
	EXCHANGE_CLOSED,     /* its connection was, before the whole reply */
	EXCHANGE_UNFINISHED, /* at the end of the recording */
};

/* A request and its reply. */
struct exchange {
	struct moment first,
		last; /* transfers; the second is of the request until the reply begins */
	uint64_t whole_ns,
		reply_ns; /* of the request's last transfer, and the reply's first or 0 */
	uint64_t request_bytes, reply_bytes;
	const char *detail;
	enum exchange_ending ending;
	bool is_unsure; /* of where it begins or ends */
	char name[REQUEST_NAME_BYTES];
};

typedef void exchange_function(void *context, const struct exchange *exchange);

/* One direction. */
struct message_stream {
	struct buffer start;  /* of a message that is not complete yet */
	struct moment moment; /* when that began */
	uint64_t left;	      /* of the message in hand */
	struct message message;
	bool is_lost; /* where its messages begin is not known */
};

/* Set the first three, and leave the rest zero. */
struct conversation {
	exchange_function *take; /* each one, as it ends */
	void *context;
	const char *plain_name; /* for a request in no known protocol */

	const struct protocol *protocol; /* or NULL */
	struct framing framing;
	struct message_stream requests, replies;
	ARRAY(struct exchange) open; /* oldest first, from `first_open` on */
	size_t first_open;
	struct moment
		last_reply; /* while the replies are lost: this is the end of all that have begun */
	uint64_t latest_ns, queued_since_ns;
	uint64_t transfers, begun, answered;
	bool is_recognised, is_ignored, had_handshake;
};

void conversation_take(struct conversation *conversation, const struct transfer *transfer);
/* Ends the replies that have no known end, if nothing has been added to them for a while. */
void conversation_tend(struct conversation *conversation, uint64_t now_ns);
/* Ends all that are open, and frees. `now_ns` is the last time at which they were known to be. */
void conversation_end(struct conversation *conversation, enum exchange_ending ending,
		      uint64_t now_ns);
/* Frees, and tells of none. */
void conversation_free(struct conversation *conversation);

static inline bool conversation_is_waiting(const struct conversation *conversation)
{
	return conversation->first_open < conversation->open.count;
}

/* Whether a new one would know as much of what comes next. */
bool conversation_is_blank(const struct conversation *conversation);
