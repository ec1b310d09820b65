/*
 * The recorder catches the terminal's stop signals, and leaves their meaning to the program. When
 * the program stops, the recorder stops with the same signal.
 *
 * Nothing may wait for a stopped recorder. So it first forks a waker, which continues it if the
 * program is continued or killed behind its back, or if another traced process needs it.
 *
 * Without weft, the program would lead the job's process group, and making a group of its own would
 * change nothing. If it makes one, the recorder gives that group the terminal when it needs it.
 */
#include "session/job.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/thread.h"
#include "event/clock.h"
#include "kernel/proc.h"
#include "session/signals.h"

#define CHECK_NS (5 * NS_PER_MS)
#define WAKER_POLL_NS (10 * NS_PER_MS)
/* How long the recorder serves other processes before it stops, or stops again. */
#define SERVICE_NS (100 * NS_PER_MS)
/* How long the shell is given to see the stop and take the terminal. */
#define SHELL_PATIENCE_NS NS_PER_S

struct job {
	struct job_options options;
	int terminal_fd; /* or negative */
	int stop_signal; /* for as long as the job should look stopped */
	uint64_t check_ns, stopped_ns, serves_until_ns;
	bool owes_terminal;
	bool is_serving_behind; /* it is awake while the shell has the terminal */
	pthread_mutex_t lock;
	pthread_t deputy;
	bool has_deputy;
	uint32_t is_over;
	sigset_t previous_mask;
};

static bool is_in_foreground(const struct job *job)
{
	return tcgetpgrp(job->terminal_fd) == getpgrp();
}

static bool is_needed(const struct job *job)
{
	return job->options.is_needed && job->options.is_needed(job->options.context);
}

static void set_stop(struct job *job, int signal)
{
	job->stop_signal = signal;
	job->stopped_ns = clock_now_ns();
	job->serves_until_ns = 0;
	job->is_serving_behind = false;
}

/* Returns whether the program has stopped or gone on. Its ptrace stops are left for their tracer.
 */
static bool take_news(struct job *job)
{
	const id_t pid = (id_t)job->options.program;
	const int kinds = WSTOPPED | WCONTINUED | WNOHANG;
	siginfo_t info = { 0 };

	if (!pid || waitid(P_PID, pid, &info, kinds | WEXITED | WNOWAIT) < 0 || !info.si_pid)
		return false;
	if (info.si_code == CLD_STOPPED || info.si_code == CLD_CONTINUED)
		waitid(P_PID, pid, &info, kinds);
	set_stop(job, info.si_code == CLD_STOPPED ? info.si_status : 0);
	return true;
}

/* Returns whether there was one, and its sender. */
static bool take_continue(pid_t *sender)
{
	siginfo_t info = { 0 };
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCONT);

	const bool was_sent = sigtimedwait(&set, &info, &(struct timespec){ 0 }) > 0;

	*sender = info.si_pid;
	return was_sent;
}

static void pay_terminal(struct job *job)
{
	if (job->owes_terminal && is_in_foreground(job)) {
		tcsetpgrp(job->terminal_fd, job->options.program);
		job->owes_terminal = false;
	}
}

/* A SIGCONT for the whole group has reached the program too, and then there is news of it. */
static void continue_program(struct job *job)
{
	const pid_t program = job->options.program;

	pay_terminal(job);
	if (take_news(job))
		return;
	if (program && job->stop_signal)
		kill(signals_has_own_group(program) ? -program : program, SIGCONT);
	set_stop(job, 0);
}

static bool is_stopped(pid_t pid)
{
	struct proc_stat stat;

	return proc_stat_read(proc_living_thread(pid), &stat) == 0 &&
	       (stat.state == 'T' || stat.state == 't');
}

static _Noreturn void run_waker(const struct job *job, pid_t recorder, bool can_serve)
{
	const uint64_t patience_ns = clock_now_ns() + SHELL_PATIENCE_NS;
	const pid_t group = getpgid(recorder);
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (getppid() == recorder) {
		usleep(WAKER_POLL_NS / NS_PER_US);
		if ((job->options.program && !is_stopped(job->options.program)) ||
		    (can_serve && is_needed(job) &&
		     (tcgetpgrp(job->terminal_fd) != group || clock_now_ns() > patience_ns)))
			kill(recorder, SIGCONT);
	}
	_exit(EXIT_SUCCESS);
}

static void raise_stop(int signal)
{
	struct sigaction action;
	sigset_t set, mask;

	sigemptyset(&set);
	sigaddset(&set, signal);

	const bool can_change =
		sigaction(signal, &(struct sigaction){ .sa_handler = SIG_DFL }, &action) == 0;

	pthread_sigmask(SIG_UNBLOCK, &set, &mask);
	raise(signal);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	if (can_change)
		sigaction(signal, &action, NULL);
}

