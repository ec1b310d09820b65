#include "source/calls/read/nest_stack.h"

#include "event/goroutine.h"
#include "source/calls/read/step_output.h"

enum {
	/* Slots closer than this are taken to be on one stack, with no further thought. */
	NEAR_BYTES = PARKING_NEAR_BYTES,
	/* No frame is this big. */
	FAR_BYTES = 64 << 20,
};

void nest_push(struct nester *nester, struct frame frame, enum step_kind kind)
{
	frame.start_ns = nester->now_ns;
	step_output_put_step(nester, kind, &frame);
	frame.library_ns = nester->library_ns;
	nester->signal_depth += frame.is_signal_handler;
	ARRAY_PUSH(nester->stack.frames, frame);
}

void nest_pop(struct nester *nester, enum step_kind kind)
{
	const struct frame *frame = nest_top(nester);

	step_output_put_step(nester, kind, frame);
	nester_count_work(nester, nest_callee(nester, frame), frame, nester->now_ns);
	nester->signal_depth -= frame->is_signal_handler;
	if (--nester->stack.frames.count && (frame->traits & TRAIT_RETURNS_TWICE) &&
	    !frame_is_of_language(nest_top(nester)))
		nest_top(nester)->jump_slot = frame->slot;
}

void nest_carry(struct nester *nester)
{
	ARRAY_PUSH(nester->carried.frames, *nest_top(nester));
	nest_pop(nester, STEP_LEAVE);
}

void nest_pop_returned(struct nester *nester)
{
	if (nest_top(nester)->traits & TRAIT_SPAN)
		nest_carry(nester);
	else
		nest_pop(nester, STEP_RETURN);
}

uint64_t nest_slot_for_span(const struct nester *nester)
{
	return nest_top(nester) ? nest_top(nester)->slot : ROOT_SLOT;
}

void nest_resume_carried(struct nester *nester)
{
	while (nester->carried.frames.count) {
		struct frame frame = nester->carried.frames.items[--nester->carried.frames.count];

		frame.slot = frame.traits & TRAIT_SPAN ? nest_slot_for_span(nester) : frame.slot;
		nest_push(nester, frame, STEP_RESUME);
	}
}

void nest_leave_above(struct nester *nester, size_t kept, bool is_switch)
{
	const size_t count = nester->stack.frames.count;

	while (kept < count && nester->stack.frames.items[kept].slot == ROOT_SLOT)
		kept++;

	/* What a panic has left never runs again. */
	if (kept < count && !task_is_goroutine(nester->out.encoder.tid))
		parking_add(nester->family, nester->stack.frames.items + kept, count - kept,
			    is_switch);
	while (nester->stack.frames.count > kept)
		nest_pop(nester, STEP_LEAVE);
}

void nest_switch_to(struct nester *nester, struct frames *frames, enum step_kind kind)
{
	nest_leave_above(nester, 0, true);
	ARRAY_EACH(frame, frames->frames)
		if (!nest_callee(nester, frame)->is_dropped)
			nest_push(nester, *frame, kind);
	frames_free(frames);
}

size_t nest_count_enclosing(const struct nester *nester, uint64_t slot)
{
	const struct frame *frames = nester->stack.frames.items;
	size_t count = nester->stack.frames.count;

	while (count && frames[count - 1].slot <= slot)
		count--;
	/* A handler on an alternate stack has jumped out, if a frame below it lies nearer. */
	for (size_t i = count; nester->signal_depth && i-- > 0;)
		if (frames[i].slot > slot && frames[i].slot < frames[count - 1].slot)
			count = i + 1;
	return count;
}

void nest_leave_for(struct nester *nester, uint64_t slot, size_t enclosing)
{
	const struct frame *base = nester->stack.frames.count ? nester->stack.frames.items : NULL;

	nest_leave_above(nester, enclosing, !enclosing && base && slot - base->slot > NEAR_BYTES);
}

void nest_settle(struct nester *nester, uint64_t slot)
{
	const struct frame *top = nest_top(nester);
	const size_t enclosing = nest_count_enclosing(nester, slot);
	const uint64_t gap =
		enclosing ? nester->stack.frames.items[enclosing - 1].slot - slot : UINT64_MAX;
	const bool has_switched =
		top && (top->traits & TRAIT_SWITCHES_STACK) && top->slot - slot > NEAR_BYTES;
	struct frames *parked =
		has_switched || gap > NEAR_BYTES ? parking_take_near(nester->family, slot) : NULL;

	if (parked)
		nest_switch_to(nester, parked, STEP_RESUME);
	else if (has_switched || (enclosing && gap > FAR_BYTES))
		nest_leave_above(nester, 0, true);
	else
		nest_leave_for(nester, slot, enclosing);
}

struct frame *nest_holder(const struct nester *nester)
{
	struct frame *frame = nest_top(nester);

	while (frame && (frame->traits & TRAIT_SPAN))
		frame = frame > nester->stack.frames.items ? frame - 1 : NULL;
	return frame;
}
