#include "session/capture.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "event/clock.h"
#include "pipeline/extent_notes.h"
#include "session/headroom.h"
#include "session/launch.h"
#include "session/properties.h"
#include "session/signals.h"
#include "source/tasks/tasks.h"
#include "symbol/debug_server.h"

/* How much a killed recorder can lose, and how long the kernel's ring must last. */
#define FLUSH_NS (200 * NS_PER_MS)
#define LISTENER_FLUSH_NS (20 * NS_PER_MS)
#define POLL_NS (5 * NS_PER_MS)

struct capture {
	const struct capture_options *options;
	struct pipeline *pipeline;
	struct sources sources;
	struct capture_ending *ending;
	struct flight *flight;			/* or NULL */
	uint64_t file_from_ns, file_base_bytes; /* of a rotated file */
	struct launch launch;
	struct headroom headroom;
	struct job *job; /* or NULL */
	pid_t pid;
	int pidfd;
	bool has_signals, has_started, has_ended, has_had_enough, is_outlived;
	uint64_t started_ns, ended_ns;
};

static int start_sources(struct capture *capture, struct error *error)
{
	const struct capture_options *options = capture->options;

	signals_install();
	capture->has_signals = true;
	if (capture->flight)
		signals_add_trigger(SIGUSR2);
	proc_allow_all_descriptors();
	if (options->realtime_priority &&
	    sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK,
			       &(struct sched_param){ options->realtime_priority }) < 0)
		return error_system(error, errno,
				    "cannot use --rt-prio, which needs root or CAP_SYS_NICE");
	return sources_start(&capture->sources, &options->sources, capture->pipeline, capture->pid,
			     error);
}

static void begin_following(struct capture *capture, const struct tracee *held)
{
	char *path = string_format("/proc/%d/exe", capture->pid);
	struct error error;

	pipeline_property(capture->pipeline, "following_ns", "%" PRIu64, clock_now_ns());
	properties_write_process(capture->pipeline, capture->pid,
				 capture->launch.path ? capture->launch.path : path);
	free(path);
	if (capture->sources.tasks)
		tasks_follow(capture->sources.tasks, capture->pid, held);
	if (capture->sources.tasks && capture->options->sources.tasks.targets &&
	    tasks_follow_targets(capture->sources.tasks, 0, &error) < 0) {
		const struct event loss = event_loss((uint32_t)capture->pid, clock_now_ns(), 0, 0,
						     "some of the selected events", error.text);

		pipeline_event(capture->pipeline, &loss);
	}
	/* A launched program runs none of its own code until its first libraries are patched. */
	if (!held || !capture->launch.path || !capture->sources.calls ||
	    !calls_have_writers(capture->sources.calls) || !proc_auxiliary(capture->pid, AT_BASE))
		debug_server_stop_waiting();
	capture->has_started = true;
}

static void enter_program(struct capture *capture, pid_t pid)
{
	struct tracee tracee;

	tracee_hold_after_exec(&tracee, pid);
	if (tracee.threads.count && capture->sources.calls)
		calls_enter_program(capture->sources.calls, &tracee);
	if (!capture->has_started)
		begin_following(capture, &tracee);
	tracee_release(&tracee);
}

static void note_ending(struct capture *capture, int status, const struct rusage *usage)
{
	const struct event killed = { &schema_killed,
				      clock_now_ns(),
				      0,
				      (uint32_t)capture->pid,
				      EVENT_NO_CPU,
				      0,
				      { { (uint64_t)WTERMSIG(status), NULL } } };

	launch_note_end(&capture->launch);
	capture->has_ended = true;
	capture->ended_ns = killed.time_ns;
	*capture->ending =
		(struct capture_ending){ status, *usage, capture->ended_ns - capture->started_ns };
	properties_write_ending(capture->pipeline, status, usage);
	if (WIFSIGNALED(status) && !tasks_are_loaded(capture->sources.tasks))
		pipeline_event(capture->pipeline, &killed);
}

/* Handles one child or tracee that has stopped or ended. Returns false if there is none. */
static bool reap(struct capture *capture, int flags)
{
	struct rusage usage;
	int status;
	const pid_t pid = wait4(-1, &status, flags | __WALL, &usage);

	if (pid == capture->pid && capture->options->program && tracee_job_stop(status))
		job_note_stop(capture->job, tracee_job_stop(status));
	if (pid > 0 && WIFSTOPPED(status) && tracee_saw_exec(pid, status))
		enter_program(capture, pid);
	else if (pid == capture->pid && !WIFSTOPPED(status) && capture->options->program)
		note_ending(capture, status, &usage);
	return pid > 0;
}

