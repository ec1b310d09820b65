/*
 * Walks the running thread's Java frames. Compiled code keeps no frame pointer, but the blob that
 * holds it has the size of its frame. A thread that has left Java has an anchor to its last frame.
 *
 * A sample may find the thread in a stub, or in C that it has called with no anchor. The walk then
 * tries the likely return addresses in turn, and keeps the first from which the frames add up.
 */
#pragma once

#include "bpf/walks.h"
#include "language/jvm/layout.h"

#define JVM_THREAD_LIMIT 32768
#define JVM_MAP_STEP_LIMIT 1024
#define JVM_FREE_SEGMENT 0xff
#define JVM_IN_NATIVE 4
#define JVM_IN_JAVA 8
#define JVM_GUESSES_OF_A_KIND 8
#define JVM_NEAR_BYTES 4096
#define JVM_TRUSTED_FRAMES 3
#define JVM_TIME_SHIFT 16
#define JVM_RECENT_NS 20000000

struct jvm_anchor {
	__u64 stack_pointer, pc, frame_pointer;
};

struct jvm_walk {
	struct walk_code_head head;
	struct jvm_place place;
	struct jvm_anchor at;
	__u64 chain;		    /* the frame pointer that the guesses have come to */
	__u64 list, sought, thread; /* of a search for a thread */
	__u64 segment;
	__u32 guesses, is_first, is_whole;
	struct jvm_frame frame;
	struct jvm_code code;
	char header[JVM_HEADER_BYTES + 1 + sizeof(__u64)];
};

_Static_assert(sizeof(struct jvm_walk) <= WALK_OWN_BYTES, "the walker's own room");

struct jvm_loop {
	struct walk *walk;
};

#define JVM_OF(walk) ((struct jvm_walk *)(walk)->own)
#define JVM_LAYOUT(walk) ((const struct jvm_layout *)(walk)->process.layout)
#define JVM_FIELD(type, walk, name)                                                                \
	(*(type *)(JVM_OF(walk)->header + (JVM_LAYOUT(walk)->name & JVM_HEADER_BYTES)))

static __always_inline int jvm_has_stack(const struct jvm_layout *layout, __u64 thread, __u64 at)
{
	return walk_word(thread + layout->thread_stack) - at <
	       walk_word(thread + layout->thread_stack_bytes);
}

static long jvm_try_thread(__u32 index, struct jvm_loop *loop)
{
	struct jvm_walk *jvm = JVM_OF(loop->walk);
	const __u64 thread = walk_word(jvm->list + index * sizeof(__u64));

	if (thread != jvm->sought && !jvm_has_stack(JVM_LAYOUT(loop->walk), thread, jvm->sought))
		return 0;
	jvm->thread = thread;
	return 1;
}

/* Sets `thread` to the one that is at this address, or whose stack has it; or to 0. */
ROUTINE int jvm_search_threads(struct walk *walk, __u64 address)
{
	if (!walk)
		return 0;

	const struct jvm_layout *layout = JVM_LAYOUT(walk);
	struct jvm_walk *jvm = JVM_OF(walk);
	const __u64 list = walk_word(layout->threads);
	const __u32 count = walk_word(list + layout->list_count);

	jvm->list = walk_word(list + layout->list_items);
	jvm->sought = address;
	jvm->thread = 0;
	bpf_loop(count < JVM_THREAD_LIMIT ? count : JVM_THREAD_LIMIT, jvm_try_thread,
		 &(struct jvm_loop){ walk }, 0);
	return 0;
}

/* One that is not Java's, such as the collector's, is looked for again when the list has changed.
 */
ROUTINE int jvm_find_thread(struct walk *walk)
{
	struct walked_thread *known = walk ? walk_thread(walk, walk->thread_pointer) : NULL;

	if (!known)
		return 0;

	const struct jvm_layout *layout = JVM_LAYOUT(walk);
	const struct walk_head *head = &walk->record.head;
	struct jvm_walk *jvm = JVM_OF(walk);
	const __u64 key = walk_thread_key(walk, walk->thread_pointer), state = known->state,
		    absent = walk_mix(walk_word(layout->threads), head->start_ns >> 30) | 1;

	if (known->key == key && known->tid == head->tid &&
	    (state & 1 ? state == absent : jvm_has_stack(layout, state, walk->stack_pointer))) {
		jvm->thread = state & 1 ? 0 : state;
		return 0;
	}
	jvm_search_threads(walk, walk->stack_pointer);
	*known = (struct walked_thread){ key, jvm->thread ? jvm->thread : absent, head->tid };
	return 0;
}

