/*
 * How a protocol divides a connection's bytes into requests and replies. Each side is read one
 * message at a time. A message is any piece whose size its first bytes give, so the rest of it need
 * not be seen.
 *
 * A name is all that is kept of a request. It must hold nothing that a user could have chosen as
 * data, such as a key, a literal or a token.
 */
#pragma once

#include "base/cursor.h"
#include "base/map.h"

enum {
	REQUEST_NAME_BYTES = 72
};

enum message_status {
	MESSAGE_BAD,
	MESSAGE_INCOMPLETE,
	MESSAGE_READ
};

/* What the connection carries after a message. */
enum message_sequel {
	SEQUEL_SAME,
	SEQUEL_OTHER_PROTOCOL,
	SEQUEL_NO_REQUESTS
};

struct message {
	enum message_status status;
	uint64_t size;
	bool begins_request, ends_reply;
	const char *name;   /* of the request that it belongs to; or NULL */
	const char *detail; /* that the reply's reader is to be given; it must last, or be NULL */
	enum message_sequel sequel;
};

/* The protocol's own. It is all zeroes between requests, and between replies. */
struct message_place {
	uint32_t phase, flags;
	uint64_t count;
};

struct framing {
	struct message_place request, reply;
	struct map statements; /* the verbs of prepared ones */
	uint32_t handshake;
	char name[REQUEST_NAME_BYTES];
};

/* The first and the last bytes of one transfer. The second may be empty. */
struct reply_ends {
	struct cursor head, tail;
	uint64_t size;
};

struct protocol {
	/* Whether a request of its own starts with these bytes. */
	enum message_status (*recognise)(struct cursor bytes);
	struct message (*read_request)(struct framing *framing, struct cursor bytes);
	/* Each of the rest may be NULL. */
	struct message (*read_reply)(struct framing *framing, struct cursor bytes,
				     const char *detail);
	/* For a reply that cannot be read in order. */
	bool (*ends_reply)(struct framing *framing, struct reply_ends ends, const char *detail);
	/* Whether a server's transfer is no part of any reply. */
	bool (*is_aside)(struct reply_ends ends);
	bool (*is_greeting)(struct cursor bytes);
	bool hides_framing; /* so only the turns tell its requests apart */
};

extern const struct protocol protocol_http, protocol_redis, protocol_postgres, protocol_mysql,
	protocol_tls;

static inline struct message message_of_size(uint64_t size)
{
	return (struct message){ MESSAGE_READ, size };
}

/* Takes a line, and returns it without its end. The result has failed if there is no end. */
static inline struct cursor take_line(struct cursor *bytes)
{
	const uint8_t *end =
		cursor_left(bytes) ? memchr(bytes->at, '\n', cursor_left(bytes)) : NULL;
	struct cursor line = { .failed = true };

	if (end) {
		line = cursor_take(bytes, (size_t)(end - bytes->at) + 1);
		line.end -= end > line.at && end[-1] == '\r' ? 2 : 1;
	}
	return line;
}

static inline bool bytes_start_with(struct cursor bytes, const char *text)
{
	return cursor_left(&bytes) >= strlen(text) && memcmp(bytes.at, text, strlen(text)) == 0;
}

static inline bool bytes_end_with(struct cursor bytes, const char *text, size_t size)
{
	return cursor_left(&bytes) >= size && memcmp(bytes.end - size, text, size) == 0;
}
