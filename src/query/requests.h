/* Finds the requests that were under way in some span of time, without holding them all. */
#pragma once

#include "event/request.h"
#include "store/reader.h"

/* For one to an upstream, the traced program is the client. */
struct request {
	uint64_t start_ns, end_ns;
	uint64_t read_ns;    /* its first transfer: the server's read, or the client's write */
	uint64_t whole_ns;   /* its last */
	uint64_t reply_ns;   /* the first of its reply; the end if there was none */
	uint64_t arrived_ns; /* of an upstream's reply, at the client; otherwise the end */
	const char *peer;    /* escaped */
	uint32_t schema, connection;
	uint32_t tid, first_tid;
	bool is_upstream, is_unsure, is_closed, is_unfinished;
	bool has_reply; /* or a part of one */
};

struct request_list {
	ARRAY(struct request) list;
};

/* Set the reader, and leave the rest zero. It reads the recording when it is first asked. */
struct request_index {
	struct store_reader *reader;
	ARRAY(struct request_chunk) chunks;
	struct map peers;
	bool is_built;
};

/* Adds those of one process, or of all if the pid is 0. Their peers last as long as the index. */
void request_index_find(struct request_index *index, uint32_t pid, uint64_t from_ns, uint64_t to_ns,
			struct request_list *found);
void request_index_free(struct request_index *index);