/* A thread that is watched through its exec maps no arena for a moment. */
static bool has_tracees(void)
{
	siginfo_t info;

	return waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | (int)__WCLONE) == 0;
}

static bool has_died(pid_t child)
{
	siginfo_t info = { 0 };

	return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid;
}

static bool is_needed(const void *context)
{
	const struct capture *capture = context;

	return has_tracees() ||
	       (capture->sources.calls && calls_are_asked_for(capture->sources.calls));
}

static void start_job(struct capture *capture, pid_t program)
{
	capture->job = job_start(&(struct job_options){
		.program = program, .is_needed = is_needed, .context = capture });
}

static void wait_until(struct capture *capture, const bool *condition)
{
	while (!*condition && !capture->has_ended) {
		const struct futex_watch signals = signals_watch();

		if (reap(capture, WNOHANG))
			continue;
		launch_tend(&capture->launch);
		futex_wait_any(&signals, 1, LISTENER_FLUSH_NS);
	}
}

static int launch_program(struct capture *capture, struct error *error)
{
	struct launch *launch = &capture->launch;
	const bool is_privileged = file_gains_privileges(launch->path);
	int result = launch_fork(launch, false, error);
	/* ptrace also refuses a child that was killed, which must not be started again. */
	const bool is_watched = result == 0 && !is_privileged &&
				(tracee_watch(launch->pid) == 0 || has_died(launch->pid));
	const bool preloads = !is_watched && !is_privileged &&
			      !capture->options->sources.skips_calls && !launch->keeps_pid &&
			      launch_can_preload(launch);

	if (result == 0 && preloads) {
		launch_cancel(launch);
		result = launch_fork(launch, true, error);
	}
	if (result < 0)
		return result;
	capture->pid = launch->pid;
	signals_pass_to(launch->pid);
	capture->pidfd = launch->keeps_pid ? pidfd_open(launch->pid, 0) : -1;
	result = start_sources(capture, error);
	if (result == 0 && preloads &&
	    (result = calls_expect_preload(capture->sources.calls, launch->pid, launch->arena_fd)) <
		    0)
		error_system(error, -result, "cannot map the rings");
	if (result < 0) {
		launch_cancel(launch);
		return result;
	}
	if (!is_watched)
		begin_following(capture, NULL);
	if (!is_watched && !preloads && capture->sources.calls)
		calls_tell_untraced(capture->sources.calls, launch->pid, launch->path,
				    is_privileged
					    ? "it is setuid or has capabilities"
					    : "ptrace is denied, and it cannot preload a library");
	capture->started_ns = clock_now_ns();
	start_job(capture, launch->keeps_pid ? 0 : launch->pid);
	launch_go(launch, capture->job, capture->options->result_streams);
	wait_until(capture, &capture->has_started);
	return launch_check(launch, error);
}

static int attach_process(struct capture *capture, struct error *error)
{
	const pid_t pid = capture->pid = capture->options->pid;
	struct tracee tracee = { .remote.memory_fd = -1 };
	struct proc_task task;

	if (proc_task_read(pid, &task) < 0)
		return error_set(error, ESRCH, "cannot attach to process %d: no such process", pid);
	if (task.pid != pid)
		return error_set(error, EINVAL,
				 "cannot attach to %d: it is a thread (give its process, %d)", pid,
				 task.pid);
	if (pid == getpid())
		return error_set(error, EINVAL, "cannot attach to process %d: it is weft itself",
				 pid);
	capture->pidfd = pidfd_open(pid, 0);
	if (capture->pidfd < 0)
		return error_system(error, errno, "cannot attach to process %d", pid);

	headroom_volunteer(pid);

	int result = start_sources(capture, error);

	start_job(capture, 0);
	if (result == 0 && capture->sources.calls)
		result = calls_attach(capture->sources.calls, pid, &tracee, error);
	if (result == 0)
		begin_following(capture, tracee.threads.count ? &tracee : NULL);
	tracee_release(&tracee);
	if (result == 0)
		notice("recording");
	return result;
}

static bool is_over(struct capture *capture)
{
	if (!capture->has_ended && capture->pidfd >= 0 &&
	    poll(&(struct pollfd){ capture->pidfd, POLLIN, 0 }, 1, 0) > 0) {
		capture->has_ended = true;
		capture->ended_ns = clock_now_ns();
	}
	return capture->has_ended &&
	       !(capture->sources.calls && calls_have_writers(capture->sources.calls)) &&
	       !has_tracees();
}

