/* What the walkers of languages' frames and the recorder share. */
#pragma once

#include <linux/types.h>

#include "../src/language/table.h"
#include "plan.h"

#define WALK_FRAME_LIMIT 1000
#define WALK_PROCESS_LIMIT 4096

/* When a stack is walked. */
enum walk_kind {
	WALK_SAMPLE,
	WALK_WAIT,
	WALK_WAKE, /* its task is the one that is woken, and its frames are the waker's */
	WALK_SYSCALL,
	WALK_SEND, /* to another server */
	WALK_KINDS,
	WALK_CODE = WALK_KINDS,
};

#define WALK_IS_CUT 1
#define WALK_COLLECTS 2	      /* garbage; at a wake, it has just done so */
#define WALK_WAITS_FOR_LOCK 4 /* the runtime's own, which the other task holds */
#define WALK_IS_ELSEWHERE 8   /* its frames are on another stack than the thread's */
#define WALK_IS_IN_RUNTIME 16 /* which has blocked it */

struct walk_head {
	__u8 kind, language, flags;
	__u32 tid, other_tid, count;
	__u64 start_ns, end_ns; /* of the walk */
};

struct walked_frame {
	__u64 key; /* of its code, which an earlier record has described */
	__u32 position;
	/* In the outermost of the frames that one of the machine's runs: how far above the stack
	 * pointer that lies. Otherwise 0. */
	__u32 anchor;
};

struct walk_record {
	struct walk_head head;
	struct walked_frame
		frames[WALK_FRAME_LIMIT]; /* innermost first; only those in use are sent */
};

/* The language's own description follows it. */
struct walk_code_head {
	__u8 kind, language;
	__u32 pid;
	__u64 key;
};

/* An exec sets these, and a fork keeps them. So a worker is known as soon as it is born. */
struct walked_process_key {
	__u64 code_start, stack_start, heap_start;
};

struct walked_process {
	__u64 language, bias;
	__u64 seed; /* keeps the keys of its code apart from other programs' */
	__u64 layout[LANGUAGE_LAYOUT_WORDS];
};

struct walk_config {
	__u32 pid_namespace;			/* its inode, or 0 for the initial one */
	__u8 syscalls[TASKS_SYSCALL_LIMIT / 8]; /* a bit for each that gets a walk */
};
