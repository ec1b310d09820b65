#include "session/tracing.h"

#include <errno.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "event/clock.h"
#include "kernel/memory_limits.h"
#include "session/launch.h"
#include "session/properties.h"
#include "session/signals.h"
#include "source/tasks/ptraced.h"
#include "source/tasks/tasks.h"
#include "symbol/debug_server.h"

#define POLL_NS (2 * NS_PER_MS)
#define IDLE_POLL_NS (10 * NS_PER_MS)

struct tracing {
	const struct tracing_options *options;
	struct trace_gate gate;
	struct event_sink sink;
	struct tasks *tasks; /* one of these two */
	struct ptraced *ptraced;
	struct launch launch;
	struct job *job;
	int wait_status;
	bool has_signals, is_running;
};

static bool traces_program(const struct tracing_options *options)
{
	const struct trace_targets *targets = options->tasks.targets;

	return options->program && !targets->processes.pids.count && !targets->threads.pids.count;
}

/* What ptrace cannot give; or NULL. */
static const char *needs_kernel(const struct tracing_options *options)
{
	const struct tasks_options *tasks = &options->tasks;

	return !traces_program(options) || tasks->targets->is_machine
		       ? "a target other than a command"
	       : tasks->tracepoints->chosen.count ? "a tracepoint"
	       : tasks->sampler			  ? "a profile"
	       : tasks->choice->faults		  ? "-F"
	       : tasks->kernel_syscall_stacks	  ? "--kernel-syscall-graph"
	       : tasks->stacks == STACKS_BRANCHES ? "--call-graph lbr"
	       : options->map_name		  ? "--map-dump"
						  : NULL;
}

static int fall_back(struct tracing *tracing, int result, struct error *error)
{
	const struct tracing_options *options = tracing->options;
	const struct error cause = *error;

	if (needs_kernel(options))
		return error_set(error, -result, "%s; %s needs that", cause.text,
				 needs_kernel(options));
	if (file_gains_privileges(tracing->launch.path))
		return error_set(
			error, -result,
			"%s; %s is setuid or has capabilities, which ptrace would take away",
			cause.text, tracing->launch.path);
	notice("%s; using ptrace, which is slower", cause.text);
	tracing->gate.follows_kernel = false;
	tracing->launch.invites_tracer = true;
	debug_server_stop_waiting();
	result = ptraced_create(&options->tasks, &tracing->sink, &tracing->ptraced, error);
	tracing->launch.filter = ptraced_filter(tracing->ptraced);
	return result;
}

/* A tracepoint holds descriptors, but the program must get the limit that weft was given. */
static int create_source(struct tracing *tracing, struct error *error)
{
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	proc_allow_all_descriptors();

	struct tasks_options tasks = tracing->options->tasks;

	/* The program will start in weft's own cgroup. */
	if (traces_program(tracing->options))
		tasks.shared_limit_bytes = memory_shared_limit_bytes(getpid());

	const int result = tasks_create(&tasks, &tracing->sink, &tracing->tasks, error);

	setrlimit(RLIMIT_NOFILE, &files);
	return result == -EPERM || result == -EACCES || result == -ENOSYS || result == -ESRCH
		       ? fall_back(tracing, result, error)
		       : result;
}

static int follow(struct tracing *tracing, struct error *error)
{
	const struct tracing_options *options = tracing->options;
	const pid_t child = traces_program(options) ? tracing->launch.pid : 0;

	if (tracing->ptraced) {
		tracing->gate.start_ns = clock_now_ns() + options->tasks.targets->delay_ns;
		return ptraced_follow(tracing->ptraced, child, error);
	}
	proc_allow_all_descriptors();

	const int result = tasks_follow_targets(tracing->tasks, child, error);

	if (result == 0 && options->map_name)
		tasks_print_map(tracing->tasks, options->map_name, options->map_text);
	return result;
}

