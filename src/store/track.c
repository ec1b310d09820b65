/*
 * A task makes no call while it is in a syscall or off the CPU. So a span holds only other events,
 * and a call that the clocks place inside one is moved to its end.
 */
#include "store/track.h"

#include "store/call_decoder.h"
#include "store/event_codec.h"

enum {
	BATCH_STEPS = 512
};

/* The events of one class. `event` is the next one, or the span that is open. */
struct lane {
	const struct index_entry *next_chunk, *end_chunk;
	struct buffer payload;
	struct cursor chunk;
	struct event event;
	uint64_t start_ns, end_ns;
	bool ready, is_open, is_spent;
};

struct track {
	struct store_reader *reader;
	struct step_filter *filter;
	struct loss_totals *losses;
	struct call_decoder calls;
	ARRAY(struct lane) lanes;
	struct lane *spans[EVENT_CLASS_LIMIT];
	size_t span_count;
	uint32_t tid;
	uint64_t now_ns, end_ns;
	struct step steps[BATCH_STEPS];
};

static void advance(struct track *track, struct lane *lane)
{
	struct chunk_header header;

	lane->is_spent = lane->ready = false;
	while (!lane->ready) {
		if (cursor_left(&lane->chunk)) {
			lane->ready = event_decode(
				&lane->chunk, store_reader_catalog(track->reader), &lane->event);
			if (!lane->ready) {
				store_reader_count_damage(track->reader);
				cursor_fail(&lane->chunk);
			}
		} else if (lane->next_chunk == lane->end_chunk) {
			return;
		} else if (store_reader_load(track->reader, lane->next_chunk++->offset, &header,
					     &lane->payload)) {
			lane->chunk = cursor_over(lane->payload.data, lane->payload.size);
			lane->event.time_ns = header.first_ns;
		}
	}
	lane->event.tid = track->tid;
}

struct track *track_open(struct store_reader *reader, const struct task_chunks *chunks,
			 const struct step_rules *rules, struct loss_totals *losses)
{
	struct track *track = memory_zeroed(1, sizeof(*track));
	const struct index_entry *end = chunks->entries + chunks->count;

	track->reader = track->calls.reader = reader;
	track->losses = losses;
	track->tid = chunks->task->tid;
	track->end_ns = chunks->last_ns;
	track->filter = step_filter_create(rules);
	for (const struct index_entry *first = chunks->entries, *last; first < end; first = last) {
		for (last = first;
		     last < end && last->kind == first->kind && last->class == first->class;)
			last++;
		if (first->kind == CHUNK_CALLS && !rules->hide_calls) {
			track->calls.next_chunk = first;
			track->calls.end_chunk = last;
		} else if (first->kind == CHUNK_EVENTS &&
			   (!rules->hide_events || first->class <= EVENT_NOTE) &&
			   (!rules->hide_sched || first->class != EVENT_SCHED)) {
			ARRAY_PUSH(track->lanes, (struct lane){ .next_chunk = first,
								.end_chunk = last,
								.is_spent = true });
		}
	}
	return track;
}

static struct lane *earliest_lane(struct track *track)
{
	struct lane *earliest = NULL;

	ARRAY_EACH(lane, track->lanes) {
		if (lane->is_spent)
			advance(track, lane);
		if (lane->ready && !lane->is_open &&
		    (!earliest || lane->event.time_ns < earliest->event.time_ns))
			earliest = lane;
	}
	return earliest;
}

static void emit_event(struct track *track, struct lane *lane, enum step_kind kind,
		       struct batch *batch)
{
	const size_t depth = track->calls.stack.count + track->span_count;

	track->steps[0] = (struct step){ track->now_ns, lane->start_ns, lane->event.schema->id,
					 (uint16_t)MIN(depth, STEP_DEPTH_LIMIT), (uint8_t)kind };
	*batch = (struct batch){ track->steps, 1, &lane->event };
	lane->is_open = kind == STEP_BEGIN;
	lane->is_spent = kind != STEP_BEGIN;
}

static void begin_event(struct track *track, struct lane *lane, struct batch *batch)
{
	const struct event *event = &lane->event;

	lane->start_ns = track->now_ns = MAX(track->now_ns, event->time_ns);
	if (!event->schema->is_span) {
		loss_totals_add(track->losses, event);
		emit_event(track, lane, STEP_INSTANT, batch);
		return;
	}
	lane->end_ns = event->time_ns + event->duration_ns;
	if (track->span_count)
		lane->end_ns = MIN(lane->end_ns, track->spans[track->span_count - 1]->end_ns);
	emit_event(track, lane, STEP_BEGIN, batch);
	track->spans[track->span_count++] = lane;
}

static bool next_unfiltered(void *context, struct batch *batch)
{
	struct track *track = context;
	struct lane *lane = earliest_lane(track);
	struct lane *span = track->span_count ? track->spans[track->span_count - 1] : NULL;
	size_t count = 0;

	if (span && (!lane || lane->event.time_ns >= span->end_ns)) {
		track->now_ns = MAX(track->now_ns, span->end_ns);
		track->span_count--;
		emit_event(track, span, STEP_END, batch);
		return true;
	}
	if (!span)
		count = call_decoder_read(&track->calls, track->steps, BATCH_STEPS, track->now_ns,
					  lane ? lane->event.time_ns : UINT64_MAX);
	if (!count && lane) {
		begin_event(track, lane, batch);
		return true;
	}
	if (!count)
		count = call_decoder_finish(&track->calls, track->steps, BATCH_STEPS,
					    MAX(track->now_ns, track->end_ns));
	if (count)
		track->now_ns = track->steps[count - 1].time_ns;
	*batch = (struct batch){ track->steps, count, NULL };
	return count > 0;
}

bool track_next(struct track *track, struct batch *batch)
{
	return track->filter ? step_filter_next(track->filter, next_unfiltered, track, batch)
			     : next_unfiltered(track, batch);
}

void track_close(struct track *track)
{
	if (!track)
		return;
	ARRAY_EACH(lane, track->lanes)
		buffer_free(&lane->payload);
	free(track->lanes.items);
	call_decoder_free(&track->calls);
	step_filter_destroy(track->filter);
	free(track);
}
