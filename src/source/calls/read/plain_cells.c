#include "source/calls/read/plain_cells.h"

enum {
	BATCH_CELLS = 2048
};

/* The bits of a difference between cells' times that would overflow the short multiplication. */
#define LONG_TICKS_MASK UINT64_C(0xfffff0000000)

/* The bits of a tag that tell a numbered exit from other cells, and from one that was skipped. */
#define NUMBERED_MASK (~(uint32_t)RT_FUNCTION_MASK | RT_EXIT_NUMBERED | RT_EXIT_SKIPPED)

/* Whether the frames with the top one's slot can just be dropped, and leave some below. */
static inline bool is_plain_return(const struct frame *base, const struct frame *top)
{
	const uint64_t slot = top->slot;

	do {
		if (top == base ||
		    (top->traits & (TRAIT_RETURNS_TWICE | TRAIT_HAS_VALUES | TRAIT_SPAN)) ||
		    top->is_signal_handler)
			return false;
	} while ((--top)->slot == slot);
	return true;
}

/* Whether a jump to the callee just nests, as it does unless place_tail_call() has more to do. */
static inline bool is_plain_tail_call(const struct frame *base, const struct frame *top,
				      uint32_t callee, uint64_t slot)
{
	if (top->traits != TRAIT_JUMPS || top->ending != ENDING_SEEN)
		return false;
	for (; top->slot == slot; top--)
		if (top->callee == callee || top == base)
			return false;
	return true;
}

/* With a member left out, gcc clears the whole frame first, which doubles the time of the loop. */
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wmissing-field-initializers"
static inline struct frame plain_frame(uint64_t slot, uint64_t time_ns, uint32_t callee,
				       uint8_t traits, uint64_t library_ns)
{
	return (struct frame){ slot,  0,	   time_ns,   callee,	 traits,
			       false, ENDING_SEEN, { false }, library_ns };
}
#pragma GCC diagnostic pop

static inline uint32_t tag_of(uint64_t high, uint8_t lap)
{
	return (uint32_t)(high >> 32) ^ (uint32_t)lap << RT_LAP_SHIFT;
}

/* Steps over the data cells before a call's own. */
static inline const struct cell *skip_words(const struct cell *cell, const struct cell *end,
					    uint8_t lap)
{
	for (uint32_t place = 0; cell + 1 < end && place < QUICK_WORD_LIMIT &&
				 tag_of(__atomic_load_n(&cell->high, __ATOMIC_ACQUIRE), lap) ==
					 (RT_KIND_NOTE | RT_NOTE_DATA | place);
	     place++)
		cell++;
	return cell;
}

static bool any_has_name(const struct nester *nester, const struct cell *first,
			 const struct cell *end)
{
	for (; first < end; first++)
		if (placements_symbol(&nester->shared->placements, nester->pid, UINT64_MAX,
				      first->low))
			return true;
	return false;
}

/* Returns NULL if the cells are not just these words. */
static inline uint8_t *put_words(const struct nester *nester, uint8_t *ops,
				 const struct quick_words *words, const struct cell *first,
				 const struct cell *end)
{
	uint8_t *at = ops + 2;

	if (words->count != end - first || (words->has_pointer && any_has_name(nester, first, end)))
		return NULL;
	if (first == end)
		return ops;
	for (const uint8_t *tag = words->tags; first < end; first++)
		at = call_value_write_number(at, *tag++, first->low);
	ops[0] = OP_VALUES;
	ops[1] = (uint8_t)(at - ops - 2);
	return at;
}

