/* The records of the task source. The BPF programs write them, and so does the ptrace helper. */
#pragma once

#include <linux/types.h>

#define TASKS_NAME_BYTES 16
#define TASKS_ARG_LIMIT 6
#define TASKS_TEXT_BYTES 4096
/* No piece starts past this offset in a record, and none is longer than TASKS_TEXT_BYTES. */
#define TASKS_PIECES_END (24 << 10)
#define TASKS_NO_CPU 0xffff
#define TASKS_FRAME_LIMIT 127

enum tasks_kind {
	TASKS_SYSCALL,
	TASKS_OFF_CPU,
	TASKS_FORK,
	TASKS_EXEC,
	TASKS_EXIT,
	TASKS_NAME,
	TASKS_TRACEPOINT,
	TASKS_FAULT,
	TASKS_SIGNAL,
	TASKS_DISK,	 /* of a disk */
	TASKS_UNSLOTTED, /* a request that the collector has no sums for; these are only counted */
	TASKS_TRANSFER,
	TASKS_CAUSE,
	TASKS_GOROUTINE, /* from bpf/goroutines.h, which counts its own losses */
	TASKS_LOSS,
	TASKS_MAPS, /* the text of /proc/PID/maps follows the head; only ptrace sends it */
	TASKS_KIND_COUNT,
};

/* The first three are as in enum event_flags. */
#define TASKS_UNFINISHED 1
#define TASKS_UNSTARTED 2
#define TASKS_UNDER_WAY 4
#define TASKS_HAS_ENTRY 8  /* an earlier record, with TASKS_UNDER_WAY, holds more pieces */
#define TASKS_UNTALLIED 16 /* the summary's map had no room for it */
#define TASKS_HIDDEN 32	   /* it is sent only for its pieces, for the tally or to name a task */
#define TASKS_FOR_WEFT 64  /* as in enum event_flags too */
#define TASKS_HELD 128	   /* and so is this */

struct tasks_head {
	__u64 start_ns, end_ns;
	__u32 tid;
	__u16 cpu;
	__u8 kind, flags;
};

/* Pieces follow the fixed part of a syscall, tracepoint or fault. They are not aligned. */
struct tasks_piece {
	__u8 subject; /* an argument's index, or an enum tasks_subject */
	__u8 status;
	__u16 size; /* of the bytes that follow */
} __attribute__((packed));

enum tasks_subject {
	SUBJECT_KERNEL_FRAMES = TASKS_ARG_LIMIT,
	SUBJECT_USER_FRAMES,
	SUBJECT_REGISTERS, /* as in struct pt_regs */
	SUBJECT_STACK,	   /* from the stack pointer up, a page to a piece */
	SUBJECT_BRANCHES,  /* each a struct perf_branch_entry */
	SUBJECT_RESULT,	   /* what a returned descriptor refers to */
	SUBJECT_COUNT,
};

enum tasks_piece_status {
	PIECE_WHOLE,
	PIECE_CUT,
	PIECE_UNREADABLE,
	PIECE_BLOCK,   /* a list of strings, each with its zero */
	PIECE_DELETED, /* the path that a file had */
	PIECE_PSEUDO,  /* a struct tasks_pseudo_file */
};

struct tasks_pseudo_file {
	__u64 magic, inode;
	char name[48];
	__u16 family, port; /* of the peer of a socket; the port is 0 if there is none */
	__u32 address[5];
};

struct tasks_syscall {
	struct tasks_head head;
	__u64 args[TASKS_ARG_LIMIT];
	__s64 result;
	__u32 number;
	__u8 abi, has_room;
	__u16 room; /* that the program gave for an output, whose size the kernel writes over it */
};

struct tasks_off_cpu {
	struct tasks_head head;
	__u64 woken_ns;
	__u64 held_ns; /* how long the holder had the CPU while the task was ready for it */
	__u32 state, next_tid, waker_tid, holder_tid;
	__u16 cpu_after;
	__s16 priority;
	char next_name[TASKS_NAME_BYTES], waker_name[TASKS_NAME_BYTES],
		holder_name[TASKS_NAME_BYTES];
};

struct tasks_life {
	struct tasks_head head;
	__u32 pid, parent_pid, exit_code;
	__u32 sum_serial; /* at an exit: as in struct tasks_state */
	__u64 runtime_ns; /* only ptrace sets it */
	char name[TASKS_NAME_BYTES];
};

/* The kernel's record follows, and then the pieces. */
struct tasks_tracepoint {
	struct tasks_head head;
	__u32 id, size;
};

