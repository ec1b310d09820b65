/* Where one thread's time went in a span of time, and the evidence for each part. */
#pragma once

#include "query/reading.h"
#include "view/why/source_lines.h"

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
	const char *syscall, *remark;
	char *file, *peer, *device;
	uint64_t requests, request_bytes;
	char *task_name; /* of the task that held the CPU, or that woke the thread */
	uint32_t tid;
	bool is_idle;	  /* the thread waited for work, by all appearances */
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

/* A span of time in which something is missing. */
struct blind_spot {
	uint64_t from_ns, to_ns;
	char *text; /* of a loss; NULL between windows */
	uint64_t count;
	uint32_t tid; /* or 0 for any */
	bool hides_waits;
	uint32_t host; /* its index */
};

struct explainer {
	struct reading *reading;
	ARRAY(struct blind_spot) blind_spots;
	struct source_lines *lines;
	char **schema_names; /* short and escaped */
};

void explainer_init(struct explainer *explainer, struct reading *reading);
void explainer_free(struct explainer *explainer);
/* Whether a task's host has events of a class. */
bool explainer_has(const struct explainer *explainer, uint32_t tid, enum event_class class);

/* Stacks leave out the `depth` frames around the call. */
struct explanation *explain(const struct explainer *explainer, const struct task_chunks *chunks,
			    uint64_t from_ns, uint64_t to_ns, uint32_t depth);
/* Explains the longest waits by what their wakers did, and so on. */
void explanation_follow_wakers(const struct explainer *explainer, struct explanation *explanation);
void explanation_destroy(struct explanation *explanation);
void evidence_free(struct evidence *evidence);

extern const char *const part_names[PART_COUNT];
