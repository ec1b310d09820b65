#include "session/targets.h"

#include <errno.h>
#include <fts.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/file.h"
#include "kernel/cgroup.h"
#include "kernel/perf_event.h"

static void list_cgroup(int cgroup_fd, struct pid_list *members)
{
	char *root = string_format("/proc/self/fd/%d/", cgroup_fd);
	FTS *walk =
		fts_open((char *[]){ root, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	struct buffer text = { 0 };

	for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
		if (entry->fts_info != FTS_D ||
		    file_load(&text, "%s/cgroup.procs", entry->fts_path) < 0)
			continue;
		for (char *at = buffer_string(&text); *at; at += *at == '\n')
			ARRAY_PUSH(members->pids, (pid_t)strtol(at, &at, 10));
	}
	if (walk)
		fts_close(walk);
	buffer_free(&text);
	free(root);
}

/* Neither weft's own processes nor the kernel's threads are targets. */
static bool is_program(pid_t pid)
{
	char *path = pid ? proc_executable(pid) : NULL;
	struct proc_task task;
	const bool is_so = path && (path[0] || geteuid()) && proc_task_read(pid, &task) == 0 &&
			   pid != getpid() && task.parent_pid != getpid();

	free(path);
	return is_so;
}

void targets_find_new(struct targets *targets, struct pid_list *found)
{
	const struct trace_targets *given = targets->given;
	struct pid_list members = { 0 };
	struct map present = { 0 };

	if (targets->cgroup_fd && !given->is_machine)
		list_cgroup(targets->cgroup_fd, &members);
	for (size_t i = 0; given->takes_tree && i < given->named_count; i++)
		ARRAY_PUSH(members.pids, given->processes.pids.items[i]);
	for (size_t i = 0; i < members.pids.count; i++) {
		const pid_t pid = members.pids.items[i];
		const bool is_known = map_get(&targets->known, (uint64_t)pid);

		if (map_get(&present, (uint64_t)pid) || (!is_known && !is_program(pid)))
			continue;
		map_put(&present, (uint64_t)pid, targets);
		if (!is_known)
			ARRAY_PUSH(found->pids, pid);
		if (given->takes_tree)
			proc_list_children(pid, &members);
	}
	/* An id that has gone may come back as another process. */
	map_free(&targets->known, NULL);
	targets->known = present;
	free(members.pids.items);
}

static int check_named(pid_t pid, struct error *error)
{
	struct proc_task task;

	if (proc_task_read(pid, &task) < 0)
		return error_set(error, ESRCH, "cannot attach to process %d: no such process", pid);
	if (task.pid != pid)
		return error_set(error, EINVAL,
				 "cannot attach to %d: it is a thread (give its process, %d)", pid,
				 task.pid);
	return pid == getpid() ? error_set(error, EINVAL,
					   "cannot attach to process %d: it is weft itself", pid)
			       : 0;
}

static size_t count_other_children(const struct pid_list *processes)
{
	struct pid_list children = { 0 };
	size_t count = 0;

	ARRAY_EACH(pid, processes->pids)
		proc_list_children(*pid, &children);
	ARRAY_EACH(child, children.pids)
		count += !pid_list_holds(processes, *child) && is_program(*child);
	free(children.pids.items);
	return count;
}

int targets_open(struct targets *targets, struct trace_targets *given, struct error *error)
{
	struct pid_list *processes = &given->processes;

	*targets = (struct targets){ given };
	given->named_count = processes->pids.count;
	if (given->cgroup && (targets->cgroup_fd = cgroup_open(given->cgroup, error)) < 0)
		return targets->cgroup_fd;
	ARRAY_EACH(pid, processes->pids) {
		const int result = check_named(*pid, error);

		if (result < 0)
			return result;
		map_put(&targets->known, (uint64_t)*pid, targets);
	}
	targets_find_new(targets, processes);
	if (!given->takes_tree && !given->cgroup && !given->skips_children)
		targets->children_left_out = count_other_children(processes);
	for (size_t i = 0; i < processes->pids.count && !given->cgroup; i++) {
		const int fd = pidfd_open(processes->pids.items[i], 0);

		if (fd >= 0)
			ARRAY_PUSH(targets->pidfds, fd);
		else if (errno != ESRCH)
			return error_system(error, errno, "cannot attach to process %d",
					    processes->pids.items[i]);
	}
	return 0;
}

int targets_explain(const struct targets *targets, int result, struct error *error)
{
	if (result >= 0 || !targets->cgroup_fd)
		return result;

	const int fd = perf_event_open_as((struct perf_event_attr){ PERF_TYPE_SOFTWARE },
					  targets->cgroup_fd, 0, -1, PERF_FLAG_PID_CGROUP);

	file_close(fd);
	return fd != -ENOENT ? result
			     : error_set(error, ENOENT,
					 "cannot sample or count in the cgroup %s: it has no "
					 "perf_event controller (enable any controller in the "
					 "root's cgroup.subtree_control)",
					 targets->given->cgroup);
}

static bool find_new_threads(void *context)
{
	struct targets *targets = context;
	struct trace_targets *given = targets->given;
	struct pid_list *threads = &targets->threads;
	struct map known = { 0 };
	bool has_new = false;

	ARRAY_EACH(tid, threads->pids)
		map_put(&known, (uint64_t)*tid, targets);
	threads->pids.count = 0;
	targets_find_new(targets, &given->processes);
	ARRAY_EACH(pid, given->processes.pids)
		proc_list_tasks(*pid, threads);
	ARRAY_EACH(tid, given->threads.pids)
		if (!pid_list_holds(threads, *tid))
			ARRAY_PUSH(threads->pids, *tid);
	ARRAY_EACH(tid, threads->pids)
		has_new |= !map_get(&known, (uint64_t)*tid);
	map_free(&known, NULL);
	return has_new;
}

struct counter_scope targets_scope(struct targets *targets, pid_t launched)
{
	const struct trace_targets *given = targets->given;

	find_new_threads(targets);
	if (launched)
		ARRAY_PUSH(targets->threads.pids, launched);
	return (struct counter_scope){
		.threads = given->is_machine || given->cgroup ? NULL : &targets->threads,
		.inherits = !given->skips_children,
		.waits_for_exec = launched,
		.cpus = given->has_cpus ? &given->cpus : NULL,
		.cgroup_fd = targets->cgroup_fd,
		.finds_new_threads = launched ? NULL : find_new_threads,
		.targets = targets,
	};
}

void targets_announce(const struct targets *targets)
{
	if (!targets->given->is_quiet)
		notice("recording");
	if (targets->children_left_out)
		notice("the processes of -p have %zu running child%s that weft leaves out (add "
		       "--tree)",
		       targets->children_left_out, targets->children_left_out > 1 ? "ren" : "");
}

bool targets_have_ended(struct targets *targets)
{
	const struct trace_targets *given = targets->given;
	struct proc_task task;

	if (given->is_machine || given->cgroup)
		return given->cgroup && faccessat(targets->cgroup_fd, "cgroup.procs", F_OK, 0) < 0;
	for (; targets->pidfds.count; targets->pidfds.count--) {
		const int fd = targets->pidfds.items[targets->pidfds.count - 1];

		if (poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) <= 0)
			return false;
		close(fd);
	}
	ARRAY_EACH(tid, given->threads.pids)
		if (proc_task_read(*tid, &task) == 0 && !task.is_zombie)
			return false;
	return true;
}

void targets_free(struct targets *targets)
{
	ARRAY_EACH(fd, targets->pidfds)
		close(*fd);
	file_close(targets->cgroup_fd ? targets->cgroup_fd : -1);
	free(targets->pidfds.items);
	free(targets->threads.pids.items);
	map_free(&targets->known, NULL);
}