static void write_end(struct capture *capture, uint64_t now_ns, bool is_last)
{
	store_writer_repeat_names(pipeline_file(capture->pipeline), false);
	pipeline_property(capture->pipeline, "end_ns", "%" PRIu64, now_ns);
	if (capture->file_base_bytes || !is_last)
		extent_write_window(capture->pipeline, 0,
				    &(struct kept_span){ capture->file_from_ns, now_ns,
							 "one file of --rotate" });
}

/* Each file starts with all the names, so a small size must not be spent on those alone. */
static void rotate_if_full(struct capture *capture, uint64_t now_ns)
{
	const struct capture_options *options = capture->options;

	if (!options->rotate_bytes ||
	    store_writer_bytes(pipeline_file(capture->pipeline)) <
		    MAX(options->rotate_bytes, 2 * capture->file_base_bytes))
		return;
	sources_flush(&capture->sources);
	write_end(capture, now_ns, false);
	store_writer_rotate(pipeline_file(capture->pipeline), options->kept_files);
	store_writer_repeat_names(pipeline_file(capture->pipeline), true);
	capture->file_from_ns = now_ns;
	capture->file_base_bytes = store_writer_bytes(pipeline_file(capture->pipeline));
}

static uint64_t flush_interval_ns(const struct capture *capture)
{
	if (capture->flight)
		return MIN(FLUSH_NS, flight_flush_ns(capture->flight));
	return capture->options->listener ? LISTENER_FLUSH_NS : FLUSH_NS;
}

static void heed_signal(struct capture *capture)
{
	if (capture->flight && signals_take_triggers(UINT64_C(1) << (SIGUSR2 - 1)))
		flight_ask(capture->flight, "SIGUSR2", clock_now_ns());
}

static void flush(struct capture *capture, uint64_t now_ns, bool is_idle)
{
	const struct capture_listener *listener = capture->options->listener;

	sources_flush(&capture->sources);
	capture->has_had_enough |= listener && !listener->after_events(listener->context, is_idle);
	if (capture->flight && !flight_after_flush(capture->flight, now_ns, is_idle))
		capture->has_had_enough = true;
	if (capture->ended_ns && now_ns > capture->ended_ns + NS_PER_S) {
		notice("the program has ended, but processes that it started run on; press Ctrl-C "
		       "to stop recording them");
		capture->ended_ns = 0;
		capture->is_outlived = true;
	}
}

static void tell_memory_left(struct capture *capture, uint64_t now_ns, const char *lost)
{
	const struct event loss =
		event_loss((uint32_t)capture->pid, now_ns, 0, 0, lost,
			   "weft left the last of their cgroup's memory to the program");

	pipeline_event(capture->pipeline, &loss);
}

static void heed_memory(struct capture *capture, uint64_t now_ns)
{
	if (capture->has_had_enough || capture->has_ended)
		return;

	const enum headroom_state state = headroom_check(
		&capture->headroom, store_writer_bytes(pipeline_file(capture->pipeline)), now_ns);

	if (state == HEADROOM_GONE) {
		tell_memory_left(capture, now_ns, "the rest of the run");
		capture->has_had_enough = true;
	} else if (state == HEADROOM_SHORT && tasks_are_loaded(capture->sources.tasks)) {
		tasks_unload(capture->sources.tasks);
		tell_memory_left(capture, now_ns, "the kernel events of the rest of the run");
		/* The OOM killer may come before the next flush. */
		sources_flush(&capture->sources);
	}
}

static void drain_until_over(struct capture *capture)
{
	const uint64_t start_ns = clock_now_ns(), duration_ns = capture->options->duration_ns;
	uint64_t flush_ns = start_ns, stop_ns = 0;
	struct clock_watch suspends = clock_watch_start(CLOCK_BOOTTIME);

	for (;;) {
		const struct futex_watch signals = signals_watch();

		while (reap(capture, WNOHANG))
			continue;

		heed_signal(capture);
		properties_note_suspend(capture->pipeline, &suspends);

		const uint64_t now_ns = clock_now_ns();
		const bool is_busy = sources_drain(&capture->sources);

		heed_memory(capture, now_ns);
		if (!stop_ns && (signals_ask_to_stop() || capture->has_had_enough ||
				 sources_are_finished(&capture->sources) ||
				 pipeline_failed(capture->pipeline) ||
				 (duration_ns && now_ns - start_ns >= duration_ns)))
			stop_ns = now_ns;
		if (is_over(capture) ||
		    (stop_ns && (!has_tracees() || now_ns > stop_ns + NS_PER_S)))
			return;
		if (now_ns >= flush_ns) {
			flush(capture, now_ns, !is_busy);
			flush_ns = now_ns + flush_interval_ns(capture);
		}
		rotate_if_full(capture, now_ns);
		job_tend(capture->job);
		if (!capture->has_ended || capture->is_outlived)
			descriptors_tend(&capture->launch.descriptors,
					 capture->has_ended ? 0 : capture->pid);
		if (!is_busy && capture->sources.calls)
			calls_wait(capture->sources.calls, signals, POLL_NS);
		else if (!is_busy)
			futex_wait_any(&signals, 1, POLL_NS);
	}
}

