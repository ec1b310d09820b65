/* Where one thread's time went in a span of time, and the evidence for each part. */
#pragma once

#include "event/catalog.h"

enum part {
	PART_CPU,
	PART_RUNQUEUE,
	PART_DISK,
	PART_NETWORK,
	PART_LOCK,
	PART_SLEEP,
	PART_OTHER,
	PART_COUNT
};

enum {
	SHOWN_STACK_LIMIT = 32,
	CHAIN_LIMIT = 6
};

/* Innermost first. */
struct shown_stack {
	uint32_t functions[SHOWN_STACK_LIMIT];
	uint32_t count;
};

/* Time that went to one thing. Its texts are escaped, and each may be NULL. */
struct evidence {
	enum part part;
	uint64_t key; /* the same for the same thing in another call */
	uint64_t ns, waits;
	const char *function; /* that ran */
	uint32_t function_id; /* where it was sampled, that of its busiest line */
	uint64_t function_id_ns;
	unsigned marks; /* enum name_mark */
	const char *syscall, *remark;
	char *file, *peer, *device;
	uint64_t requests, request_bytes;
	char *task_name; /* of the task that held the CPU, or that woke the thread */
	uint32_t tid;
	bool is_idle;	  /* the thread waited for work, by all appearances, or for weft */
	bool is_for_task; /* in PART_LOCK: the syscall takes no lock, but waits for another task */
	/* Of the longest wait. */
	uint64_t from_ns, to_ns;
	struct shown_stack stack;
	struct explanation *waker; /* what that task did meanwhile; or NULL */
};

/* What the recording lacks. */
enum doubt {
	DOUBT_NO_SCHEDULING = 1,
	DOUBT_NO_SYSCALLS = 2,
	DOUBT_NOT_KEPT = 4,
	DOUBT_UNTRACED_WAKER = 8,
	DOUBT_NO_CALLS = 16,
	DOUBT_UNKNOWN_WAIT = 32,
};

struct explanation {
	const struct task *task;
	uint64_t from_ns, to_ns;
	uint64_t parts[PART_COUNT];
	ARRAY(struct evidence) evidence; /* the longest first */
	uint32_t innermost;		 /* the frame of the call itself; or 0 */
	struct shown_stack callers;	 /* at the start */
	struct shown_stack last_stack;	 /* these three are of the end */
	const char *last_syscall;
	bool ends_on_socket;
	uint64_t *calls; /* made in that time, by function */
	uint32_t doubts; /* also those of its wakers */
};

void explanation_destroy(struct explanation *explanation);
void evidence_free(struct evidence *evidence);

extern const char *const part_names[PART_COUNT];
