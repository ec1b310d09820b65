/*
 * What a language's walker is given. It reads the running thread's memory, and puts a key for the
 * code of each frame. Before a key is first used, a record describes that code, so the recorder can
 * name it after the code has been freed or the process has ended.
 */
#pragma once

#include "ring.h"
#include "walk_records.h"

#define WALK_OWN_BYTES (12 << 10)
#define WALK_KEY_SETS 16384
#define WALK_THREAD_SLOTS 8192
#define WALK_PROCESS_SLOTS 1024

struct walk {
	struct walked_process process;
	__u64 thread_pointer, stack_pointer, frame_pointer, pc, bytecode;
	__u64 link, goroutine; /* registers; the first is 0 if a call pushes its return address */
	__u64 woken_since_ns;  /* the start of the wait that a WALK_WAKE ends */
	__u64 futex;	       /* that the thread is going to wait on; or 0 */
	__u32 pid, users;
	__u64 own[WALK_OWN_BYTES / sizeof(__u64)];
	struct walk_record record;
};

struct walked_thread {
	__u64 key;
	__u64 state; /* the runtime's, for this thread; it may be out of date */
	__u32 tid;
};

/* These are only caches, with no lock. */
struct walk_memory {
	__u64 told[WALK_KEY_SETS][2];
	struct walked_thread threads[WALK_THREAD_SLOTS];
	__u32 process_words[WALK_PROCESS_SLOTS];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walk_memory);
} walk_memory SEC(".maps");

static __always_inline struct walk_memory *walk_remembered(void)
{
	return bpf_map_lookup_elem(&walk_memory, &(__u32){ 0 });
}

#define WALK_LOWEST_ADDRESS 4096

static __always_inline __u64 walk_word(__u64 address)
{
	__u64 word = 0;

	/* A read that fails is slow. */
	if (address >= WALK_LOWEST_ADDRESS)
		bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

static __always_inline __u64 walk_mix(__u64 key, __u64 word)
{
	key = (key ^ word) * 0x9e3779b97f4a7c15;
	return key ^ key >> 29;
}

static __always_inline __u64 walk_thread_key(const struct walk *walk, __u64 thread_pointer)
{
	return (thread_pointer + walk->pid) * 0x9e3779b97f4a7c15;
}

/* It may be another thread's. */
static __always_inline struct walked_thread *walk_thread(const struct walk *walk,
							 __u64 thread_pointer)
{
	struct walk_memory *memory = walk_remembered();

	return memory ? &memory->threads[(walk_thread_key(walk, thread_pointer) >> 40) %
					 WALK_THREAD_SLOTS]
		      : NULL;
}

/* Where the function that runs returns to, if it has made no frame. */
static __always_inline __u64 walk_return_address(const struct walk *walk)
{
	return CALL_PUSHES_BYTES ? walk_word(walk->stack_pointer) : PLAIN_ADDRESS(walk->link);
}

static __always_inline int walk_is_own_pthread(const struct walk *walk, __u64 pthread)
{
	return walk->thread_pointer - pthread <= PTHREAD_BELOW_LIMIT_BYTES;
}

/* Lets walk_tid_of() take the running thread's pthread_t, where that is not its thread pointer. */
static __always_inline void walk_note_pthread(const struct walk *walk, __u64 pthread)
{
	struct walked_thread *known = PTHREAD_BELOW_LIMIT_BYTES ? walk_thread(walk, pthread) : NULL;

	if (known && pthread != walk->thread_pointer && walk_is_own_pthread(walk, pthread))
		*known = (struct walked_thread){ walk_thread_key(walk, pthread),
						 .tid = walk->record.head.tid };
}

/* Returns 0 for a thread that has not been walked. */
static __always_inline __u32 walk_tid_of(const struct walk *walk, __u64 thread_pointer)
{
	const struct walked_thread *thread = walk_thread(walk, thread_pointer);

	return thread && thread->key == walk_thread_key(walk, thread_pointer) ? thread->tid : 0;
}

/* For the walker's own use. */
static __always_inline __u32 *walk_process_word(const struct walk *walk)
{
	struct walk_memory *memory = walk_remembered();

	return memory ? &memory->process_words[walk->pid % WALK_PROCESS_SLOTS] : NULL;
}

static __always_inline __u64 *walk_told_set(__u64 key)
{
	struct walk_memory *memory = walk_remembered();

	return memory ? memory->told[(key >> 40) % WALK_KEY_SETS] : NULL;
}

static __always_inline int walk_has_told(__u64 key)
{
	const __u64 *set = walk_told_set(key);

	return set && (set[0] == key || set[1] == key);
}

/* The description, of `size` bytes, follows the head. */
static __always_inline int walk_tell_code(const struct walk *walk, struct walk_code_head *head,
					  __u64 key, __u64 size)
{
	__u64 *set = walk_told_set(key);

	*head = (struct walk_code_head){ WALK_CODE, walk->process.language, walk->pid, key };
	if (!set || bpf_ringbuf_output(&records, head, sizeof(*head) + size, BPF_RB_NO_WAKEUP))
		return -1;
	set[1] = set[0];
	set[0] = key;
	return 0;
}

static __always_inline int walk_put_frame(struct walk *walk, __u64 key, __u32 position)
{
	__u64 count = walk->record.head.count;

	BOUND(count);
	if (count >= WALK_FRAME_LIMIT)
		return -1;
	walk->record.frames[count] = (struct walked_frame){ key, position };
	walk->record.head.count = count + 1;
	return 0;
}

/* The frames since the last anchor are run by the machine's frame that holds this address. */
static __always_inline void walk_anchor(struct walk *walk, __u64 address)
{
	const __u64 distance = address - walk->stack_pointer + 1;
	__u64 last = walk->record.head.count - 1;

	BOUND(last);
	if (last < WALK_FRAME_LIMIT && !walk->record.frames[last].anchor)
		walk->record.frames[last].anchor = distance >> 32 ? ~0U : distance;
}
