/*
 * What a descriptor refers to, from the kernel's own tables. Nothing is remembered between
 * syscalls, so no filter, loss or late attach can make it wrong.
 */
#pragma once

#include "ring.h"

#define NSFS_MAGIC 0x6e736673
#define NAME_BYTES_MASK 0xff

/* The path grows backwards from the end of the piece's room. Kernel addresses are plain numbers. */
struct path_walk {
	__u64 dentry, mount, mount_root, root_dentry, root_mount;
	__u64 start, is_done;
};

struct path_context {
	struct tasks_draft *draft;
	struct path_walk walk;
};

static __always_inline __u64 mount_of(__u64 vfsmount)
{
	return vfsmount - bpf_core_field_offset(struct mount, mnt);
}

/* Returns whether to go on. */
ROUTINE int path_step(struct tasks_draft *draft, struct path_walk *walk)
{
	struct tasks_piece *piece = draft && walk ? piece_open(draft) : NULL;

	if (!piece)
		return 0;

	const struct dentry *dentry = (struct dentry *)walk->dentry;
	const struct mount *mount = (struct mount *)walk->mount;

	walk->is_done = 1;
	if (walk->dentry == walk->root_dentry && walk->mount == walk->root_mount)
		return 0;
	if (walk->dentry == walk->mount_root) {
		const struct mount *above = BPF_CORE_READ(mount, mnt_parent);

		walk->dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = (__u64)above;
		walk->mount_root = (__u64)BPF_CORE_READ(above, mnt.mnt_root);
		return above && above != mount;
	}

	struct {
		__u32 hash, size;
		const char *text;
	} name;

	walk->dentry = (__u64)BPF_CORE_READ(dentry, d_parent);
	if (walk->dentry == (__u64)dentry || bpf_core_read(&name, sizeof(name), &dentry->d_name))
		return 0;

	const __u64 size = name.size & NAME_BYTES_MASK;
	__u64 start = walk->start - size - 1;

	walk->is_done = 0;
	BOUND(start);
	if (start >= TASKS_TEXT_BYTES - NAME_BYTES_MASK - 1)
		return 0;

	char *text = (char *)(piece + 1) + start;

	*text = '/';
	bpf_probe_read_kernel(text + 1, size, name.text);
	walk->start = start;
	return 1;
}

static long path_loop(__u32 index, struct path_context *context)
{
	(void)index;
	return !path_step(context->draft, &context->walk);
}

static __always_inline void put_pseudo_file(struct tasks_draft *draft, struct tasks_piece *piece,
					    __u32 argument, const struct dentry *dentry)
{
	const struct inode *inode = BPF_CORE_READ(dentry, d_inode);
	struct tasks_pseudo_file file = { BPF_CORE_READ(inode, i_sb, s_magic),
					  BPF_CORE_READ(inode, i_ino) };
	const void *name = BPF_CORE_READ(dentry, d_name.name);

	if (file.magic == NSFS_MAGIC) {
		const struct ns_common *space = BPF_CORE_READ(inode, i_private);

		name = BPF_CORE_READ(space, ops, name);
	}
	bpf_probe_read_kernel_str(file.name, sizeof(file.name), name);
	bpf_probe_read_kernel(piece + 1, sizeof(file), &file);
	piece_close(draft, piece, argument, PIECE_PSEUDO, sizeof(file));
}

ROUTINE int put_file(struct tasks_draft *draft, __u32 argument, __u32 fd)
{
	struct tasks_piece *piece = draft ? piece_open(draft) : NULL;
	struct task_struct *task = bpf_get_current_task_btf();
	const struct fdtable *table = task->files->fdt;
	const struct file *file = NULL;
	struct {
		const struct vfsmount *mount;
		const struct dentry *dentry;
	} path;

	if (!piece || fd >= table->max_fds)
		return 0;
	bpf_probe_read_kernel(&file, sizeof(void *), table->fd + fd);
	if (!file || bpf_core_read(&path, sizeof(path), &file->f_path))
		return 0;

	const struct vfsmount *mount = path.mount;
	const struct dentry *dentry = path.dentry, *top = BPF_CORE_READ(mount, mnt_root);
	const __u64 end = TASKS_TEXT_BYTES - NAME_BYTES_MASK - 1;
	struct path_context context = {
		draft, { (__u64)dentry, mount_of((__u64)path.mount), (__u64)top, 0, 0, end }
	};

	if (dentry != top && BPF_CORE_READ(dentry, d_parent) == dentry) {
		put_pseudo_file(draft, piece, argument, dentry);
		return 0;
	}
	bpf_core_read(&path, sizeof(path), &task->fs->root);
	context.walk.root_dentry = (__u64)path.dentry;
	context.walk.root_mount = mount_of((__u64)path.mount);
	bpf_loop(TASKS_TEXT_BYTES, path_loop, &context, 0);

	__u64 start = context.walk.start;

	BOUND(start);
	if (start > end)
		return 0;

	__u64 size = end - start;

	BOUND(size);
	if (size > end)
		return 0;

	const int is_deleted = dentry != top && !BPF_CORE_READ(dentry, d_hash.pprev);
	char *text = (char *)(piece + 1);

	/* It copies upwards from the first byte, so the two may overlap. */
	bpf_probe_read_kernel(text, size, text + start);
	if (!size)
		text[size++] = '/';
	piece_close(draft, piece, argument,
		    !context.walk.is_done ? PIECE_CUT
		    : is_deleted	  ? PIECE_DELETED
					  : PIECE_WHOLE,
		    size);
	return 0;
}
