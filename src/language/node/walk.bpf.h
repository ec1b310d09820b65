/*
 * Walks the running thread's JavaScript frames, by their frame pointers. C++ may keep none, so the
 * isolate says where JavaScript was left, and each entry from C++ has the place before that.
 */
#pragma once

#include "bpf/walks.h"
#include "language/node/layout.h"

/* How far from the thread pointer the variable for the running isolate may be. */
#define V8_TLS_WORDS 2048
#define V8_STACK_LIMIT_BYTES (1ULL << 30)
#define V8_CODE_RANGE_BYTES (1ULL << 28)
#define V8_STATE_AFTER_ENTRY 16
#define V8_COLLECTS 1

struct v8_walk {
	struct walk_code_head head;
	struct v8_place place;
	struct v8_frame frame;
	__u64 frame_pointer, pc, outermost;
	__u32 distance, is_first, is_whole;
};

_Static_assert(sizeof(struct v8_walk) <= WALK_OWN_BYTES, "the walker's own room");

struct v8_loop {
	struct walk *walk;
};

#define V8_OF(walk) ((struct v8_walk *)(walk)->own)
#define V8_LAYOUT(walk) ((const struct v8_layout *)(walk)->process.layout)

/* An isolate's first word is 0, and its second points to itself. */
static long v8_try_variable(__u32 index, struct v8_loop *loop)
{
	const __u64 isolate =
		walk_word(THREAD_VARIABLE(loop->walk->thread_pointer, (index + 1) * sizeof(__u64)));

	if (!isolate || isolate >> V8_ADDRESS_BITS ||
	    walk_word(isolate + sizeof(isolate)) != isolate || walk_word(isolate) ||
	    walk_word(isolate + V8_LAYOUT(loop->walk)->isolate_entry) - loop->walk->stack_pointer >=
		    V8_STACK_LIMIT_BYTES)
		return 0;
	V8_OF(loop->walk)->distance = index + 1;
	return 1;
}

/* Sets `distance`, in words; or to 0. It is first found in a thread that is in JavaScript. */
ROUTINE int v8_find_variable(struct walk *walk)
{
	__u32 *known = walk ? walk_process_word(walk) : NULL;

	if (!known)
		return 0;

	struct v8_walk *v8 = V8_OF(walk);
	const __u32 word = *known, mark = (__u32)walk_mix(walk->process.seed, walk->pid) >> 16;

	v8->distance = word >> 16 == mark ? (__u16)word : 0;
	if (v8->distance)
		return 0;
	bpf_loop(V8_TLS_WORDS, v8_try_variable, &(struct v8_loop){ walk }, 0);
	if (v8->distance)
		*known = mark << 16 | v8->distance;
	return 0;
}

/* The collector leaves the new address of an object in the place of its map. */
static __always_inline __u64 v8_moved(__u64 object)
{
	const __u64 map = walk_word(object - V8_TAG);

	return map & V8_TAG ? object : map + V8_TAG;
}

static __always_inline __u16 v8_type_of(const struct v8_layout *layout, __u64 object)
{
	return object & V8_TAG ? walk_word(walk_word(object - V8_TAG) - V8_TAG + layout->map_type)
			       : 0;
}

static __always_inline int v8_may_be_code(const struct walk *walk, __u64 address)
{
	const struct v8_layout *layout = V8_LAYOUT(walk);

	return address - walk->pc + V8_CODE_RANGE_BYTES < 2 * V8_CODE_RANGE_BYTES ||
	       walk->pc - walk->process.bias - layout->code_start <
		       layout->code_end - layout->code_start;
}

ROUTINE int v8_note_pcs(struct walk *walk)
{
	if (!walk)
		return 0;

	struct v8_walk *v8 = V8_OF(walk);
	struct v8_place *place = &v8->place;
	const __u64 top = v8->is_first ? walk_return_address(walk) : 0;
	const int is_interpreted = !v8->is_first && !(__u32)v8->frame.bytecode_offset;

	place->pcs[0] = (struct v8_pc){ v8->pc, walk_word(v8->pc) };
	place->pcs[1] = (struct v8_pc){ 0 };
	if (top && v8_may_be_code(walk, top))
		place->pcs[1] = (struct v8_pc){ top, walk_word(top) };
	place->bytecode = is_interpreted ? v8->frame.bytecode : 0;
	if (v8_type_of(V8_LAYOUT(walk), place->bytecode) != V8_LAYOUT(walk)->bytecode_type)
		place->bytecode = 0;
	place->bytecode_offset = place->bytecode ? v8->frame.bytecode_offset >> V8_NUMBER_SHIFT : 0;
	place->is_return = !v8->is_first;
	return 0;
}

