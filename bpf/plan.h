/* What to copy for each argument of a syscall. The decoder's tables give the plans. */
#pragma once

#include "records.h"

#define TASKS_SYSCALL_LIMIT 512
#define TASKS_DATA_BYTES 32 /* of a payload that is printed, unless --strsize says otherwise */
#define TASKS_ADDRESS_BYTES 128
#define TASKS_VECTOR_LIMIT 8
#define TASKS_MESSAGE_LIMIT 4
#define TASKS_CONTROL_BYTES 256
#define TASKS_STRING_LIMIT 64
#define TASKS_STRING_BYTES 256
#define TASKS_LAST_TWIN 3

enum tasks_abi {
	TASKS_ABI_64,
	TASKS_ABI_32,
	TASKS_ABI_COUNT
};

enum tasks_how {
	COPY_NOTHING,
	COPY_FILE, /* the path of a descriptor */
	COPY_STRING,
	COPY_FIXED,
	COPY_COUNTED,  /* the next argument counts the units */
	COPY_RETURNED, /* the result does */
	COPY_POINTED,  /* the int that the next argument points to does, up to what it was before */
	COPY_RECEIVED, /* as COPY_RETURNED, with a socket's flags after the size */
	COPY_BITS,     /* the first argument counts its bits */
	COPY_STRINGS,  /* a piece for each; an empty one that is cut ends a longer list */
	COPY_VECTOR,   /* the array of struct iovec, then a piece for each */
	COPY_MESSAGE,  /* the struct msghdr, its address, its control messages, then its vector */
	COPY_MESSAGES, /* the same for each struct mmsghdr */
	COPY_UP_TO,    /* as much as is mapped; the decoder knows how much of that counts */
	COPY_INDIRECT, /* two words, then the unit that the first points to */
};

enum tasks_when {
	WHEN_ANY,	  /* at the exit, by when the kernel has faulted its pages in */
	WHEN_SUCCESS,	  /* the kernel writes it */
	WHEN_EARLY,	  /* the syscall destroys it, so it needs a record at the entry */
	WHEN_INTERRUPTED, /* the kernel writes it if a signal ends a sleep */
};

struct tasks_copy {
	__u8 how : 4, when : 4;
	__u8 unit;
	__u16 limit; /* in bytes */
} __attribute__((aligned(4), may_alias));

/* Where a syscall has the bytes that it moves through its first descriptor. */
enum tasks_moves {
	MOVES_NO_DATA,
	MOVES_BYTES,
	MOVES_VECTOR,
	MOVES_MESSAGE,
	MOVES_PAGES, /* they are not in the program's memory */
};

enum tasks_polls {
	POLLS_NOTHING,
	POLLS_EPOLL,
	POLLS_LIST,
	POLLS_SETS,
};

struct tasks_plan {
	struct tasks_copy args[TASKS_ARG_LIMIT];
	__u8 copies : 1, copies_early : 1, is_exec : 1;
	__u8 names_result : 1, : 4;	      /* it may return a descriptor, whose path is wanted */
	__u8 moves : 3, sends : 1, peeks : 1; /* it has flags, which may say only to look */
	__u8 polls : 2;
	__u8 sized; /* the argument that has or leads to a size which the kernel replaces; or 0 */
	__u8 twin;  /* an output that may be in the same place as the input before it; or 0 */
};
