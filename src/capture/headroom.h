/* When the recorder shares a cgroup's memory limit with the program, the recorder gives way. */
#pragma once

#include "kernel/memory_limits.h"

struct headroom {
	struct memory_limits limits; /* none unless they are shared */
	uint64_t check_ns;
	bool writes_to_memory;
};

/* Makes the recorder the OOM killer's first choice, if the two share a limit. Fork the program
 * first. */
void headroom_volunteer(pid_t program);
/* The same, under any limit. */
void headroom_be_first_victim(void);

/* The path is that of the recording, or NULL. */
void headroom_init(struct headroom *headroom, pid_t program, const char *path);
/* Whether the recording should end, to leave the memory to the program. Call it often. */
bool headroom_is_gone(struct headroom *headroom, uint64_t recorded_bytes, uint64_t now_ns);
void headroom_free(struct headroom *headroom);
