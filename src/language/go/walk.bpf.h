/*
 * Follows a goroutine's frame pointers. A copy of the stack does not have those frames while its
 * thread runs C or the runtime on a stack of its own. Each key is a return address, and its
 * position is the low half of the frame pointer that led to it.
 */
#pragma once

#include "bpf/walks.h"
#include "language/go/layout.h"

/* How far from the thread pointer the variable for the running goroutine may be. */
#define GO_TLS_WORDS 512
#define GO_STACK_ALIGNMENT 2048

struct go_loop {
	struct walk *walk;
	__u64 at;
	__u64 stack[2]; /* its bounds, with which a goroutine starts */
};

#define GO_LAYOUT(walk) ((const struct go_layout *)(walk)->process.layout)

/* Returns 0 if it is no goroutine, or has none. */
static __always_inline __u64 go_thread_of(const struct go_layout *layout, __u64 goroutine)
{
	const __u64 thread = walk_word(goroutine + layout->thread);

	return thread && walk_word(walk_word(thread + layout->thread_own) + layout->thread) ==
				       thread
		       ? thread
		       : 0;
}

static long go_try_variable(__u32 index, struct go_loop *loop)
{
	const __u64 distance = (index + 1) * sizeof(__u64);

	if (go_thread_of(GO_LAYOUT(loop->walk),
			 walk_word(THREAD_VARIABLE(loop->walk->thread_pointer, distance))))
		loop->at = distance;
	return loop->at != 0;
}

/* The linker places that variable, among those of any C code. Its place goes in own[0]. */
ROUTINE int go_find_variable(struct walk *walk)
{
	__u32 *known = walk ? walk_process_word(walk) : NULL;
	struct go_loop loop = { walk };

	if (!known)
		return 0;
	if (!go_thread_of(GO_LAYOUT(walk),
			  walk_word(THREAD_VARIABLE(walk->thread_pointer, *known))))
		bpf_loop(GO_TLS_WORDS, go_try_variable, &loop, 0);
	if (loop.at)
		*known = loop.at;
	walk->own[0] = THREAD_VARIABLE(walk->thread_pointer, *known);
	return 0;
}

/*
 * A pointer into a stack that has moved still has the right low bits. They are enough to find a
 * frame that lies less than the alignment above `lowest`.
 */
static __always_inline __u64 go_mend(const struct go_loop *loop, __u64 pointer, __u64 lowest)
{
	return GO_MAY_HAVE_STALE_FRAMES && pointer &&
			       (pointer < lowest || pointer >= loop->stack[1]) &&
			       lowest >= loop->stack[0] && lowest < loop->stack[1]
		       ? lowest + (pointer - lowest) % GO_STACK_ALIGNMENT
		       : pointer;
}

static long go_try_frame(__u32 index, struct go_loop *loop)
{
	__u64 frame[2];

	(void)index;
	if (!loop->at || bpf_probe_read_user(frame, sizeof(frame), (void *)loop->at) < 0 ||
	    walk_put_frame(loop->walk, frame[1], (__u32)loop->at))
		return 1;
	loop->at = go_mend(loop, frame[0], loop->at + sizeof(frame));
	return 0;
}

ROUTINE int go_follow_frames(struct walk *walk, __u64 goroutine, __u64 stack_pointer,
			     __u64 frame_pointer, __u32 limit)
{
	struct go_loop loop = { walk };

	if (!walk)
		return 0;
	if (GO_MAY_HAVE_STALE_FRAMES)
		bpf_probe_read_user(loop.stack, sizeof(loop.stack), (void *)goroutine);
	loop.at = go_mend(&loop, frame_pointer, stack_pointer - sizeof(__u64));
	bpf_loop(limit, go_try_frame, &loop, 0);
	return 0;
}

/*
 * From where the goroutine was left. One that is still its thread's may have been left in a
 * function with no frame: for a call on the thread's own stack, or to get a larger one.
 */
ROUTINE int go_follow_saved(struct walk *walk, __u64 goroutine, __u32 is_current, __u32 limit)
{
	if (!walk)
		return 0;

	const struct go_layout *layout = GO_LAYOUT(walk);
	const __u64 pc = walk_word(goroutine + layout->pc),
		    stack_pointer = walk_word(goroutine + layout->stack_pointer),
		    frame_pointer = walk_word(goroutine + layout->frame_pointer);

	if (pc - walk->process.bias - layout->switch_start >=
	    layout->switch_end - layout->switch_start)
		walk_put_frame(walk, pc, 0);

	const __u64 caller = !is_current		      ? 0
			     : !CALL_PUSHES_BYTES	      ? walk_word(goroutine + layout->link)
			     : stack_pointer != frame_pointer ? walk_word(stack_pointer)
							      : 0;

	if (caller)
		walk_put_frame(walk, caller, 0);
	return go_follow_frames(walk, goroutine, stack_pointer, frame_pointer, limit);
}

/* C code may have put its register to another use. */
static __always_inline __u64 go_running(struct walk *walk)
{
	if (!GO_ALWAYS_HAS_VARIABLE && go_thread_of(GO_LAYOUT(walk), walk->goroutine))
		return walk->goroutine;
	go_find_variable(walk);
	return walk_word(walk->own[0]);
}

static __always_inline void go_walk(struct walk *walk)
{
	const struct go_layout *layout = GO_LAYOUT(walk);
	struct walk_head *head = &walk->record.head;

	if (head->kind == WALK_WAKE || head->kind == WALK_SEND)
		return;

	const __u64 running = go_running(walk),
		    current = walk_word(go_thread_of(layout, running) + layout->thread_current);

	if (!current)
		return;
	head->other_tid = walk_word(current + layout->id);
	if (running == current) {
		go_follow_frames(walk, current, walk->stack_pointer, walk->frame_pointer,
				 WALK_FRAME_LIMIT);
	} else {
		head->flags |= WALK_IS_ELSEWHERE;
		go_follow_saved(walk, current, 1, WALK_FRAME_LIMIT);
	}
}
