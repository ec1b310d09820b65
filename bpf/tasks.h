/* How the recorder sets up the BPF programs of the task source, and what else they share. */
#pragma once

#include "plan.h"

#define TASKS_FOLLOWED_LIMIT 65536
#define TASKS_CPU_LIMIT 8192
#define TASKS_CGROUP_LIMIT 32
#define TASKS_COUNTER_LIMIT 16
#define TASKS_TEST_LIMIT 250
#define TASKS_PATTERN_BYTES 128
#define TASKS_MARK_COUNT 16384
#define TASKS_LONGEST_SUMMED_NS 100000
#define TASKS_SUM_SERIAL_SHIFT 10

/* What to do with one kind of event. */
struct tasks_rule {
	__u8 is_shown : 1, switches_on : 1, switches_off : 1;
	__u8 is_watched : 1; /* the programs must look at it, for any of those reasons or their own
			      */
	__u8 changes_paths : 1; /* a syscall that can, whoever makes it */
	__u8 skips_stack : 1;
	__u8 may_be_summed : 1;
	__u8 cgroup;	 /* 1 + its index in the map; or 0 */
	__u8 first_test; /* 1 + its index; or 0 */
} __attribute__((aligned(4)));

enum tasks_comparison {
	TEST_EQUAL,
	TEST_LESS,
	TEST_GREATER,
	TEST_ANY_BITS,
	TEST_GLOB,
};

enum tasks_place {
	PLACE_UNSIGNED,
	PLACE_SIGNED,
	PLACE_ARRAY,	/* of characters */
	PLACE_DYNAMIC,	/* a tracepoint's __data_loc */
	PLACE_RELATIVE, /* or its __rel_loc */
	PLACE_PIECE,	/* the offset is an argument's index */
};

#define TEST_REJECT 0xfe
#define TEST_ACCEPT 0xff

/* One comparison of a filter. No path through them comes to one twice. */
struct tasks_test {
	__u64 value;
	__u16 offset, size; /* in the record */
	__u8 comparison, place;
	__u8 next[2]; /* if false, and if true */
	char pattern[TASKS_PATTERN_BYTES];
};

enum tasks_stacks {
	STACKS_NONE,
	STACKS_FRAME_POINTER,
	STACKS_DWARF,
	STACKS_BRANCHES,
};

enum tasks_ending {
	ENDING_SUCCESSFUL = 1,
	ENDING_FAILED = 2,
	ENDING_UNFINISHED = 4,
	ENDINGS_ALL = 7
};

static inline __attribute__((always_inline)) __u32 tasks_ending_of(__u32 flags, __u32 error)
{
	return flags & TASKS_UNFINISHED ? ENDING_UNFINISHED
	       : error			? ENDING_FAILED
					: ENDING_SUCCESSFUL;
}

struct tasks_config {
	__u64 hidden_mark; /* a syscall with this in REGS_MARK is weft's own */
	__u64 shortest_ns;
	__u32 pid_namespace; /* its inode, or 0 for the initial one */
	__u32 uid, stack_bytes, recorder_tid;
	__u32 sum_slots, socket_slots; /* each a power of two; or 0 */
	__u8 follows_all, follows_children, has_uid, has_cpus, has_left_out;
	__u8 has_cgroups, has_tests, has_switches, shows_switches;
	__u8 hidden_endings, tallies, only_tallies, tells_entries, tells_off_cpu;
	__u8 stacks, kernel_syscall_stacks, tells_peers, tells_causes;
	struct tasks_rule faults, signals, counters[TASKS_COUNTER_LIMIT];
	/* The last of each is for all greater numbers. */
	struct tasks_rule rules[TASKS_ABI_COUNT][TASKS_SYSCALL_LIMIT];
	struct tasks_plan plans[TASKS_ABI_COUNT][TASKS_SYSCALL_LIMIT];
	struct tasks_test tests[TASKS_TEST_LIMIT];
	__u8 cpus[TASKS_CPU_LIMIT / 8];
};

/* Mapped into the recorder. */
struct tasks_control {
	__u64 path_changes, sum_claims, apart[6]; /* these have a cache line to themselves */
	__u64 start_ns; /* nothing counts before this; 0 until the recorder is ready */
	__u64 first_ns; /* of the first event */
	__u64 is_off;
	__u64 goroutine_hits;
	__u64 sums_syscalls;
	__u64 is_unhooked; /* there are no programs on the syscalls, nor on soft interrupts */
	__u64 rehooked_ns; /* when they were last put back; or 0 */
	__u64 is_losing;   /* there is a loss that no record has told of */
	__u64 lost[TASKS_KIND_COUNT];
	__u64 lost_ns; /* when the last was lost, which is before the next record began */
	/* By tid, modulo the count: whether such a task was ever followed. It spares others a
	 * search. */
	__u8 marks[TASKS_MARK_COUNT];
};

/* What the recorder attaches a tracepoint with. */
union tasks_cookie {
	__u64 whole;
	struct {
		__u16 id;
		__u16 fixed_bytes;
		__u16 last_dynamic : 15, is_relative : 1; /* as in struct tracepoint */
		__u16 rule;				  /* its index in the map */
	};
};

/* A program never runs inside itself, but it may inside another. So each has its own draft. */
enum draft_user {
	FOR_ENTER,
	FOR_EXIT,
	FOR_SWITCH,
	FOR_EXEC,
	FOR_LAST,
	FOR_RECEIVE,
	FOR_SEND,
	FOR_TRACEPOINT,
	FOR_FAULT,
	FOR_PROBE,
	DRAFT_USERS
};

enum tasks_phase {
	PHASE_OUTSIDE,
	PHASE_INSIDE,  /* of a syscall that counts */
	PHASE_IGNORED, /* the next exit is not to be told */
	PHASE_LAUNCH,  /* nothing counts until it calls exec */
};

/* A task is followed if it has one of these. */
struct tasks_state {
	struct tasks_syscall syscall;
	struct tasks_off_cpu off_cpu; /* under way if it has a start time */
	__u64 followed_ns; /* set until the first syscall, if one may have been under way */
	__u32 restarts;	   /* the next syscall is one that the attach interrupted */
	__u32 phase;
	__u32 entry_stamp;  /* of switches, if the syscall may be summed; or 0 */
	__u32 sum_serial;   /* tells its sums from those of another task that had its id; or 0 */
	__u64 throttled_ns; /* of its cgroups, when it last became ready */
	__u32 sleep_cause;  /* enum tasks_cause_kind */
	__u32 waited_in;    /* while unhooked: 1 + the syscall of its last wait, until a transfer */
};

struct tasks_sum {
	/* From the top: the tid, the serial, and the ABI and number. It is 0 in a free slot. */
	__u64 key;
	__u64 count; /* it is written last */
	__u64 errors, total_ns;
	__u64 first_ns, last_ns; /* the start of the first, and the end of the last */
	__u64 apart[2];
};

#define TALLY_RUNTIME 0xff /* in place of an ABI */

struct tasks_tally_key {
	__u32 tid, number;
	__u16 abi, error;
};

struct tasks_tally {
	__u64 count, total_ns, least_ns, most_ns;
	__u64 squares_low, squares_high;
};