/* Each byte of the map says how many segments to go back, toward the start of the block. */
static long jvm_try_segment(__u32 index, struct jvm_loop *loop)
{
	struct jvm_walk *jvm = JVM_OF(loop->walk);
	__u8 back = JVM_FREE_SEGMENT;

	(void)index;
	if (bpf_probe_read_user(&back, sizeof(back), (void *)jvm->segment) < 0 ||
	    back == JVM_FREE_SEGMENT) {
		jvm->segment = 0;
		return 1;
	}
	jvm->segment -= back;
	return !back;
}

/* Reads the header of the blob that holds the pc. Returns -1 if there is none. */
ROUTINE int jvm_find_blob(struct walk *walk)
{
	if (!walk)
		return -1;

	const struct jvm_layout *layout = JVM_LAYOUT(walk);
	struct jvm_walk *jvm = JVM_OF(walk);
	const __u64 pc = jvm->at.pc;
	struct jvm_heap heap = { 0 };

	for (int i = 0; i < JVM_HEAP_LIMIT; i++)
		if (pc >= layout->heaps[i].start && pc < layout->heaps[i].end)
			heap = layout->heaps[i];
	if (!heap.map)
		return -1;
	jvm->segment = heap.map + ((pc - heap.start) >> layout->segment_shift);
	bpf_loop(JVM_MAP_STEP_LIMIT, jvm_try_segment, &(struct jvm_loop){ walk }, 0);
	jvm->place.blob = heap.start + ((jvm->segment - heap.map) << layout->segment_shift) +
			  layout->block_bytes;
	return jvm->segment && bpf_probe_read_user(jvm->header,
						   layout->compiled_bytes & JVM_HEADER_BYTES,
						   (void *)jvm->place.blob) == 0
		       ? 0
		       : -1;
}

/* `identity` tells it from other code that has been at the same place. */
ROUTINE int jvm_put_place(struct walk *walk, __u64 identity)
{
	if (!walk)
		return -1;

	struct jvm_walk *jvm = JVM_OF(walk);
	const __u64 key = walk_mix(walk_mix(walk_mix(walk->process.seed, jvm->place.subject),
					    jvm->place.pc * 2 + jvm->place.is_return),
				   identity);

	if (!walk_has_told(key) && walk_tell_code(walk, &jvm->head, key, sizeof(jvm->place)))
		return -1;
	return walk_put_frame(walk, key, 0);
}

/* Takes the two words that end a frame, which lie just below its caller's stack pointer. */
static __always_inline int jvm_leave(struct jvm_walk *jvm, __u64 stack_pointer)
{
	__u64 words[2];

	if (stack_pointer <= jvm->at.stack_pointer ||
	    bpf_probe_read_user(words, sizeof(words), (void *)(stack_pointer - sizeof(words))) < 0)
		return -1;
	jvm->at = (struct jvm_anchor){ stack_pointer, PLAIN_ADDRESS(words[1]), words[0] };
	return 0;
}

ROUTINE int jvm_leave_interpreted(struct walk *walk)
{
	if (!walk)
		return -1;

	const struct jvm_layout *layout = JVM_LAYOUT(walk);
	struct jvm_walk *jvm = JVM_OF(walk);
	const struct jvm_frame *frame = &jvm->frame;
	const __u64 below = __builtin_offsetof(struct jvm_frame, caller_frame_pointer),
		    built = jvm->at.frame_pointer - jvm->at.stack_pointer;

	if ((__s64)built < 0 || bpf_probe_read_user(&jvm->frame, sizeof(jvm->frame),
						    (void *)(jvm->at.frame_pointer - below)) < 0)
		return -1;
	jvm->at = (struct jvm_anchor){ built || !CALL_PUSHES_BYTES ? frame->caller_stack_pointer
								   : walk->bytecode,
				       PLAIN_ADDRESS(frame->return_address),
				       frame->caller_frame_pointer };
	if (built < below)
		return jvm->is_first ? 0 : -1;

	const __u64 constants = walk_word(frame->method + layout->method_constants),
		    class = walk_word(walk_word(constants + layout->constants_pool) +
				      layout->pool_class),
		    name = walk_word(class + layout->class_name);

	jvm->place.blob = jvm->place.is_return = 0;
	jvm->place.subject = frame->method;
	jvm->place.pc = jvm->is_first && (walk->bytecode - constants) >> 16 == 0 ? walk->bytecode
										 : frame->bytecode;
	/* A name starts with its hash. */
	return name ? jvm_put_place(walk, walk_mix(name, (__u16)(walk_word(name) >> 16))) : -1;
}