enum tasks_overflow {
	OVERFLOW_MINOR_FAULT,
	OVERFLOW_MAJOR_FAULT,
	OVERFLOW_FIRST_COUNTER,
};

/* Of a page fault, or of a counter that has reached its period. */
struct tasks_fault {
	struct tasks_head head;
	__u64 ip;
	union {
		__u64 address, period;
	};
	__u32 overflow;	    /* an enum tasks_overflow; each counter has its own number */
	__u32 is_throttled; /* so the counter stops until the next tick */
};

struct tasks_signal {
	struct tasks_head head;
	__s32 number, code;
	__u64 detail[2]; /* the start of siginfo's union */
};

/* A read or a write on a stream socket. The peer's name follows, and then the first bytes. */
struct tasks_transfer {
	struct tasks_head head;
	__u64 inode;
	__u64 arrived_ns; /* of the first byte that was read; or 0 */
	__u64 opened_ns;  /* in the first transfer of a connection; or 0 */
	__s32 result, fd; /* the second is -1 if it is not known */
	__u32 connection; /* the same at both ends; or 0 */
	__u32 peer_pid;	  /* of a Unix socket's client */
	__u8 sends, is_served, has_tail, name_bytes;
	__u16 family, port; /* of the peer, as in struct tasks_pseudo_file */
	__u32 address[4];
	__u8 tail[16]; /* the last bytes, if not all were copied */
};

/* A shorter wait is not worth a record of its cause. */
#define SHORTEST_CAUSED_NS 100000
/* Nor is what became ready, which a busy server would tell after each request. */
#define SHORTEST_READY_NS 1000000

enum tasks_cause_kind {
	CAUSE_NONE,
	CAUSE_READY,
	CAUSE_RETRANSMIT,
	CAUSE_THROTTLED,
	CAUSE_MAJOR_FAULT,
	CAUSE_RECLAIM,
	CAUSE_WRITEBACK,
};

/* Only the first two kinds have the file. */
struct tasks_cause {
	struct tasks_head head;
	__u64 cause, ns;
	struct tasks_pseudo_file file;
};

#define GOROUTINE_FRAME_LIMIT 128
#define GOROUTINE_REASON_BYTES 32
/* The stacks of a goroutine's shorter wait are not worth keeping. */
#define SHORTEST_WALKED_NS 500000

enum goroutine_change {
	GOROUTINE_MADE,
	GOROUTINE_RUNS,
	GOROUTINE_WAITS,
	GOROUTINE_YIELDS,
	GOROUTINE_WOKEN,
	GOROUTINE_ENDS,
	/* These two are of no goroutine. */
	GOROUTINES_PAUSE,
	GOROUTINES_RESUME,
};

/* Return addresses follow: the goroutine's own, and after a wake-up then the waker's. */
struct tasks_goroutine {
	struct tasks_head head;
	__u64 since_ns;		   /* when the probe was set */
	__u64 address, id;	   /* a new one may have no id yet */
	__u64 current, current_id; /* of the one that the thread runs; or 0 */
	__u64 due_ns;		   /* when its latest sleep was to end */
	__u32 pid, lost;	   /* the second counts all such records that were */
	__u32 change, own_frames;
	char reason[GOROUTINE_REASON_BYTES];
};

enum block_operation {
	BLOCK_READ,
	BLOCK_WRITE,
	BLOCK_FLUSH,
	BLOCK_DISCARD,
	BLOCK_OTHER,
	BLOCK_OPERATIONS
};

#define BLOCK_REQUEUED 0xff /* in place of a status */

struct tasks_disk_request {
	struct tasks_head head;
	__u64 issued_ns; /* or 0 */
	__u64 device, sector;
	__u32 bytes;
	__u8 operation, status;
};

struct tasks_loss {
	struct tasks_head head;
	__u64 counts[TASKS_KIND_COUNT]; /* since the start */
};

/* Where a record is put together. */
struct tasks_draft {
	__u32 used, user;
	__u16 starts[TASKS_ARG_LIMIT]; /* of the latest piece of each argument; 0 for none */
	__u32 span_limit;  /* in bytes, for each part of the vector that is being copied */
	__u64 tells_peers; /* only ptrace uses it */
	union {
		struct tasks_head head;
		struct tasks_syscall syscall;
		struct tasks_tracepoint tracepoint;
		struct tasks_fault fault;
		struct tasks_transfer transfer;
		char bytes[TASKS_PIECES_END + sizeof(struct tasks_piece) + TASKS_TEXT_BYTES];
	};
};
