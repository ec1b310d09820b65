/* Every task's steps, merged by time, in uftrace's layout. */
#include <inttypes.h>
#include <stdio.h>

#include "base/color.h"
#include "base/duration.h"
#include "decode/value_text.h"
#include "query/programs.h"
#include "query/timeline.h"
#include "view/analysers/event_line.h"
#include "view/calls/replay_columns.h"
#include "view/views.h"

enum {
	TID_COLUMN_BYTES = 24,
	INDENT_BLOCK_BYTES = 64
};

struct lane {
	const struct task *task;
	uint64_t line_ns; /* the time of its latest line */
	uint32_t column;  /* one more than its number, once it has one */
	struct carried_frames carried;
	struct task_naming naming;
	size_t tid_column_size;
	char tid_column[TID_COLUMN_BYTES];
};

struct replay {
	struct reading *reading;
	const struct replay_options *options;
	bool is_plain; /* the default columns and no decoration, which have a faster way */
	bool has_color;
	uint32_t columns_used, line_tid;
	struct buffer *text;
	/* A line that waits to see whether the next step closes it. */
	struct lane *pending_lane;
	struct step pending;
	struct buffer arguments;
	struct buffer remaining;
	uint32_t remaining_tid;
};

static uint8_t *begin_any_line(struct replay *replay, struct lane *lane, const struct step *step,
			       uint64_t duration_ns, bool is_backtrace, size_t extra)
{
	const struct replay_options *options = replay->options;
	const struct catalog *catalog = replay->reading->labels.catalog;
	const uint64_t elapsed_ns = step->time_ns - store_reader_start_ns(replay->reading->reader);
	const struct replay_line line = {
		.task = lane->task,
		.function =
			step->kind < STEP_BEGIN ? &catalog->functions.items[step->function] : NULL,
		.time_ns = shown_clock_ns(&replay->reading->clock, step->time_ns),
		.duration_ns = duration_ns,
		.delta_ns = lane->line_ns ? step->time_ns - lane->line_ns : NO_DURATION,
		.elapsed_ns = elapsed_ns ? elapsed_ns : NO_DURATION,
		.has_color = replay->has_color,
		.is_backtrace = is_backtrace,
		.task_name = task_name_at(&lane->naming, catalog, lane->task, step->time_ns),
	};

	if (options->separates_tasks && replay->line_tid && replay->line_tid != lane->task->tid) {
		replay_columns_put(replay->text, &options->fields, catalog, NULL);
		buffer_put_byte(replay->text, '\n');
	}
	replay->line_tid = lane->task->tid;
	lane->line_ns = step->time_ns;
	lane->column = lane->column ? lane->column : ++replay->columns_used;
	replay_columns_put(replay->text, &options->fields, catalog, &line);

	const size_t indent =
		2 * (step->depth + (size_t)(lane->column - 1) * options->column_offset);

	return (uint8_t *)memset(buffer_reserve(replay->text, indent + extra), ' ', indent) +
	       indent;
}

/* Writes the columns and the indent, and leaves room for `extra` more bytes. */
static inline uint8_t *begin_line(struct replay *replay, struct lane *lane, const struct step *step,
				  uint64_t duration_ns, size_t extra)
{
	if (UNLIKELY(!replay->is_plain))
		return begin_any_line(replay, lane, step, duration_ns, false, extra);

	const size_t depth = step->depth;
	uint8_t *at = buffer_reserve(replay->text, 1 + DURATION_WIDTH + TID_COLUMN_BYTES +
							   2 * depth + INDENT_BLOCK_BYTES + extra);

	memset(at++, ' ', 1 + DURATION_WIDTH);
	if (duration_ns != NO_DURATION)
		duration_write(at, duration_ns);
	at += DURATION_WIDTH;
	memcpy(at, lane->tid_column, TID_COLUMN_BYTES);
	at += lane->tid_column_size;
	for (size_t done = 0; done < 2 * depth; done += INDENT_BLOCK_BYTES)
		memset(at + done, ' ', INDENT_BLOCK_BYTES);
	return at + 2 * depth;
}

