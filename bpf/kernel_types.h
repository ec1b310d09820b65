/* The few kernel fields that the programs read. CO-RE finds them in the running kernel. */
#pragma once

#include <linux/types.h>

#define KERNEL_TYPE __attribute__((preserve_access_index))

#define TS_COMPAT 2

struct pt_regs {
	unsigned long r12, bp, bx, r10, r9, r8, cx, dx, si, di, orig_ax;
} KERNEL_TYPE;

struct thread_info {
	__u32 status;
} KERNEL_TYPE;

struct ns_common {
	unsigned int inum;
} KERNEL_TYPE;

struct pid_namespace {
	struct ns_common ns;
} KERNEL_TYPE;

struct upid {
	int nr;
	struct pid_namespace *ns;
} KERNEL_TYPE;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} KERNEL_TYPE;

struct task_struct {
	struct thread_info thread_info;
	int pid, exit_code, prio;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	char comm[16];
} KERNEL_TYPE;

struct linux_binprm {
	const char *filename;
} KERNEL_TYPE;
