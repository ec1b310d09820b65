/* Adds the running task's stack to a draft. The recorder unwinds it and names the frames. */
#pragma once

#include "drafts.h"

#define BRANCH_BYTES (32 * 24)

ROUTINE int put_user_stack(struct tasks_draft *draft)
{
	struct tasks_piece *piece = draft ? piece_open(draft) : NULL;
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	const __u64 top = task->mm->start_stack;
	const __u64 at = REGS_STACK_POINTER(regs), end = at + config.stack_bytes;

	if (!piece || !top)
		return 0;
	bpf_probe_read_kernel(piece + 1, REGS_WORDS * sizeof(__u64), regs);
	piece_close(draft, piece, SUBJECT_REGISTERS, PIECE_WHOLE, REGS_WORDS * sizeof(__u64));
	put_pages(draft, at, at <= top && top < end ? top : end);
	return 0;
}

static __always_inline void put_frames(void *context, struct tasks_draft *draft, __u32 subject)
{
	struct tasks_piece *piece = piece_open(draft);

	if (!piece)
		return;

	const long size =
		subject == SUBJECT_BRANCHES
			? bpf_get_branch_snapshot(piece + 1, BRANCH_BYTES, 0)
			: bpf_get_stack(context, piece + 1, TASKS_FRAME_LIMIT * sizeof(__u64),
					subject == SUBJECT_USER_FRAMES ? BPF_F_USER_STACK : 0);

	if (size > 0)
		piece_close(draft, piece, subject, PIECE_WHOLE, size);
}

static __always_inline void put_stack(void *context, struct tasks_draft *draft, int with_kernel)
{
	if (config.stacks == STACKS_NONE)
		return;
	if (with_kernel)
		put_frames(context, draft, SUBJECT_KERNEL_FRAMES);
	if (config.stacks == STACKS_FRAME_POINTER)
		put_frames(context, draft, SUBJECT_USER_FRAMES);
	else
		put_user_stack(draft);
	if (config.stacks == STACKS_BRANCHES)
		put_frames(context, draft, SUBJECT_BRANCHES);
}
