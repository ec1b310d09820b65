/* Which processes each module of the collector takes. */
#pragma once

#include "collect.h"
#include "ring.h"

const volatile struct collect_settings config;

#include "lives.h"

struct name {
	char text[COLLECT_NAME_BYTES];
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 65536);
	__type(key, __u32);
	__type(value, struct collect_selection);
} selected SEC(".maps");

/* These two give the bits that a match earns. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct name);
	__type(value, __u32);
} names SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct collect_file);
	__type(value, __u32);
} files SEC(".maps");

static __always_inline int is_on(enum collect_module module)
{
	return config.modules >> module & 1;
}

static __always_inline struct collect_selection *selection_of(struct task_struct *task)
{
	const __u32 pid = id_of(task->group_leader);

	return bpf_map_lookup_elem(&selected, &pid);
}

/* Returns since when the module takes the task, or 0. */
static __always_inline __u64 selects(struct task_struct *task, enum collect_module module)
{
	const __u32 needed = config.needed[module];

	if (!is_on(module))
		return 0;
	if (!needed)
		return control.start_ns;

	const struct collect_selection *selection = selection_of(task);

	return selection && control.start_ns && (selection->bits & needed) == needed
		       ? selection->since_ns > control.start_ns ? selection->since_ns
								: control.start_ns
		       : 0;
}

static __always_inline void add_bits(struct task_struct *task, __u64 bits)
{
	const __u32 pid = id_of(task->group_leader);
	const struct collect_selection *old =
		bits && pid ? bpf_map_lookup_elem(&selected, &pid) : NULL;
	const struct collect_selection new = { bits | (old ? old->bits : 0), bpf_ktime_get_ns() };

	if (bits && pid && (!old || old->bits != new.bits) &&
	    bpf_map_update_elem(&selected, &pid, &new, BPF_ANY))
		count_lost(TASKS_FORK);
}

/* The stack has no room for it. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct name);
} name_in_hand SEC(".maps");

ROUTINE __u32 bits_of_name(__u64 address)
{
	struct name *name = bpf_map_lookup_elem(&name_in_hand, &(__u32){ 0 });

	if (!name)
		return 0;
	*name = (struct name){ 0 };
	bpf_probe_read_kernel_str(name->text, sizeof(name->text), (const char *)address);

	const __u32 *bits = bpf_map_lookup_elem(&names, name);

	return bits ? *bits : 0;
}

struct base_search {
	const char *path, *base;
};

static long find_base(__u32 index, struct base_search *search)
{
	char letter = 0;

	bpf_probe_read_kernel(&letter, 1, search->path + index);
	if (letter == '/')
		search->base = search->path + index + 1;
	return !letter;
}

/* By the path that it was run with, and by the file that this led to. */
static __always_inline void match_program(struct task_struct *task,
					  const struct linux_binprm *program)
{
	const struct file *file = BPF_CORE_READ(program, file);
	const struct collect_file identity = { BPF_CORE_READ(file, f_inode, i_sb, s_dev),
					       BPF_CORE_READ(file, f_inode, i_ino) };
	const __u32 *file_bits = bpf_map_lookup_elem(&files, &identity);
	const char *path = BPF_CORE_READ(program, filename);
	struct base_search search = { path, path };

	bpf_loop(TASKS_TEXT_BYTES, find_base, &search, 0);
	add_bits(task,
		 (file_bits ? *file_bits : 0) | bits_of_name((__u64)path) |
			 bits_of_name((__u64)search.base) |
			 bits_of_name((__u64)BPF_CORE_READ(file, f_path.dentry, d_name.name)));
}
