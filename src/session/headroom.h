/*
 * Watches a cgroup's memory limit that the recorder shares with the program, so that the recorder
 * can free memory or stop first.
 */
#pragma once

#include "kernel/memory_limits.h"

struct headroom {
	struct memory_limits limits;	 /* none unless they are shared */
	uint64_t checked_ns, free_bytes; /* at the last check */
	bool writes_to_memory;
};

enum headroom_state {
	HEADROOM_ENOUGH,
	HEADROOM_SHORT, /* BPF should go now, since the kernel is slow to free it */
	HEADROOM_GONE,	/* the recording should end */
};

/* Makes the recorder the OOM killer's first choice, if the two share a limit. Fork the program
 * first. */
void headroom_volunteer(pid_t program);
/* The same, under any limit. */
void headroom_be_first_victim(void);

/* False if the two share a limit, and so little is free that BPF would have to go at once. */
bool headroom_admits_bpf(pid_t program);

/* The path is that of the recording, or NULL. */
void headroom_init(struct headroom *headroom, pid_t program, const char *path);
/* Call it often. Between its checks of the cgroup it finds enough. */
enum headroom_state headroom_check(struct headroom *headroom, uint64_t recorded_bytes,
				   uint64_t now_ns);
void headroom_free(struct headroom *headroom);
