/* A task's table of descriptors. */
#pragma once

#include "ring.h"

/* NULL if it is not open. */
static __always_inline const struct file *file_in(const struct task_struct *task, __u32 fd)
{
	const struct fdtable *table = task->files->fdt;
	const struct file *file = NULL;

	if (fd < table->max_fds)
		bpf_probe_read_kernel(&file, sizeof(void *), table->fd + fd);
	return file;
}

static __always_inline const struct file *file_of(__u32 fd)
{
	return file_in(bpf_get_current_task_btf(), fd);
}
