#include "source/tasks.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "embedded.h"
#include "event/clock.h"
#include "kernel/perf_event.h"
#include "runtime/abi.h"
#include "runtime/embed.h"
#include "source/task_records.h"

EMBED(tasks_object, "tasks.bpf.o");

enum {
	RING_BYTES = 8 << 20,
	SMALLEST_RING_BYTES = 256 << 10,
	DRAIN_RECORDS = 16384,
	STATE_SLEEPING = 1
};

struct tasks {
	struct tasks_options options;
	struct task_records records;
	struct bpf_object *object;
	ARRAY(struct bpf_link *) links;
	struct ring_buffer *ring;
	int followed_fd, lost_fd;
	size_t budget;
	uint64_t lost_told[TASKS_KIND_COUNT], checked_ns;
	pid_t first_pid;
};

static int take_record(void *context, void *data, size_t size)
{
	struct tasks *tasks = context;

	task_records_write(&tasks->records, data, size);
	return --tasks->budget ? 0 : -EAGAIN;
}

static void fill_config(const struct tasks *tasks, struct tasks_config *config)
{
	*config = (struct tasks_config){ RT_SYSCALL_MARK, proc_own_pid_namespace(),
					 tasks->options.skips_syscalls };
	for (enum syscall_abi abi = 0; abi < SYSCALL_ABI_COUNT; abi++) {
		for (uint32_t number = 0; number < TASKS_SYSCALL_LIMIT; number++) {
			const char *name = syscall_name(abi, number);

			config->path_args[abi][number] = syscall_path_args(abi, number);
			config->is_exec[abi][number] = name && text_starts_with(name, "execve");
		}
	}
}

static bool is_needed(const struct tasks *tasks, const char *program)
{
	if (strcmp(program, "on_tracepoint") == 0)
		return tasks->options.tracepoints && tasks->options.tracepoints->chosen.count;
	if (strcmp(program, "on_sys_exit") == 0)
		return !tasks->options.skips_syscalls;
	return !tasks->options.skips_scheduling || !text_starts_with(program, "on_sched_");
}

static int load(struct tasks *tasks, uint32_t ring_bytes)
{
	struct tasks_config config;

	bpf_object__close(tasks->object);
	tasks->object = bpf_object__open_mem(tasks_object, tasks_object_size, NULL);
	if (!tasks->object)
		return -errno;
	fill_config(tasks, &config);
	for (struct bpf_program *program = NULL;
	     (program = bpf_object__next_program(tasks->object, program));)
		bpf_program__set_autoload(program, is_needed(tasks, bpf_program__name(program)));

	int result = bpf_map__set_initial_value(
		bpf_object__find_map_by_name(tasks->object, ".rodata"), &config, sizeof(config));

	if (result == 0)
		result = bpf_map__set_max_entries(
			bpf_object__find_map_by_name(tasks->object, "records"), ring_bytes);
	return result < 0 ? result : bpf_object__load(tasks->object);
}

static int keep_link(struct tasks *tasks, struct bpf_link *link)
{
	if (!link)
		return -errno;
	ARRAY_PUSH(tasks->links, link);
	return 0;
}

/* The event is opened on one CPU, but its program runs on all. */
static int attach_tracepoints(struct tasks *tasks, struct error *error)
{
	struct bpf_program *program =
		bpf_object__find_program_by_name(tasks->object, "on_tracepoint");

	ARRAY_EACH(chosen, tasks->options.tracepoints->chosen) {
		const struct tracepoint *tracepoint = *chosen;
		const union tasks_cookie cookie = { .id = (uint16_t)tracepoint->id,
						    tracepoint->fixed_bytes,
						    tracepoint->last_dynamic,
						    tracepoint->is_relative };
		const struct bpf_perf_event_opts options = { .sz = sizeof(options),
							     .bpf_cookie = cookie.whole };
		const int fd =
			perf_event_open((struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT,
								  .config = tracepoint->id },
					-1, sched_getcpu(), -1);
		const int result = fd < 0 ? fd
					  : keep_link(tasks, bpf_program__attach_perf_event_opts(
								     program, fd, &options));

		if (result < 0) {
			file_close(fd);
			return error_system(error, -result,
					    "cannot listen to the kernel's event %s",
					    tracepoint->schema.name);
		}
	}
	return 0;
}