static inline void put_plain(struct replay *replay, struct lane *lane, const struct step *step,
			     uint64_t duration_ns, const char *before, const char *after)
{
	const struct label *label = labels_function(&replay->reading->labels, step->function);
	uint8_t *at = begin_line(replay, lane, step, duration_ns,
				 strlen(before) + label->size + strlen(after));

	at = mempcpy(at, before, strlen(before));
	at = mempcpy(at, label->text, label->size);
	buffer_commit(replay->text, mempcpy(at, after, strlen(after)));
}

static void put_text(struct replay *replay, struct lane *lane, const struct step *step,
		     uint64_t duration_ns, const char *text)
{
	buffer_commit(replay->text, begin_line(replay, lane, step, duration_ns, 0));
	buffer_put_text(replay->text, text);
}

static void put_remark(const struct replay *replay, enum color color, const char *space,
		       const char *first, const char *second)
{
	color_begin(replay->text, replay->has_color ? color : COLOR_NONE);
	buffer_printf(replay->text, "%s/* %s%s */", space, first, second);
	color_end(replay->text, replay->has_color ? color : COLOR_NONE);
}

static void put_result(const struct replay *replay, struct cursor result)
{
	buffer_put_text(replay->text, cursor_left(&result) ? " = " : "");
	values_text(replay->text, result, replay->has_color);
}

/* Where the function is, and where it was called from. */
static void put_places(const struct replay *replay, const char *source)
{
	struct cursor values = cursor_over(replay->arguments.data, replay->arguments.size);
	SCOPED struct buffer site = { 0 };
	struct call_value value;

	while (!replay->options->hides_call_sites && call_value_next(&values, &value)) {
		if (value.kind == VALUE_CALL_SITE) {
			buffer_put_text(&site, source[0] ? " from " : "from ");
			value_text(&site, &value, false);
		}
	}
	if (source[0] || site.size)
		put_remark(replay, COLOR_GRAY, " ", source, buffer_string(&site));
}

/* With a duration it is a leaf, and has returned too. */
static void put_opening(struct replay *replay, struct lane *lane, const struct step *step,
			uint64_t duration_ns, struct cursor result)
{
	const struct label *label = labels_function(&replay->reading->labels, step->function);
	const struct marks *marks = replay->reading->rules.functions;
	const bool has_parentheses = !label->has_parameters || replay->arguments.size;
	struct buffer *text = replay->text;

	put_text(replay, lane, step, duration_ns, "");
	color_put(text, replay->has_color && marks ? marks[step->function].color : COLOR_NONE,
		  label->text);
	buffer_put_text(text, replay->options->shows_libraries ? label->library : "");
	buffer_put_text(text, has_parentheses ? "(" : "");
	values_text(text, cursor_over(replay->arguments.data, replay->arguments.size),
		    replay->has_color);
	buffer_put_text(text, has_parentheses ? ")" : "");
	put_result(replay, result);
	buffer_put_text(text, duration_ns == NO_DURATION ? " {" : ";");
	if (!replay->options->hides_comments)
		put_places(replay, replay->options->shows_source ? label->source : "");
	if (step->kind != STEP_ENTER)
		put_remark(replay, COLOR_GRAY, " ",
			   step->kind == STEP_RESUME ? "resumed" : "open at attach", "");
	buffer_put_byte(text, '\n');
	replay->arguments.size = 0;
}

static void put_closing(struct replay *replay, struct lane *lane, const struct step *step,
			uint64_t duration_ns, struct cursor result)
{
	const struct label *label = labels_function(&replay->reading->labels, step->function);

	put_text(replay, lane, step, duration_ns, "}");
	put_result(replay, result);
	buffer_put_text(replay->text, cursor_left(&result) ? ";" : "");
	if (!replay->options->hides_comments)
		put_remark(replay, COLOR_GRAY, " ", label->text,
			   replay->options->shows_libraries ? label->library : "");
	buffer_put_byte(replay->text, '\n');
}

/* The event may be NULL. */
static void end_line(struct replay *replay, const struct event *event)
{
	if (event && event->stack.number) {
		buffer_put_text(replay->text, " /* in ");
		labels_put_stack(&replay->reading->labels, event, replay->text);
		buffer_put_text(replay->text, " */");
	}
	buffer_put_byte(replay->text, '\n');
}