/* Times are taken from the first cell's, so that each needs only a short multiplication. */
static inline __attribute__((always_inline)) size_t take(struct nester *nester,
							 const struct cell *cells, size_t count,
							 uint8_t lap, uint64_t until_ns,
							 bool has_values, bool has_budget)
{
	struct call_encoder *encoder = &nester->out.encoder;
	const struct nest_context *shared = nester->shared;
	struct callee *callees = shared->library->callees.items;
	const size_t callee_count = shared->library->callees.count,
		     depth = nester->stack.frames.count;

	if (!count || !depth || nester->filter || call_encoder_needs_chunk(encoder) ||
	    nester->too_deep || nester->expects_signal_handler || shared->estimates_returns)
		return 0;
	count = MIN(count, BATCH_CELLS);

	const struct cell *const first = has_values ? skip_words(cells, cells + count, lap) : cells;
	const uint64_t first_high = __atomic_load_n(&first->high, __ATOMIC_ACQUIRE);
	const uint64_t first_ticks = __atomic_load_n(&first->low, __ATOMIC_RELAXED);
	const uint64_t first_ns = nest_time_ns(shared, first_ticks),
		       ns_per_tick = shared->clock->ns_per_tick;

	if (!cell_is_written(first_high, lap) || cell_is_data(first_high) ||
	    first_ns < nester->now_ns)
		return 0;

	struct frame *const base = nester->stack.frames.items;
	const struct frame *const deepest =
		base + MIN(nester->stack.frames.capacity, shared->max_depth) - 1;
	struct frame *top = base + depth - 1;
	uint8_t *ops = buffer_reserve(&encoder->ops, depth + count * CALL_NUMBER_BYTES);
	uint8_t *times = buffer_reserve(&encoder->times, depth + count * (VARINT_MAX_BYTES + 1));
	const struct cell *cell = cells, *const end = cells + count;
	uint64_t now_ns = encoder->last_ns;
	size_t words = 0;

	for (; cell < end; cell++) {
		const struct cell *const own = has_values ? skip_words(cell, end, lap) : cell;
		const uint64_t high = __atomic_load_n(&own->high, __ATOMIC_ACQUIRE);
		const uint64_t low = __atomic_load_n(&own->low, __ATOMIC_RELAXED);
		const uint32_t tag = tag_of(high, lap);
		/* How sure an exit is matters only if it ends no frame. */
		const uint32_t exit =
			has_budget && (tag & NUMBERED_MASK) == (RT_KIND_EXIT | RT_EXIT_NUMBERED)
				? RT_KIND_EXIT
				: tag & ~(uint32_t)(RT_EXIT_IF_OPEN | RT_EXIT_UNSURE);
		const struct frame *closed = top;
		uint8_t *after_values = ops;
		const uint64_t slot = cell_slot(low, high), ticks = low - first_ticks;
		const uint64_t cell_ns = first_ns + ((uint32_t)ticks * ns_per_tick >> 32),
			       time_ns = MAX(now_ns, cell_ns);

		if (UNLIKELY((ticks & LONG_TICKS_MASK) || time_ns > until_ns))
			break;
		if (has_values && (top->traits & TRAIT_HAS_VALUES) && tag >= RT_KIND_EXIT) {
			const struct callee_detail *detail = callees[top->callee].detail;

			if (exit != (RT_KIND_EXIT | detail->exit) || top->slot != slot ||
			    top == base || top[-1].slot == slot ||
			    (top->traits & TRAIT_RETURNS_TWICE) || top->is_signal_handler ||
			    !(after_values =
				      put_words(nester, ops, &detail->quick_result, cell, own)))
				break;
			ops = after_values;
			*ops++ = OP_RETURN;
			times = varint_write(times, time_ns - now_ns);
			top--;
		} else if (exit == RT_KIND_EXIT) {
			if (UNLIKELY(own != cell || top->slot != slot ||
				     !is_plain_return(base, top)))
				break;
			times = varint_write(times, time_ns - now_ns);
			/* A function that was jumped to returns for those that jumped, too. */
			for (*ops++ = OP_RETURN; (--top)->slot == slot; encoder->steps++) {
				*ops++ = OP_RETURN;
				*times++ = 0;
			}
		} else {
			const uint32_t callee = tag;

			if (UNLIKELY(callee >= callee_count || !callees[callee].store_id ||
				     (has_budget && callees[callee].is_dropped) || top >= deepest))
				break;
			if (LIKELY(top->slot != slot)
				    ? top->slot - slot - 1 >= PARKING_NEAR_BYTES ||
					      (top->traits & TRAIT_SWITCHES_STACK) ||
					      top->ending >= ENDING_GONE
				    : !is_plain_tail_call(base, top, callee, slot))
				break;
			if (has_values && (callees[callee].traits & TRAIT_HAS_VALUES)
				    ? !(after_values =
						put_words(nester, ops,
							  &callees[callee].detail->quick_arguments,
							  cell, own))
				    : own != cell)
				break;
			ops = after_values;
			callees[callee].calls++;
			*++top = plain_frame(slot, time_ns, callee, callees[callee].traits,
					     has_budget ? nester->library_ns : 0);
			ops = varint_write(ops, OP_ENTER + callees[callee].store_id);
			times = varint_write(times, time_ns - now_ns);
		}
		for (; has_budget && closed > top; closed--)
			nester_count_work(nester, &callees[closed->callee], closed, time_ns);
		now_ns = time_ns;
		words += (size_t)(own - cell);
		cell = own;
	}
	buffer_commit(&encoder->ops, ops);
	buffer_commit(&encoder->times, times);
	encoder->steps += (uint32_t)((size_t)(cell - cells) - words);
	encoder->last_ns = now_ns;
	encoder->numbers += (uint32_t)words;
	nester->now_ns = MAX(nester->now_ns, now_ns);
	nester->stack.frames.count = (size_t)(top - base) + 1;
	return (size_t)(cell - cells);
}

size_t plain_cells_take(struct nester *nester, const struct cell *cells, size_t count, uint8_t lap,
			uint64_t until_ns)
{
	const bool has_values = nester->shared->has_values;

	if (nester->shared->library->exit_groups.count)
		return take(nester, cells, count, lap, until_ns, has_values, true);
	return has_values ? take(nester, cells, count, lap, until_ns, true, false)
			  : take(nester, cells, count, lap, until_ns, false, false);
}
