/*
 * Turns a thread's times off the CPU into evidence. Each is a wait up to its wake-up, and the run
 * queue from there. What a wait was for may show only in the events that follow it.
 */
#pragma once

#include "event/step.h"
#include "event/wait_cause.h"
#include "view/why/awaited_replies.h"
#include "view/why/explainer.h"
#include "view/why/explanation.h"
#include "view/why/loop_ticks.h"
#include "view/why/stretches.h"

/* Set the first three, and leave the rest zero. */
struct off_cpu {
	const struct explainer *explainer;
	const struct stretches *stretches; /* only time in these counts */
	struct explanation *out;

	const struct event *syscall, *wait; /* those under way */
	const char *restarted; /* the last syscall's name, which a restart goes on with */
	struct buffer refused; /* the subject of the last syscall that failed; in a thread, to take
				  a lock */
	uint64_t refused_ns;
	struct evidence disk; /* the requests since the last wait */
	struct {
		enum wait_cause of_sleep;
		uint64_t throttled_ns; /* or, of a goroutine, paused */
		uint64_t retransmits;
		struct buffer ready;
		const struct language *lock; /* whose lock it is; or NULL */
		const char *pause;	     /* by such a runtime; or NULL */
		uint32_t holder_tid;
		struct shown_stack waker_stack;
	} causes;		      /* of the wait that is under way */
	ARRAY(struct evidence) polls; /* that wait for their descriptor to be known */
	struct evidence cut_short;    /* a wait that the next may go on with */
	struct evidence lock_wait;    /* one for such a lock that no task has ended */
	struct loop_ticks ticks;
	struct awaited_replies replies;
	uint64_t cut_ns;  /* when the thread came back from it */
	uint64_t weft_ns; /* the result: how long it waited for the recorder */
};

/* Takes any event, with the open frames. Returns whether it was of a syscall or a wait. */
bool off_cpu_take(struct off_cpu *off_cpu, const struct batch *batch,
		  const struct shown_stack *stack);
/* Whether it needs more events, to judge a wait that it has begun. */
static inline bool off_cpu_is_pending(const struct off_cpu *off_cpu)
{
	return off_cpu->wait || off_cpu->polls.count;
}
/* Adds what is pending, and frees. */
void off_cpu_finish(struct off_cpu *off_cpu);