static void put_scheduling(struct replay *replay, struct lane *lane, const struct step *step,
			   uint64_t duration_ns, const struct event *event)
{
	put_text(replay, lane, step, duration_ns, "");
	put_remark(replay, COLOR_GREEN, "",
		   step->kind == STEP_END ? "linux:sched-in" : "linux:sched-out", "");
	end_line(replay, event);
}

static inline void put_pending(struct replay *replay)
{
	struct lane *lane = replay->pending_lane;

	if (!lane)
		return;
	if (replay->pending.kind != STEP_ENTER)
		put_scheduling(replay, lane, &replay->pending, NO_DURATION, NULL);
	else if (LIKELY(replay->is_plain && !replay->arguments.size))
		put_plain(replay, lane, &replay->pending, NO_DURATION, "", "() {\n");
	else
		put_opening(replay, lane, &replay->pending, NO_DURATION, (struct cursor){ 0 });
	replay->pending_lane = NULL;
}

static void put_event(struct replay *replay, struct lane *lane, const struct step *step,
		      const struct event *event)
{
	const bool is_off_cpu = event->schema->class == EVENT_SCHED;
	const bool is_timed = event->schema->is_span &&
			      !(event->flags & ~(uint32_t)(EVENT_FOR_WEFT | EVENT_HELD));
	const bool closes_pending = step->kind == STEP_END && replay->pending_lane == lane &&
				    replay->pending.kind == STEP_BEGIN &&
				    !replay->options->splits_leaves;

	if ((step->kind == STEP_END && !is_off_cpu) || event_is_wait_for_weft(event))
		return;
	if (closes_pending && is_timed)
		replay->pending_lane = NULL;
	put_pending(replay);
	if (is_off_cpu && step->kind == STEP_BEGIN && !is_timed && event->stack.number) {
		put_scheduling(replay, lane, step, NO_DURATION, event);
	} else if (is_off_cpu && step->kind == STEP_BEGIN) {
		replay->pending_lane = lane;
		replay->pending = *step;
	} else if (step->kind == STEP_END && !closes_pending && is_timed) {
		put_scheduling(replay, lane, step, event->duration_ns, event);
	} else if (step->kind != STEP_END || is_timed) {
		put_text(replay, lane, step, is_timed ? event->duration_ns : NO_DURATION, "");
		event_line(replay->text, event, replay->has_color);
		end_line(replay, event);
	}
}

static void note_remaining(struct replay *replay, struct lane *lane, const struct step *step)
{
	if (!replay->remaining.size || replay->remaining_tid != lane->task->tid)
		buffer_printf(&replay->remaining, "%stask: %" PRIu32 "\n",
			      replay->remaining.size ? "\n" : "", lane->task->tid);
	replay->remaining_tid = lane->task->tid;
	buffer_printf(&replay->remaining, "[%u] %s\n", step->depth,
		      labels_function(&replay->reading->labels, step->function)->text);
}

static void put_other_frame(struct replay *replay, struct lane *lane, const struct step *step)
{
	put_pending(replay);
	if (step->kind == STEP_STILL_OPEN)
		note_remaining(replay, lane, step);
	else
		carried_frames_open(&lane->carried, step);
	if (step->kind == STEP_RESUME || step->kind == STEP_FOUND)
		put_opening(replay, lane, step, NO_DURATION, (struct cursor){ 0 });
}

/* Shows the callers that a backtrace trigger put before the arguments, and keeps the rest. */
static void take_arguments(struct replay *replay, struct lane *lane, const struct step *step,
			   struct cursor values)
{
	const struct labels *labels = &replay->reading->labels;
	struct call_value value;
	size_t number = 0;

	for (struct cursor rest = values;
	     call_value_next(&rest, &value) && value.kind == VALUE_CALLER; values = rest) {
		const uint32_t function = call_value_bits(&value) < labels->catalog->functions.count
						  ? (uint32_t)value.number
						  : 0;
		const struct step caller = { step->time_ns, 0, function };
		char *place = string_format("[%2zu] ", number++);

		buffer_commit(replay->text,
			      begin_any_line(replay, lane, &caller, NO_DURATION, true, 0));
		put_remark(replay, COLOR_GRAY, "", place, labels_function(labels, function)->text);
		buffer_put_byte(replay->text, '\n');
		free(place);
	}
	buffer_put(&replay->arguments, values.at, cursor_left(&values));
}

