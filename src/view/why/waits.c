#include "view/why/waits.h"

#include "base/text.h"
#include "bpf/records.h"
#include "decode/constants.h"
#include "decode/socket_address.h"
#include "decode/syscall_event.h"

#include <errno.h>

static const char interrupted[] = "interrupted", timed_out[] = "timed out",
		  ended_unseen[] = "timed out or interrupted", brief[] = "brief";

static bool starts_with(struct value text, const char *prefix)
{
	return text.number >= strlen(prefix) && memcmp(text.text, prefix, strlen(prefix)) == 0;
}

bool subject_is_socket(struct value subject)
{
	return starts_with(subject, "socket:");
}

static void judge_subject(struct evidence *wait, struct value subject, uint64_t state)
{
	const char *mark = subject_is_socket(subject) ? memmem(subject.text, subject.number,
							       PEER_MARK, strlen(PEER_MARK))
						      : NULL;
	const char *peer = mark ? mark + strlen(PEER_MARK) : NULL;
	const bool is_device = starts_with(subject, "/dev/") && !starts_with(subject, "/dev/shm/");

	if (peer)
		wait->peer = value_escaped(
			(struct value){ (size_t)(subject.text + subject.number - peer), peer });
	else if (subject.number)
		wait->file = value_escaped(subject);
	if (subject_is_socket(subject))
		wait->part = PART_NETWORK;
	else if (starts_with(subject, "anon_inode:[timerfd]") ||
		 (starts_with(subject, "anon_inode:[signalfd]") && !wait->task_name))
		wait->part = PART_SLEEP;
	else if (starts_with(subject, "pipe:") || starts_with(subject, "anon_inode:[eventfd]") ||
		 (starts_with(subject, "anon_inode:") && wait->task_name))
		wait->part = PART_LOCK;
	else if (!subject.number || starts_with(subject, "anon_inode:"))
		wait->part = PART_OTHER;
	else /* What sleeps lightly on a path is a named pipe or a terminal. */
		wait->part = state & SCHED_STATE_UNINTERRUPTIBLE ? PART_DISK
			     : is_device			 ? PART_OTHER
								 : PART_LOCK;
}

/* A socket that is not connected names its peer in the syscall, as "{ .family: INET, .port: 53,
 * .addr: A }". */
static void take_address(struct evidence *wait, const struct event *syscall)
{
	for (uint32_t i = 0; !wait->peer && i < syscall->schema->field_count; i++) {
		const struct field *field = &syscall->schema->fields[i];
		const bool is_bare =
			field_style_of(field).look == LOOK_BARE && !field_is_withheld(field);
		SCOPED char *text = is_bare ? value_escaped(syscall->values[i]) : NULL;
		const char *port = text ? strstr(text, ".port: ") : NULL,
			   *address = port ? strstr(port, ".addr: ") : NULL;

		if (address) {
			address += strlen(".addr: ");

			const int length = (int)strcspn(address, " ");
			const bool is_long = memchr(address, ':', (size_t)length);

			wait->peer = string_format("%s%.*s%s:%lu", is_long ? "[" : "", length,
						   address, is_long ? "]" : "",
						   strtoul(port + strlen(".port: "), NULL, 10));
		}
	}
}

static void forget_waker(struct evidence *wait)
{
	free(wait->task_name);
	wait->task_name = NULL;
	wait->tid = 0;
}

/* Returns whether the kernel has said what the wait was for. */
static bool judge_cause(struct evidence *wait, enum wait_cause cause)
{
	wait->remark = cause == WAIT_MAJOR_FAULT ? "major page fault"
		       : cause == WAIT_WRITEBACK ? "held back until dirty pages are written"
		       : cause == WAIT_RECLAIM	 ? RECLAIM_REMARK
						 : NULL;
	if (wait->remark)
		wait->part = cause != WAIT_RECLAIM || wait->requests ? PART_DISK : PART_OTHER;
	return wait->remark;
}

static void judge_syscall(struct evidence *wait, const struct event *syscall, uint32_t traits,
			  uint64_t state)
{
	const struct value subject = syscall_subject(syscall, true);

	judge_subject(wait, subject, state);
	if (wait->requests || (traits & TRAIT_DISK))
		wait->part = PART_DISK;
	else if ((traits & (TRAIT_LOCK | TRAIT_TASK_WAIT)) ||
		 (!subject.number && (state & SCHED_STATE_UNINTERRUPTIBLE)))
		wait->part = PART_LOCK;
	else if (wait->part == PART_NETWORK)
		take_address(wait, syscall);
}

/* How a restarted wait ends tells which kind it was. */
static uint32_t traits_of(const struct event *syscall, const struct evidence *wait, bool is_ready)
{
	const uint32_t traits = syscall ? syscall->schema->traits : 0;

	if (!(traits & TRAIT_RESTART))
		return traits;
	return is_ready ? TRAIT_POLL | TRAIT_POLL_LIST : wait->task_name ? TRAIT_LOCK : TRAIT_SLEEP;
}

