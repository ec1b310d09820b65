/* The limits that a process's memory cgroup and its ancestors set, in either version of cgroups. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"

struct memory_limit {
	char *directory;
	uint64_t bytes;
};

struct memory_limits {
	ARRAY(struct memory_limit) levels; /* only the cgroups that have a limit */
	bool is_version_1;
};

struct memory_room {
	uint64_t limit_bytes; /* the lowest */
	uint64_t free_bytes;  /* the least; file pages that the kernel can drop count as free */
};

/* Replaces what it had. A process that has ended has none. */
void memory_limits_find(struct memory_limits *limits, pid_t pid);
/* Reads how things stand now. With no limit, both numbers are UINT64_MAX. */
struct memory_room memory_limits_room(const struct memory_limits *limits);
/* Whether memory that is charged to one counts against a limit of the other. */
bool memory_limits_overlap(const struct memory_limits *a, const struct memory_limits *b);
/* The lowest limit that the process shares with this one; or 0. */
uint64_t memory_shared_limit_bytes(pid_t pid);
void memory_limits_free(struct memory_limits *limits);

/* What one kind of weft's buffers may take. It is little, since the program may be about to grow.
 */
uint64_t memory_room_share_bytes(struct memory_room room);
/* The same, under this process's own limits. */
uint64_t memory_own_share_bytes(void);
