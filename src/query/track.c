/*
 * A task makes no call while it is in a syscall or off the CPU. So a span holds only other events,
 * and a call that the clocks place inside one is moved to its end. The kernel's functions
 * and the spans hold each other, and both lie inside the program's frames.
 */
#include "query/track.h"

#include "store/call_decoder.h"
#include "store/event_scan.h"

enum {
	BATCH_STEPS = 512
};

/* The events of one class. That of the scan is the next one, or the span that is open. */
struct lane {
	struct event_scan scan;
	bool ready, is_open, is_spent, has_begun;
};

/* A span, or one of the kernel's frames. */
struct inner {
	struct lane *span;
	uint64_t start_ns, end_ns;
};

struct track {
	struct store_reader *reader;
	struct step_filter *filter;
	struct loss_totals *losses;
	struct call_decoder calls;
	ARRAY(struct lane) lanes;
	struct call_decoder kernel;
	struct step kernel_step; /* its next one */
	bool has_kernel, hides_preemption;
	ARRAY(struct inner) inners;
	struct track_part part;
	uint64_t now_ns, end_ns;
	struct step steps[BATCH_STEPS];
};

static void advance(struct track *track, struct lane *lane)
{
	const struct event *event = &lane->scan.event;

	lane->is_spent = false;
	do {
		lane->ready = event_scan_next(&lane->scan, track->reader) &&
			      event->time_ns < track->part.to_ns;
		lane->has_begun |= event->time_ns >= track->part.from_ns;
	} while (lane->ready && (!lane->has_begun ||
				 (track->hides_preemption && event_is(event, &schema_preempted) &&
				  event->values[SCHED_STATE].number == SCHED_STATE_RUNNABLE)));
}

static void advance_kernel(struct track *track)
{
	track->has_kernel =
		call_decoder_read(&track->kernel, &track->kernel_step, 1, 0, UINT64_MAX) ||
		call_decoder_finish(&track->kernel, &track->kernel_step, 1, track->end_ns);
}

struct track *track_open(struct store_reader *reader, const struct task_chunks *chunks,
			 const struct step_rules *rules, struct loss_totals *losses)
{
	return track_open_part(reader, chunks, rules, losses, TRACK_WHOLE);
}

struct track *track_open_part(struct store_reader *reader, const struct task_chunks *chunks,
			      const struct step_rules *rules, struct loss_totals *losses,
			      struct track_part part)
{
	struct track *track = memory_zeroed(1, sizeof(*track));
	const struct index_entry *end = chunks->entries + chunks->count;

	track->reader = track->calls.reader = track->kernel.reader = reader;
	track->calls.catalog = track->kernel.catalog = store_reader_catalog(reader);
	track->calls.keeps_values = rules->keeps_values;
	track->hides_preemption = rules->hide_preemption;
	track->losses = losses;
	track->part = part;
	track->calls.keeps_starts = part.from_ns || rules->keeps_starts;
	track->end_ns = MIN(chunks->last_ns, part.to_ns);
	track->filter = step_filter_create(rules);
	for (const struct index_entry *first = chunks->entries; first < end;) {
		const struct chunk_range all = chunk_range_of(chunks, first->kind, first->class);

		if (first->kind == CHUNK_CALLS && !rules->hide_calls) {
			const struct chunk_range kept =
				chunk_range_starting(all, part.from_ns, part.to_ns);
			struct call_decoder *decoder =
				first->class == CALLS_OF_KERNEL ? &track->kernel : &track->calls;

			decoder->next_chunk = kept.first;
			decoder->end_chunk = kept.end;
		} else if (first->kind == CHUNK_EVENTS &&
			   !(rules->hidden_classes >> first->class & 1)) {
			ARRAY_PUSH(track->lanes,
				   (struct lane){ .scan.chunks = chunk_range_within(
							  all, part.from_ns, UINT64_MAX),
						  .is_spent = true });
		}
		first = all.end;
	}
	advance_kernel(track);
	return track;
}

static struct lane *earliest_lane(struct track *track)
{
	struct lane *earliest = NULL;

	ARRAY_EACH(lane, track->lanes) {
		if (lane->is_spent)
			advance(track, lane);
		if (lane->ready && !lane->is_open &&
		    (!earliest || lane->scan.event.time_ns < earliest->scan.event.time_ns))
			earliest = lane;
	}
	return earliest;
}

