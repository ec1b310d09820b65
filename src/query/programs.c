#include "query/programs.h"

enum {
	GENERATION_LIMIT = 256
};

static int by_pid_then_time(const void *left, const void *right)
{
	const struct program_run *a = left, *b = right;

	return a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->since_ns, b->since_ns);
}

void programs_init(struct programs *programs, struct store_reader *reader)
{
	size_t count;
	const struct task_chunks *tasks = store_reader_tasks(reader, &count);

	*programs = (struct programs){ store_reader_catalog(reader) };
	ARRAY_PUSH(programs->list, (struct program_run){ 0 });
	ARRAY_EACH(change, programs->catalog->changes)
		if (change->is_exec && change->task->pid)
			ARRAY_PUSH(programs->list,
				   (struct program_run){ change->task->pid, change->time_ns,
							 change->name });
	ARRAY_SORT(programs->list, by_pid_then_time);
	for (size_t i = count; i-- > 0;)
		map_put(&programs->births, tasks[i].task->pid, (void *)&tasks[i]);
}

size_t programs_find(const struct programs *programs, const struct task *task, uint64_t time_ns)
{
	const struct program_run *list = programs->list.items;
	uint32_t pid = task->pid;

	for (size_t generation = 0; pid && generation < GENERATION_LIMIT; generation++) {
		const struct task *process = map_get(&programs->catalog->tasks_by_tid, pid);
		const struct task_chunks *birth = map_get(&programs->births, pid);
		size_t after;

		ARRAY_FIND_AFTER(after, programs->list, pid, pid);
		for (; list[after - 1].pid == pid; after--)
			if (list[after - 1].since_ns <= time_ns)
				return after - 1;
		time_ns = birth ? MIN(time_ns, birth->first_ns) : time_ns;
		pid = process ? process->parent_pid : 0;
	}
	return 0;
}

void programs_free(struct programs *programs)
{
	free(programs->list.items);
	map_free(&programs->births, NULL);
}

const char *task_name_at(struct task_naming *naming, const struct catalog *catalog,
			 const struct task *task, uint64_t time_ns)
{
	if (time_ns < naming->until_ns)
		return naming->name;
	for (; naming->next < catalog->changes.count; naming->next++) {
		const struct task_change *change = &catalog->changes.items[naming->next];

		if (change->task == task && change->time_ns > time_ns && change->old_name[0]) {
			naming->until_ns = change->time_ns;
			return naming->name = change->old_name;
		}
	}
	naming->until_ns = UINT64_MAX;
	return naming->name = task->name;
}
