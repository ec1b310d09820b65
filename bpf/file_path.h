/*
 * What a descriptor refers to, from the kernel's own tables. So no filter, loss or late attach
 * can make it wrong.
 *
 * Walking up to the root costs about 150 ns for each directory, so recent paths are kept. One is
 * used again only for the same name in the same place, and only until any process has renamed,
 * removed or mounted something. It also expires, for changes that take no syscall on this machine.
 */
#pragma once

#include "descriptors.h"
#include "drafts.h"

#define NSFS_MAGIC 0x6e736673
#define SOCKFS_MAGIC 0x534f434b
#define NAME_BYTES_MASK 0xff

#define KNOWN_PATHS 32
#define KNOWN_PATH_BYTES 256
#define PATH_LIFE_BITS 25 /* 34 ms */

/* It starts as a struct path does. */
struct path_key {
	__u64 mount, dentry, name, root_mount, root_dentry, age;
};

struct known_path {
	struct path_key key;
	char text[KNOWN_PATH_BYTES];
	struct tasks_piece piece;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, (FOR_SWITCH + 1) * KNOWN_PATHS);
	__type(key, __u32);
	__type(value, struct known_path);
} known_paths SEC(".maps");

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

static __always_inline void note_peer(struct tasks_pseudo_file *file,
				      const struct sock_common *sock)
{
	file->family = BPF_CORE_READ(sock, skc_family);
	if (file->family == AF_INET)
		file->address[0] = BPF_CORE_READ(sock, skc_daddr);
	else if (file->family == AF_INET6 && bpf_core_field_exists(sock->skc_v6_daddr))
		bpf_core_read(file->address, sizeof(struct in6_addr), &sock->skc_v6_daddr);
	else
		return;
	file->port = BPF_CORE_READ(sock, skc_dport);
}

/* The file starts as zeroes. */
static __always_inline void describe_pseudo_file(struct tasks_pseudo_file *file,
						 const struct dentry *dentry)
{
	const struct inode *inode = BPF_CORE_READ(dentry, d_inode);
	const struct socket_alloc *socket =
		(void *)((__u64)inode - bpf_core_field_offset(struct socket_alloc, vfs_inode));
	const void *name = BPF_CORE_READ(dentry, d_name.name);

	file->magic = BPF_CORE_READ(inode, i_sb, s_magic);
	file->inode = BPF_CORE_READ(inode, i_ino);
	if (file->magic == NSFS_MAGIC) {
		const struct ns_common *space = BPF_CORE_READ(inode, i_private);

		name = BPF_CORE_READ(space, ops, name);
	}
	if (config.tells_peers && file->magic == SOCKFS_MAGIC)
		note_peer(file, (void *)BPF_CORE_READ(socket, socket.sk));
	bpf_probe_read_kernel_str(file->name, sizeof(file->name), name);
}

static __always_inline void put_pseudo_file(struct tasks_draft *draft, struct tasks_piece *piece,
					    __u32 argument, const struct dentry *dentry)
{
	struct tasks_pseudo_file *file = (void *)(piece + 1);

	*file = (struct tasks_pseudo_file){ 0 };
	describe_pseudo_file(file, dentry);
	piece_close(draft, piece, argument, PIECE_PSEUDO, sizeof(*file));
}

/* Adds the piece, and returns whether it is a path. */
ROUTINE int put_path(struct tasks_draft *draft, __u32 argument, struct path_key *key)
{
	struct tasks_piece *piece = draft && key ? piece_open(draft) : NULL;

	if (!piece)
		return 0;

	const struct vfsmount *mount = (struct vfsmount *)key->mount;
	const struct dentry *dentry = (struct dentry *)key->dentry,
			    *top = BPF_CORE_READ(mount, mnt_root);
	const __u64 end = TASKS_TEXT_BYTES - NAME_BYTES_MASK - 1;
	struct path_context context = { draft,
					{ key->dentry, mount_of(key->mount), (__u64)top,
					  key->root_dentry, mount_of(key->root_mount), end } };

	if (dentry != top && BPF_CORE_READ(dentry, d_parent) == dentry) {
		put_pseudo_file(draft, piece, argument, dentry);
		return 0;
	}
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
	return 1;
}

static __always_inline int is_same_key(const struct path_key *a, const struct path_key *b)
{
	return a->mount == b->mount && a->dentry == b->dentry && a->name == b->name &&
	       a->root_mount == b->root_mount && a->root_dentry == b->root_dentry &&
	       a->age == b->age;
}

/* A helper would copy only what is used, but takes longer over it. */
static __always_inline void copy_path(void *to, const void *from, __u64 size)
{
	struct block {
		__u64 words[8];
	};

	for (__u64 i = 0; i < KNOWN_PATH_BYTES / sizeof(struct block); i++)
		if (i * sizeof(struct block) < size)
			((struct block *)to)[i] = ((const struct block *)from)[i];
}

ROUTINE int put_file(struct tasks_draft *draft, __u32 argument, __u32 fd)
{
	struct tasks_piece *piece = draft ? piece_open(draft) : NULL;
	struct task_struct *task = bpf_get_current_task_btf();
	const struct file *file = file_of(fd);
	struct path_key key;

	if (!piece || !file || bpf_core_read(&key, 2 * sizeof(void *), &file->f_path))
		return 0;

	const struct dentry *dentry = (struct dentry *)key.dentry;
	__u32 index =
		draft->user * KNOWN_PATHS + (key.dentry * 0x9e3779b97f4a7c15 >> 32) % KNOWN_PATHS;
	struct known_path *known = bpf_map_lookup_elem(&known_paths, &index);

	bpf_core_read(&key.name, sizeof(key.name), &dentry->d_name);
	key.root_mount = (__u64)task->fs->root.mnt;
	key.root_dentry = (__u64)task->fs->root.dentry;
	key.age = control.path_changes +
		  ((draft->head.end_ns ? draft->head.end_ns : draft->head.start_ns) >>
		   PATH_LIFE_BITS << 32);
	/* Only the hooks on the syscalls learn of changes. */
	if (known && is_same_key(&known->key, &key) && !control.is_unhooked) {
		const __u64 size = known->piece.size % KNOWN_PATH_BYTES;

		copy_path(piece + 1, known->text, size);
		piece_close(draft, piece, argument, known->piece.status, size);
	} else if (put_path(draft, argument, &key) && known && piece->size < KNOWN_PATH_BYTES) {
		copy_path(known->text, piece + 1, piece->size);
		known->piece = *piece;
		known->key = key;
	}
	return 0;
}

/* A socket is named for its protocol. */
ROUTINE int is_tcp(struct tasks_draft *draft, __u32 fd)
{
	const struct file *file = file_of(fd);
	char name[5] = { 0 };

	(void)draft;
	bpf_probe_read_kernel_str(name, sizeof(name),
				  BPF_CORE_READ(file, f_path.dentry, d_name.name));
	return names_tcp(name);
}
