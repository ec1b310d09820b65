/* Where some time went, and the evidence for each part. */
#pragma once

#include "event/catalog.h"
#include "view/why/sampled_places.h"
#include "view/why/stretches.h"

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
	size_t portion;		   /* 1 + its index; or 0 */
	const struct task *thread; /* whose time it was */
	const char *function;	   /* that ran */
	uint32_t function_id;	   /* where it was sampled, that of its busiest line */
	uint64_t function_id_ns;
	unsigned marks; /* enum name_mark */
	const char *syscall, *remark;
	char *file, *peer, *device;
	uint64_t requests, request_bytes; /* of a disk */
	uint64_t retransmits;
	char *task_name; /* of the task that held the CPU, woke the thread, or is the upstream */
	uint32_t tid;
	bool is_idle;	 /* the thread waited for work, by all appearances */
	bool is_unknown; /* the time was not recorded, or is weft's doing */
	bool is_wefts;
	bool is_for_task; /* in PART_LOCK: the syscall takes no lock, but waits for another task */
	/* Of a language's runtime, such as "the GIL". The task is then the one that held it. */
	const char *lock;
	bool is_only_lock; /* so it does not matter which function wanted it */
	struct stretches held;
	/* Of the longest wait. */
	uint64_t from_ns, to_ns;
	struct shown_stack stack;
	struct shown_stack waker_stack; /* of a language's frames, as it woke the thread */
	struct explanation *waker;	/* what that task did meanwhile; or NULL */
};

/* The parts say what a thread was doing. A portion says for whom. */
enum portion_kind {
	PORTION_OWN,
	PORTION_QUEUED,	  /* its thread worked for other requests, or for none */
	PORTION_UPSTREAM, /* it waited for the reply of another server */
	PORTION_SERVING,  /* of a thread: it worked for these requests, or for none */
	PORTION_PROCESS,  /* of a critical path */
	PORTION_KINDS
};

struct portion {
	enum portion_kind kind;
	const char *name;	 /* of the requests; NULL for none, and "" for several */
	const char *peer;	 /* if they had only one; or NULL */
	const struct task *task; /* NULL for several processes */
	char *command;		 /* of a process, or the program of several; or NULL */
	uint64_t count, ns;	 /* the first is of requests or processes */
};

/* What the recording lacks. */
enum doubt {
	DOUBT_NO_SCHEDULING = 1,
	DOUBT_NO_SYSCALLS = 2,
	DOUBT_NOT_KEPT = 4,
	DOUBT_UNTRACED_WAKER = 8,
	DOUBT_NO_CALLS = 16,
	DOUBT_UNKNOWN_WAIT = 32,
	DOUBT_BOUNDARY = 64,
	DOUBT_PIPELINED = 128,
	DOUBT_OWNER = 256,
	DOUBT_CLOSED = 512,
	DOUBT_UNFINISHED = 1024,
};

struct explanation {
	const struct task *task;
	uint64_t from_ns, to_ns;
	uint64_t skipped_ns; /* between those two: time that it is not about */
	uint64_t parts[PART_COUNT];
	ARRAY(struct evidence) evidence; /* the longest first, once it is finished */
	struct map by_key;
	ARRAY(struct portion) portions; /* if there are any, they add up as the parts do */
	uint32_t innermost;		/* the frame of the call itself; or 0 */
	struct shown_stack callers;	/* at the start */
	struct shown_stack last_stack;	/* these four are of the end */
	const char *last_syscall, *last_request;
	bool ends_on_socket;
	uint64_t *calls; /* made in that time, by function */
	struct sampled_places places;
	uint32_t doubts; /* also those of its wakers */
	/* Of a critical path: the runs of one program, if together they far outweigh any one. */
	struct {
		uint64_t count, ns;
		const struct task *longest;
	} series;
	/* Of a request. */
	const char *request, *peer;
	struct {
		uint64_t count, longest_ns;
		const char *name; /* of the longest */
	} held_up;		  /* the requests that were queued behind it */
};

struct explanation *explanation_create(const struct catalog *catalog, const struct task *task,
				       uint64_t from_ns, uint64_t to_ns);
/* Takes its texts, and joins it to any of the same thing. */
void explanation_add(struct explanation *explanation, struct evidence *evidence);
/* Returns what the evidence of that portion must have in `portion`. It takes the command. */
size_t explanation_add_portion(struct explanation *explanation, struct portion portion);
/* Moves the evidence of one into a portion of the other, and destroys the first. */
void explanation_absorb(struct explanation *into, size_t portion, struct explanation *from,
			const struct catalog *catalog);
void explanation_finish(struct explanation *explanation);
void explanation_destroy(struct explanation *explanation);
void evidence_free(struct evidence *evidence);

/* Of the largest kind, the largest portion; or NULL. It sets the time of that kind. */
const struct portion *explanation_main_portion(const struct explanation *explanation,
					       uint64_t *kind_ns);
/* The longest evidence of the longest part, within a portion if that is not NULL; or NULL. */
const struct evidence *explanation_main_evidence(const struct explanation *explanation,
						 const struct portion *portion);
/* The time that weft added, if that is enough to speak of; or 0. */
uint64_t explanation_wefts_ns(const struct explanation *explanation);
unsigned explanation_percent(const struct explanation *explanation, uint64_t ns);

static inline uint64_t explanation_ns(const struct explanation *explanation)
{
	return explanation->to_ns - explanation->from_ns - explanation->skipped_ns;
}

static inline const struct portion *evidence_portion(const struct explanation *explanation,
						     const struct evidence *evidence)
{
	return evidence->portion ? &explanation->portions.items[evidence->portion - 1] : NULL;
}

extern const char *const part_names[PART_COUNT], *const portion_names[PORTION_KINDS];