static int start(struct tasks *tasks)
{
	struct bpf_program *program;
	uint32_t ring_bytes = RING_BYTES;
	int result;

	while ((result = load(tasks, ring_bytes)) == -ENOMEM && ring_bytes > SMALLEST_RING_BYTES)
		ring_bytes /= 2;
	if (result < 0)
		return result;
	if (ring_bytes < RING_BYTES)
		notice("memory is short, so the ring for kernel events has only %u KiB",
		       ring_bytes >> 10);
	tasks->followed_fd = bpf_object__find_map_fd_by_name(tasks->object, "followed");
	tasks->lost_fd = bpf_object__find_map_fd_by_name(tasks->object, "lost");
	tasks->ring = ring_buffer__new(bpf_object__find_map_fd_by_name(tasks->object, "records"),
				       take_record, tasks, NULL);
	if (!tasks->ring)
		return -errno;
	for (program = NULL; (program = bpf_object__next_program(tasks->object, program));) {
		if (bpf_program__autoload(program) &&
		    bpf_program__type(program) == BPF_PROG_TYPE_TRACING &&
		    (result = keep_link(tasks, bpf_program__attach(program))) < 0)
			return result;
	}
	return 0;
}

int tasks_create(const struct tasks_options *options, const struct event_sink *sink,
		 struct tasks **out, struct error *error)
{
	static const char action[] = "cannot record syscalls and scheduling";
	struct tasks *tasks = memory_zeroed(1, sizeof(*tasks));

	if (!getenv("WEFT_DEBUG_BPF"))
		libbpf_set_print(NULL);
	tasks->records = (struct task_records){ .sink = sink,
						.formats = options->tracepoints
								   ? &options->tracepoints->formats
								   : NULL,
						.clock_offset_ns = clock_namespace_offset_ns(0) };

	tasks->options = *options;

	const int result = start(tasks);

	if (result == 0) {
		*out = tasks;
		return options->tracepoints ? attach_tracepoints(tasks, error) : 0;
	}
	tasks_destroy(tasks);
	if (result == -EPERM)
		return error_set(
			error, EPERM,
			"%s: permission denied (run as root, or grant CAP_PERFMON and CAP_BPF)",
			action);
	if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
		return error_set(
			error, -result,
			"%s: the kernel has no BTF (use one built with CONFIG_DEBUG_INFO_BTF)",
			action);
	return error_set(error, -result,
			 "%s: the kernel refused the BPF programs (it must be 6.1 or later; "
			 "WEFT_DEBUG_BPF=1 shows why)",
			 action);
}

static uint64_t kernel_now_ns(const struct tasks *tasks)
{
	return clock_now_ns() - (uint64_t)tasks->records.clock_offset_ns;
}

static bool will_restart(const struct tracee *held, pid_t tid)
{
	ARRAY_EACH(thread, held->threads)
		if (thread->tid == tid)
			return registers_show_restart(&thread->registers);
	return false;
}

/* Returns whether the thread was new. */
static bool follow_thread(struct tasks *tasks, pid_t tid, const struct tracee *held)
{
	const uint64_t now_ns = kernel_now_ns(tasks);
	const struct tasks_state state = {
		.off_cpu = { .head = { now_ns, 0, (uint32_t)tid, 0, TASKS_OFF_CPU,
				       TASKS_UNSTARTED },
			     .state = STATE_SLEEPING },
		.followed_ns = held ? 0 : now_ns,
		.restarts = held && will_restart(held, tid),
	};
	struct proc_task task;

	if (proc_task_read(tid, &task) < 0 || task.is_zombie ||
	    bpf_map_update_elem(tasks->followed_fd, &tid, &state, BPF_NOEXIST) < 0)
		return false;
	store_writer_task(tasks->records.sink->writer,
			  &(struct task){ (uint32_t)tid, (uint32_t)task.pid,
					  (uint32_t)task.parent_pid, task.name });
	return true;
}

