/*
 * A frame that is left and resumed at one instant, to let a span around or inside it end, is still
 * one call. So a frame that is left waits until time has moved on. The same holds for one that is
 * left at the end of a saved window, and found again in the next.
 *
 * A chunk lists the frames that are open at its start. So the end of a long frame is found by a
 * binary search, without the calls inside it.
 */
#include "query/call_scan.h"

#include "store/call_decoder.h"

enum {
	BATCH_STEPS = 512,
	SOUGHT_LIMIT = 8
};

struct call_scan {
	const struct call_query *query;
	struct call_decoder decoder;
	struct chunk_range chunks;
	struct buffer sought[SOUGHT_LIMIT]; /* the operations that call the wanted functions */
	size_t sought_count;		    /* above the limit if there are too many to look for */
	ARRAY(struct whole_call) open, left, ended;
	size_t wanted_count; /* of those that are open or left */
	uint64_t now_ns, end_ns;
	uint64_t cut_ns; /* when its calls start, if the recording is a part of a run; or 0 */
};

struct call_scan *call_scan_open(struct store_reader *reader, const struct task_chunks *chunks,
				 enum call_class class, const struct call_query *query)
{
	struct call_scan *scan = memory_zeroed(1, sizeof(*scan));
	const struct catalog *catalog = store_reader_catalog(reader);
	const bool can_seek = query->functions &&
			      !(query->openings & ~(1U << OPENING_CALL | 1U << OPENING_EARLIER));
	const struct chunk_range all = chunk_range_of(chunks, CHUNK_CALLS, class);

	scan->query = query;
	scan->cut_ns = catalog->windows.count && all.first < all.end ? all.first->first_ns : 0;
	scan->decoder = (struct call_decoder){ reader, catalog, .keeps_values = query->wants_values,
					       .keeps_starts = true };
	scan->chunks = chunk_range_within(all, query->from_ns, UINT64_MAX);
	scan->end_ns = chunks->last_ns;
	scan->sought_count =
		can_seek && scan->chunks.first < scan->chunks.end ? 0 : SOUGHT_LIMIT + 1;
	for (uint32_t id = 0; scan->sought_count <= SOUGHT_LIMIT && id < catalog->functions.count;
	     id++) {
		if (!query->functions[id] || (scan->sought_count += 2) > SOUGHT_LIMIT)
			continue;
		buffer_put_varint(&scan->sought[scan->sought_count - 2], OP_ENTER + id);
		buffer_put_varint(&scan->sought[scan->sought_count - 1], OP_UNSEEN);
		buffer_put_varint(&scan->sought[scan->sought_count - 1], id);
	}
	return scan;
}

static inline bool is_wanted(const struct call_query *query, uint32_t function, uint64_t start_ns,
			     enum call_opening opening)
{
	return (!query->functions || query->functions[function]) && start_ns >= query->from_ns &&
	       start_ns <= query->to_ns && (query->openings >> opening & 1);
}

static void keep_values(struct whole_call *call, struct cursor values, bool is_result)
{
	if (!cursor_left(&values) || !call->is_wanted)
		return;
	call->values = call->values ? call->values : memory_zeroed(1, sizeof(*call->values));
	buffer_put(is_result ? &call->values->result : &call->values->arguments, values.at,
		   cursor_left(&values));
}

static void release_left(struct call_scan *scan)
{
	ARRAY_EACH(call, scan->left) {
		if (call->is_wanted)
			ARRAY_PUSH(scan->ended, *call);
		scan->wanted_count -= call->is_wanted;
	}
	scan->left.count = 0;
}

static bool rejoin(struct call_scan *scan, const struct step *step, enum call_opening opening)
{
	for (size_t i = scan->left.count; i-- > 0;) {
		struct whole_call *call = &scan->left.items[i];

		if (call->function != step->function ||
		    (opening == OPENING_EARLIER && call->start_ns != step->start_ns))
			continue;
		ARRAY_PUSH(scan->open, *call);
		memmove(call, call + 1, (--scan->left.count - i) * sizeof(*call));
		return true;
	}
	return false;
}

