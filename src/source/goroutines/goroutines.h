/*
 * Makes each goroutine a task. It gets its own waits, and what its thread did while it ran there.
 * The records come in order with those of the threads, so only the present state is kept.
 */
#pragma once

#include "bpf/records.h"
#include "pipeline/sink.h"
#include "source/goroutines/switch_probes.h"
#include "source/goroutines/tracks.h"

struct stacks;

/* Set the first five, and leave the rest zero. Its times are the kernel's. */
struct goroutines {
	const struct event_sink *sink;
	struct stacks *stacks;
	struct switch_probes *probes;
	int64_t clock_offset_ns;
	struct goroutine_tracks *tracks;
	struct map processes; /* by pid */
	struct map threads;   /* the goroutine that each runs, by tid */
	uint32_t lost;
	uint64_t off_ns; /* the probes', when it last ended the tracks for that */
};

void goroutines_take(struct goroutines *all, const struct tasks_goroutine *record, size_t size);
/* Call it with the time of each record, before the rest. */
void goroutines_advance(struct goroutines *all, uint64_t time_ns);
/* The task that a thread now works for, which may be itself. */
uint32_t goroutines_task(const struct goroutines *all, uint32_t tid);
/* The same for a wait of the thread's. Returns 0 if it runs no goroutine. */
uint32_t goroutines_share_wait(struct goroutines *all, const struct tasks_off_cpu *wait);
/* The task of the goroutine that a walk has found, at a time of the recording; or 0. */
uint32_t goroutines_task_of_id(const struct goroutines *all, uint32_t pid, uint32_t id,
			       uint64_t time_ns);
void goroutines_end_process(struct goroutines *all, uint32_t pid, uint64_t time_ns);
/* Writes the waits that are under way. */
void goroutines_finish(struct goroutines *all, uint64_t time_ns);
/* Call it after that, once the last samples have been taken. */
void goroutines_free(struct goroutines *all);
