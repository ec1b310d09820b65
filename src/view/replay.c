/* Every task's steps, merged by time, in uftrace's layout. */
#include <inttypes.h>
#include <stdio.h>

#include "view/event_line.h"
#include "view/replay_columns.h"

enum {
	TID_COLUMN_BYTES = 24,
	INDENT_BLOCK_BYTES = 64
};

struct lane {
	struct track *track;
	struct batch batch;
	size_t next;
	const struct task *task;
	uint64_t line_ns;	/* the time of its latest line */
	uint32_t column;	/* one more than its number, once it has one */
	uint32_t untimed_depth; /* frames below this began before the task's timeline did */
	size_t tid_column_size;
	char tid_column[TID_COLUMN_BYTES];
};

struct replay {
	struct reading *reading;
	const struct replay_options *options;
	bool is_plain; /* the default columns, which have a faster way */
	uint32_t columns_used, line_tid;
	struct buffer *text;
	ARRAY(struct lane *) heap; /* by the time of the next step */
	/* A line that waits to see whether the next step closes it. */
	struct lane *pending_lane;
	struct step pending;
	struct buffer remaining;
	uint32_t remaining_tid;
};

static uint64_t time_of(const struct lane *lane)
{
	return lane->batch.steps[lane->next].time_ns;
}

