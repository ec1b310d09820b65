#include "source/calls/read/language_frames.h"

#include "source/calls/plan/language_calls.h"
#include "source/calls/read/nest_stack.h"
#include "source/calls/read/step_output.h"

/*
 * Closes the language's frames from that depth on, with all that they hold. `returning` has the
 * depth and the bits of a frame that returns, or is 0.
 */
static void close_from(struct nester *nester, uint32_t depth, uint64_t returning)
{
	const struct frame *frames = nester->stack.frames.items;
	size_t kept = nester->stack.frames.count;

	for (size_t i = kept; i-- > 0;) {
		if (!frame_is_of_language(&frames[i]))
			continue;
		if (frame_language_depth(&frames[i]) < depth)
			break;
		kept = i;
	}
	while (nester->stack.frames.count > kept) {
		const struct frame *top = nest_top(nester);
		const bool is_at_depth = returning && frame_is_of_language(top) &&
					 frame_language_depth(top) == depth;
		const bool returns =
			is_at_depth && top->jump_slot == (RT_SLOT_IS_DEPTH | returning);

		nester->lost_ends += is_at_depth && !returns;
		if (top->traits & TRAIT_SPAN)
			nest_carry(nester);
		else
			nest_pop(nester, returns ? STEP_RETURN : STEP_LEAVE);
	}
}

void language_frames_leave_within(struct nester *nester, uint64_t slot)
{
	const struct frame *holder;

	while ((holder = nest_holder(nester)) && frame_is_of_language(holder) &&
	       holder->slot <= slot)
		close_from(nester, frame_language_depth(holder), 0);
}

/* The newer of the two answers in a set stays. */
static void put_answer(uint64_t *answers, uint64_t key, uint32_t answer)
{
	uint64_t *set = answers + rt_answer_set(key);

	__atomic_store_n(&set[1], set[0], __ATOMIC_RELAXED);
	__atomic_store_n(&set[0], (key & ~(uint64_t)RT_ANSWER_MASK) | answer, __ATOMIC_RELAXED);
}

static uint32_t take_description(struct nester *nester, struct cursor data)
{
	struct nest_context *shared = nester->shared;
	const uint64_t key = cursor_unsigned(&data, sizeof(key));
	uint32_t answer = rt_answer_for(shared->answers, key);

	if (data.failed) {
		step_output_put_loss(nester, 1, nester->now_ns, nester->now_ns, "calls",
				     "the program overwrote its ring");
		return 0;
	}
	if (answer == RT_NO_ANSWER)
		put_answer(shared->answers, key,
			   answer = language_calls_answer(shared->library, data, nester->pid));
	return answer & RT_ANSWER_CALLEE;
}

/* One instruction that starts a frame may hand over to another. */
static bool is_repeated(const struct nester *nester, const struct frame *frame)
{
	const struct frame *top = nest_top(nester);

	return top && top->jump_slot == frame->jump_slot && top->callee == frame->callee &&
	       top->slot == frame->slot && top->start_ns > nester->lost_ns;
}

static void take_call(struct nester *nester, uint32_t number, uint64_t value)
{
	const struct library *library = nester->shared->library;

	if (!number || (value & RT_CALL_HAS_SLOT)) {
		struct cursor data = data_cells_pop(&nester->data);

		nester->language_slot = cursor_unsigned(&data, sizeof(uint64_t)) & ROOT_SLOT;
		number = number ? number : take_description(nester, data);
	}
	if (!number || number >= library->callees.count ||
	    !library->callees.items[number].is_of_language)
		return;

	struct callee *callee = &library->callees.items[number];
	const struct frame frame = { nester->language_slot,
				     RT_SLOT_IS_DEPTH | (value & ~RT_CALL_HAS_SLOT),
				     .callee = number };

	if (is_repeated(nester, &frame))
		return;
	callee->calls++;
	close_from(nester, (uint32_t)value, 0);
	if (callee->is_dropped)
		return;
	if (nester->stack.frames.count < nester->shared->max_depth)
		nest_push(nester, frame, STEP_ENTER);
	else if (nester->too_deep++ == 0)
		nester->too_deep_since_ns = nester->now_ns;
}

void language_frames_take(struct nester *nester, uint32_t note, uint64_t value)
{
	if (!nester->shared->answers)
		return;
	if (note & RT_NOTE_CALL)
		take_call(nester, note & RT_ANSWER_CALLEE, value);
	else if (note == RT_NOTE_RETURN)
		close_from(nester, (uint32_t)value, value);
	else if (note == RT_NOTE_CATCH)
		close_from(nester, (uint32_t)value + 1, 0);
	else
		step_output_put_loss(nester, 0, nester->now_ns, nester->now_ns,
				     "the calls in code that the interpreter's JIT has compiled",
				     "that code has no hooks (set PYTHON_JIT=0)");
}

void language_frames_silence_dropped(const struct nest_context *shared)
{
	const struct library *library = shared->library;

	for (size_t i = 0; library->language_functions.count && i < RT_ANSWER_COUNT; i++) {
		const uint64_t word = __atomic_load_n(&shared->answers[i], __ATOMIC_RELAXED);
		const uint32_t number = word & RT_ANSWER_CALLEE;

		if (number && number < library->callees.count &&
		    library->callees.items[number].is_dropped)
			__atomic_store_n(&shared->answers[i], word & ~(uint64_t)RT_ANSWER_MASK,
					 __ATOMIC_RELAXED);
	}
}
