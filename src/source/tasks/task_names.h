/* Names the tasks that were there before a source began to listen. */
#pragma once

#include "kernel/proc.h"
#include "pipeline/pipeline.h"

/* Tells the pipeline of the task and of its process, from /proc, unless it knows their names. */
static inline void task_names_complete(struct pipeline *pipeline, uint32_t tid)
{
	for (int i = 0; i < 2; i++) {
		const struct task *known = map_get(&pipeline_catalog(pipeline)->tasks_by_tid, tid);
		struct proc_task task = { known ? (pid_t)known->pid : (pid_t)tid };

		if ((!known || !known->name[0]) && proc_task_read((pid_t)tid, &task) == 0)
			pipeline_task(pipeline,
				      &(struct task){ tid, (uint32_t)task.pid,
						      (uint32_t)task.parent_pid, task.name });
		tid = known ? known->pid : (uint32_t)task.pid;
	}
}
