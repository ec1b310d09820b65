/*
 * Every event but a call. Its schema travels with the recording, so a view can show an event of a
 * kind that it has never heard of.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	EVENT_FIELD_LIMIT = 16,
	EVENT_NO_CPU = -1
};

/* The events of one task and one class come in time order, and their spans do not overlap. */
enum event_class {
	EVENT_LOSS,    /* something was not recorded; no filter hides it */
	EVENT_NOTE,    /* something that the reader must know, such as a fatal signal */
	EVENT_TASK,    /* a task began, ran a new program or ended */
	EVENT_SYSCALL, /* the last field is the result */
	EVENT_SCHED,   /* time off the CPU */
	EVENT_PROGRAM, /* an SDT probe, or a reading that a trigger took */
	EVENT_TRACEPOINT,
	EVENT_FAULT,
	EVENT_SIGNAL,	/* one was delivered, or the task ended */
	EVENT_SAMPLE,	/* of a stack */
	EVENT_TALLY,	/* sums for a summary */
	EVENT_BRANCHES, /* its stack holds the two ends of each */
	EVENT_COUNTER,
	EVENT_DISK,	/* of a disk, at its end; these overlap, so they are not spans */
	EVENT_MARK,	/* an application's instant */
	EVENT_ASYNC,	/* either end of an application's span that does not nest; the first field
			   pairs them */
	EVENT_CALL,	/* made from a frame, for a selector; this is never stored */
	EVENT_REQUEST,	/* that a traced server answered; see event/request.h */
	EVENT_UPSTREAM, /* a request that a traced program made */
	EVENT_CAUSE,	/* of a wait; see event/wait_cause.h */
	EVENT_CLASS_LIMIT = 32,
};

/* A bit for each class. */
#define EVENT_CLASSES_HIDEABLE (UINT32_MAX << EVENT_TASK)

enum field_type {
	FIELD_UNSIGNED,
	FIELD_SIGNED,
	FIELD_TEXT,
};

struct field {
	const char *name;
	enum field_type type;
	const char *format; /* how to show it, such as "hex"; empty or unknown means plainly */
};

/*
 * What views need to know about an event beyond its class. A recording does not store these:
 * decode/schema_traits.c gives them to each schema that is loaded.
 */
enum schema_trait {
	TRAIT_TASK_EXIT = 1 << 0,
	TRAIT_TASK_EXEC = 1 << 1,
	TRAIT_MAJOR_FAULT = 1 << 2,
	TRAIT_LOG = 1 << 3,  /* an application's message, which is the first field */
	TRAIT_MEAN = 1 << 4, /* a counter whose points are each the mean of an interval */
	/* Of a syscall. decode/signatures.txt says what each means, and which syscalls have it. */
	TRAIT_SLEEP = 1 << 5,
	TRAIT_LOCK = 1 << 6,
	TRAIT_TASK_WAIT = 1 << 7,
	TRAIT_POLL = 1 << 8,
	TRAIT_IDLE = 1 << 9,
	TRAIT_DISK = 1 << 10,
	TRAIT_ASYNC_IO = 1 << 11,
	TRAIT_POLL_LIST = 1 << 12,
	TRAIT_EXEC = 1 << 13,
	TRAIT_RESTART = 1 << 14,
};

struct schema {
	uint32_t id; /* set by the store */
	const char *name;
	uint32_t class; /* an enum event_class */
	bool is_span;
	uint32_t field_count;
	struct field fields[EVENT_FIELD_LIMIT];
	/* For pull=: where its events come from, and the host's name. Neither is stored. */
	const char *pulled_from, *origin;
	/* For a call: more names that selectors know it by, each ended by a newline; or NULL. */
	const char *other_names;
	uint32_t traits; /* of enum schema_trait */
};

struct value {
	uint64_t number; /* for text, its size */
	const char *text;
};

enum event_flags {
	EVENT_UNFINISHED = 1, /* it had not ended when the task or the recording did */
	EVENT_UNSTARTED = 2,  /* it was under way when the recording began */
	EVENT_UNDER_WAY = 4,  /* it has only begun, and will be told again; this is never stored */
	EVENT_FOR_WEFT = 64,  /* a wait that the untraced program would not have had */
	EVENT_HELD = 128,     /* weft had stopped the task, which would have been waiting anyway */
};

struct event {
	const struct schema *schema;
	uint64_t time_ns, duration_ns;
	uint32_t tid;
	int32_t cpu;
	uint32_t flags;
	struct value values[EVENT_FIELD_LIMIT];
	struct value stack; /* see event/stack.h; or empty */
};

/* The fields of the events that views understand, in order. */
enum {
	LOSS_COUNT,
	LOSS_WHAT,
	LOSS_REASON,
	LOSS_SPREAD_NS
};
enum {
	SCHED_STATE,
	SCHED_NEXT_TID,
	SCHED_NEXT_NAME,
	SCHED_WOKEN_NS, /* one more than the time from the start to the wake-up; 0 if none was seen
			 */
	SCHED_WAKER_TID,
	SCHED_WAKER_NAME,
	SCHED_CPU_AFTER,
	SCHED_PRIORITY,
	SCHED_HOLDER_TID, /* of the task that had its CPU longest while it was ready */
	SCHED_HOLDER_NAME,
	SCHED_HELD_NS,
	SCHED_FIELD_COUNT,
	SCHED_FUNCTION = SCHED_FIELD_COUNT, /* of the kernel, in which it waits; only schema_blocked
					       has it */
};