static void reap(struct tracing *tracing, bool waits)
{
	struct rusage usage;

	if (!tracing->is_running ||
	    !launch_reap(&tracing->launch, waits, &tracing->wait_status, &usage))
		return;
	tracing->is_running = false;
	if (tracing->sink.pipeline)
		properties_write_ending(tracing->sink.pipeline, tracing->wait_status, &usage);
}

static bool is_needed(const void *context)
{
	const struct tracing *tracing = context;

	return tracing->ptraced && ptraced_is_filling(tracing->ptraced);
}

int tracing_start(const struct tracing_options *options, struct pipeline *pipeline,
		  struct tracing **out, struct error *error)
{
	struct tracing *tracing = *out = memory_zeroed(1, sizeof(*tracing));
	const struct trace_choice *choice = options->tasks.choice;
	struct launch *launch = &tracing->launch;
	int result = options->program ? launch_init(launch, options->program, error) : 0;

	tracing->options = options;
	tracing->gate = (struct trace_gate){ choice,
					     options->tasks.targets,
					     pipeline_catalog(pipeline),
					     true,
					     options->tasks.tallies,
					     choice->switch_on.pattern,
					     .room = options->max_events };
	tracing->sink = (struct event_sink){ pipeline, .trace_gate = &tracing->gate };
	if (result < 0 || (result = create_source(tracing, error)) < 0 ||
	    (options->program && (result = launch_fork(launch, false, error)) < 0))
		return result;
	signals_pass_to(launch->pid);
	signals_install();
	tracing->has_signals = true;
	if ((result = follow(tracing, error)) < 0 && options->program)
		launch_cancel(launch);
	if (result == 0 && !options->program)
		notice("recording");
	if (result < 0 || !options->program)
		return result;
	properties_write_process(pipeline, launch->pid, launch->path);
	tracing->job = job_start(&(struct job_options){
		.program = launch->pid, .is_needed = is_needed, .context = tracing });
	launch_go(launch, tracing->job, options->result_streams);
	tracing->is_running = true;
	return launch_check(launch, error);
}

bool tracing_uses_ptrace(const struct tracing *tracing)
{
	return tracing->ptraced;
}

static bool is_over(struct tracing *tracing)
{
	reap(tracing, false);
	if (tracing->options->program)
		return !tracing->is_running;
	return signals_ask_to_stop() ||
	       (!tracing->options->tasks.targets->is_machine && !tasks_follow_any(tracing->tasks));
}

void tracing_run(struct tracing *tracing)
{
	const struct tracing_options *options = tracing->options;
	struct clock_watch suspends = clock_watch_start(CLOCK_BOOTTIME);

	for (uint64_t room = 0;; room = tracing->gate.room) {
		const struct futex_watch signals = signals_watch();

		properties_note_suspend(tracing->sink.pipeline, &suspends);
		if (is_over(tracing))
			break;

		const bool is_busy = tracing->tasks ? tasks_drain(tracing->tasks)
						    : ptraced_drain(tracing->ptraced);

		if (!options->after_events(options->context, !is_busy) || !tracing->gate.room)
			break;
		if (!is_busy)
			futex_wait_any(&signals, 1,
				       room == tracing->gate.room ? IDLE_POLL_NS : POLL_NS);
	}
	if (tracing->tasks)
		tasks_stop(tracing->tasks);
	else
		ptraced_stop(tracing->ptraced, !tracing->is_running);
	tracing->sink.pipeline = NULL;
}

int tracing_destroy(struct tracing *tracing)
{
	if (!tracing)
		return 0;
	tracing->sink.pipeline = NULL;
	tasks_destroy(tracing->tasks);
	ptraced_destroy(tracing->ptraced);
	tracing->ptraced = NULL;
	reap(tracing, true);
	job_destroy(tracing->job);

	const int wait_status = tracing->wait_status;

	if (tracing->has_signals)
		signals_uninstall();
	trace_gate_free(&tracing->gate);
	launch_free(&tracing->launch);
	free(tracing);
	return wait_status;
}