void tasks_follow(struct tasks *tasks, pid_t pid, const struct tracee *held)
{
	struct pid_list threads = { 0 };

	tasks->first_pid = pid;
	tasks->checked_ns = clock_now_ns();
	/* A thread that is not followed yet may start another. */
	for (bool found_new = true; found_new;) {
		found_new = false;
		threads.pids.count = 0;
		proc_list_tasks(pid, &threads);
		ARRAY_EACH(tid, threads.pids)
			found_new |= follow_thread(tasks, *tid, held);
	}
	free(threads.pids.items);
}

static void tell_loss(const struct tasks *tasks, uint64_t count, const char *what,
		      const char *reason)
{
	const struct event loss =
		event_loss((uint32_t)tasks->first_pid, tasks->checked_ns,
			   clock_now_ns() - tasks->checked_ns, count, what, reason);

	if (count)
		store_writer_event(tasks->records.sink->writer, &loss);
}

static void tell_ring_losses(struct tasks *tasks)
{
	static const char *const what[TASKS_KIND_COUNT] = { "syscalls",	   "scheduling events",
							    "task starts", "execs",
							    "task exits",  "kernel events" };

	for (uint32_t kind = 0; kind < TASKS_KIND_COUNT; kind++) {
		uint64_t count = tasks->lost_told[kind];

		bpf_map_lookup_elem(tasks->lost_fd, &kind, &count);
		tell_loss(tasks, count - tasks->lost_told[kind], what[kind],
			  "the kernel's ring was full");
		tasks->lost_told[kind] = count;
	}
	tasks->checked_ns = clock_now_ns();
}

bool tasks_drain(struct tasks *tasks)
{
	tasks->budget = DRAIN_RECORDS;
	ring_buffer__consume(tasks->ring);
	/* Only a ring that held something can have been full. */
	if (tasks->budget < DRAIN_RECORDS)
		tell_ring_losses(tasks);
	else
		tasks->checked_ns = clock_now_ns();
	return tasks->budget == 0;
}

static void detach(struct tasks *tasks)
{
	while (tasks->links.count)
		bpf_link__destroy(tasks->links.items[--tasks->links.count]);
}

static void write_unfinished(struct tasks *tasks, struct tasks_head *record, size_t size,
			     uint64_t now_ns)
{
	record->end_ns = now_ns;
	record->flags |= TASKS_UNFINISHED;
	if (record->start_ns)
		task_records_write(&tasks->records, record, size);
}

/* The kernel skips a program that is already running on the CPU. It does not say for which task. */
static void tell_skipped_runs(struct tasks *tasks)
{
	uint64_t count = 0;

	for (struct bpf_program *program = NULL;
	     (program = bpf_object__next_program(tasks->object, program));) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		if (bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			count += info.recursion_misses;
	}
	tell_loss(tasks, count, "kernel events, perhaps of other processes",
		  "their BPF program was already running");
}

void tasks_stop(struct tasks *tasks)
{
	struct tasks_state state;
	uint32_t tid;

	if (!tasks->links.count)
		return;
	detach(tasks);
	while (tasks_drain(tasks))
		continue;

	const uint64_t now_ns = kernel_now_ns(tasks);

	for (const uint32_t *key = NULL; bpf_map_get_next_key(tasks->followed_fd, key, &tid) == 0;
	     key = &tid) {
		if (bpf_map_lookup_elem(tasks->followed_fd, &tid, &state) < 0)
			continue;
		write_unfinished(tasks, &state.syscall.head, sizeof(state.syscall), now_ns);
		if (!state.off_cpu.head.flags)
			write_unfinished(tasks, &state.off_cpu.head, sizeof(state.off_cpu), now_ns);
	}
	tell_ring_losses(tasks);
	tell_skipped_runs(tasks);
}

void tasks_destroy(struct tasks *tasks)
{
	if (!tasks)
		return;
	detach(tasks);
	ring_buffer__free(tasks->ring);
	bpf_object__close(tasks->object);
	syscall_table_free(&tasks->records.syscalls);
	free(tasks->links.items);
	free(tasks);
}