enum {
	FAULT_IP,
	FAULT_FUNCTION, /* "NAME+0xOFFSET"; or empty */
	FAULT_MODULE,
	FAULT_ADDRESS,
	FAULT_MAPPING, /* empty if nothing is known to be mapped there */
	FAULT_PLACE,   /* in the mapping: a symbol, or an offset in its file */
	FAULT_KIND, /* d or x for data or code, or ?; then k or . for the kernel or the program */
	FAULT_FIELD_COUNT,
};
enum {
	SAMPLE_PERIOD,	 /* 0 for a wait, which counts by its time alone */
	SAMPLE_WEIGHT_NS /* the time that it stands for; 0 if that is not known */
};
enum {
	COUNTER_VALUE, /* in thousandths */
	COUNTER_UNIT,
	COUNTER_SCOPE,	  /* host, process or thread; the event's task says which */
	COUNTER_GROUP,	  /* what it belongs to there, such as a disk; or empty */
	COUNTER_INSTANCE, /* tells groups of one name apart */
	COUNTER_KIND, /* level (of the interval before), sample, total (since the start) or change
			 (since the last) */
	COUNTER_FIELD_COUNT,
};
enum {
	DISK_DEVICE,
	DISK_OPERATION,
	DISK_BYTES,
	DISK_SECTOR,
	DISK_ERROR,
	DISK_QUEUE_NS,
	DISK_SERVICE_NS,
	DISK_TOTAL_NS,
	DISK_ATTEMPT_NS, /* since it was last issued */
	DISK_FIELD_COUNT,
};
enum {
	SAVED_REASON,
	SAVED_NAME, /* of the event that matched; or empty */
	SAVED_START_NS,
	SAVED_DURATION_NS,
};

enum {
	TALLY_NAME, /* of the events' schema; empty for time on the CPU */
	TALLY_ERRNO,
	TALLY_COUNT,
	TALLY_TOTAL_NS,
	TALLY_LEAST_NS,
	TALLY_MOST_NS,
	TALLY_SQUARES_LOW, /* the sum of the squares, in two words */
	TALLY_SQUARES_HIGH,
	TALLY_FIELD_COUNT,
};

/* Bits of SCHED_STATE, as the kernel has them. A new task has not run yet. */
enum {
	SCHED_STATE_RUNNABLE = 0,
	SCHED_STATE_UNINTERRUPTIBLE = 2,
	SCHED_STATE_STOPPED = 4 | 8,
	SCHED_STATE_NEW = 0x800
};

extern const struct schema schema_loss, schema_killed, schema_task_exit, schema_task_exec,
	schema_schedule, schema_preempted, schema_major_fault, schema_minor_fault, schema_exit,
	schema_sample, schema_tally, schema_branches, schema_counter, schema_disk_request,
	schema_blocked, schema_async_end, schema_dropped, schema_saved, schema_syscall_hooks;

/* What follows the "SYSTEM:" of its name. */
const char *schema_own_name(const struct schema *schema);
/* The name in a list of events, where a syscall or a request has only its own. */
const char *schema_short_name(const struct schema *schema);
/* Whether it is a tracepoint or a probe in the kernel, and not a uprobe or a USDT probe. */
bool schema_probes_kernel(const struct schema *schema);
/* Whether it holds the id of a thread or a process. */
bool field_names_task(const struct field *field);
struct value value_of_text(const char *text);
bool value_is(struct value value, const char *text);
/* A copy that is safe to print. The caller frees it. */
char *value_escaped(struct value text);

/*
 * `what` is a plural, such as "calls". They were lost in the `spread_ns` from `time_ns`. A count of
 * 0 means that they could not be counted.
 */
struct event event_loss(uint32_t tid, uint64_t time_ns, uint64_t spread_ns, uint64_t count,
			const char *what, const char *reason);

/* Whether the event has at least the fields of a schema above, with their types. */
bool event_is(const struct event *event, const struct schema *known);

/* The time from the recorder's letting go to the task's first run, which only marks that run. */
static inline bool event_is_wait_for_weft(const struct event *event)
{
	return event->schema->class == EVENT_SCHED && (event->flags & EVENT_UNSTARTED);
}

static inline bool event_ends_async(const struct event *event)
{
	return event_is(event, &schema_async_end) && event->schema->field_count == 1;
}

/* Whether the kernel writes a record for each. */
static inline bool event_class_is_kernels(uint32_t class)
{
	return class == EVENT_SYSCALL || class == EVENT_SCHED || class == EVENT_TRACEPOINT ||
	       class == EVENT_FAULT || class == EVENT_DISK || class >= EVENT_REQUEST;
}
