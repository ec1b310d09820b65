#include "view/why/waits.h"

#include "base/text.h"
#include "decode/constants.h"
#include "decode/field_text.h"
#include "decode/socket_address.h"
#include "decode/syscall_event.h"

#include <errno.h>

static const char *const sleeps[] = { "nanosleep", "clock_nanosleep", "clock_nanosleep_time64",
				      "pause",	   "rt_sigsuspend",   "rt_sigtimedwait",
				      NULL };
static const char *const locks[] = {
	"futex",      "futex_time64",	 "futex_wait",	 "futex_waitv", "semop",
	"semtimedop", "flock",		 "fcntl",	 "fcntl64",	"msgrcv",
	"msgsnd",     "mq_timedreceive", "mq_timedsend", "wait4",	"waitid",
	"waitpid",    "vfork",		 "clone",	 "clone3",	NULL
};
static const char *const polls[] = { "poll",	    "ppoll",	    "select",
				     "_newselect",  "pselect6",	    "epoll_wait",
				     "epoll_pwait", "epoll_pwait2", NULL };
static const char *const disk_waits[] = { "sync",	  "syncfs",	   "fsync",
					  "fdatasync",	  "msync",	   "sync_file_range",
					  "io_getevents", "io_pgetevents", NULL };

static bool starts_with(struct value text, const char *prefix)
{
	return text.number >= strlen(prefix) && memcmp(text.text, prefix, strlen(prefix)) == 0;
}

static char *escaped(const char *text, size_t size)
{
	struct buffer out = { 0 };

	text_escape(&out, text, size);
	return buffer_string(&out);
}

bool subject_is_socket(struct value subject)
{
	return starts_with(subject, "socket:");
}

void wait_judge_subject(struct evidence *wait, struct value subject, uint64_t state)
{
	const char *mark = subject_is_socket(subject) ? memmem(subject.text, subject.number,
							       PEER_MARK, strlen(PEER_MARK))
						      : NULL;
	const bool is_device = starts_with(subject, "/dev/") && !starts_with(subject, "/dev/shm/");

	if (mark)
		wait->peer =
			escaped(mark + strlen(PEER_MARK),
				(size_t)(subject.text + subject.number - mark) - strlen(PEER_MARK));
	else if (subject.number)
		wait->file = escaped(subject.text, subject.number);
	if (subject_is_socket(subject))
		wait->part = PART_NETWORK;
	else if (starts_with(subject, "anon_inode:[timerfd]") ||
		 starts_with(subject, "anon_inode:[signalfd]"))
		wait->part = PART_SLEEP;
	else if (starts_with(subject, "pipe:") || starts_with(subject, "anon_inode:[eventfd]"))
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
		char *text =
			syscall->schema->fields[i].type == FIELD_TEXT &&
					strcmp(syscall->schema->fields[i].format +
						       (text_starts_with(
								syscall->schema->fields[i].format,
								"out_")
								? strlen("out_")
								: 0),
					       "bare") == 0
				? escaped(syscall->values[i].text, syscall->values[i].number)
				: NULL;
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
		free(text);
	}
}

static void forget_waker(struct evidence *wait)
{
	free(wait->task_name);
	wait->task_name = NULL;
	wait->tid = 0;
}

bool wait_judge(struct evidence *wait, const struct event *syscall, uint64_t state)
{
	const char *name = wait->syscall ? wait->syscall : "";
	const bool has_result =
		syscall && syscall->schema->field_count && !(syscall->flags & EVENT_UNFINISHED);
	const int64_t result =
		has_result ? (int64_t)syscall->values[syscall->schema->field_count - 1].number : 1;
	const struct value subject = syscall ? syscall_subject(syscall, true) : (struct value){ 0 };
	const bool is_poll = text_is_one_of(name, polls);

	/* A timer or a signal ended it, whichever task it was that ran then. */
	if (result == -EINTR || result == -EAGAIN || result == -ETIMEDOUT ||
	    result <= -ERRNO_FIRST_RESTART)
		forget_waker(wait);
	wait->part = PART_OTHER;
	wait->is_idle =
		is_poll || text_starts_with(name, "accept") || text_starts_with(name, "rt_sig");
	if (state & SCHED_STATE_STOPPED) {
		wait->remark = "stopped by a signal or a debugger";
	} else if (!syscall) {
		wait->part = wait->requests ? PART_DISK : PART_OTHER;
		wait->remark = wait->requests ? "page fault" : NULL;
	} else if (text_is_one_of(name, sleeps)) {
		wait->part = PART_SLEEP;
	} else if ((is_poll && result == 0) ||
		   (text_is_one_of(name, locks) && result == -ETIMEDOUT)) {
		wait->part = PART_SLEEP;
		wait->remark = "timed out";
	} else if (is_poll) {
		return false;
	} else {
		wait_judge_subject(wait, subject, state);
		if (wait->requests || text_is_one_of(name, disk_waits))
			wait->part = PART_DISK;
		else if (text_is_one_of(name, locks) ||
			 (!subject.number && (state & SCHED_STATE_UNINTERRUPTIBLE)))
			wait->part = PART_LOCK;
		else if (wait->part == PART_NETWORK)
			take_address(wait, syscall);
	}
	return true;
}

void wait_judge_waker(struct evidence *wait)
{
	const bool is_local = !wait->peer || text_starts_with(wait->peer, "127.") ||
			      text_starts_with(wait->peer, "[::1]") ||
			      text_starts_with(wait->peer, "[::ffff:127.");

	if (wait->task_name && wait->task_name[0] &&
	    !text_starts_with(wait->task_name, "swapper") &&
	    (wait->part == PART_LOCK || (wait->part == PART_NETWORK && is_local)))
		return;
	forget_waker(wait);
}
