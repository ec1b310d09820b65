#include "source/languages/starting.h"

#include <errno.h>

#include "base/duration.h"
#include "base/error.h"
#include "base/text.h"
#include "base/thread.h"
#include "kernel/futex.h"
#include "kernel/proc.h"

#define FIRST_PAUSE_NS (4 * NS_PER_MS)

struct runtime_wait {
	struct starting *all;
	struct starting_runtime one;
	char *path;
	pthread_t thread;
};

static int look(struct starting_runtime *one)
{
	struct language_reader reader = { proc_living_thread((pid_t)one->pid) };

	if (!language_reader_word(&reader, one->bias) && errno == EPERM)
		notice("cannot read %s's frames in process %u: permission denied (run as root, or "
		       "grant CAP_SYS_PTRACE)",
		       one->runtime.language->name, one->pid);
	if (reader.has_failed)
		return -ESRCH;

	const int result = one->runtime.language->read_runtime(&reader, one->bias, &one->runtime);

	one->runtime.is_known = result != -ENOTSUP;
	return one->runtime.is_known ? result : 0;
}

/* A program may load a runtime long before it starts it, so the looks grow rarer. */
static void *await(void *context)
{
	struct runtime_wait *wait = context;
	struct starting *all = wait->all;
	int result = -EAGAIN;

	for (uint64_t pause_ns = FIRST_PAUSE_NS; result == -EAGAIN;
	     pause_ns = MIN(pause_ns + pause_ns / 4, NS_PER_S)) {
		futex_wait_any(&(struct futex_watch){ &all->is_stopped, 0 }, 1, pause_ns);
		result = __atomic_load_n(&all->is_stopped, __ATOMIC_ACQUIRE) ? -ECANCELED
									     : look(&wait->one);
	}
	if (result == 0)
		all->has_started(all->context, &wait->one);
	return NULL;
}

static void free_wait(struct runtime_wait *wait)
{
	free(wait->path);
	free(wait);
}

bool starting_add(struct starting *all, struct starting_runtime *one)
{
	const int result = look(one);

	for (size_t i = all->waits.count; i-- > 0;)
		if (pthread_tryjoin_np(all->waits.items[i]->thread, NULL) == 0) {
			free_wait(all->waits.items[i]);
			all->waits.items[i] = all->waits.items[--all->waits.count];
		}
	if (result != -EAGAIN)
		return result == 0;

	struct runtime_wait *wait = memory_copy(
		&(struct runtime_wait){ all, *one, string_copy(one->path) }, sizeof(*wait));

	wait->one.path = wait->path;
	if (thread_start(&wait->thread, await, wait) == 0)
		ARRAY_PUSH(all->waits, wait);
	else
		free_wait(wait);
	return false;
}

void starting_stop(struct starting *all)
{
	__atomic_store_n(&all->is_stopped, 1, __ATOMIC_RELEASE);
	futex_wake(&all->is_stopped);
	ARRAY_EACH(wait, all->waits) {
		pthread_join((*wait)->thread, NULL);
		free_wait(*wait);
	}
	free(all->waits.items);
	all->waits.items = NULL;
	all->waits.count = all->waits.capacity = 0;
}