ROUTINE int jvm_leave_compiled(struct walk *walk)
{
	if (!walk)
		return -1;

	struct jvm_walk *jvm = JVM_OF(walk);
	const __u64 blob = jvm->place.blob, pc = jvm->at.pc, stack_pointer = jvm->at.stack_pointer,
		    frame_pointer = jvm->at.frame_pointer,
		    bytes = JVM_FIELD(__u32, walk, blob_frame_words) * sizeof(__u64);
	/* From Java 23 it is an offset, and before it an address. */
	const __u64 start = JVM_LAYOUT(walk)->compiled_tables
				    ? blob + JVM_FIELD(__u32, walk, blob_code)
				    : JVM_FIELD(__u64, walk, blob_code);
	const __s64 to_body = start + JVM_FIELD(__s16, walk, blob_body) - pc;
	__u64 partial = 0;

	jvm->place.subject = JVM_FIELD(__u32, walk, compiled_id);
	jvm->place.is_return = !jvm->is_first;
	jvm->place.pc = pc;
	/* A frame that is to be deoptimised returns to a stub, and keeps its own address. */
	if (!jvm->is_first && pc >= blob + JVM_FIELD(__u32, walk, compiled_stubs))
		jvm->place.pc =
			walk_word(stack_pointer + JVM_FIELD(__u32, walk, compiled_first_pc));
	if (jvm_put_place(walk, 0))
		return -1;
	if (jvm->is_first && bpf_probe_read_user(&jvm->code, sizeof(jvm->code),
						 (void *)(pc - sizeof(jvm->code.before))) == 0)
		partial = jvm_partial_frame(&jvm->code, to_body);
	if (!CALL_PUSHES_BYTES && partial && partial < 2 * sizeof(__u64)) {
		jvm->at.stack_pointer += partial == sizeof(__u64) ? 0 : bytes;
		jvm->at.pc = walk_return_address(walk);
		return 0;
	}
	if (jvm_leave(jvm, stack_pointer + (partial ? partial : bytes)))
		return -1;
	if (jvm->is_first && (partial == sizeof(__u64) || to_body > 0) &&
	    frame_pointer + 2 * sizeof(__u64) != jvm->at.stack_pointer)
		jvm->at.frame_pointer = frame_pointer;
	return 0;
}

/* Returns 1 if it has none, so that Java's frames have ended. */
ROUTINE int jvm_take_anchor(struct walk *walk, __u64 address)
{
	struct jvm_anchor *at = walk ? &JVM_OF(walk)->at : NULL;

	if (!at || bpf_probe_read_user(at, sizeof(*at), (void *)address) < 0)
		return -1;
	if (at->stack_pointer && !at->pc)
		at->pc = PLAIN_ADDRESS(walk_word(at->stack_pointer - sizeof(__u64)));
	return !at->stack_pointer;
}

/* Returns 0 if it has gone on to the caller. */
static __always_inline int jvm_step(struct walk *walk)
{
	const struct jvm_layout *layout = JVM_LAYOUT(walk);
	struct jvm_walk *jvm = JVM_OF(walk);

	if (jvm->at.pc == layout->entry_return) {
		const __u64 wrapper = walk_word(jvm->at.frame_pointer - JVM_CALL_WRAPPER_BELOW);

		return wrapper - jvm->at.frame_pointer < JVM_NEAR_BYTES
			       ? jvm_take_anchor(walk, wrapper + layout->wrapper_anchor)
			       : -1;
	}
	if (jvm->at.pc >= layout->interpreter_start && jvm->at.pc < layout->interpreter_end)
		return jvm_leave_interpreted(walk);
	if (jvm_find_blob(walk))
		return -1;
	if (JVM_FIELD(__u16, walk, blob_header_bytes) == layout->compiled_bytes)
		return jvm_leave_compiled(walk);

	const __s32 words = JVM_FIELD(__s32, walk, blob_frame_words);

	return jvm->is_first || words <= 0
		       ? -1
		       : jvm_leave(jvm, jvm->at.stack_pointer + words * sizeof(__u64));
}

/* A call just made comes first, then the chain of frame pointers, and then the words on the stack.
 */
ROUTINE int jvm_guess(struct walk *walk)
{
	if (!walk)
		return -1;

	struct jvm_walk *jvm = JVM_OF(walk);
	const __u32 number = jvm->guesses++;
	const __u64 slot = walk->stack_pointer + (number - JVM_GUESSES_OF_A_KIND) * sizeof(__u64);

	walk->record.head.count = 0;
	jvm->at = (struct jvm_anchor){ 0 };
	if (number > 2 * JVM_GUESSES_OF_A_KIND)
		return -1;
	if (!number)
		jvm->at = (struct jvm_anchor){ walk->stack_pointer + CALL_PUSHES_BYTES,
					       walk_return_address(walk), walk->frame_pointer };
	else if (number > JVM_GUESSES_OF_A_KIND)
		jvm->at = (struct jvm_anchor){ slot + sizeof(slot), PLAIN_ADDRESS(walk_word(slot)),
					       walk->frame_pointer };
	else if (jvm->chain - walk->stack_pointer < JVM_NEAR_BYTES &&
		 jvm_leave(jvm, jvm->chain + 2 * sizeof(slot)) == 0)
		jvm->chain = jvm->at.frame_pointer;
	return 0;
}

