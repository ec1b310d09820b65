/*
 * One end of a stream between two wefts. It is framed as a recording is: a header, and then chunks.
 * The two ends' own messages are chunks of other kinds, which are not compressed. Nothing blocks.
 * docs/wire.md is the specification.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "store/format.h"

enum {
	LINK_FRAME_LIMIT = 4 << 20,
	LINK_GREETING_LIMIT = 4096,
	LINK_ID_BYTES = 16
};

enum message_kind {
	MESSAGE_START = 0, /* stands for a recording's header */
	MESSAGE_HELLO = 0x100,
	MESSAGE_CHALLENGE,
	MESSAGE_PROOF,
	MESSAGE_WELCOME,
	MESSAGE_REFUSAL,
	MESSAGE_STORED,
	MESSAGE_PING,
	MESSAGE_PONG,
	MESSAGE_MARK,
};

/* It is valid until the link is next filled. */
struct message {
	struct chunk_header header;
	struct cursor payload, whole;
};

struct link {
	int fd;
	bool is_socket, is_file; /* the end of a file is no failure, since it may grow */
	int failure;		 /* the first; -EPIPE if the other end has closed */
	const char *fault;	 /* what was wrong with its bytes; or NULL */
	bool has_started, has_sent;
	uint32_t frame_limit;
	uint64_t heard_ns;
	struct buffer in, out;
	size_t taken, sent;
};

/* It takes the descriptor. */
void link_open(struct link *link, int fd);
void link_close(struct link *link);

void link_put_start(struct link *link);
/* The payload may be NULL. */
void link_put(struct link *link, enum message_kind kind, uint64_t first, uint64_t last,
	      const struct buffer *payload);
/* Each returns whether any bytes moved. */
bool link_flush(struct link *link);
bool link_fill(struct link *link);
/* Flushes, waits until there is something to read or room to write, and fills. */
void link_exchange(struct link *link, uint64_t timeout_ns);

/* Returns false if no whole message is there, or if there is a fault. */
bool link_next(struct link *link, struct message *message);
/* Clears a fault, and drops what comes before the next start. Returns whether that is there. */
bool link_find_start(struct link *link);
/* Why it failed. */
const char *link_cause(const struct link *link);

static inline size_t link_unsent_bytes(const struct link *link)
{
	return link->out.size - link->sent;
}

/* What has been read and not yet taken. */
static inline struct cursor link_unread(const struct link *link)
{
	return cursor_over(link->in.data ? link->in.data + link->taken : NULL,
			   link->in.size - link->taken);
}
