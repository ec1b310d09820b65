#include "query/thread_waits.h"

#include "store/event_scan.h"

static struct event_scan scan_of(const struct task_chunks *chunks, uint32_t class, uint64_t from_ns,
				 uint64_t to_ns)
{
	return (struct event_scan){ chunk_range_within(chunk_range_of(chunks, CHUNK_EVENTS, class),
						       from_ns, to_ns) };
}

struct thread_waits thread_waits_load(struct store_reader *reader, const struct task_chunks *chunks,
				      uint64_t from_ns, uint64_t to_ns)
{
	struct event_scan scan = scan_of(chunks, EVENT_SCHED, from_ns, to_ns);
	const struct event *event = &scan.event;
	struct thread_waits waits = { 0 };

	while (event_scan_next(&scan, reader) && event->time_ns <= to_ns) {
		const uint64_t end_ns = event->time_ns + event->duration_ns,
			       woken_ns = event->values[SCHED_WOKEN_NS].number;

		if (!event_is(event, &schema_schedule) || end_ns < from_ns ||
		    event->values[SCHED_STATE].number == SCHED_STATE_RUNNABLE ||
		    (event->flags & (EVENT_FOR_WEFT | EVENT_HELD)))
			continue;
		ARRAY_PUSH(waits.list,
			   (struct thread_wait){
				   event->time_ns,
				   woken_ns ? MIN(event->time_ns + woken_ns - 1, end_ns) : end_ns,
				   end_ns, (uint32_t)event->values[SCHED_WAKER_TID].number,
				   (uint16_t)event->values[SCHED_STATE].number });
	}
	event_scan_free(&scan);
	return waits;
}

void thread_waits_find_polls(struct thread_waits *waits, struct store_reader *reader,
			     const struct task_chunks *chunks)
{
	if (!waits->list.count)
		return;

	struct thread_wait *wait = waits->list.items, *const end = wait + waits->list.count;
	struct event_scan scan = scan_of(chunks, EVENT_SYSCALL, wait->start_ns, end[-1].end_ns);
	const struct event *event = &scan.event;

	while (wait < end && event_scan_next(&scan, reader))
		for (; wait < end && wait->start_ns < event->time_ns + event->duration_ns; wait++)
			wait->is_in_poll = wait->end_ns > event->time_ns &&
					   (event->schema->traits & TRAIT_POLL);
	event_scan_free(&scan);
}