/* A frame that is open at the cut was called before it, even if the clock had not moved since. */
static enum call_opening opening_of(const struct call_scan *scan, const struct step *step)
{
	const bool is_earlier = step->start_ns < step->time_ns || step->time_ns == scan->cut_ns;

	return step_is_call(step)	    ? OPENING_CALL
	       : step->kind == STEP_INHERIT ? OPENING_INHERITED
	       : step->kind == STEP_FOUND   ? OPENING_FOUND
	       : is_earlier		    ? OPENING_EARLIER
					    : OPENING_RESUMED;
}

static inline void open_frame(struct call_scan *scan, const struct batch *batch,
			      const struct step *step)
{
	const enum call_opening opening =
		LIKELY(step->kind == STEP_ENTER) ? OPENING_CALL : opening_of(scan, step);

	if (UNLIKELY(opening == OPENING_RESUMED || opening == OPENING_EARLIER) &&
	    rejoin(scan, step, opening))
		return;
	ARRAY_PUSH(scan->open,
		   (struct whole_call){
			   step->start_ns, 0, 0, step->function,
			   scan->open.count ? scan->open.items[scan->open.count - 1].function : 0,
			   step->depth, (uint8_t)opening, 0,
			   is_wanted(scan->query, step->function, step->start_ns, opening) });
	scan->wanted_count += scan->open.items[scan->open.count - 1].is_wanted;
	if (batch->value_ends)
		keep_values(&scan->open.items[scan->open.count - 1], batch_values(batch, step),
			    false);
}

static inline void close_frame(struct call_scan *scan, const struct batch *batch,
			       const struct step *step)
{
	struct whole_call *call = &scan->open.items[--scan->open.count];

	if (scan->open.count)
		call[-1].callees_ns += step->time_ns - step->start_ns;
	if (!call->is_wanted && LIKELY(step->kind != STEP_LEAVE))
		return;
	/* Field by field: a wide copy of what was just stored in pieces stalls the CPU. */
	if (LIKELY(step->kind != STEP_LEAVE && !batch->value_ends)) {
		const volatile struct whole_call *from = call;

		ARRAY_PUSH(scan->ended,
			   (struct whole_call){ from->start_ns, step->time_ns, from->callees_ns,
						from->function, from->caller, from->depth,
						from->opening, step->kind, true, from->values });
		scan->wanted_count--;
		return;
	}
	call->end_ns = step->time_ns;
	call->closing = step->kind;
	if (batch->value_ends)
		keep_values(call, batch_values(batch, step), true);
	if (UNLIKELY(step->kind == STEP_LEAVE)) {
		ARRAY_PUSH(scan->left, *call);
	} else {
		ARRAY_PUSH(scan->ended, *call);
		scan->wanted_count--;
	}
}

static void take_steps(struct call_scan *scan, const struct step *steps, size_t count)
{
	const struct call_decoder *decoder = &scan->decoder;
	const struct batch batch = { steps, count, NULL,
				     decoder->values.size ? decoder->value_ends : NULL,
				     decoder->values.data };

	for (const struct step *step = steps; step < steps + count; step++) {
		if (UNLIKELY(scan->left.count) && step->time_ns > scan->left.items[0].end_ns &&
		    (step->kind != STEP_RESUME || opening_of(scan, step) != OPENING_EARLIER))
			release_left(scan);
		if (step_opens_frame(step))
			open_frame(scan, &batch, step);
		else
			close_frame(scan, &batch, step);
	}
	scan->now_ns = steps[count - 1].time_ns;
}

