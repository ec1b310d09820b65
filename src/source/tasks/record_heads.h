/* The part of an event that the head of any record gives. */
#pragma once

#include "source/tasks/records.h"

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
