/* An instant that says more of a wait. It lies inside that wait, or in the syscall around it. */
#pragma once

#include "event/event.h"

enum {
	WAIT_CAUSE_KIND,    /* one of wait_cause_names */
	WAIT_CAUSE_SUBJECT, /* the descriptor that became ready, or the peer of a retransmit */
	WAIT_CAUSE_NS,	   /* of a pause; or for how long a cgroup was throttled, on all its CPUs */
	WAIT_CAUSE_HOLDER, /* only schema_runtime_lock has it */
};

/* The first are as in bpf/records.h. */
enum wait_cause {
	WAIT_NO_CAUSE,
	WAIT_READY,
	WAIT_RETRANSMIT,
	WAIT_THROTTLED,
	WAIT_MAJOR_FAULT,
	WAIT_RECLAIM,
	WAIT_WRITEBACK,
	WAIT_RUNTIME_LOCK, /* the subject names it, such as "the GIL" */
	WAIT_WOKEN,	   /* its stack is the waker's */
	WAIT_SENT,	   /* in no wait: its stack has sent something to another server */
	WAIT_PAUSED,	   /* by its runtime; the subject of a thread's is one of the next two */
	WAIT_CAUSE_COUNT
};

#define PAUSE_FOR_COLLECTION "garbage collection"
#define PAUSE_AT_SAFEPOINT "safepoint"

extern const struct schema schema_wait_cause, schema_runtime_lock;
extern const char *const wait_cause_names[WAIT_CAUSE_COUNT];

/* Takes any event. */
enum wait_cause wait_cause_of(const struct event *event);
