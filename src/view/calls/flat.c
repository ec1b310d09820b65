/* A numbered line for each step, as in uftrace's replay --flat. */
#include <inttypes.h>

#include "query/timeline.h"
#include "view/analysers/event_line.h"
#include "view/views.h"

static bool has_line(const struct run *run, const struct step *step)
{
	const struct event *event = run->batch->event;

	if (event)
		return !event_is_wait_for_weft(event) &&
		       (step->kind != STEP_END || event->schema->class == EVENT_SCHED);
	return step->kind != STEP_STILL_OPEN && step->kind != STEP_UNSEEN &&
	       step->kind != STEP_INHERIT;
}

static void put_step(const struct reading *reading, const struct run *run, const struct step *step)
{
	const struct event *event = run->batch->event;
	struct buffer *text = &reading->output->text;

	if (event) {
		buffer_printf(text, "!!! %" PRIu32 ": ", run->task->tid);
		if (event->schema->class == EVENT_SCHED)
			buffer_put_text(text, step->kind == STEP_END ? "linux:sched-in"
								     : "linux:sched-out");
		else
			event_describe(text, event);
	} else {
		buffer_printf(text, "%s %" PRIu32 "/%u: ip (%s),",
			      step_opens(step) ? "==>" : "<==", run->task->tid, step->depth,
			      labels_function(&reading->labels, step->function)->text);
	}
	buffer_printf(text, " time (%" PRIu64, shown_clock_ns(&reading->clock, step->time_ns));
	if (step_closes_frame(step))
		buffer_printf(text, ":%" PRIu64, step->time_ns - step->start_ns);
	buffer_put_text(text, ")\n");
}

void view_flat(struct reading *reading, const void *options)
{
	struct timeline *timeline = timeline_open(reading_without_samples(reading));
	uint64_t number = 0;
	struct run run;

	(void)options;
	buffer_put_byte(&reading->output->text, '\n');
	while (!reading->output->failure && timeline_next(timeline, &run)) {
		for (const struct step *step = run.first; step < run.end; step++) {
			if (!has_line(&run, step))
				continue;
			buffer_printf(&reading->output->text, "[%" PRIu64 "] ", number++);
			put_step(reading, &run, step);
		}
		output_step(reading->output);
	}
	timeline_close(timeline);
}