bool wait_judge(struct evidence *wait, const struct event *syscall, const struct event *off_cpu,
		enum wait_cause cause, uint32_t recorder_tid)
{
	const uint64_t state = off_cpu->values[SCHED_STATE].number;
	const bool has_result =
		syscall && syscall->schema->field_count && !(syscall->flags & EVENT_UNFINISHED);
	const int64_t result =
		has_result ? (int64_t)syscall->values[syscall->schema->field_count - 1].number : 1;
	const uint32_t traits = traits_of(syscall, wait, has_result && result > 0);
	const bool is_poll = traits & TRAIT_POLL, is_lock = traits & (TRAIT_LOCK | TRAIT_TASK_WAIT);
	const bool is_interrupted = result == -EINTR || result <= -ERRNO_FIRST_RESTART ||
				    (!has_result && wait->tid && wait->tid == recorder_tid);
	/* With no result to say so, a wait that no task ended was ended by a timer or a signal. */
	const bool is_unwoken =
		!has_result && !wait->task_name && !(off_cpu->flags & EVENT_UNFINISHED);

	/* A timer or a signal ended it, whichever task it was that ran then. */
	if (is_interrupted || result == -EAGAIN || result == -ETIMEDOUT)
		forget_waker(wait);
	wait->part = PART_OTHER;
	wait->is_idle = is_poll || (traits & TRAIT_IDLE);
	wait->is_for_task = syscall && !(traits & TRAIT_LOCK);
	if (state & SCHED_STATE_STOPPED) {
		wait->remark = "stopped by a signal or a debugger";
	} else if (judge_cause(wait, cause)) {
		const struct value subject =
			syscall ? syscall_subject(syscall, true) : (struct value){ 0 };

		wait->file = subject.number ? value_escaped(subject) : NULL;
	} else if (!syscall) {
		wait->part = wait->requests ? PART_DISK : PART_OTHER;
		wait->remark = wait->requests ? "page fault" : NULL;
	} else if (traits & TRAIT_SLEEP) {
		wait->part = PART_SLEEP;
	} else if ((is_poll && result == 0) || (is_lock && result == -ETIMEDOUT) ||
		   ((traits & TRAIT_ASYNC_IO) && result == -ETIME)) {
		wait->part = PART_SLEEP;
		wait->remark = timed_out;
	} else if ((is_poll && is_interrupted) ||
		   ((traits & TRAIT_LOCK) && (is_unwoken || result == -ERRNO_RESTART_BLOCK ||
					      (is_interrupted && !has_result)))) {
		wait->part = PART_SLEEP;
		wait->remark = is_interrupted ? interrupted : ended_unseen;
	} else if (is_poll) {
		wait->remark = off_cpu->duration_ns < SHORTEST_READY_NS	   ? brief
			       : is_unwoken && !(traits & TRAIT_POLL_LIST) ? ended_unseen
									   : NULL;
		return false;
	} else {
		judge_syscall(wait, syscall, traits, state);
	}
	return true;
}

void wait_judge_poll(struct evidence *wait, struct value subject)
{
	judge_subject(wait, subject, 0);
	if (subject.number || wait->task_name)
		wait->remark = NULL;
	if (!subject.number && (wait->task_name || wait->remark == ended_unseen))
		wait->part = wait->task_name ? PART_LOCK : PART_SLEEP;
}

bool wait_goes_on(const struct evidence *wait, const struct evidence *next)
{
	return wait->remark == interrupted || wait_may_go_on(next) ||
	       (next->part == PART_LOCK && next->task_name);
}

bool wait_is_tick(const struct evidence *wait)
{
	return wait->is_idle && wait->remark == timed_out;
}

bool wait_may_go_on(const struct evidence *wait)
{
	return wait->part == PART_SLEEP &&
	       (wait->remark == interrupted || wait->remark == ended_unseen ||
		(wait->file && strstr(wait->file, "[signalfd]")));
}

void wait_judge_retry(struct evidence *wait, struct value locked)
{
	if (wait->part != PART_SLEEP || wait->file || !starts_with(locked, "/"))
		return;
	wait->part = PART_LOCK;
	wait->is_idle = wait->is_for_task = false;
	wait->remark = "between tries for a lock";
	wait->file = value_escaped(locked);
}

void wait_judge_waker(struct evidence *wait, bool is_of_own_process)
{
	const bool is_local = !wait->peer || text_starts_with(wait->peer, "127.") ||
			      text_starts_with(wait->peer, "[::1]") ||
			      text_starts_with(wait->peer, "[::ffff:127.");

	/* A worker wakes an event loop through a pair of sockets. */
	if (wait->part == PART_NETWORK && is_of_own_process && wait->is_idle && !wait->peer &&
	    wait->file && !strchr(wait->file, ' '))
		wait->part = PART_LOCK;
	if (wait->task_name && wait->task_name[0] &&
	    !text_starts_with(wait->task_name, "swapper") &&
	    (wait->part == PART_LOCK || (wait->part == PART_NETWORK && is_local)))
		return;
	forget_waker(wait);
}
