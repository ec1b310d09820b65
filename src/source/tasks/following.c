#include "source/tasks/following.h"

#include <bpf/bpf.h>
#include <errno.h>

enum {
	STATE_SLEEPING = 1
};

static bool will_restart(const struct tracee *held, pid_t tid)
{
	ARRAY_EACH(thread, held->threads)
		if (thread->tid == tid)
			return registers_show_restart(&thread->registers);
	return false;
}

static void note_unfollowed(struct following *following, pid_t tid)
{
	if (pid_list_holds(&following->unfollowed, tid))
		return;
	ARRAY_PUSH(following->unfollowed.pids, tid);
	ring_losses_tell_other(following->losses, 1, "threads, with all their kernel events",
			       "the kernel's map had no room for them");
}

bool following_add_thread(struct following *following, pid_t tid, const struct tracee *held,
			  enum tasks_phase phase)
{
	struct task_records *records = following->losses->records;
	const struct trace_targets *targets = following->targets;
	const uint64_t now_ns = task_records_now_ns(records);
	const struct tasks_state state = {
		.off_cpu = { .head = { now_ns, 0, (uint32_t)tid, 0, TASKS_OFF_CPU,
				       TASKS_UNSTARTED },
			     .state = STATE_SLEEPING },
		.followed_ns = held ? 0 : now_ns,
		.restarts = held && will_restart(held, tid),
		.phase = phase,
	};
	struct proc_task task;

	if (proc_task_read(tid, &task) < 0 || task.is_zombie ||
	    (targets && (pid_list_holds(&targets->left_out, tid) ||
			 pid_list_holds(&targets->left_out, task.pid))))
		return false;

	following->programs->control->marks[tid % TASKS_MARK_COUNT] = 1;

	const int result = bpf_map_update_elem(following->map_fd, &tid, &state, BPF_NOEXIST);

	if (result == -E2BIG || result == -ENOMEM)
		note_unfollowed(following, tid);
	if (result < 0)
		return false;

	struct tasks_life life = { { now_ns, 0, (uint32_t)tid, TASKS_NO_CPU, TASKS_NAME },
				   (uint32_t)task.pid,
				   (uint32_t)task.parent_pid };

	memcpy(life.name, task.name, sizeof(life.name));
	task_records_write(records, &life, sizeof(life));
	ARRAY_PUSH(following->threads.pids, tid);
	if (!records->first_tid)
		records->first_tid = (uint32_t)task.pid;
	return true;
}

bool following_add_process(struct following *following, pid_t pid, const struct tracee *held)
{
	const size_t known = following->threads.pids.count;
	struct pid_list threads = { 0 };

	following->losses->latest_ns = task_records_now_ns(following->losses->records);
	/* A thread that is not followed yet may start another. */
	for (bool found_new = true; found_new;) {
		found_new = false;
		threads.pids.count = 0;
		proc_list_tasks(pid, &threads);
		ARRAY_EACH(tid, threads.pids)
			found_new |= following_add_thread(following, *tid, held, PHASE_OUTSIDE);
	}
	free(threads.pids.items);
	return following->threads.pids.count > known;
}

void following_free(struct following *following)
{
	free(following->threads.pids.items);
	free(following->unfollowed.pids.items);
}
