#include "kernel/futex.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/duration.h"
#include "event/clock.h"

static struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };
}

void futex_wake(const uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void futex_wait_any(const struct futex_watch *watches, size_t count, uint64_t timeout_ns)
{
	struct futex_waitv waiters[FUTEX_WAITV_MAX];
	/* Words that cannot be watched are polled. */
	const uint64_t poll_ns = MIN(timeout_ns, NS_PER_MS);
	const struct timespec deadline =
		timespec_of(clock_now_ns() + (count > FUTEX_WAITV_MAX ? poll_ns : timeout_ns));
	const struct timespec poll = timespec_of(poll_ns);

	count = MIN(count, FUTEX_WAITV_MAX);
	for (size_t i = 0; i < count; i++)
		waiters[i] = (struct futex_waitv){ .val = watches[i].expected,
						   .uaddr = (uintptr_t)watches[i].word,
						   .flags = FUTEX_32 };
	if (syscall(SYS_futex_waitv, waiters, count, 0, &deadline, CLOCK_MONOTONIC) < 0 &&
	    (errno == ENOSYS || errno == EPERM))
		syscall(SYS_futex, watches[count - 1].word, FUTEX_WAIT, watches[count - 1].expected,
			&poll, NULL, 0);
}
