/* What turning records into events needs, and the part of an event that any record's head gives. */
#pragma once

#include "decode/syscall_event.h"
#include "event/clock.h"
#include "pipeline/sink.h"
#include "source/goroutines/goroutines.h"
#include "source/requests/connections.h"
#include "source/sampler/mappings.h"
#include "source/stacks.h"
#include "source/tasks/options.h"

struct task_records {
	const struct event_sink *sink;
	const struct tasks_options *options;
	int64_t clock_offset_ns; /* of the recorder's time namespace */
	struct syscall_decoder syscalls;
	struct map entries;    /* the latest record of each task's entry to a syscall */
	struct buffer *untold; /* one of them, in case its exit comes next */
	struct map disks;      /* their names */
	struct symbol_options space_options;
	struct mappings mappings;
	struct stacks stacks;
	struct buffer stack_memory;
	struct connections connections;
	struct goroutines goroutines;
	uint32_t first_tid; /* on whose timeline goes what belongs to no task */
};

/* The values are left as they are, since most events use few. */
static inline void begin_event(struct event *event, const struct task_records *records,
			       const struct tasks_head *head, const struct schema *schema)
{
	event->schema = schema;
	event->time_ns = head->start_ns + (uint64_t)records->clock_offset_ns;
	event->duration_ns = head->end_ns > head->start_ns ? head->end_ns - head->start_ns : 0;
	event->tid = head->kind == TASKS_SYSCALL || head->kind == TASKS_CAUSE ||
				     head->kind == TASKS_FAULT || head->kind == TASKS_TRACEPOINT
			     ? goroutines_task(&records->goroutines, head->tid)
			     : head->tid;
	event->cpu = head->cpu == TASKS_NO_CPU ? EVENT_NO_CPU : head->cpu;
	event->flags = head->flags & (TASKS_UNFINISHED | TASKS_UNSTARTED | TASKS_UNDER_WAY |
				      TASKS_FOR_WEFT | TASKS_HELD);
	event->stack = (struct value){ 0 };
}

static inline struct event event_of(const struct task_records *records,
				    const struct tasks_head *head, const struct schema *schema)
{
	struct event event = { 0 };

	begin_event(&event, records, head, schema);
	return event;
}
