/* A cell and the state of a nester, for all the parts that take cells or write steps. */
#pragma once

#include "event/clock.h"
#include "pipeline/step_writer.h"
#include "select/event_gate.h"
#include "source/calls/plan/library.h"
#include "source/calls/read/parking.h"
#include "source/calls/read/trigger_readings.h"
#include "source/calls/read/values.h"
#include "source/goroutines/tracks.h"

/* Of a span outside any traced function, which no call or return closes. */
#define ROOT_SLOT (UINT64_MAX >> 16)

struct cell {
	uint64_t low, high;
};

/* What the nesters of one arena share. */
struct nest_context {
	bool has_values;
	bool estimates_returns; /* the runtime tells none */
	struct library *library;
	struct tick_clock *clock;
	uint64_t stopped_ns;	 /* if set, later cells are ignored, since the runtime has stopped
				    counting losses */
	int64_t clock_offset_ns; /* of the process's time namespace, when cells hold nanoseconds */
	const struct step_rules *rules; /* or NULL */
	struct event_gate *gate;	/* or NULL */
	struct goroutine_tracks *goroutines;
	struct placements placements;
	uint32_t max_depth;
	struct map forks; /* struct frames by token */
	struct span_board *board;
	uint32_t board_bytes, serial;
	ARRAY(const struct span_site *) sites; /* by number; each is read when it is first met */
	bool has_only_spans;
	uint64_t *answers; /* as in struct rt_control; or NULL */
	/* Has the other threads' cells read, up to a time. */
	void (*catch_up)(void *context, uint64_t until_ns);
	void *context;
};

struct nester {
	struct nest_context *shared;
	struct family *family;
	struct step_writer out; /* with no filter, only its encoder is used */
	struct step_filter *filter;
	struct frames stack;
	struct frames
		carried; /* they were closed to let one below them end, and are about to resume */
	uint64_t now_ns;
	uint64_t lost_ns;	/* when calls were last lost */
	uint64_t language_slot; /* of the evaluator that made the latest call */
	uint64_t library_ns;	/* spent in calls of imports, so far */
	uint64_t too_deep, too_deep_since_ns;
	uint32_t signal_depth; /* handlers on the stack */
	uint32_t spans_too_deep;
	uint32_t fork_token;
	pid_t pid;
	bool expects_signal_handler;
	/* The values that came with the cell in hand. */
	struct data_cells data;
	struct cursor taken;
	uint32_t exit; /* enum rt_exit_probe */
	bool is_exiting;
	struct buffer values;
	uint64_t lost_values, lost_ends, garbled, event_floor_ns;
	struct trigger_readings readings;
	/* The variables that have changed where the filters showed nothing, with a bit for each. */
	uint32_t unshown_variables;
	uint64_t variable_words[RT_VARIABLE_COUNT];
};

static inline bool cell_is_written(uint64_t high, uint8_t lap)
{
	return high >> 56 == lap && high >> 32 != 0;
}

static inline uint64_t cell_slot(uint64_t low, uint64_t high)
{
	return low >> 48 | (uint64_t)(uint32_t)high << 16;
}

/* Such a cell has no time. */
static inline bool cell_is_data(uint64_t high)
{
	return (high >> 32 & (RT_KIND_MASK | RT_NOTE_DATA)) == (RT_KIND_NOTE | RT_NOTE_DATA);
}

/* The thread may have been pre-empted, so no call counts as more work than the first. */
#define MOST_WORK_NS 20000
#define SLOW_CALL_NS 1000000

/* Tells the budget of a call that has ended. */
static inline void nester_count_work(struct nester *nester, struct callee *callee,
				     const struct frame *frame, uint64_t end_ns)
{
	const uint64_t ns = end_ns - frame->start_ns;

	if (frame->traits & TRAIT_IMPORT)
		nester->library_ns = frame->library_ns + ns;
	callee->work_ns += MIN(ns - (nester->library_ns - frame->library_ns), MOST_WORK_NS);
	callee->slow_ns += ns < SLOW_CALL_NS ? 0 : ns;
}

static inline bool nester_is_finished(const struct nester *nester, uint64_t time_ns)
{
	const struct trace_switches *switches =
		nester->filter ? nester->shared->rules->switches : NULL;

	return switches && switches->finished_ns && time_ns > switches->finished_ns;
}

static inline uint64_t nest_time_ns(const struct nest_context *shared, uint64_t low)
{
	return tick_clock_to_ns(shared->clock, low - (uint64_t)shared->clock_offset_ns);
}

/* Or NULL. */
static inline struct frame *nest_top(const struct nester *nester)
{
	return nester->stack.frames.count
		       ? &nester->stack.frames.items[nester->stack.frames.count - 1]
		       : NULL;
}
