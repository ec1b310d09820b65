#include "view/why/critical_path.h"

#include "base/text.h"
#include "query/thread_waits.h"
#include "view/why/commands.h"
#include "view/why/explain.h"

enum {
	NAMED_PROCESSES = 5,
	NAMED_PROGRAMS = 3,
	/* A process with less of the run is told of with the others of its program. */
	LEAST_NAMED_PERCENT = 3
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

struct path_program {
	const char *name;
	uint64_t ns, count;
	size_t portion;
};

struct path_programs {
	ARRAY(struct path_program) list;
};

static struct path_program *program_of(struct path_programs *programs,
				       const struct path_process *process)
{
	ARRAY_EACH(program, programs->list)
		if (strcmp(program->name, process->task->name) == 0)
			return program;
	ARRAY_PUSH(programs->list, (struct path_program){ process->task->name });
	return &programs->list.items[programs->list.count - 1];
}

static int longest_program_first(const void *left, const void *right)
{
	return COMPARE(((const struct path_program *)right)->ns,
		       ((const struct path_program *)left)->ns);
}

static struct path_programs sum_programs(struct path_process *const *processes, size_t count)
{
	struct path_programs programs = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct path_program *program = program_of(&programs, processes[i]);

		program->ns += processes[i]->ns;
		program->count++;
	}
	ARRAY_SORT(programs.list, longest_program_first);
	return programs;
}

static void add_programs(struct explanation *out, struct path_process *const *processes,
			 size_t count)
{
	SCOPED struct path_programs programs = sum_programs(processes, count);
	size_t rest = 0;

	ARRAY_EACH(program, programs.list) {
		const bool is_named =
			program - programs.list.items < NAMED_PROGRAMS && program->count > 1;

		if (!is_named && !rest)
			rest = explanation_add_portion(out, (struct portion){ PORTION_PROCESS });
		program->portion =
			is_named ? explanation_add_portion(
					   out, (struct portion){ PORTION_PROCESS,
								  .command = text_escaped(
									  program->name) })
				 : rest;
		out->portions.items[program->portion - 1].count += program->count;
	}
	for (size_t i = 0; i < count; i++)
		processes[i]->portion = program_of(&programs, processes[i])->portion;
}

static void add_portions(struct explanation *out, const struct path *path)
{
	SCOPED ARRAY(struct path_process *) processes = { 0 };
	size_t named = 0;

	MAP_EACH(struct path_process, process, path->processes)
		if (process->ns)
			ARRAY_PUSH(processes, process);
	if (!processes.count)
		return;
	ARRAY_SORT(processes, longest_first);
	for (; named < MIN(processes.count, NAMED_PROCESSES); named++) {
		struct path_process *process = processes.items[named];

		if (processes.count > NAMED_PROCESSES &&
		    explanation_percent(out, process->ns) < LEAST_NAMED_PERCENT)
			break;
		process->portion = explanation_add_portion(
			out, (struct portion){ PORTION_PROCESS, .task = process->task,
					       command_describe(path->reader, process->task), 1 });
	}
	add_programs(out, processes.items + named, processes.count - named);

	SCOPED struct path_programs programs = sum_programs(processes.items, processes.count);
	const struct path_program *first = program_of(&programs, processes.items[0]);

	if (first->ns > 2 * processes.items[0]->ns) {
		out->series.count = first->count;
		out->series.ns = first->ns;
		out->series.longest = processes.items[0]->task;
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
