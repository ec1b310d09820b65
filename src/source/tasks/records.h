/* Turns the records of bpf/records.h into events. */
#pragma once

#include "source/tasks/record_state.h"

/* The struct must not move. */
void task_records_init(struct task_records *records, const struct tasks_options *options,
		       const struct event_sink *sink);
/* The record is aligned. */
void task_records_write(struct task_records *records, const void *record, size_t size);
void task_records_write_tally(struct task_records *records, struct tasks_tally_key key,
			      const struct tasks_tally *tally);
/* Call it when no more are waiting. */
void task_records_flush(struct task_records *records);
void task_records_free(struct task_records *records);

/* On the kernel's clock, which records have. */
static inline uint64_t task_records_now_ns(const struct task_records *records)
{
	return clock_now_ns() - (uint64_t)records->clock_offset_ns;
}
