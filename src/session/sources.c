#include "session/sources.h"

#include "event/clock.h"
#include "kernel/tracefs_journal.h"
#include "session/headroom.h"
#include "session/signals.h"
#include "source/calls/read/trigger_readings.h"
#include <signal.h>

static void catch_up(void *context, uint64_t time_ns)
{
	const struct sources *sources = context;

	if (sources->calls)
		calls_catch_up(sources->calls, time_ns);
}

/* A source that is only a default may be missing. */
static int start_tasks(struct sources *sources, const struct sources_options *options, pid_t pid,
		       struct error *error)
{
	const bool is_asked_for = options->needs_tasks ||
				  options->tasks.tracepoints->chosen.count || options->tasks.choice;

	if (options->tasks.skips_syscalls && !is_asked_for)
		return 0;

	struct tasks_options tasks = options->tasks;

	tasks.shared_limit_bytes = memory_shared_limit_bytes(pid);

	const int result = headroom_admits_bpf(pid)
				   ? tasks_create(&tasks, &sources->sink, &sources->tasks, error)
				   : error_set(error, ENOMEM,
					       "cannot record kernel events: too little is free of "
					       "the memory limit that weft shares with the program "
					       "(raise it, or attach from another cgroup)");

	if (result < 0 && !is_asked_for &&
	    (!options->skips_calls || options->kernel.depth || options->config)) {
		notice("%s; recording calls only", error->text);
		return 0;
	}
	return result;
}

static int start_collector(struct sources *sources, const struct sources_options *options,
			   pid_t pid, struct error *error)
{
	struct pid_list threads = { 0 };

	proc_list_tasks(pid, &threads);

	const int result =
		collector_start(&(struct collector_options){ options->config,
							     { &threads, true, options->is_launch },
							     true,
							     sources->tasks },
				sources->sink.pipeline, &sources->collector, error);

	free(threads.pids.items);
	return result;
}

int sources_start(struct sources *sources, const struct sources_options *options,
		  struct pipeline *pipeline, pid_t pid, struct error *error)
{
	struct choice *choice = sources->choice = options->calls.choice;
	struct kernel_graph_options kernel = options->kernel;
	int result;

	sources->sink =
		(struct event_sink){ pipeline, .hidden_classes = choice->steps.hidden_classes,
				     .hides_preemption = choice->steps.hide_preemption,
				     .catch_up = catch_up, .context = sources };
	tracefs_journal_repair();
	if ((result = trigger_readings_check(choice->filters.readings, error)) < 0 ||
	    (result = start_tasks(sources, options, pid, error)) < 0 ||
	    (options->config && (result = start_collector(sources, options, pid, error)) < 0))
		return result;
	kernel.hides_own_work = sources->tasks;
	if (kernel.depth && (result = kernel_graph_create(&kernel, &sources->sink, pid,
							  &sources->kernel, error)) < 0)
		return result;
	choice->has_events = sources->tasks || sources->kernel;
	if (choice->has_events && step_rules_need_filter(&choice->steps))
		sources->sink.gate.rules = &choice->steps;
	if (!options->skips_calls)
		sources->calls =
			calls_create(&options->calls, pipeline,
				     sources->sink.gate.rules ? &sources->sink.gate : NULL);
	for (int number = 1; number < NSIG && (!options->calls.handles_signals || !sources->calls);
	     number++)
		if (choice->signal_rules[number])
			signals_add_trigger(number);
	return 0;
}

static void take_signals(const struct sources *sources, uint64_t now_ns)
{
	const bool has_usr2 = sources->choice->signal_rules[SIGUSR2];

	/* SIGUSR2 is otherwise the flight recorder's. */
	for (uint64_t signals = signals_take_triggers(~((uint64_t)!has_usr2 << (SIGUSR2 - 1)));
	     signals; signals &= signals - 1) {
		catch_up((void *)sources, now_ns);
		trace_switches_add(sources->choice->steps.switches,
				   sources->choice->signal_rules[__builtin_ctzll(signals) + 1],
				   clock_now_ns());
	}
}

bool sources_drain(struct sources *sources)
{
	const uint64_t now_ns = clock_now_ns();

	take_signals(sources, now_ns);
	if (sources->collector && now_ns >= sources->collector_ns)
		sources->collector_ns = collector_step(sources->collector, now_ns);

	const bool calls_busy = sources->calls && calls_drain(sources->calls);
	const bool tasks_busy = sources->tasks && tasks_drain(sources->tasks);
	const uint64_t settled_ns =
		sources->kernel ? kernel_graph_drain(sources->kernel, now_ns) : now_ns;

	if (!tasks_busy && sources->sink.gate.rules)
		event_gate_forget(&sources->sink.gate, settled_ns);
	if (!tasks_busy && sources->choice->steps.switches)
		trace_switches_forget(sources->choice->steps.switches, settled_ns);
	return calls_busy || tasks_busy || settled_ns < now_ns;
}

void sources_flush(struct sources *sources)
{
	if (sources->calls)
		calls_flush(sources->calls);
	if (sources->kernel)
		kernel_graph_flush(sources->kernel);
	pipeline_flush(sources->sink.pipeline);
}

bool sources_are_finished(const struct sources *sources)
{
	return sources->choice->steps.switches && sources->choice->steps.switches->finished_ns;
}

void sources_stop_kernel(struct sources *sources)
{
	if (sources->tasks)
		tasks_unload(sources->tasks);
	collector_stop(sources->collector);
	collector_destroy(sources->collector);
	sources->collector = NULL;
	kernel_graph_destroy(sources->kernel);
	sources->kernel = NULL;
}

void sources_stop_calls(struct sources *sources)
{
	calls_destroy(sources->calls);
	sources->calls = NULL;
}

void sources_free(struct sources *sources)
{
	tasks_destroy(sources->tasks);
	event_gate_free(&sources->sink.gate);
}