/* Of the chunk that was just loaded. */
static bool may_hold_wanted(const struct call_scan *scan)
{
	const struct call_decoder *decoder = &scan->decoder;

	if (scan->wanted_count || scan->sought_count > SOUGHT_LIMIT)
		return true;
	ARRAY_EACH(frame, decoder->wanted)
		if (is_wanted(scan->query, frame->function, frame->start_ns, OPENING_EARLIER))
			return true;
	for (size_t i = 0; i < scan->sought_count && cursor_left(&decoder->ops); i++)
		if (memmem(decoder->ops.at, cursor_left(&decoder->ops), scan->sought[i].data,
			   scan->sought[i].size))
			return true;
	return false;
}

/* Moves on to the last chunk that starts inside the innermost wanted frame. */
static void pass_over_callees(struct call_scan *scan)
{
	const struct index_entry *high = scan->chunks.end;
	size_t depth = scan->open.count;

	while (depth && !scan->open.items[depth - 1].is_wanted)
		depth--;
	/* Most end soon, so the steps start small. */
	for (size_t step = 1; high - scan->chunks.first > 1; step *= 2) {
		const struct index_entry *middle =
			scan->chunks.first + MIN(step, (size_t)(high - scan->chunks.first) / 2);

		if (call_decoder_load(&scan->decoder, middle) && scan->decoder.agreed >= depth)
			scan->chunks.first = middle;
		else
			high = middle;
	}
}

static bool load_next(struct call_scan *scan)
{
	const struct call_query *query = scan->query;

	while (scan->chunks.first < scan->chunks.end) {
		const bool is_past = scan->chunks.first->first_ns > query->to_ns;

		if (scan->chunks.first->first_ns > scan->now_ns &&
		    !scan->decoder.catalog->windows.count)
			release_left(scan);
		if (is_past && !scan->wanted_count && !(query->openings >> OPENING_EARLIER & 1))
			break;
		if (is_past && !query->wants_callees && !scan->left.count &&
		    !(query->openings >> OPENING_EARLIER & 1))
			pass_over_callees(scan);
		if (call_decoder_load(&scan->decoder, scan->chunks.first++) &&
		    may_hold_wanted(scan))
			return true;
	}
	scan->chunks.first = scan->chunks.end;
	scan->decoder.reconciling = false;
	scan->decoder.ops = (struct cursor){ 0 };
	return false;
}

static void free_values(const struct whole_call *calls, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (calls[i].values) {
			buffer_free(&calls[i].values->arguments);
			buffer_free(&calls[i].values->result);
		}
		free(calls[i].values);
	}
}

size_t call_scan_next(struct call_scan *scan, const struct whole_call **calls)
{
	struct step steps[BATCH_STEPS];

	free_values(scan->ended.items, scan->query->wants_values ? scan->ended.count : 0);
	for (scan->ended.count = 0; !scan->ended.count;) {
		size_t count = call_decoder_read(&scan->decoder, steps, BATCH_STEPS, scan->now_ns,
						 UINT64_MAX);

		if (!count && load_next(scan))
			continue;
		if (!count && !(count = call_decoder_finish(&scan->decoder, steps, BATCH_STEPS,
							    MAX(scan->end_ns, scan->now_ns)))) {
			release_left(scan);
			break;
		}
		take_steps(scan, steps, count);
	}
	*calls = scan->ended.items;
	return scan->ended.count;
}

void call_scan_use_reader(struct call_scan *scan, struct store_reader *reader)
{
	scan->decoder.reader = reader;
}

void call_scan_close(struct call_scan *scan)
{
	if (!scan)
		return;
	free_values(scan->open.items, scan->open.count);
	free_values(scan->left.items, scan->left.count);
	free_values(scan->ended.items, scan->ended.count);
	for (size_t i = 0; i < SOUGHT_LIMIT; i++)
		buffer_free(&scan->sought[i]);
	call_decoder_free(&scan->decoder);
	free(scan->open.items);
	free(scan->left.items);
	free(scan->ended.items);
	free(scan);
}