/* It puts nothing for a frame of C++, or of a stub. */
ROUTINE int v8_put_frame(struct walk *walk)
{
	if (!walk)
		return -1;

	const struct v8_layout *layout = V8_LAYOUT(walk);
	struct v8_walk *v8 = V8_OF(walk);
	struct v8_place *place = &v8->place;

	if (!(v8->frame.function & v8->frame.context_or_kind & V8_TAG))
		return 0;

	const __u64 function = v8_moved(v8->frame.function);
	const __u16 type = v8_type_of(layout, function);

	if (type < layout->function_type || type > layout->last_function_type)
		return 0;
	place->shared = v8_moved(walk_word(function - V8_TAG + layout->function_shared));

	const __u64 script = walk_word(place->shared - V8_TAG + layout->shared_script);

	place->identity = (walk_word(script - V8_TAG + V8_SCRIPT_ID) & ~0ULL << V8_NUMBER_SHIFT) |
			  walk_word(place->shared - V8_TAG + layout->shared_flags) >> 32;
	v8_note_pcs(walk);

	__u64 key = walk_mix(walk_mix(walk->process.seed, place->shared), place->identity);

	for (int i = 0; i < 2; i++)
		key = walk_mix(walk_mix(key, place->pcs[i].address), place->pcs[i].code);
	key = walk_mix(key, place->bytecode_offset * 2 + place->is_return);
	if (!walk_has_told(key) && walk_tell_code(walk, &v8->head, key, sizeof(*place)))
		return -1;
	return walk_put_frame(walk, key, 0);
}

/* Returns 0 if it has gone on to the caller. */
ROUTINE int v8_step(struct walk *walk)
{
	if (!walk)
		return -1;

	const struct v8_layout *layout = V8_LAYOUT(walk);
	struct v8_walk *v8 = V8_OF(walk);
	const struct v8_frame *frame = &v8->frame;
	const __u64 at = v8->frame_pointer;

	v8->is_whole = at == v8->outermost;
	if (at < walk->stack_pointer || at >= v8->outermost ||
	    bpf_probe_read_user(
		    &v8->frame, sizeof(v8->frame),
		    (void *)(at - __builtin_offsetof(struct v8_frame, caller_frame_pointer))) < 0)
		return 1;
	/* The first may have yet to push its function. */
	if (at - walk->stack_pointer >= 2 * sizeof(at) && v8_put_frame(walk))
		return -1;

	const int is_entry = (frame->context_or_kind == layout->entry_kind * 2ULL ||
			      frame->context_or_kind == layout->construct_entry_kind * 2ULL) &&
			     frame->next_exit > at && frame->next_exit < v8->outermost;

	v8->frame_pointer = is_entry ? frame->next_exit : frame->caller_frame_pointer;
	v8->pc = PLAIN_ADDRESS(frame->return_address);
	v8->is_first = 0;
	return v8->frame_pointer <= at;
}

static long v8_try_step(__u32 index, struct v8_loop *loop)
{
	(void)index;
	return v8_step(loop->walk) != 0;
}

ROUTINE int node_walk(struct walk *walk)
{
	if (!walk)
		return 0;

	const struct v8_layout *layout = V8_LAYOUT(walk);
	struct v8_walk *v8 = V8_OF(walk);
	struct walk_head *head = &walk->record.head;

	v8_find_variable(walk);

	const __u64 isolate = v8->distance
				      ? walk_word(THREAD_VARIABLE(walk->thread_pointer,
								  v8->distance * sizeof(__u64)))
				      : 0;

	if (!isolate)
		return 0;
	v8->outermost = walk_word(isolate + layout->isolate_entry);

	/* V8's helpers also have the variable. A thread's pointer lies just above its stack. */
	const int is_main = head->tid == walk->pid,
		  is_in_script = v8->outermost - walk->stack_pointer <
				 (is_main ? V8_STACK_LIMIT_BYTES
					  : walk->thread_pointer - walk->stack_pointer);

	if ((is_main || is_in_script) && (head->kind == WALK_SAMPLE || head->kind == WALK_WAIT) &&
	    (__u16)walk_word(isolate + layout->isolate_entry + V8_STATE_AFTER_ENTRY) == V8_COLLECTS)
		head->flags |= WALK_COLLECTS;
	if (!is_in_script)
		return 0;

	const __u64 exit = walk_word(isolate + layout->isolate_exit),
		    fast = walk_word(isolate + layout->isolate_fast_call);

	v8->is_first = !exit && !fast;
	v8->frame_pointer = exit ? exit : fast ? fast : walk->frame_pointer;
	v8->pc = exit	? 0
		 : fast ? walk_word(isolate + layout->isolate_fast_call + sizeof(fast))
			: walk->pc;
	v8->place.layout = *layout;
	bpf_loop(4 * WALK_FRAME_LIMIT, v8_try_step, &(struct v8_loop){ walk }, 0);
	head->flags |= v8->is_whole ? 0 : WALK_IS_CUT;
	return 0;
}
