/* Each task's steps with their times and values, as in uftrace's dump. */
#include <inttypes.h>

#include "base/duration.h"
#include "decode/value_text.h"
#include "store/format.h"
#include "view/analysers/event_line.h"
#include "view/views.h"

static void put_start(const struct reading *reading, uint32_t tid, const struct step *step,
		      const char *tag)
{
	const uint64_t time_ns = shown_clock_ns(&reading->clock, step->time_ns);

	buffer_printf(&reading->output->text, "%" PRIu64 ".%09" PRIu64 " %6" PRIu32 ": [%-5s] ",
		      time_ns / NS_PER_S, time_ns % NS_PER_S, tid, tag);
}

static void put_value(struct buffer *text, const struct call_value *value)
{
	static const char letters[] = "?diuxcf";

	if (value->kind > VALUE_UNKNOWN && value->kind <= VALUE_FLOAT && !value->text) {
		buffer_printf(text, "%c%d: 0x%0*" PRIx64, letters[value->kind], 8 * value->size,
			      2 * value->size, call_value_bits(value));
		return;
	}
	buffer_put_text(text, value->kind == VALUE_CALL_SITE	? ""
			      : value->kind == VALUE_STRING	? "str: "
			      : value->kind == VALUE_STD_STRING ? "std::string: "
			      : value->kind == VALUE_POINTER	? "p: "
			      : value->kind == VALUE_ENUM	? "enum: "
			      : value->kind == VALUE_STRUCT	? "struct: "
								: "value: ");
	value_text(text, value, false);
	if (value->text && (value->kind == VALUE_POINTER || value->kind == VALUE_ENUM))
		buffer_printf(text, " (%#" PRIx64 ")", call_value_bits(value));
}

static void put_frame(const struct reading *reading, uint32_t tid, const struct step *step,
		      struct cursor values)
{
	static const char *const tags[] = {
		[STEP_ENTER] = "entry",	    [STEP_UNSEEN] = "unseen", [STEP_RESUME] = "resume",
		[STEP_INHERIT] = "inherit", [STEP_FOUND] = "found",   [STEP_RETURN] = "exit",
		[STEP_LEAVE] = "leave"
	};
	struct buffer *text = &reading->output->text;
	struct call_value value;

	if (step->kind == STEP_STILL_OPEN)
		return;
	put_start(reading, tid, step, tags[step->kind]);
	buffer_printf(text, "%s(%" PRIx64 ") depth: %u\n",
		      labels_function(&reading->labels, step->function)->text,
		      reading->labels.catalog->functions.items[step->function].address,
		      step->depth);
	for (size_t i = 0; call_value_next(&values, &value);) {
		if (value.kind == VALUE_CALLER)
			continue;
		if (value.kind == VALUE_CALL_SITE)
			buffer_put_text(text, "  called from ");
		else if (step_opens(step))
			buffer_printf(text, "  args[%zu] ", i++);
		else
			buffer_put_text(text, "  retval ");
		put_value(text, &value);
		buffer_put_byte(text, '\n');
	}
}

static void put_batch(const struct reading *reading, uint32_t tid, const struct batch *batch)
{
	const struct step *step = batch->steps;

	for (; !batch->event && step < batch->steps + batch->count; step++)
		put_frame(reading, tid, step, batch_values(batch, step));
	if (!batch->event || event_is_wait_for_weft(batch->event))
		return;
	put_start(reading, tid, step,
		  step->kind == STEP_INSTANT ? "event"
		  : step->kind == STEP_BEGIN ? "begin"
					     : "end");
	event_describe(&reading->output->text, batch->event);
	buffer_printf(&reading->output->text, " depth: %u\n", step->depth);
}

void view_raw(struct reading *reading, const void *options)
{
	struct batch batch;

	(void)options;
	buffer_printf(&reading->output->text, "weft file header: version = %d\n\n", FORMAT_VERSION);
	ARRAY_EACH(chunks, reading_tasks(reading)) {
		struct track *track = reading_track(reading, chunks);

		buffer_printf(&reading->output->text, "reading task %" PRIu32 "\n",
			      chunks->task->tid);
		while (!reading->output->failure && track_next(track, &batch)) {
			put_batch(reading, chunks->task->tid, &batch);
			output_step(reading->output);
		}
		track_close(track);
	}
}