static void emit(struct track *track, uint32_t function, enum step_kind kind, uint64_t start_ns,
		 struct batch *batch)
{
	const size_t depth = track->calls.stack.count + track->inners.count;

	track->steps[0] = (struct step){ track->now_ns, start_ns, function,
					 (uint16_t)MIN(depth, STEP_DEPTH_LIMIT), (uint8_t)kind };
	*batch = (struct batch){ track->steps, 1 };
}

static void emit_event(struct track *track, struct lane *lane, enum step_kind kind,
		       uint64_t start_ns, struct batch *batch)
{
	emit(track, lane->scan.event.schema->id, kind, start_ns, batch);
	batch->event = &lane->scan.event;
	lane->is_open = kind == STEP_BEGIN;
	lane->is_spent = kind != STEP_BEGIN;
}

static uint64_t inner_end_ns(const struct track *track)
{
	return track->inners.count ? track->inners.items[track->inners.count - 1].end_ns
				   : UINT64_MAX;
}

static void begin_event(struct track *track, struct lane *lane, struct batch *batch)
{
	const struct event *event = &lane->scan.event;

	track->now_ns = MAX(track->now_ns, event->time_ns);
	emit_event(track, lane, event->schema->is_span ? STEP_BEGIN : STEP_INSTANT, track->now_ns,
		   batch);
	if (event->schema->is_span)
		ARRAY_PUSH(track->inners, (struct inner){ lane, track->now_ns,
							  MIN(event->time_ns + event->duration_ns,
							      inner_end_ns(track)) });
	else
		loss_totals_add(track->losses, event);
}

static void take_kernel_step(struct track *track, struct batch *batch)
{
	const struct step *step = &track->kernel_step;
	const bool opens = step_opens_frame(step);

	track->now_ns = MAX(track->now_ns, step->time_ns);

	const uint64_t start_ns =
		opens ? track->now_ns : track->inners.items[--track->inners.count].start_ns;

	emit(track, step->function, step->kind, start_ns, batch);
	if (opens)
		ARRAY_PUSH(track->inners, (struct inner){ NULL, start_ns, UINT64_MAX });
	advance_kernel(track);
}

/* A span ends no later than the kernel's frame around it. */
static bool end_span(struct track *track, uint64_t next_ns, struct batch *batch)
{
	const struct inner inner = track->inners.items[track->inners.count - 1];
	const bool is_cut = track->has_kernel && track->kernel_step.time_ns == next_ns &&
			    step_closes_frame(&track->kernel_step);

	if (!inner.span || (next_ns < inner.end_ns && !is_cut))
		return false;
	track->now_ns = MAX(track->now_ns, MIN(inner.end_ns, next_ns));
	track->inners.count--;
	emit_event(track, inner.span, STEP_END, inner.start_ns, batch);
	return true;
}

static bool next_unfiltered(void *context, struct batch *batch)
{
	struct track *track = context;
	struct lane *lane = earliest_lane(track);
	const uint64_t event_ns = lane ? lane->scan.event.time_ns : UINT64_MAX;
	const uint64_t next_ns =
		track->has_kernel ? MIN(event_ns, track->kernel_step.time_ns) : event_ns;
	size_t count = 0;

	if (!track->inners.count)
		count = call_decoder_read(&track->calls, track->steps, BATCH_STEPS, track->now_ns,
					  next_ns);
	else if (end_span(track, next_ns, batch))
		return true;
	if (count) {
		*batch = (struct batch){ track->steps,
					 count,
					 NULL,
					 track->calls.values.size ? track->calls.value_ends : NULL,
					 track->calls.values.data,
					 track->calls.may_have_moved ? track->calls.unmoved_ns
								     : NULL };
		track->calls.keeps_starts &= track->calls.reconciling;
		track->now_ns = track->steps[count - 1].time_ns;
	} else if (track->has_kernel && track->kernel_step.time_ns == next_ns) {
		take_kernel_step(track, batch);
	} else if (lane) {
		begin_event(track, lane, batch);
	} else {
		*batch = (struct batch){
			track->steps, call_decoder_finish(&track->calls, track->steps, BATCH_STEPS,
							  MAX(track->now_ns, track->end_ns))
		};
	}
	return batch->count > 0;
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
		event_scan_free(&lane->scan);
	free(track->lanes.items);
	call_decoder_free(&track->calls);
	call_decoder_free(&track->kernel);
	free(track->inners.items);
	step_filter_destroy(track->filter);
	free(track);
}
