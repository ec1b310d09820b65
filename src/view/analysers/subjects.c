#include "view/analysers/subjects.h"

#include <unistd.h>

enum {
	GENERATION_LIMIT = 256 /* reused ids can make a circle */
};

static void add_all(struct map *set, const struct pid_list *list)
{
	ARRAY_EACH(id, list->pids)
		map_put(set, (uint64_t)*id, set);
}

/* The catalog knows of a thread only after it has run. */
void subjects_add_process(struct subjects *subjects, pid_t pid)
{
	SCOPED struct pid_list threads = { 0 };

	map_put(&subjects->processes, (uint64_t)pid, subjects);
	proc_list_tasks(pid, &threads);
	add_all(&subjects->threads, &threads);
}

void subjects_init(struct subjects *subjects, const struct trace_targets *targets, bool is_live)
{
	SCOPED struct pid_list children = { 0 };

	*subjects = (struct subjects){ .launcher = trace_targets_are_launched(targets)
							   ? (uint32_t)getpid()
							   : 0,
				       .takes_children = is_live && !targets->skips_children };
	add_all(&subjects->threads, &targets->threads);
	add_all(&subjects->processes, &targets->processes);
	for (size_t i = 0; is_live && i < targets->processes.pids.count; i++) {
		subjects_add_process(subjects, targets->processes.pids.items[i]);
		proc_list_children(targets->processes.pids.items[i], &children);
	}
	add_all(&subjects->outsiders, &children);
}

bool subjects_hold(const struct subjects *subjects, const struct catalog *catalog, uint32_t tid)
{
	const struct task *task = map_get(&catalog->tasks_by_tid, tid);

	if (map_get(&subjects->threads, tid) || (task && map_get(&subjects->processes, task->pid)))
		return true;
	for (int i = 0; task && task->parent_pid && i < GENERATION_LIMIT; i++) {
		if (task->parent_pid == subjects->launcher)
			return true;
		if (!subjects->takes_children || map_get(&subjects->outsiders, task->pid))
			return false;
		if (map_get(&subjects->processes, task->parent_pid))
			return true;
		task = map_get(&catalog->tasks_by_tid, task->parent_pid);
	}
	return false;
}

void subjects_free(struct subjects *subjects)
{
	map_free(&subjects->threads, NULL);
	map_free(&subjects->processes, NULL);
	map_free(&subjects->outsiders, NULL);
}
