/*
 * Costs are reckoned from the size of a program, and not measured, so that the same programs are
 * patched on a busy machine as on an idle one.
 */
#include "source/calls/budget/children.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/thread.h"
#include "kernel/fragile_calls.h"
#include "source/calls/inject/entry.h"
#include "source/calls/plan/interpreters.h"
#include "source/calls/plan/modules.h"
#include "source/calls/plan/plan_cache.h"
#include "symbol/debug_server.h"

/* What a process waits: for the runtime, and for each byte of its code. */
#define ENTRY_NS (3 * NS_PER_MS)
#define PATCHING_NS_PER_BYTE 15
/* Of the budget: for patching at an exec, and for attaching later. */
#define EXEC_PART 0.1
#define ATTACH_PART 0.25
#define EXEC_BURST_NS (60 * NS_PER_MS)

#define SEARCH_NS (50 * NS_PER_MS)
#define RETRY_NS (50 * NS_PER_MS)

enum {
	/* A larger program takes over 10 ms to plan, which is too long to wait at an exec. */
	SMALL_CODE_BYTES = 192 << 10,
	ENDED_LIMIT = 4096
};

/* What is known of an executable before it is planned. */
struct program {
	struct plan_glance glance;
	uint64_t key, code_bytes;
	struct planning *planning; /* or NULL */
};

/* A plan that another thread makes for the cache. If it is unfinished at the end, it is left. */
struct planning {
	struct elf_file *file;
	char *path, *root;
	bool is_done;
};

static int open_executable(pid_t pid)
{
	char *path = string_format("/proc/%d/exe", proc_living_thread(pid));
	const int fd = open(path, O_RDONLY | O_CLOEXEC);

	free(path);
	return fd;
}

/* Returns NULL if it cannot be read. */
static struct program *program_of(struct calls *calls, pid_t pid)
{
	struct children *children = &calls->children;
	const int fd = open_executable(pid);
	struct elf_file *file = NULL;
	struct stat status;
	const uint64_t key = fd < 0 || fstat(fd, &status) < 0 ? 0 : modules_file_key(&status, true);
	struct program *program = map_get(&children->programs, key);

	if (program || !key) {
		file_close(fd);
	} else if (elf_file_open(fd, &file) == 0) {
		const struct elf_range code = elf_file_layout(file)->code;
		SCOPED char *path = proc_executable(pid);
		const struct language_runtime runtime = language_recognise(file, path);
		const bool is_spared =
			!calls->library.choice->wants_languages &&
			interpreter_is_spared(calls->library.choice, &runtime, file, path, true);

		program = memory_copy(&(struct program){ plan_glance_at(file), key,
							 is_spared ? 0 : code.end - code.start },
				      sizeof(*program));
		map_put(&children->programs, key, program);
		elf_file_close(file);
	}
	return program;
}

static double pause_ns(const struct program *program)
{
	return (double)(ENTRY_NS + (program ? program->code_bytes * PATCHING_NS_PER_BYTE : 0));
}

static uint64_t due_after(const struct calls *calls, uint64_t since_ns,
			  const struct program *program)
{
	return since_ns + (uint64_t)(pause_ns(program) / (ATTACH_PART * calls->budget.share));
}

static void add_waiting(struct calls *calls, pid_t pid, uint64_t now_ns)
{
	ARRAY_PUSH(calls->children.waiting,
		   (struct waiting_child){ pid, now_ns, due_after(calls, now_ns, NULL) });
	map_put(&calls->children.seen, (uint64_t)pid, calls);
}

bool children_put_off(struct calls *calls, pid_t pid)
{
	struct children *children = &calls->children;
	const uint64_t now_ns = clock_now_ns();

	if (calls->budget.share == 0 || calls_are_asked_for(calls) ||
	    pid_list_holds(calls->context->processes, pid))
		return false;

	const struct program *program = program_of(calls, pid);
	const double repaid_ns =
		EXEC_PART * calls->budget.share * (double)(now_ns - children->spent_at_ns);

	children->spent_ns = MAX(children->spent_ns - repaid_ns, 0);
	children->spent_at_ns = now_ns;
	if (!program || program->glance.is_made_for_tracing || program->glance.traces_itself)
		return false;
	if ((program->code_bytes <= SMALL_CODE_BYTES ||
	     map_get(&calls->library.modules, program->key)) &&
	    children->spent_ns + pause_ns(program) <= EXEC_BURST_NS) {
		children->spent_ns += pause_ns(program);
		return false;
	}
	add_waiting(calls, pid, now_ns);
	return true;
}