static uint8_t *begin_any_line(struct replay *replay, struct lane *lane, const struct step *step,
			       uint64_t duration_ns, size_t extra)
{
	const struct replay_options *options = replay->options;
	const struct catalog *catalog = replay->reading->labels.catalog;
	const uint64_t elapsed_ns = step->time_ns - store_reader_start_ns(replay->reading->reader);
	const struct replay_line line = {
		.task = lane->task,
		.function =
			step->kind < STEP_BEGIN ? &catalog->functions.items[step->function] : NULL,
		.time_ns = step->time_ns,
		.duration_ns = duration_ns,
		.delta_ns = lane->line_ns ? step->time_ns - lane->line_ns : NO_DURATION,
		.elapsed_ns = elapsed_ns ? elapsed_ns : NO_DURATION,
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
		return begin_any_line(replay, lane, step, duration_ns, extra);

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

static inline void put_call(struct replay *replay, struct lane *lane, const struct step *step,
			    uint64_t duration_ns, const char *before, const char *after)
{
	const struct label *label = labels_function(&replay->reading->labels, step->function);
	uint8_t *at = begin_line(replay, lane, step, duration_ns,
				 strlen(before) + label->size + strlen(after));

	at = mempcpy(at, before, strlen(before));
	at = mempcpy(at, label->text, label->size);
	if (UNLIKELY(label->has_parameters) && after[0] == '(')
		after += strlen("()");
	buffer_commit(replay->text, mempcpy(at, after, strlen(after)));
}

static void put_comment(struct replay *replay, struct lane *lane, const struct step *step,
			uint64_t duration_ns, const char *text)
{
	buffer_commit(replay->text, begin_line(replay, lane, step, duration_ns, 0));
	buffer_put_text(replay->text, text);
}

static inline void put_pending(struct replay *replay)
{
	if (replay->pending_lane && replay->pending.kind == STEP_ENTER)
		put_call(replay, replay->pending_lane, &replay->pending, NO_DURATION, "", "() {\n");
	else if (replay->pending_lane)
		put_comment(replay, replay->pending_lane, &replay->pending, NO_DURATION,
			    "/* linux:sched-out */\n");
	replay->pending_lane = NULL;
}

static void put_event(struct replay *replay, struct lane *lane, const struct step *step,
		      const struct event *event)
{
	const bool is_off_cpu = event->schema->class == EVENT_SCHED;
	const bool is_timed = event->schema->is_span && !event->flags;
	const bool closes_pending = step->kind == STEP_END && replay->pending_lane == lane &&
				    replay->pending.kind == STEP_BEGIN;

	if ((step->kind == STEP_END && !is_off_cpu) || event_is_wait_for_weft(event))
		return;
	if (closes_pending && is_timed)
		replay->pending_lane = NULL;
	put_pending(replay);
	if (is_off_cpu && step->kind == STEP_BEGIN) {
		replay->pending_lane = lane;
		replay->pending = *step;
	} else if (step->kind == STEP_END && !closes_pending && is_timed) {
		put_comment(replay, lane, step, event->duration_ns, "/* linux:sched-in */\n");
	} else if (step->kind != STEP_END || is_timed) {
		put_comment(replay, lane, step, is_timed ? event->duration_ns : NO_DURATION, "");
		event_line(replay->text, event);
		buffer_put_byte(replay->text, '\n');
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
	else if (step->kind == STEP_RESUME)
		put_call(replay, lane, step, NO_DURATION, "", "() { /* resumed */\n");
	else
		lane->untimed_depth = step->depth + 1U;
	if (step->kind == STEP_FOUND)
		put_call(replay, lane, step, NO_DURATION, "", "() { /* open at attach */\n");
}

static inline void put_frame(struct replay *replay, struct lane *lane, const struct step *step)
{
	const uint64_t duration_ns = step->time_ns - step->start_ns;

	if (step->kind == STEP_ENTER) {
		put_pending(replay);
		replay->pending_lane = lane;
		replay->pending = *step;
	} else if (step->kind != STEP_RETURN && step->kind != STEP_LEAVE) {
		put_other_frame(replay, lane, step);
	} else if (replay->pending_lane == lane && replay->pending.kind == STEP_ENTER &&
		   !replay->options->splits_leaves) {
		replay->pending_lane = NULL;
		put_call(replay, lane, &replay->pending, duration_ns, "", "();\n");
	} else {
		const uint64_t shown_ns =
			step->depth < lane->untimed_depth ? NO_DURATION : duration_ns;

		put_pending(replay);
		if (replay->options->hides_comments)
			put_comment(replay, lane, step, shown_ns, "}\n");
		else
			put_call(replay, lane, step, shown_ns, "} /* ", " */\n");
		lane->untimed_depth = MIN(lane->untimed_depth, step->depth);
	}
}

/* Shows a lane's steps up to a time. Returns false when it has no more. */
static bool run_lane(struct replay *replay, struct lane *lane, uint64_t until_ns)
{
	do {
		for (; lane->next < lane->batch.count; lane->next++) {
			const struct step *step = &lane->batch.steps[lane->next];

			if (step->time_ns > until_ns)
				return true;
			if (lane->batch.event)
				put_event(replay, lane, step, lane->batch.event);
			else
				put_frame(replay, lane, step);
		}
		lane->next = 0;
		output_step(replay->reading->output);
	} while (!replay->reading->output->failure && track_next(lane->track, &lane->batch));
	return false;
}

static void close_lane(struct replay *replay, struct lane *lane)
{
	if (replay->pending_lane == lane)
		put_pending(replay);
	track_close(lane->track);
	free(lane);
}

static void heap_push(struct replay *replay, struct lane *lane)
{
	size_t at = replay->heap.count;

	ARRAY_PUSH(replay->heap, lane);
	for (struct lane **heap = replay->heap.items;
	     at && time_of(heap[(at - 1) / 2]) > time_of(lane); at = (at - 1) / 2) {
		heap[at] = heap[(at - 1) / 2];
		heap[(at - 1) / 2] = lane;
	}
}

static struct lane *heap_pop(struct replay *replay)
{
	struct lane **heap = replay->heap.items, *first = heap[0],
		    *moved = heap[--replay->heap.count];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < replay->heap.count; at = child) {
		child += child + 1 < replay->heap.count &&
			 time_of(heap[child + 1]) < time_of(heap[child]);
		if (time_of(heap[child]) >= time_of(moved))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
	return first;
}

static void open_lane(struct replay *replay, const struct task_chunks *chunks)
{
	struct lane *lane = memory_zeroed(1, sizeof(*lane));

	lane->track = reading_track(replay->reading, chunks);
	lane->task = chunks->task;
	lane->tid_column_size = (size_t)snprintf(lane->tid_column, sizeof(lane->tid_column),
						 " [%6" PRIu32 "] | ", lane->task->tid);
	if (track_next(lane->track, &lane->batch))
		heap_push(replay, lane);
	else
		close_lane(replay, lane);
}

void view_replay(struct reading *reading, const void *view_options)
{
	const struct replay_options *options = view_options;
	const struct column_list *fields = &options->fields;
	struct replay replay = { .reading = reading,
				 .options = options,
				 .text = &reading->output->text };
	size_t count, opened = 0;
	const struct task_chunks *tasks = store_reader_tasks(reading->reader, &count);

	replay.is_plain = fields->count == 2 && fields->items[0] == REPLAY_DURATION &&
			  fields->items[1] == REPLAY_TID && !options->column_offset &&
			  !options->separates_tasks;
	replay_columns_titles(replay.text, fields);
	while (replay.heap.count || opened < count) {
		const uint64_t unopened_ns = opened < count ? tasks[opened].first_ns : UINT64_MAX;

		if (opened < count &&
		    (!replay.heap.count || unopened_ns <= time_of(replay.heap.items[0]))) {
			open_lane(&replay, &tasks[opened++]);
			continue;
		}

		struct lane *lane = heap_pop(&replay);
		const uint64_t other_ns =
			replay.heap.count ? time_of(replay.heap.items[0]) : UINT64_MAX;

		if (run_lane(&replay, lane, MIN(other_ns, unopened_ns)))
			heap_push(&replay, lane);
		else
			close_lane(&replay, lane);
	}
	if (replay.remaining.size)
		buffer_printf(replay.text,
			      "\nweft stopped tracing with remaining functions\n"
			      "=============================================\n%s\n",
			      buffer_string(&replay.remaining));
	buffer_free(&replay.remaining);
	free(replay.heap.items);
}
