/*
 * The runtime's slow paths. They run on the program's stack, at any point in it, so they use no
 * libc, hold no descriptor, take no lock, and can be re-entered by a signal handler.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "abi.h"
#include "cells.h"
#include "machine.h"

enum sharing {
	SHARING_NONE,
	SHARING_VFORK,	/* a child has this thread pointer while its parent sleeps */
	SHARING_ALWAYS, /* two running tasks have it */
};

struct rt_thread {
	uint64_t key;	/* the thread pointer; a task that shares one is keyed by its tid */
	uint64_t head;	/* the position of the next cell; it only grows */
	uint64_t limit; /* the hot path writes below this position; 0 forces the slow path */
	uint64_t cells; /* where the ring is mapped */
	uint64_t floor; /* on the stack that it last wrote from, no frame is open below this slot */
	struct rt_ring *ring;
	uint32_t tid, serial;
	uint16_t generation;
	uint16_t skips;	    /* numbered exits to leave out before the next that is counted */
	uint8_t sharing;    /* an enum sharing */
	uint8_t is_claimed; /* by a thread that is setting it up */
	uint16_t cpu;	    /* one more than the last that was told */
};

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

struct rt_process {
	uint32_t known; /* 0 in a new process, since fork wipes this page */
	uint64_t memory_id;
};

_Static_assert(sizeof(struct rt_thread) == RT_THREAD_BYTES, "the hot path's stride");
_Static_assert(offsetof(struct rt_thread, head) == RT_THREAD_HEAD, "the hot path's offsets");
_Static_assert(offsetof(struct rt_thread, limit) == RT_THREAD_LIMIT, "the hot path's offsets");
_Static_assert(offsetof(struct rt_thread, cells) == RT_THREAD_CELLS, "the hot path's offsets");
_Static_assert(offsetof(struct rt_thread, skips) == RT_THREAD_SKIPS, "the hot path's offsets");
_Static_assert(offsetof(struct rt_thread, floor) == RT_THREAD_FLOOR, "the hot path's offsets");

#pragma GCC visibility push(hidden)

#pragma GCC visibility push(hidden)
extern const char rt_base[];
extern struct rt_state rt_state;
extern struct rt_thread rt_threads[RT_THREAD_COUNT];
extern struct rt_process rt_process;
extern struct rt_control rt_control;
#pragma GCC visibility pop

/* mailbox.c */
bool recorder_listens(void);
void recorder_wake(void);
uint64_t recorder_ask(const struct rt_thread *thread, enum rt_request request);
/* The same, with two words in the ring's data. */
uint64_t recorder_ask_about(const struct rt_thread *thread, enum rt_request request, uint64_t first,
			    uint64_t second);
/* Returns zeroes if the recorder has gone. */
union rt_unwind_rule recorder_ask_rule(const struct rt_thread *thread, uint64_t address,
				       uint64_t unloads);
/* Waits for at most `naps` times 20 ms, which must stay under a second. */
void futex_nap(uint32_t *word, uint32_t expected, uint32_t naps);

/* thread.c */
static inline uint32_t thread_home(uint64_t key)
{
	return (uint32_t)((key * RT_THREAD_HASH_FACTOR >> RT_THREAD_HASH_SHIFT) &
			  RT_THREAD_HASH_MASK) /
	       RT_THREAD_BYTES;
}

struct rt_thread *thread_current(void);
/* The same if the thread's hot path is open, and otherwise NULL. */
static inline struct rt_thread *thread_on_hot_path(void)
{
	const uint64_t pointer = machine_thread_pointer();
	struct rt_thread *thread = &rt_threads[thread_home(pointer)];

	return thread->key == pointer && thread->head < thread->limit ? thread : NULL;
}

void thread_forget(uint64_t pointer);
void thread_will_fork(struct rt_thread *thread, enum sharing sharing);

/* ring.c */
bool ring_write(struct rt_thread *thread, uint32_t tag, uint64_t slot);
/* Whether there is room for an entry with its values. May wait for that. */
bool ring_has_room(struct rt_thread *thread);
/* These two need that room. */
void ring_put(struct rt_thread *thread, uint32_t tag, uint64_t slot);
void ring_put_entry(struct rt_thread *thread, uint32_t tag, const struct rt_frame *frame);
void ring_count_lost_call(struct rt_thread *thread);
/* Whether an exit with this tag needs no cell. */
bool ring_skips_exit(const struct rt_thread *thread, uint32_t tag, const uint64_t *slot);
void ring_put_exit(struct rt_thread *thread, uint32_t tag, const uint64_t *slot);

/* entry.S calls each function that takes a struct rt_frame and is named rt_. */
void rt_enter_slowly(struct rt_frame *frame);
void rt_exit_slowly(struct rt_frame *frame);
void rt_write_span(struct rt_frame *frame);

static inline struct cell_ring cells_of(struct rt_thread *thread)
{
	return (struct cell_ring){ &thread->head, thread->cells, RT_RING_SHIFT };
}

/* probe.c. The kernel copies, so a bad pointer cannot fault. Returns how many bytes it read. */
uint64_t copy_safely(const struct rt_thread *thread, void *to, uint64_t from, uint64_t size);
void rt_probe_entry(struct rt_frame *frame);
void rt_probe_exit(struct rt_frame *frame);

/* heap.c: a place is that of the first cell in the run. */
uint32_t heap_put_stack(struct rt_thread *thread, uint32_t place, const struct rt_frame *frame);
void heap_put_block(struct rt_thread *thread, uint32_t place, const struct rt_frame *frame);
void heap_put_jump(struct rt_thread *thread, const struct rt_frame *frame);

/* process.c */
/* Returns whether it has made the syscall itself. */
bool process_before_syscall(struct rt_frame *frame);

/* unwind.c: each returns whether it has answered the call itself. */
bool unwind_find_fde(struct rt_frame *frame);
bool unwind_list_modules(struct rt_frame *frame);

/* go.c */
void rt_go_slowly(struct rt_frame *frame);
void go_before_syscall(struct rt_frame *frame);

/* python.c */
void rt_language_hook(struct rt_frame *frame);

/* hook.c */
void rt_hook_run(struct rt_frame *frame);
void rt_modules_changed(struct rt_frame *frame);
void rt_on_trigger(struct rt_frame *frame);

#pragma GCC visibility pop
