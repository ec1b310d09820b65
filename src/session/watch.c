#include "session/watch.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/duration.h"
#include "event/clock.h"
#include "session/launch.h"
#include "session/properties.h"
#include "session/signals.h"
#include "source/counters/escapes.h"

#define FLUSH_NS (500 * NS_PER_MS)
#define CHECK_NS (20 * NS_PER_MS)

struct watch {
	const struct watch_options *options;
	struct launch launch;
	struct job *job;
	struct pid_list threads;
	struct escapes *escapes;
	uint64_t start_ns;
	int wait_status;
	bool is_running;
};

static struct counter_scope scope_of(struct watch *watch)
{
	const struct trace_targets *targets = watch->options->targets;
	const bool is_program = !targets->is_machine && !targets->processes.pids.count &&
				!targets->threads.pids.count;

	ARRAY_EACH(pid, targets->processes.pids)
		proc_list_tasks(*pid, &watch->threads);
	ARRAY_EACH(tid, targets->threads.pids)
		if (!pid_list_holds(&watch->threads, *tid))
			ARRAY_PUSH(watch->threads.pids, *tid);
	if (is_program)
		ARRAY_PUSH(watch->threads.pids, watch->launch.pid);
	return (struct counter_scope){ targets->is_machine ? NULL : &watch->threads,
				       !targets->skips_children, is_program,
				       targets->has_cpus ? &targets->cpus : NULL };
}

static bool any_runs(const struct pid_list *ids)
{
	struct proc_task task;

	ARRAY_EACH(id, ids->pids)
		if (proc_task_read(*id, &task) == 0 && !task.is_zombie)
			return true;
	return false;
}

static bool is_over(struct watch *watch)
{
	const struct watch_options *options = watch->options;
	struct rusage usage;

	if (!options->program)
		return signals_ask_to_stop() ||
		       (!options->targets->is_machine && !any_runs(&watch->threads));
	if (!launch_reap(&watch->launch, false, &watch->wait_status, &usage))
		return false;
	watch->is_running = false;
	if (options->pipeline)
		properties_write_ending(options->pipeline, watch->wait_status, &usage);
	return true;
}

static bool may_show_status(const struct watch_options *options)
{
	const pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return options->shows_status && (foreground < 0 || foreground == getpgrp());
}

static void show_status(const struct watch *watch, uint64_t now_ns)
{
	const struct pipeline *pipeline = watch->options->pipeline;
	uint64_t lost = 0;

	ARRAY_EACH(total, pipeline_losses(pipeline)->totals)
		lost += total->count;
	fprintf(stderr, "\r\033[K%.0f s, %" PRIu64 " events, %.1f MB, %" PRIu64 " lost",
		(double)(now_ns - watch->start_ns) / (double)NS_PER_S,
		pipeline_event_count(pipeline),
		(double)store_writer_bytes(pipeline_file(pipeline)) / 1e6, lost);
}

static void run_until_over(struct watch *watch)
{
	const struct watch_options *options = watch->options;
	const uint64_t end_ns =
		options->duration_ns ? watch->start_ns + options->duration_ns : UINT64_MAX;
	struct clock_watch suspends = clock_watch_start(CLOCK_BOOTTIME);

	for (uint64_t flush_ns = watch->start_ns + FLUSH_NS;;) {
		const struct futex_watch signals = signals_watch();
		uint64_t now_ns = clock_now_ns(), next_ns;

		properties_note_suspend(options->pipeline, &suspends);
		if (now_ns >= end_ns || is_over(watch) ||
		    !(next_ns = options->step(options->context, now_ns)) ||
		    (options->pipeline && pipeline_failed(options->pipeline)))
			return;
		escapes_poll(watch->escapes);
		if (options->pipeline && now_ns >= flush_ns) {
			pipeline_flush(options->pipeline);
			flush_ns = now_ns + FLUSH_NS;
			if (may_show_status(options))
				show_status(watch, now_ns);
		}
		now_ns = clock_now_ns();
		next_ns = MIN(next_ns, end_ns);
		if (next_ns > now_ns)
			futex_wait_any(&signals, 1, MIN(next_ns - now_ns, CHECK_NS));
	}
}

static int start(struct watch *watch, struct error *error)
{
	const struct watch_options *options = watch->options;
	struct launch *launch = &watch->launch;
	int result;

	proc_allow_all_descriptors();

	const struct counter_scope scope = scope_of(watch);

	if ((result = options->start(options->context, scope, error)) < 0 && options->program)
		launch_cancel(launch);
	if (result == 0 && options->uses_scope && scope.waits_for_exec)
		watch->escapes = escapes_open(scope);
	watch->start_ns = clock_now_ns();
	if (result == 0 && options->pipeline && watch->threads.pids.count) {
		char *path = string_format("/proc/%d/exe", watch->threads.pids.items[0]);

		properties_write_process(options->pipeline, watch->threads.pids.items[0],
					 watch->threads.pids.items[0] == launch->pid ? launch->path
										     : path);
		free(path);
	}
	if (result == 0 && options->pipeline && options->targets->is_machine)
		pipeline_property(options->pipeline, "is_machine", "true");
	if (result == 0 && !options->program)
		notice("recording");
	if (result < 0 || !options->program)
		return result;
	watch->job = job_start(&(struct job_options){ .program = launch->pid });
	launch_go(launch, watch->job, options->result_streams);
	watch->is_running = true;
	return launch_check(launch, error);
}

int watch_run(const struct watch_options *options, int *wait_status, struct error *error)
{
	struct watch watch = { options };
	int result = options->program ? launch_init(&watch.launch, options->program, error) : 0;

	if (result == 0 && options->program)
		result = launch_fork(&watch.launch, false, error);
	signals_pass_to(MAX(watch.launch.pid, 0));
	signals_install();
	if (result == 0 && (result = start(&watch, error)) == 0)
		run_until_over(&watch);
	if (may_show_status(options))
		fputs("\r\033[K", stderr);
	escapes_close(watch.escapes, options->pipeline);
	result = options->finish(options->context, result, error);
	if (watch.is_running)
		launch_reap(&watch.launch, true, &watch.wait_status, NULL);
	job_destroy(watch.job);
	*wait_status = watch.wait_status;
	signals_uninstall();
	launch_free(&watch.launch);
	free(watch.threads.pids.items);
	return result;
}
