/* Follows the traced processes' connections by the records of their transfers. */
#pragma once

#include "bpf/records.h"
#include "source/requests/request_events.h"

/* Set the first two members of `events`, and leave the rest zero. Times are the kernel's. */
struct connections {
	struct request_events events;
	struct map by_inode;
	uint64_t tended_ns;
	uint64_t late_ns; /* when a client was last seen to wait long for its reply */
};

void connections_take(struct connections *connections, const struct tasks_transfer *record,
		      size_t size);
/* Call it when every record from before `now_ns` has been taken. It works only when that is due. */
void connections_tend(struct connections *connections, uint64_t now_ns);
/* After a loss of records, no request that is open can be trusted. */
void connections_forget(struct connections *connections);
/* Writes the requests that are still open. */
void connections_finish(struct connections *connections, uint64_t now_ns);
void connections_free(struct connections *connections);