static inline __attribute__((always_inline)) void
put_frame(struct replay *replay, struct lane *lane, const struct step *step, struct cursor values)
{
	const uint64_t duration_ns = step->time_ns - step->start_ns;
	const bool is_plain = LIKELY(replay->is_plain && !cursor_left(&values));

	if (step->kind == STEP_ENTER) {
		put_pending(replay);
		replay->pending_lane = lane;
		replay->pending = *step;
		if (cursor_left(&values))
			take_arguments(replay, lane, step, values);
	} else if (step->kind != STEP_RETURN && step->kind != STEP_LEAVE) {
		put_other_frame(replay, lane, step);
	} else if (replay->pending_lane == lane && replay->pending.kind == STEP_ENTER &&
		   !replay->options->splits_leaves) {
		replay->pending_lane = NULL;
		if (is_plain && !replay->arguments.size)
			put_plain(replay, lane, &replay->pending, duration_ns, "", "();\n");
		else
			put_opening(replay, lane, &replay->pending, duration_ns, values);
	} else {
		const enum closed_frame closed = carried_frames_close(&lane->carried, step);
		const uint64_t shown_ns =
			closed == CLOSED_OWN || (closed == CLOSED_LATE_CALL && duration_ns)
				? duration_ns
				: NO_DURATION;

		put_pending(replay);
		if (is_plain)
			put_plain(replay, lane, step, shown_ns, "} /* ", " */\n");
		else
			put_closing(replay, lane, step, shown_ns, values);
	}
}

static void put_run(struct replay *replay, struct lane *lane, const struct run *run)
{
	if (!lane->task) {
		lane->task = run->task;
		lane->tid_column_size = (size_t)snprintf(lane->tid_column, sizeof(lane->tid_column),
							 " [%6" PRIu32 "] | ", lane->task->tid);
	}
	if (run->batch->event)
		put_event(replay, lane, run->first, run->batch->event);
	else if (run->batch->value_ends)
		for (const struct step *step = run->first; step < run->end; step++)
			put_frame(replay, lane, step, batch_values(run->batch, step));
	else
		for (const struct step *step = run->first, *end = run->end; step < end; step++)
			put_frame(replay, lane, step, (struct cursor){ 0 });
}

static bool is_plain(const struct reading *reading, const struct replay_options *options)
{
	const struct column_list *fields = &options->fields;

	return fields->count == 2 && fields->items[0] == REPLAY_DURATION &&
	       fields->items[1] == REPLAY_TID && !options->column_offset &&
	       !options->separates_tasks && !options->hides_comments && !options->shows_libraries &&
	       !options->shows_source && !reading->output->has_color &&
	       reading->labels.style != NAME_FULL;
}

static struct replay_options with_host(const struct reading *reading,
				       const struct replay_options *given)
{
	struct replay_options options = *given;

	if (reading->labels.catalog->hosts.count && options.fields.count)
		options.fields.items[options.fields.count++] = REPLAY_HOST;
	return options;
}

void view_replay(struct reading *reading, const void *view_options)
{
	const struct replay_options chosen = with_host(reading, view_options), *options = &chosen;
	struct replay replay = { reading, options, is_plain(reading, options),
				 reading->output->has_color, .text = &reading->output->text };
	struct timeline *timeline = timeline_open(reading_without_samples(reading));
	struct lane *lanes = memory_zeroed(reading_tasks(reading).count, sizeof(*lanes));
	struct run run;

	replay_columns_titles(replay.text, &options->fields, reading->labels.catalog,
			      options->shows_source);
	while (!reading->output->failure && timeline_next(timeline, &run)) {
		put_run(&replay, &lanes[run.task_index], &run);
		output_step(reading->output);
	}
	put_pending(&replay);
	if (replay.remaining.size)
		buffer_printf(replay.text,
			      "\nweft stopped tracing with remaining functions\n"
			      "=============================================\n%s\n",
			      buffer_string(&replay.remaining));
	timeline_close(timeline);
	buffer_free(&replay.remaining);
	buffer_free(&replay.arguments);
	free(lanes);
}
