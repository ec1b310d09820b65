/*
 * Follows each task from state to state, and gives each stretch of time in one state.
 *
 * On the whole machine, the scheduler's tracepoints tell everything. With targets, those are seen
 * only while a target runs, so they tell when it leaves a CPU and with what stack. The task
 * source's own event for each wait then tells of its wake-up and its return. A recording may have
 * only that.
 *
 * The selectors say what their events mean. A switch gives the state as num=, the priorities of its
 * two tasks as size= and ptr=, and the next one's name as comm=. A wake-up gives comm=. Any other
 * event shows that its task is running; if it has num=, it is that task's last.
 */
#pragma once

#include "view/analysers/analysis.h"

enum task_state {
	STATE_RUNNING,
	STATE_SLEEPING,
	STATE_UNINTERRUPTIBLE,
	STATE_STOPPED,
	STATE_TRACED,
	STATE_IDLE,
	STATE_READY,
	STATE_UNKNOWN
};

struct state_span {
	uint32_t tid;
	int32_t cpu;	  /* where it runs, will run, or last ran */
	int32_t priority; /* or -1 */
	enum task_state state;
	uint64_t start_ns, end_ns;
	const char *name;
	struct value stack; /* at which it left its CPU */
	bool is_open;	    /* it goes on after its end */
	bool lacks_wakeup;  /* so it lasts until the task ran */
	bool is_left_out;   /* the role= of a switch at either end was 0 */
};

typedef void span_listener(struct analysis *analysis, const struct state_span *span);

/* All zeroes is empty. */
struct state_spans {
	struct map tasks, matchers;
	ARRAY(uint32_t) running; /* by CPU: the task, or 0 */
	uint64_t trusted_ns;	 /* a loss reaches up to here */
	uint64_t broken;	 /* spans that were dropped, since a switch was missing */
};

/* Gives the spans that the event ends, of the tasks and CPUs that the user asked about. */
void state_spans_take(struct state_spans *spans, struct analysis *analysis, const struct hit *hit,
		      span_listener *listener);
/* Gives the spans that are under way. At the end, it also tells of those that were dropped. */
void state_spans_list_open(struct state_spans *spans, struct analysis *analysis, bool is_last,
			   span_listener *listener);
void state_spans_lose(struct state_spans *spans, const struct event *loss);
void state_spans_free(struct state_spans *spans);
