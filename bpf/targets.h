/* Which tasks are followed, and which of their events count. */
#pragma once

#include "drafts.h"
#include "lives.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, TASKS_FOLLOWED_LIMIT);
	__type(key, __u32);
	__type(value, struct tasks_state);
} followed SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u8);
} pids_filtered SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, TASKS_CGROUP_LIMIT);
	__type(key, __u32);
	__type(value, __u32);
} cgroups SEC(".maps");

/* NULL if the task is not followed. */
static __always_inline struct tasks_state *state_of(__u32 tid)
{
	return control.marks[tid % TASKS_MARK_COUNT] ? bpf_map_lookup_elem(&followed, &tid) : NULL;
}

static __always_inline int put_state(__u32 tid, const struct tasks_state *state)
{
	control.marks[tid % TASKS_MARK_COUNT] = 1;
	return bpf_map_update_elem(&followed, &tid, state, BPF_ANY) ? count_lost(TASKS_FORK) : 0;
}

static __always_inline int is_left_out(struct task_struct *task, __u32 tid)
{
	__u32 pid = config.has_left_out ? id_of(task->group_leader) : 0;

	return config.has_left_out && (bpf_map_lookup_elem(&pids_filtered, &pid) ||
				       bpf_map_lookup_elem(&pids_filtered, &tid));
}

static __always_inline int has_uid(struct task_struct *task)
{
	return !config.has_uid || task->real_cred->uid.val == config.uid ||
	       task->real_cred->euid.val == config.uid;
}

static __always_inline int belongs_to_machine(struct task_struct *task, __u32 tid)
{
	return config.follows_all && control.start_ns && (tid || !config.pid_namespace) &&
	       has_uid(task) && !is_left_out(task, tid);
}

ROUTINE int add_state(__u32 tid, __u32 phase, __u64 followed_ns)
{
	const struct tasks_state blank = { .followed_ns = followed_ns, .phase = phase };

	return put_state(tid, &blank);
}

/* When the whole machine is followed, a task gets its state at its first event. */
ROUTINE int adopt_running(__u32 tid)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!belongs_to_machine(task, tid) || (task->flags & PF_EXITING) ||
	    add_state(tid, PHASE_OUTSIDE, control.start_ns))
		return 0;
	tell_life(task, TASKS_NAME, tid, bpf_ktime_get_ns());
	return 1;
}

static __always_inline struct tasks_state *state_of_running(__u32 tid)
{
	struct tasks_state *state = state_of(tid);

	if (!state && config.follows_all && adopt_running(tid))
		return state_of(tid);
	return state;
}

/* For events that need no state, which a task gives up before its last ones. */
static __always_inline int is_running_followed(struct task_struct *task, __u32 tid)
{
	const struct tasks_state *state = state_of_running(tid);

	return state ? state->phase != PHASE_LAUNCH : belongs_to_machine(task, tid);
}

/* Whether an event of the running task is in the chosen time and place. */
static __always_inline int is_in_scope(__u32 cgroup, __u64 now_ns)
{
	const __u32 cpu = config.has_cpus ? bpf_get_smp_processor_id() % TASKS_CPU_LIMIT : 0;

	return control.start_ns && now_ns >= control.start_ns &&
	       (!config.has_uid || has_uid(bpf_get_current_task_btf())) &&
	       (!config.has_cpus || (config.cpus[cpu / 8] >> cpu % 8 & 1)) &&
	       (!config.has_cgroups || !cgroup ||
		bpf_current_task_under_cgroup(&cgroups, cgroup - 1) == 1);
}

/* Applies --switch-on and --switch-off. Returns whether the event is shown. */
static __always_inline int passes_switches(struct tasks_rule rule, __u64 now_ns)
{
	if (config.has_switches && (control.is_off ? rule.switches_on : rule.switches_off)) {
		control.is_off = !control.is_off;
		if (!config.shows_switches)
			return 0;
	} else if (!rule.is_shown || (config.has_switches && control.is_off)) {
		return 0;
	}
	if (!control.first_ns)
		control.first_ns = now_ns;
	return 1;
}
