#include "view/why/critical_path.h"

#include "query/thread_waits.h"
#include "view/why/commands.h"
#include "view/why/explain.h"

enum {
	NAMED_PROCESSES = 5
};

struct path_thread {
	const struct task_chunks *chunks;
	struct thread_waits waits;
	size_t unseen; /* how many of those lie before the time that the search has reached */
	struct stretches stretches; /* the latest first, until the search is over */
	struct path_process *process;
};

struct path_process {
	const struct task *task;
	uint64_t ns;
	size_t portion;
};

struct path {
	struct store_reader *reader;
	uint64_t from_ns, to_ns;
	struct map threads, processes;
};

static struct path_thread *thread_for(struct path *path, const struct task_chunks *chunks)
{
	struct path_thread *thread = map_ensure(&path->threads, chunks->task->tid, sizeof(*thread));
	const struct task *leader =
		map_get(&store_reader_catalog(path->reader)->tasks_by_tid, chunks->task->pid);

	if (thread->chunks)
		return thread;
	thread->chunks = chunks;
	thread->waits = thread_waits_load(path->reader, chunks, path->from_ns, path->to_ns);
	thread->unseen = thread->waits.list.count;
	thread->process = map_ensure(&path->processes, chunks->task->pid, sizeof(*thread->process));
	thread->process->task = leader ? leader : chunks->task;
	return thread;
}

/* A lock inside the kernel ties together threads that have nothing else to do with each other. */
static const struct task_chunks *awaited_in(const struct path *path,
					    const struct path_thread *thread,
					    const struct thread_wait *wait)
{
	const struct task_chunks *waker =
		wait->waker_tid ? store_reader_task(path->reader, wait->waker_tid) : NULL;

	return waker && waker != thread->chunks && waker->first_ns <= wait->woken_ns &&
			       (!(wait->state & SCHED_STATE_UNINTERRUPTIBLE) ||
				waker->task->parent_pid == thread->chunks->task->pid)
		       ? waker
		       : NULL;
}

static void add_stretch(struct path_thread *thread, uint64_t from_ns, uint64_t to_ns)
{
	if (from_ns >= to_ns)
		return;
	ARRAY_PUSH(thread->stretches.list, (struct stretch){ from_ns, to_ns });
	thread->process->ns += to_ns - from_ns;
}

DEFINE_ORDER(by_start, struct stretch, from_ns)

static struct path find_path(struct store_reader *reader, const struct task_chunks *last,
			     uint64_t from_ns, uint64_t to_ns)
{
	struct path path = { reader, from_ns, to_ns };

	for (const struct task_chunks *chunks = last; to_ns > from_ns;) {
		struct path_thread *thread = thread_for(&path, chunks);
		const struct task_chunks *next = NULL;
		/* Where a thread's past is not known, the last thread's own time stands for it. */
		uint64_t reached_ns = chunks == last ? from_ns : MIN(chunks->first_ns, to_ns);

		while (!next && thread->unseen) {
			const struct thread_wait *wait =
				&thread->waits.list.items[--thread->unseen];

			if (wait->woken_ns <= to_ns && (next = awaited_in(&path, thread, wait)))
				reached_ns = wait->woken_ns;
		}
		reached_ns = MAX(reached_ns, from_ns);
		add_stretch(thread, reached_ns, to_ns);
		to_ns = reached_ns;
		chunks = next ? next : last;
	}
	MAP_EACH(struct path_thread, thread, path.threads)
		ARRAY_SORT(thread->stretches.list, by_start);
	return path;
}

static void free_thread(void *pointer)
{
	struct path_thread *thread = pointer;

	free(thread->waits.list.items);
	free(thread->stretches.list.items);
	free(thread);
}

static void path_free(struct path *path)
{
	map_free(&path->threads, free_thread);
	map_free(&path->processes, free);
}

static int longest_first(const void *left, const void *right)
{
	return COMPARE((*(struct path_process *const *)right)->ns,
		       (*(struct path_process *const *)left)->ns);
}

static void find_series(struct explanation *out, struct path_process *const *longest, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (strcmp(longest[i]->task->name, longest[0]->task->name) != 0)
			continue;
		out->series.count++;
		out->series.ns += longest[i]->ns;
	}
	if (count && out->series.ns <= 2 * longest[0]->ns)
		out->series.ns = 0;
}

static void add_portions(struct explanation *out, const struct path *path)
{
	SCOPED ARRAY(struct path_process *) processes = { 0 };
	size_t rest = 0;

	MAP_EACH(struct path_process, process, path->processes)
		if (process->ns)
			ARRAY_PUSH(processes, process);
	ARRAY_SORT(processes, longest_first);
	find_series(out, processes.items, processes.count);
	for (size_t i = 0; i < processes.count; i++) {
		const struct task *task = processes.items[i]->task;

		if (i == NAMED_PROCESSES)
			rest = explanation_add_portion(
				out,
				(struct portion){ PORTION_PROCESS, .count = processes.count - i });
		processes.items[i]->portion =
			rest ? rest
			     : explanation_add_portion(
				       out,
				       (struct portion){ PORTION_PROCESS, .task = task,
							 command_describe(path->reader, task), 1 });
	}
}

struct explanation *explain_critical_path(const struct explainer *explainer,
					  const struct task_chunks *last, uint64_t from_ns,
					  uint64_t to_ns)
{
	struct path path = find_path(explainer->reading->reader, last, from_ns, to_ns);
	struct explanation *out =
		explanation_create(explainer->reading->labels.catalog, last->task, from_ns, to_ns);

	add_portions(out, &path);
	MAP_EACH(struct path_thread, thread, path.threads)
		explain_into(out, thread->process->portion, explainer, thread->chunks,
			     &thread->stretches);
	explanation_finish(out);
	path_free(&path);
	return out;
}

bool critical_path_is_of_programs(const struct explainer *explainer, const struct task_chunks *last,
				  uint64_t from_ns, uint64_t to_ns)
{
	struct store_reader *reader = explainer->reading->reader;
	const struct task_list tasks = reading_tasks(explainer->reading);
	bool has_others = false;
	uint64_t ns = 0;

	for (size_t i = 0; i < tasks.count; i++)
		has_others |= tasks.items[i].task->parent_pid == last->task->pid;
	if (!has_others)
		return false;

	struct path path = find_path(reader, last, from_ns, to_ns);

	MAP_EACH(struct path_process, process, path.processes)
		if (process->task->pid != last->task->pid &&
		    strcmp(process->task->name, last->task->name) != 0)
			ns += process->ns;
	path_free(&path);
	return ns > (to_ns - from_ns) / 2;
}
