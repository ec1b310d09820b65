#include "view/why/loop_ticks.h"

#include "base/duration.h"
#include "query/thread_waits.h"
#include "view/why/waits.h"

/* A shorter wait is for a lock that the loop held, and not for work. */
#define SHORTEST_IDLE_NS (10 * NS_PER_MS)

enum {
	TICK_LIMIT = 1024
};

/* When the loop last woke or started the thread that ended the wait; or UINT64_MAX. */
static uint64_t handed_over_ns(struct store_reader *reader, const struct explanation *out,
			       const struct evidence *wait)
{
	const struct task_chunks *worker = store_reader_task(reader, wait->tid);
	uint64_t found_ns = UINT64_MAX;

	if (!worker || worker->task->pid != out->task->pid)
		return found_ns;

	SCOPED const struct thread_waits waits =
		thread_waits_load(reader, worker, out->from_ns, wait->from_ns);

	ARRAY_EACH(own, waits.list)
		if (own->waker_tid == out->task->tid && own->woken_ns <= wait->from_ns &&
		    (found_ns == UINT64_MAX || own->woken_ns - own->start_ns > SHORTEST_IDLE_NS))
			found_ns = own->woken_ns;
	return found_ns;
}

static void join_since(struct loop_ticks *ticks, uint64_t since_ns, struct explanation *out,
		       struct evidence *wait)
{
	ARRAY_EACH(tick, ticks->list) {
		if (tick->to_ns <= since_ns) {
			explanation_add(out, tick);
			continue;
		}
		wait->ns += tick->ns;
		wait->waits += tick->waits;
		wait->from_ns = MIN(wait->from_ns, tick->from_ns);
		evidence_free(tick);
	}
	ticks->list.count = 0;
}

bool loop_ticks_take(struct loop_ticks *ticks, struct store_reader *reader, struct explanation *out,
		     struct evidence *wait)
{
	if (wait_is_tick(wait) && ticks->list.count < TICK_LIMIT) {
		ARRAY_PUSH(ticks->list, *wait);
		return true;
	}
	if (wait->is_idle && ticks->list.count)
		join_since(ticks,
			   wait->task_name && wait->tid ? handed_over_ns(reader, out, wait)
							: UINT64_MAX,
			   out, wait);
	return false;
}

void loop_ticks_finish(struct loop_ticks *ticks, struct explanation *out)
{
	ARRAY_EACH(tick, ticks->list)
		explanation_add(out, tick);
	free(ticks->list.items);
}