static void stop_recorder(struct job *job, bool can_serve)
{
	const pid_t recorder = getpid(), waker = fork();
	pid_t sender;

	if (waker == 0)
		run_waker(job, recorder, can_serve);

	const bool has_news = take_news(job);

	if (!has_news)
		raise_stop(job->stop_signal);
	if (waker > 0) {
		kill(waker, SIGKILL);
		while (waitpid(waker, NULL, 0) < 0 && errno == EINTR)
			continue;
	}

	const bool was_continued = take_continue(&sender);

	if (has_news)
		return;
	if (!was_continued) {
		/* The kernel does not stop an orphaned group for the terminal, nor process 1. */
		set_stop(job, 0);
	} else if (sender != waker) {
		continue_program(job);
	} else {
		job->serves_until_ns = clock_now_ns() + SERVICE_NS;
		job->is_serving_behind = !is_in_foreground(job);
	}
}

static void tend(struct job *job, bool can_serve)
{
	const pid_t program = job->options.program;
	const int asked = signals_take_stop();
	pid_t sender;

	if (take_continue(&sender))
		continue_program(job);
	take_news(job);
	if (asked)
		set_stop(job, asked);
	if (job->stop_signal && program && signals_has_own_group(program)) {
		const bool wants_terminal =
			job->stop_signal == SIGTTIN || job->stop_signal == SIGTTOU;

		job->owes_terminal |= wants_terminal || tcgetpgrp(job->terminal_fd) == program;
		if (wants_terminal && is_in_foreground(job))
			continue_program(job);
	}
	/* A shell that has seen the recorder run sends no SIGCONT with `fg`. */
	if (job->is_serving_behind && is_in_foreground(job)) {
		job->is_serving_behind = false;
		kill(0, SIGCONT);
		return;
	}

	const uint64_t now_ns = clock_now_ns();

	if (!job->stop_signal)
		pay_terminal(job);
	else if (!can_serve || (now_ns >= job->serves_until_ns &&
				(!is_needed(job) || now_ns > job->stopped_ns + SERVICE_NS)))
		stop_recorder(job, can_serve);
}

void job_tend(struct job *job)
{
	if (!job || clock_now_ns() < job->check_ns)
		return;
	pthread_mutex_lock(&job->lock);
	tend(job, true);
	__atomic_store_n(&job->check_ns, clock_now_ns() + CHECK_NS, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&job->lock);
}

static bool is_blocked_in_write(void)
{
	struct buffer text = { 0 };
	const bool is_blocked = file_load(&text, "/proc/self/syscall") == 0 &&
				strtol(buffer_string(&text), NULL, 10) == SYS_write;

	buffer_free(&text);
	return is_blocked;
}

/* Ctrl-Z also stops a pager that reads weft's output, and the main thread may then be stuck. */
static void *run_deputy(void *context)
{
	struct job *job = context;

	while (!__atomic_load_n(&job->is_over, __ATOMIC_ACQUIRE)) {
		futex_wait_any(&(struct futex_watch){ &job->is_over, 0 }, 1, SERVICE_NS);
		if (clock_now_ns() >
			    __atomic_load_n(&job->check_ns, __ATOMIC_RELAXED) + SERVICE_NS &&
		    is_blocked_in_write() && pthread_mutex_trylock(&job->lock) == 0) {
			tend(job, false);
			pthread_mutex_unlock(&job->lock);
		}
	}
	return NULL;
}

struct job *job_start(const struct job_options *options)
{
	struct job *job = memory_zeroed(1, sizeof(*job));
	sigset_t set;

	job->options = *options;
	job->terminal_fd = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	pthread_mutex_init(&job->lock, NULL);
	sigemptyset(&set);
	sigaddset(&set, SIGCONT);
	pthread_sigmask(SIG_BLOCK, &set, &job->previous_mask);
	signals_catch_stops();
	if (options->program)
		signals_start_witness();
	job->has_deputy = job->terminal_fd >= 0 && thread_start(&job->deputy, run_deputy, job) == 0;
	return job;
}

void job_note_stop(struct job *job, int signal)
{
	if (!job)
		return;
	pthread_mutex_lock(&job->lock);
	set_stop(job, signal);
	pthread_mutex_unlock(&job->lock);
}

void job_note_end(struct job *job)
{
	if (!job)
		return;
	pthread_mutex_lock(&job->lock);
	if (job->options.program && getpgrp() == getpid() &&
	    tcgetpgrp(job->terminal_fd) == job->options.program)
		tcsetpgrp(job->terminal_fd, getpgrp());
	job->options.program = 0;
	job->owes_terminal = false;
	set_stop(job, 0);
	pthread_mutex_unlock(&job->lock);
}

void job_destroy(struct job *job)
{
	if (!job)
		return;
	__atomic_store_n(&job->is_over, 1, __ATOMIC_RELEASE);
	futex_wake(&job->is_over);
	if (job->has_deputy)
		pthread_join(job->deputy, NULL);
	pthread_sigmask(SIG_SETMASK, &job->previous_mask, NULL);
	pthread_mutex_destroy(&job->lock);
	file_close(job->terminal_fd);
	free(job);
}