ROUTINE int jvm_advance(struct walk *walk)
{
	if (!walk)
		return 1;

	struct jvm_walk *jvm = JVM_OF(walk);
	const int result = jvm_step(walk);

	jvm->is_first = 0;
	jvm->is_whole = result > 0;
	if (result >= 0)
		return result;
	return walk->record.head.count >= JVM_TRUSTED_FRAMES || jvm_guess(walk);
}

static long jvm_try_step(__u32 index, struct jvm_loop *loop)
{
	(void)index;
	return jvm_advance(loop->walk) != 0;
}

static __always_inline __u64 jvm_pthread_of(const struct jvm_layout *layout, __u64 thread)
{
	return walk_word(walk_word(thread + layout->thread_system) + layout->system_pointer);
}

/* Its owner is a thread, or an address in one's stack. From Java 24 only the waker tells. */
ROUTINE int jvm_note_monitor(struct walk *walk, __u64 monitor)
{
	if (!walk || !monitor)
		return 0;

	const struct jvm_layout *layout = JVM_LAYOUT(walk);
	const __u64 owner = walk_word(monitor + layout->monitor_owner);

	walk->record.head.flags |= WALK_WAITS_FOR_LOCK;
	if (owner >> 32 == 0)
		return 0;
	jvm_search_threads(walk, owner);
	if (JVM_OF(walk)->thread)
		walk->record.head.other_tid =
			walk_tid_of(walk, jvm_pthread_of(layout, JVM_OF(walk)->thread));
	return 0;
}

/* The collector's own threads run or wait during each pause, so their walks see it. */
ROUTINE int jvm_note_collection(struct walk *walk)
{
	__u32 *seen = walk ? walk_process_word(walk) : NULL;

	if (!seen)
		return 0;

	const struct walk_head *head = &walk->record.head;

	if ((__u8)walk_word(JVM_LAYOUT(walk)->is_collecting))
		*seen = head->start_ns >> JVM_TIME_SHIFT;

	const __s64 since_ns =
		(__s64)(__s32)((head->start_ns >> JVM_TIME_SHIFT) - *seen) * (1 << JVM_TIME_SHIFT);

	if (head->kind == WALK_WAKE && *seen && since_ns < JVM_RECENT_NS &&
	    since_ns > -JVM_RECENT_NS && since_ns <= (__s64)(head->start_ns - walk->woken_since_ns))
		walk->record.head.flags |= WALK_COLLECTS;
	return 0;
}

ROUTINE int jvm_walk(struct walk *walk)
{
	if (!walk)
		return 0;

	const struct jvm_layout *layout = JVM_LAYOUT(walk);
	struct jvm_walk *jvm = JVM_OF(walk);
	struct walk_head *head = &walk->record.head;

	jvm_note_collection(walk);
	jvm_find_thread(walk);

	const __u64 thread = jvm->thread;

	if (!thread)
		return 0;
	if (PTHREAD_BELOW_LIMIT_BYTES)
		walk_note_pthread(walk, jvm_pthread_of(layout, thread));
	if (head->kind == WALK_WAIT)
		jvm_note_monitor(walk, walk_word(thread + layout->thread_monitor));

	const __u32 state = walk_word(thread + layout->thread_state);
	const int is_in_java = state == JVM_IN_JAVA;

	jvm->is_first = jvm_take_anchor(walk, thread + layout->thread_anchor) != 0;
	if (jvm->is_first && !is_in_java)
		return 0;
	if (jvm->is_first)
		jvm->at = (struct jvm_anchor){ walk->stack_pointer, walk->pc, walk->frame_pointer };
	jvm->guesses = is_in_java ? 0 : 2 * JVM_GUESSES_OF_A_KIND + 1;
	jvm->chain = walk->frame_pointer;
	jvm->place.layout = *layout;
	bpf_loop(2 * WALK_FRAME_LIMIT, jvm_try_step, &(struct jvm_loop){ walk }, 0);
	head->flags |= (jvm->is_whole ? 0 : WALK_IS_CUT) |
		       (is_in_java || state == JVM_IN_NATIVE ? 0 : WALK_IS_IN_RUNTIME);
	return 0;
}
