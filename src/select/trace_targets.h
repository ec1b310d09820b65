/* Whose events a command takes. */
#pragma once

#include "event/catalog.h"
#include "kernel/cpus.h"
#include "kernel/proc.h"

struct trace_targets {
	/* To launch; or NULL. Beside any other target, it only sets the length of the run. */
	char *const *program;
	struct pid_list processes, threads;
	size_t named_count;	  /* the first so many processes were named, and the rest found */
	const char *cgroup;	  /* whose processes are targets, now and later; or NULL */
	bool takes_tree;	  /* the processes under the named ones too */
	struct pid_list left_out; /* processes or threads */
	bool is_machine;	  /* every task, or every one of the user */
	bool has_uid, has_cpus, skips_children;
	uint32_t uid;
	struct cpus cpus;
	uint64_t delay_ns;
	bool is_quiet; /* weft does not say that it has begun */
};

static inline bool trace_targets_are_launched(const struct trace_targets *targets)
{
	return targets->program && !targets->processes.pids.count && !targets->threads.pids.count &&
	       !targets->cgroup && !targets->is_machine;
}

/* For the tasks of a file. */
static inline bool trace_targets_hold(const struct trace_targets *targets,
				      const struct catalog *catalog, uint32_t id)
{
	const bool has_ids = targets->processes.pids.count || targets->threads.pids.count;
	const struct task *task = has_ids || targets->left_out.pids.count
					  ? map_get(&catalog->tasks_by_tid, id)
					  : NULL;
	const pid_t tid = (pid_t)id, pid = task ? (pid_t)task->pid : tid;

	if (targets->left_out.pids.count &&
	    (pid_list_holds(&targets->left_out, pid) || pid_list_holds(&targets->left_out, tid)))
		return false;
	return !has_ids || pid_list_holds(&targets->processes, pid) ||
	       pid_list_holds(&targets->threads, tid);
}
