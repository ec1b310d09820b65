/* What the kernel side of the task source shares with the recorder. */
#pragma once

#include <linux/types.h>

#define TASKS_NAME_BYTES 16
#define TASKS_PATH_BYTES 4096
#define TASKS_PATH_LIMIT 3
#define TASKS_SYSCALL_LIMIT 512

enum tasks_abi {
	TASKS_ABI_64,
	TASKS_ABI_32,
	TASKS_ABI_COUNT
};

struct tasks_config {
	__u64 hidden_mark;   /* a syscall with this in r12 is weft's own */
	__u32 pid_namespace; /* its inode, or 0 for the initial one */
	__u32 skips_syscalls;
	__u8 path_args[TASKS_ABI_COUNT][TASKS_SYSCALL_LIMIT]; /* a bit for each argument */
	__u8 is_exec[TASKS_ABI_COUNT][TASKS_SYSCALL_LIMIT];
};

enum tasks_kind {
	TASKS_SYSCALL,
	TASKS_OFF_CPU,
	TASKS_FORK,
	TASKS_EXEC,
	TASKS_EXIT,
	TASKS_TRACEPOINT,
	TASKS_KIND_COUNT,
};

/* As enum event_flags. */
#define TASKS_UNFINISHED 1
#define TASKS_UNSTARTED 2

struct tasks_head {
	__u64 start_ns, end_ns;
	__u32 tid;
	__u16 cpu;
	__u8 kind, flags;
};

/* Followed by a string for each path argument: empty if it could not be read, else '"' and the
 * path. */
struct tasks_syscall {
	struct tasks_head head;
	__u64 args[6];
	__s64 result;
	__u32 number, abi;
};

struct tasks_off_cpu {
	struct tasks_head head;
	__u64 woken_ns;
	__u32 state, next_tid, waker_tid;
	__u16 cpu_after;
	__s16 priority;
	char next_name[TASKS_NAME_BYTES], waker_name[TASKS_NAME_BYTES];
};

struct tasks_life {
	struct tasks_head head;
	__u32 pid, parent_pid, exit_code, unused;
	char name[TASKS_NAME_BYTES];
};

/* What the recorder attaches a tracepoint with. Its record follows a head. */
union tasks_cookie {
	__u64 whole;
	struct {
		__u16 id, fixed_bytes;
		__u16 last_dynamic, is_relative; /* as in struct tracepoint */
	};
};

/* A task is followed if it has one of these. A record that is under way has a start time. */
struct tasks_state {
	struct tasks_syscall syscall;
	struct tasks_off_cpu off_cpu;
	__u64 followed_ns; /* set until the first syscall, if one may have been under way */
	__u32 restarts;	   /* the next syscall is one that the attach interrupted */
	__u32 unused;
};