/* The other sources tell of every new process, even one whose parent has ended since. */
static void find_new(struct calls *calls, uint64_t now_ns)
{
	struct children *children = &calls->children;
	const struct catalog *catalog = pipeline_catalog(calls->library.pipeline);
	struct pid_list found = { 0 };

	for (; children->known_tasks < catalog->tasks.count; children->known_tasks++) {
		const struct task *task = catalog->tasks.items[children->known_tasks];

		if (task->tid == task->pid && map_get(&children->seen, task->parent_pid) &&
		    !map_get(&children->seen, task->pid))
			add_waiting(calls, (pid_t)task->pid, now_ns);
	}
	if (now_ns < children->search_ns)
		return;
	ARRAY_EACH(child, children->waiting)
		proc_list_children(child->pid, &found);
	ARRAY_EACH(pid, found.pids)
		if (!map_get(&children->seen, (uint64_t)*pid))
			add_waiting(calls, *pid, now_ns);
	free(found.pids.items);
	children->search_ns = now_ns + MAX(SEARCH_NS, 20 * (clock_now_ns() - now_ns));
	/* An id may come back as another process. */
	if (children->seen.count > children->waiting.count + ENDED_LIMIT) {
		map_free(&children->seen, NULL);
		ARRAY_EACH(child, children->waiting)
			map_put(&children->seen, (uint64_t)child->pid, calls);
	}
}

static void *plan_ahead(void *context)
{
	struct planning *planning = context;

	plan_destroy(plan_cache_get(
		planning->file,
		&(struct plan_request){ planning->path, planning->root, .is_executable = true }));
	elf_file_close(planning->file);
	free(planning->path);
	free(planning->root);
	__atomic_store_n(&planning->is_done, true, __ATOMIC_RELEASE);
	return NULL;
}

/* The recorder must go on serving the other processes while a large program is planned. */
static bool is_planned(struct program *program, pid_t pid)
{
	struct elf_file *file = NULL;
	pthread_t thread;

	if (program->planning)
		return __atomic_load_n(&program->planning->is_done, __ATOMIC_ACQUIRE);

	const int fd = program->code_bytes <= SMALL_CODE_BYTES || debug_server_is_named()
			       ? -1
			       : open_executable(pid);

	if (fd < 0 || elf_file_open(fd, &file) < 0)
		return true;
	program->planning = memory_copy(&(struct planning){ file, proc_executable(pid),
							    string_format("/proc/%d/root", pid) },
					sizeof(struct planning));
	if (thread_start(&thread, plan_ahead, program->planning) == 0)
		pthread_detach(thread);
	else
		plan_ahead(program->planning);
	return false;
}

static void tell_lost(const struct calls *calls, const struct waiting_child *child, bool is_whole)
{
	const struct event loss =
		event_loss((uint32_t)child->pid, child->since_ns, clock_now_ns() - child->since_ns,
			   1, is_whole ? "short processes' calls" : "processes' first calls",
			   "patching them at once would have cost more than --overhead allows");

	pipeline_event(calls->library.pipeline, &loss);
}

/* Returns false if it must wait longer. It may have gone on to another program. */
static bool attach(struct calls *calls, struct waiting_child *child, uint64_t now_ns)
{
	struct program *program = program_of(calls, child->pid);
	struct tracee tracee = { .remote.memory_fd = -1 };
	struct error error;

	child->due_ns = now_ns + RETRY_NS;
	if (!program || program->glance.traces_itself ||
	    (!program->glance.is_made_for_tracing &&
	     now_ns < due_after(calls, child->since_ns, program)) ||
	    !is_planned(program, child->pid) || fragile_calls_are_under_way(child->pid))
		return false;

	const int result = calls_enter(
		calls, &(struct source_process){ child->pid, &tracee, PROCESS_ATTACHED }, &error);

	open_frames_give(&calls->found_open);
	tracee_release(&tracee);
	tell_lost(calls, child, result < 0);
	/* Its later children are forks of a traced process. */
	map_remove(&calls->children.seen, (uint64_t)child->pid);
	return true;
}

void children_tend(struct calls *calls, uint64_t now_ns)
{
	struct children *children = &calls->children;

	find_new(calls, now_ns);
	for (size_t i = children->waiting.count; i-- > 0;) {
		struct waiting_child *child = &children->waiting.items[i];
		const bool is_gone = kill(child->pid, 0) < 0 && errno == ESRCH;

		if (!is_gone && now_ns < child->due_ns)
			continue;
		if (is_gone || proc_is_ending(proc_living_thread(child->pid)))
			tell_lost(calls, child, true);
		else if (!attach(calls, child, now_ns))
			continue;
		*child = children->waiting.items[--children->waiting.count];
	}
}

static void free_program(void *pointer)
{
	struct program *program = pointer;

	if (program->planning && __atomic_load_n(&program->planning->is_done, __ATOMIC_ACQUIRE))
		free(program->planning);
	free(program);
}

void children_finish(struct calls *calls)
{
	struct children *children = &calls->children;

	find_new(calls, clock_now_ns());
	ARRAY_EACH(child, children->waiting)
		tell_lost(calls, child, true);
	free(children->waiting.items);
	map_free(&children->seen, NULL);
	map_free(&children->programs, free_program);
}
