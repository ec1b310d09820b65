/* `weft percpu-stat`. The kernel only counts, so it needs no selectors and no analyser. */
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "cli/profilers/profilers.h"
#include "kernel/tracefs.h"
#include "session/launch.h"
#include "source/counters/counting.h"
#include "view/analysers/analysis.h"

enum {
	COLUMN_WIDTH = 6
};

/* The last is counted only on request, since it slows every syscall. */
static const struct column {
	const char *title, *event;
} columns[] = { { "switch", "sched:sched_switch" },
		{ "moved", "sched:sched_migrate_task" },
		{ "irq", "irq:irq_handler_entry" },
		{ "softirq", "irq:softirq_entry" },
		{ "timer", "timer:hrtimer_expire_entry" },
		{ "work", "workqueue:workqueue_execute_start" },
		{ "idle", "power:cpu_idle" },
		{ "kvm", "kvm:kvm_exit" },
		{ "rx", "net:netif_receive_skb" },
		{ "tx", "net:net_dev_xmit" },
		{ "gro", "net:napi_gro_receive_entry" },
		{ "fault", "page-faults" },
		{ "alloc", "kmem:mm_page_alloc" },
		{ "compact", "compaction:mm_compaction_migratepages" },
		{ "migrate", "migrate:mm_migrate_pages" },
		{ "reclaim", "vmscan:mm_vmscan_direct_reclaim_begin" },
		{ "wback", "writeback:wbc_writepage" },
		{ "cache", "filemap:mm_filemap_add_to_page_cache" },
		{ "syscall", "raw_syscalls:sys_enter" } };

struct percpu_run {
	struct session_options session;
	struct trace_targets targets;
	struct perf_specs specs;
	const struct column *shown[COUNT_OF(columns)]; /* one for each spec */
	ARRAY(int) held_fds;
	struct counting_options counting;
	struct analysis_options options;
	struct analysis table; /* only to print rows */
	struct output output;
};

/* A kernel may lack an event, or the module that has it. */
static int choose_columns(struct percpu_run *run, bool counts_syscalls, struct error *error)
{
	const int root = tracefs_open(error);
	struct error missing;

	if (root < 0)
		return root;
	close(root);
	for (size_t i = 0; i < COUNT_OF(columns) - !counts_syscalls; i++)
		if (perf_specs_add(&run->specs, columns[i].event, &missing) == 0)
			run->shown[run->specs.events.count - 1] = &columns[i];
		else
			free(run->specs.events.items[--run->specs.events.count].name);
	return 0;
}

/* Each event is tried before it is opened, and to close a tracepoint's last event takes long. */
static void hold_tracepoints(struct percpu_run *run)
{
	ARRAY_EACH(spec, run->specs.events) {
		struct perf_event_attr attributes = spec->attributes;

		attributes.disabled = true;
		ARRAY_PUSH(run->held_fds, perf_event_open(attributes, 0, -1, -1));
	}
}

static void show(void *context, const struct tallies *tallies, uint64_t elapsed_ns,
		 uint64_t length_ns)
{
	struct percpu_run *run = context;
	const struct cpus online = cpus_online();
	bool is_first = true;

	(void)length_ns;
	run->table.now_ns = run->table.first_ns + elapsed_ns;
	run->table.has_heading = !run->counting.interval_ns;
	for (int cpu = 0; cpu < CPU_LIMIT; cpu++) {
		struct cell_of_row cells[1 + COUNT_OF(columns)] = { { "cpu", "cpu", CELL_NUMBER,
								      cpu } };

		if (!cpus_hold(&online, cpu) ||
		    (run->targets.has_cpus && !cpus_hold(&run->targets.cpus, cpu)))
			continue;
		for (size_t i = 0; i < tallies->events.count; i++) {
			const struct tallied_event *event = &tallies->events.items[i];

			cells[1 + i] = analysis_count_cell(
				run->shown[i]->title,
				event->problem.text[0] ? NULL : run->shown[i]->event,
				(uint64_t)tallies_sum(event, cpu).value);
		}
		analysis_begin_row(&run->table, "counts", cells, 1 + tallies->events.count,
				   is_first);
		analysis_end_row(&run->table);
		is_first = false;
	}
	output_flush(&run->output);
}

static bool can_print(void *context, bool is_idle)
{
	(void)is_idle;
	return !((struct percpu_run *)context)->output.failure;
}

int command_percpu_stat(struct invocation *invocation)
{
	const struct arguments *arguments = &invocation->arguments;
	const char *const *given = arguments->last, *path = given[ANALYSE_OUTPUT];
	struct error *error = &invocation->error;
	struct percpu_run run = { .session = { .sources.counting = &run.counting,
					       .destination.path = given[OPTION_DATA],
					       .listener = { NULL, can_print, &run } },
				  .counting = { &run.specs, NS_PER_S, show, &run,
						.is_per_cpu = true },
				  .options.is_json = given[PROFILER_JSON],
				  .table = { .options = &run.options,
					     .output = &run.output,
					     .first_ns = 1,
					     .number_width = COLUMN_WIDTH },
				  .output.fd = STDOUT_FILENO };
	int result = session_plan_parse_all(&run.session, &run.targets, arguments, error);

	if (result == 0)
		result = arguments_duration(arguments, ANALYSE_INTERVAL, NS_PER_MS,
					    &run.counting.interval_ns, error);
	invocation->is_usage_error = result == -EINVAL;
	if (result == 0)
		result = choose_columns(&run, given[PROFILER_SYSCALLS], error);
	if (result == 0)
		result = launch_find_program(run.targets.program, error);
	if (result == 0 && path && strcmp(path, "-") != 0 &&
	    (run.output.fd = read_open_output(path, "", error)) < 0)
		result = run.output.fd;
	run.session.result_streams = result_streams_of(run.output.fd);
	if (result == 0) {
		hold_tracepoints(&run);
		result = run_session(invocation, run.session, NULL);
	}
	ARRAY_EACH(fd, run.held_fds)
		file_close(*fd);
	free(run.held_fds.items);
	perf_specs_free(&run.specs);
	trace_targets_free(&run.targets);
	return read_close_output(&run.output, path, result, error);
}
