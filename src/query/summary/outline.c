#include "query/summary/outline.h"

#include "query/summary/summary.h"

void outline_init(struct outline *outline, uint64_t from_ns, uint64_t to_ns, uint64_t columns)
{
	*outline = (struct outline){ from_ns, to_ns, (to_ns - MIN(from_ns, to_ns)) / columns };
}

void outline_free(struct outline *outline)
{
	ARRAY_EACH(row, outline->rows)
		free(row->items);
	free(outline->rows.items);
	outline->rows = (__typeof__(outline->rows)){ 0 };
}

static inline bool join_if_short(struct block *last, const struct block *block,
				 uint64_t resolution_ns)
{
	if (block->longest_ns >= resolution_ns || last->longest_ns >= resolution_ns ||
	    block->start_ns - last->end_ns >= resolution_ns)
		return false;
	last->end_ns = block->end_ns;
	last->count += block->count;
	if (UNLIKELY(block->longest_ns > last->longest_ns)) {
		last->longest_ns = block->longest_ns;
		last->id = block->id;
	}
	return true;
}

struct outline_row *outline_row_at(struct outline *outline, size_t row)
{
	outline->rows.count = MAX(outline->rows.count, row + 1);
	return &ARRAY_RESERVE(outline->rows, outline->rows.count)[row];
}

void outline_add(struct outline *outline, size_t index, struct block block)
{
	if (index >= OUTLINE_ROW_LIMIT || block.end_ns < outline->from_ns ||
	    block.start_ns > outline->to_ns)
		return;

	struct outline_row *row = outline_row_at(outline, index);

	block.end_ns = MIN(block.end_ns, outline->to_ns);
	if (row->count && block.start_ns < row->items[row->count - 1].end_ns) {
		struct block *last = &row->items[row->count - 1];

		last->end_ns = MAX(last->start_ns, block.start_ns);
		block.start_ns = last->end_ns;
		block.end_ns = MAX(block.end_ns, block.start_ns);
		row->count -= !--last->count;
	}
	if (!row->count ||
	    !join_if_short(&row->items[row->count - 1], &block, outline->resolution_ns))
		ARRAY_PUSH(*row, block);
}

static struct block block_of(uint64_t start_ns, uint64_t end_ns, uint32_t id)
{
	return (struct block){ start_ns, end_ns, 1, end_ns - start_ns, id };
}

static void add_states(struct outline *outline, const struct step *step, const struct event *wait)
{
	const uint64_t state = wait->values[SCHED_STATE].number,
		       woken_ns = wait->values[SCHED_WOKEN_NS].number;
	const uint64_t ready_ns =
		state == SCHED_STATE_RUNNABLE ? step->start_ns
		: woken_ns ? MIN(MAX(wait->time_ns + woken_ns - 1, step->start_ns), step->time_ns)
			   : step->time_ns;

	if (ready_ns > step->start_ns)
		outline_add(outline, 0,
			    block_of(step->start_ns, ready_ns,
				     state & SCHED_STATE_UNINTERRUPTIBLE ? OUTLINE_BLOCKED
									 : OUTLINE_SLEEPING));
	if (ready_ns < step->time_ns)
		outline_add(outline, 0, block_of(ready_ns, step->time_ns, OUTLINE_RUNNABLE));
}

static void take_event(struct outline *outline, const struct step *step, const struct event *event,
		       const struct catalog *catalog)
{
	if (step->kind != STEP_END)
		return;
	if (event_is(event, &schema_schedule))
		add_states(outline, step, event);
	else
		outline_add(outline, 1 + (size_t)step->depth,
			    block_of(step->start_ns, step->time_ns,
				     (uint32_t)catalog->functions.count + step->function));
}

void outline_take(struct outline *outline, const struct batch *batch, const struct catalog *catalog)
{
	const struct step *step = batch->steps, *const end = step + batch->count;
	const uint64_t resolution_ns = outline->resolution_ns;
	const bool is_inside = end[-1].time_ns <= outline->to_ns;

	if (end[-1].time_ns < outline->from_ns)
		return;
	if (batch->event) {
		take_event(outline, step, batch->event, catalog);
		return;
	}
	for (; step < end; step++) {
		if (step_opens_frame(step))
			continue;

		const struct block block = block_of(step->start_ns, step->time_ns, step->function);
		const size_t index = 1 + (size_t)step->depth;
		const struct outline_row *row = is_inside && index < outline->rows.count
							? &outline->rows.items[index]
							: NULL;

		if (UNLIKELY(!row || !row->count ||
			     !join_if_short(&row->items[row->count - 1], &block, resolution_ns)))
			outline_add(outline, index, block);
	}
}

void outline_join(struct outline *outline, const struct outline *later)
{
	ARRAY_EACH(row, later->rows)
		ARRAY_EACH(block, *row)
			outline_add(outline, (size_t)(row - later->rows.items), *block);
}

size_t outline_size(const struct outline *outline)
{
	size_t count = 0;

	ARRAY_EACH(row, outline->rows)
		count += row->count;
	return count;
}

void outline_limit(struct outline *outline, size_t blocks)
{
	while (outline_size(outline) > blocks &&
	       outline->resolution_ns < (outline->to_ns - outline->from_ns) / 2) {
		struct outline coarser = { outline->from_ns, outline->to_ns,
					   2 * outline->resolution_ns + 1 };

		outline_join(&coarser, outline);
		outline_free(outline);
		memcpy(outline, &coarser, sizeof(coarser));
	}
}

void outline_encode(struct buffer *out, const struct outline *outline)
{
	buffer_put_varint(out, outline->resolution_ns);
	ARRAY_EACH(row, outline->rows) {
		uint64_t previous_ns = outline->from_ns;

		buffer_put_varint(out, row->count);
		ARRAY_EACH(block, *row) {
			buffer_put_zigzag(out, (int64_t)(block->start_ns - previous_ns));
			buffer_put_varint(out, block->end_ns - block->start_ns);
			buffer_put_varint(out, block->id);
			buffer_put_varint(out, block->count);
			if (block->count > 1)
				buffer_put_varint(out, block->longest_ns);
			previous_ns = block->end_ns;
		}
	}
}

bool outline_decode(struct cursor bytes, struct outline *outline, const struct catalog *catalog)
{
	outline->resolution_ns = cursor_varint(&bytes);
	for (size_t index = 0; cursor_left(&bytes) && index < OUTLINE_ROW_LIMIT; index++) {
		struct outline_row *row = outline_row_at(outline, index);
		struct block block = { .end_ns = outline->from_ns };

		for (uint64_t left = cursor_varint(&bytes); left && !bytes.failed; left--) {
			block.start_ns = block.end_ns + (uint64_t)cursor_zigzag(&bytes);
			block.end_ns = block.start_ns + cursor_varint(&bytes);
			block.id = (uint32_t)cursor_varint(&bytes);
			block.count = cursor_varint(&bytes);
			block.longest_ns = block.count > 1 ? cursor_varint(&bytes)
							   : block.end_ns - block.start_ns;
			if (!block.count ||
			    block.id >= (index ? summary_id_count(catalog) : OUTLINE_STATE_COUNT))
				return false;
			ARRAY_PUSH(*row, block);
		}
	}
	return !bytes.failed;
}
