/* Turns the records of bpf/records.h into events. */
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
