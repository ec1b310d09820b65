#include "kernel/fragile_calls.h"

#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/map.h"
#include "event/clock.h"
#include "kernel/cut_call.h"
#include "kernel/finisher_machine.h"

#define PATIENCE_NS (2 * NS_PER_S)

enum {
	LOOK_INTERVAL_US = 500
};

static struct fragility judge(pid_t pid, pid_t tid, struct buffer *text)
{
	struct finisher_job call = { 0 };
	char *at;

	/* A thread that runs shows a word, and one that is blocked elsewhere shows -1. */
	if (file_load(text, "/proc/%d/syscall", tid) < 0 ||
	    (call.number = strtoull(buffer_string(text), &at, 10), *at != ' '))
		return (struct fragility){ 0 };
	for (size_t i = 0; i < COUNT_OF(call.args); i++)
		call.args[i] = strtoull(at, &at, 16);
	if (call.number == SYS_io_uring_enter && (call.args[3] & URING_REGISTERED_ARGUMENT))
		return (struct fragility){ "io_uring_enter with a registered timeout", true };
	strtoull(at, &at, 16); /* the stack pointer */

	const struct remote remote = { .pid = tid, .memory_fd = remote_open_memory(tid) };
	const bool can_return = remote.memory_fd < 0 ||
				finisher_can_return(&remote, strtoull(at, NULL, 16)),
		   would_restart = !can_return && cut_call_is_timed(&call, &remote);

	file_close(remote.memory_fd);
	return would_restart
		       ? (struct fragility){ TIMED_CALL_WITH_NO_REGISTER, true }
		       : cut_transfer_fragility(
				 &call, &(struct cut_thread){ .pid = pid, .tid = tid }, can_return);
}

bool fragile_calls_are_under_way(pid_t pid)
{
	struct pid_list threads = { 0 };
	struct buffer text = { 0 };
	bool is_so = false;

	proc_list_tasks(pid, &threads);
	ARRAY_EACH(tid, threads.pids)
		is_so = is_so || judge(pid, *tid, &text).call;
	free(threads.pids.items);
	buffer_free(&text);
	return is_so;
}

/* A timeout that has only just started loses nothing by starting again. */
static bool has_woken(struct map *switches_by_tid, pid_t tid)
{
	const uintptr_t before = (uintptr_t)map_get(switches_by_tid, (uint64_t)tid),
			now = sleep_note_take(tid).switches + 1;

	map_put(switches_by_tid, (uint64_t)tid, (void *)now);
	return before && before != now;
}

int fragile_calls_await(pid_t pid, void (*serve)(void *context), void *context, struct error *error)
{
	const uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
	SCOPED struct map switches_by_tid = { 0 };
	SCOPED struct pid_list threads = { 0 };
	SCOPED struct buffer text = { 0 };

	for (;;) {
		int result = 0;

		threads.pids.count = 0;
		proc_list_tasks(pid, &threads);
		ARRAY_EACH(tid, threads.pids) {
			const struct fragility found = judge(pid, *tid, &text);

			if (found.call && !(found.is_of_time && has_woken(&switches_by_tid, *tid)))
				result = error_set(
					error, EWOULDBLOCK,
					"thread %d is blocked in %s, which a stop would %s", *tid,
					found.call, found.is_of_time ? "prolong" : "cut short");
		}
		if (result == 0 || clock_now_ns() > deadline_ns)
			return result;
		if (serve)
			serve(context);
		usleep(LOOK_INTERVAL_US);
	}
}
