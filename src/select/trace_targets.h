/* Whose events `weft trace` takes. */
#pragma once

#include "event/catalog.h"
#include "kernel/cpus.h"
#include "kernel/proc.h"

struct trace_targets {
	struct pid_list processes, threads;
	struct pid_list left_out; /* processes or threads */
	bool is_machine;	  /* every task, or every one of the user */
	bool has_uid, has_cpus, skips_children;
	uint32_t uid;
	struct cpus cpus;
	uint64_t delay_ns;
};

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
