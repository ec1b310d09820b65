/*
 * Uprobes on the functions of Go's runtime that change a goroutine's status, and that pause them
 * all. The records go to the task source's ring, so they are in order with the syscalls and waits
 * of the same thread.
 */
#pragma once

/* As the runtime numbers them. */
enum {
	GO_READY = 1,
	GO_RUNNING,
	GO_IN_SYSCALL,
	GO_WAITING,
	GO_DEAD = 6,
};

/* The task source's own takes its place. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} task_records SEC(".maps");

_Static_assert(sizeof(struct tasks_goroutine) + 2 * GOROUTINE_FRAME_LIMIT * sizeof(__u64) <=
		       WALK_OWN_BYTES,
	       "a record fits");

/* A collection also marks the goroutine that helps it as waiting, though that runs on. */
static __always_inline int change_of(const struct walk *walk, const struct pt_regs *regs)
{
	const struct go_layout *layout = GO_LAYOUT(walk);
	const __u64 pc = REGS_PC(regs) - walk->process.bias;
	const __u32 before = REGS_GO_ARGUMENT(regs, 1), after = REGS_GO_ARGUMENT(regs, 2);

	if (pc == layout->stop_world || pc == layout->start_world)
		return pc == layout->stop_world ? GOROUTINES_PAUSE : GOROUTINES_RESUME;
	if (after == GO_READY)
		return before == GO_DEAD      ? GOROUTINE_MADE
		       : before == GO_WAITING ? GOROUTINE_WOKEN
					      : GOROUTINE_YIELDS;
	if (after == GO_RUNNING)
		return before == GO_READY ? GOROUTINE_RUNS : -1;
	if (after == GO_DEAD)
		return before == GO_RUNNING ? GOROUTINE_ENDS : -1;
	if (after != GO_WAITING)
		return -1;

	const __u64 caller = CALL_PUSHES_BYTES
				     ? walk_word(walk->stack_pointer + layout->return_address)
				     : REGS_LINK(regs);

	return caller - walk->process.bias - layout->park_start <
			       layout->park_end - layout->park_start
		       ? GOROUTINE_WAITS
		       : -1;
}

static long copy_address(__u32 index, struct go_loop *loop)
{
	__u64 at = index;

	BOUND(at);
	if (at < 2 * GOROUTINE_FRAME_LIMIT)
		((__u64 *)((struct tasks_goroutine *)loop->walk->own + 1))[at] =
			loop->walk->record.frames[at].key;
	return 0;
}

/* One that it has forgotten is taken to have waited long. */
static __always_inline void walk_both(struct walk *walk, struct tasks_goroutine *record)
{
	const struct walked_thread *known = walk_thread(walk, record->address);

	if (known && known->key == walk_thread_key(walk, record->address) &&
	    record->head.start_ns - known->state < SHORTEST_WALKED_NS)
		return;
	go_follow_saved(walk, record->address, 0, GOROUTINE_FRAME_LIMIT - 2);
	record->own_frames = walk->record.head.count;
	if (record->current && record->current != record->address)
		go_follow_saved(walk, record->current, 1, GOROUTINE_FRAME_LIMIT - 2);
}

static __always_inline void note_wait(struct walk *walk, const struct tasks_goroutine *record)
{
	struct walked_thread *known = walk_thread(walk, record->address);

	if (known)
		*known = (struct walked_thread){ walk_thread_key(walk, record->address),
						 record->head.start_ns };
	go_follow_saved(walk, record->address, 0, GOROUTINE_FRAME_LIMIT - 2);
}

static __always_inline void copy_reason(const struct walk *walk, struct tasks_goroutine *record)
{
	const struct go_layout *layout = GO_LAYOUT(walk);
	const __u64 text = walk->process.bias + layout->reasons +
			   (__u8)walk_word(record->address + layout->reason) * 2 * sizeof(__u64);
	__u64 size = walk_word(text + sizeof(__u64));

	size = size < sizeof(record->reason) ? size : sizeof(record->reason);
	BOUND(size);
	if (size <= sizeof(record->reason))
		bpf_probe_read_user(record->reason, size, (void *)walk_word(text));
}

/* Returns -1 if the record is lost. */
ROUTINE int tell_change(struct walk *walk, __u64 since_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	const struct walked_process *process = running_process();

	if (!walk || !process)
		return 0;
	walk->process = *process;
	walk->stack_pointer = REGS_STACK_POINTER(regs);
	walk->record.head.count = 0;

	const struct go_layout *layout = GO_LAYOUT(walk);
	struct tasks_goroutine *record = (struct tasks_goroutine *)walk->own;
	const __u64 address = REGS_GO_ARGUMENT(regs, 0);
	const int change = change_of(walk, regs);

	if (change < 0)
		return 0;

	const __u64 current = walk_word(walk_word(REGS_GOROUTINE(regs) + layout->thread) +
					layout->thread_current);

	*record = (struct tasks_goroutine){ .since_ns = since_ns,
					    .address = address,
					    .id = walk_word(address + layout->id),
					    .current = current,
					    .current_id =
						    current ? walk_word(current + layout->id) : 0,
					    .pid = walk->pid = id_of(task->group_leader),
					    .lost = control.lost[TASKS_GOROUTINE],
					    .change = change };
	begin(&record->head, TASKS_GOROUTINE, id_of(task), bpf_ktime_get_ns());
	if (change == GOROUTINE_WAITS)
		note_wait(walk, record);
	else if (change == GOROUTINE_WOKEN)
		walk_both(walk, record);

	__u64 count = walk->record.head.count;

	if (count) {
		copy_reason(walk, record);
		record->due_ns =
			walk_word((layout->timer ? walk_word(address + layout->timer) : address) +
				  layout->due);
	}
	bpf_loop(count, copy_address, &(struct go_loop){ walk }, 0);
	BOUND(count);
	return count > 2 * GOROUTINE_FRAME_LIMIT ||
			       bpf_ringbuf_output(&task_records, record,
						  sizeof(*record) + count * sizeof(__u64),
						  BPF_RB_NO_WAKEUP)
		       ? -1
		       : 0;
}

/* A kernel that preempts may run another thread's hit in the midst of one. */
SEC("uprobe")
int on_goroutine(struct pt_regs *context)
{
	struct walk *walk = bpf_map_lookup_elem(&walks, &(__u32){ FOR_GOROUTINES });

	__sync_fetch_and_add(&control.goroutine_hits, 1);
	if (!walk)
		return 0;
	__sync_fetch_and_add(&walk->users, 1);
	if (walk->users > 1 || tell_change(walk, bpf_get_attach_cookie(context)))
		__sync_fetch_and_add(&control.lost[TASKS_GOROUTINE], 1);
	__sync_fetch_and_add(&walk->users, -1);
	return 0;
}
