/*
 * The context switches, execs and exits in a uftrace.data, which are perf_event records in a file
 * for each CPU.
 */
#pragma once

#include "base/map.h"
#include "import/uftrace/info.h"

enum uftrace_switch_kind {
	SWITCH_IN,
	SWITCH_BLOCKED,
	SWITCH_PREEMPTED,
	SWITCH_EXEC,
	SWITCH_RENAME,
	SWITCH_EXIT
};

struct uftrace_switch {
	uint64_t key; /* the thread */
	uint64_t time_ns;
	uint16_t cpu;
	enum uftrace_switch_kind kind;
	char name[17]; /* that an exec or a rename gave the thread */
};

struct uftrace_switches {
	ARRAY(struct uftrace_switch) switches; /* by thread, then time */
	uint64_t shortest_ns;
};

void uftrace_switches_read(struct uftrace_switches *all, const struct uftrace_info *info);
void uftrace_switches_free(struct uftrace_switches *all);

/* The index of a thread's first switch, or of a later thread's. */
size_t uftrace_switches_first(const struct uftrace_switches *all, uint32_t tid);

/* Writes the exit at `index`, or the stay off the CPU that begins there, if it is either. */
void uftrace_switches_write(const struct uftrace_switches *all, size_t index,
			    struct pipeline *pipeline);