static void stop_sources(struct capture *capture)
{
	sources_stop_kernel(&capture->sources);
	write_end(capture, clock_now_ns(), true);
	if (capture->options->clock_name)
		properties_write_offset(capture->pipeline, "clock.shown_end_offset_ns",
					capture->options->shown_clock);
	if (capture->sources.calls)
		calls_detach(capture->sources.calls);
	sources_stop_calls(&capture->sources);
}

static void write_properties(const struct capture *capture)
{
	const struct capture_options *options = capture->options;

	properties_write_machine(capture->pipeline, options->command_line);
	for (const struct property *property = options->properties; property && property->key;
	     property++)
		if (property->value && property->value[0])
			pipeline_property(capture->pipeline, property->key, "%s", property->value);
	if (options->clock_name) {
		pipeline_property(capture->pipeline, "clock.shown", "%s", options->clock_name);
		properties_write_offset(capture->pipeline, "clock.shown_offset_ns",
					options->shown_clock);
	}
}

static int record(struct capture *capture, struct error *error)
{
	const struct capture_options *options = capture->options;
	const struct capture_listener *listener = options->listener;
	int result = listener ? 0 : pipeline_create_file(options->path, &capture->pipeline, error);

	if (result < 0)
		return result;
	if (listener)
		capture->pipeline = listener->pipeline;
	if (options->flight.window_ns)
		capture->flight = flight_create(&options->flight, capture->pipeline);
	store_writer_repeat_names(pipeline_file(capture->pipeline), options->rotate_bytes != 0);
	write_properties(capture);
	capture->file_from_ns = clock_now_ns();
	if (options->rotate_bytes && !store_writer_can_rotate(pipeline_file(capture->pipeline)))
		result = error_set(error, EINVAL,
				   "--rotate needs an ordinary file, and %s is not one",
				   options->path);
	else
		result = options->program ? launch_program(capture, error)
					  : attach_process(capture, error);
	if (result < 0) {
		sources_stop_kernel(&capture->sources);
		sources_stop_calls(&capture->sources);
		flight_destroy(capture->flight);
		pipeline_discard(listener ? NULL : capture->pipeline);
		return result;
	}
	if (options->follower)
		options->follower->begin(options->follower->context, capture->pipeline);
	headroom_init(&capture->headroom, capture->pid, listener ? NULL : options->path);
	drain_until_over(capture);
	headroom_free(&capture->headroom);
	stop_sources(capture);
	if (options->program && !capture->has_ended && pipeline_failed(capture->pipeline))
		notice("cannot write to %s any more; the program runs on untraced", options->path);
	pipeline_flush(capture->pipeline);
	if (listener)
		listener->after_all(listener->context);
	heed_signal(capture);
	if (capture->flight)
		flight_finish(capture->flight);
	/* The program may run on for long, and need the memory. */
	if (options->program && !capture->has_ended)
		malloc_trim(0);
	if (options->program && !options->keeps_pid)
		wait_until(capture, &capture->has_ended);
	if (capture->flight || options->rotate_bytes)
		pipeline_tell_counts(capture->pipeline);
	flight_destroy(capture->flight);
	if (!options->hides_losses)
		loss_totals_warn(pipeline_losses(capture->pipeline));
	if (options->follower)
		options->follower->end(options->follower->context, capture->pipeline);
	return listener ? 0 : pipeline_finish(capture->pipeline, error);
}

int capture_run(const struct capture_options *options, struct capture_ending *ending,
		struct error *error)
{
	struct capture capture = { .options = options, .ending = ending, .pidfd = -1 };
	int result = options->program ? launch_init(&capture.launch, options->program, error) : 0;

	capture.launch.fixes_addresses = options->fixes_addresses;
	capture.launch.keeps_pid = options->keeps_pid;
	if (result == 0)
		result = record(&capture, error);
	job_destroy(capture.job);
	if (capture.has_signals)
		signals_uninstall();
	sources_free(&capture.sources);
	launch_free(&capture.launch);
	file_close(capture.pidfd);
	return result;
}
