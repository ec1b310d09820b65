#include "view/why/goroutine_waits.h"

#include "base/text.h"
#include "event/goroutine.h"
#include "store/event_scan.h"
#include "view/why/waits.h"

enum {
	TELLING_WAITS = 16
};

/* Every wait and wake-up ends in the same few functions. */
static bool is_way_to_wait(const char *name)
{
	return text_starts_with(name, "runtime.") || strstr(name, ".runtime_") ||
	       strcmp(name, "time.Sleep") == 0;
}

static void trim(struct shown_stack *stack, const struct catalog *catalog)
{
	uint32_t count = 0;

	while (count + 2 < stack->count &&
	       is_way_to_wait(catalog->functions.items[stack->functions[count]].name))
		count++;
	memmove(stack->functions, stack->functions + count,
		(stack->count -= count) * sizeof(*stack->functions));
}

void goroutine_wait_judge(struct evidence *wait, const struct catalog *catalog,
			  const struct event *event, struct value subject)
{
	static const enum part parts[] = { PART_OTHER, PART_NETWORK, PART_SLEEP,
					   PART_LOCK,  PART_LOCK,    PART_LOCK };
	SCOPED char *text = value_escaped(event->values[GOROUTINE_WAIT_REASON]);
	const struct goroutine_reason *reason = goroutine_reason_of(text);

	trim(&wait->stack, catalog);
	trim(&wait->waker_stack, catalog);
	wait->part = parts[reason->kind];
	wait->is_for_task = reason->kind != REASON_MUTEX;
	wait->syscall = reason->kind == REASON_OTHER ? NULL : reason->shown;
	wait->remark = reason->kind == REASON_OTHER ? reason->shown : NULL;
	if (reason->kind == REASON_POLLER && subject.number)
		wait_judge_poll(wait, subject);
	/* The scheduler sends for a timer, and is no goroutine. */
	if (reason->kind == REASON_CHANNEL && !wait->tid && !(event->flags & EVENT_UNFINISHED)) {
		wait->part = PART_SLEEP;
		wait->remark = "until a timer";
	}
}

/* A worker of the collector waits for nothing but its next turn, and the collector's own locks. */
void goroutine_wait_name_collector(struct evidence *held, struct store_reader *reader)
{
	const struct task_chunks *holder = held->tid ? store_reader_task(reader, held->tid) : NULL;
	struct event_scan scan = { 0 };
	bool is_worker = false;

	if (holder)
		scan.chunks = chunk_range_of(holder, CHUNK_EVENTS, EVENT_SCHED);
	for (int i = 0; !is_worker && i < TELLING_WAITS && event_scan_next(&scan, reader); i++)
		is_worker = event_is_goroutine_wait(&scan.event) &&
			    value_is(scan.event.values[GOROUTINE_WAIT_REASON], "GC worker (idle)");
	event_scan_free(&scan);
	if (!is_worker)
		return;
	free(held->task_name);
	held->task_name = NULL;
	held->tid = 0;
	held->remark = "Go's garbage collector had the CPU";
}

void goroutine_wait_add_ready(struct explanation *out, const struct event *event,
			      struct evidence *held, uint64_t paused_ns)
{
	const uint64_t woken_ns = event->values[SCHED_WOKEN_NS].number, ns = held->ns;
	const double share = (double)ns / (double)MAX(event->duration_ns + 1 - MAX(woken_ns, 1), 1);
	const uint64_t pause_ns = MIN(ns, (uint64_t)((double)paused_ns * share));

	held->part = PART_RUNQUEUE;
	held->ns =
		MIN(ns - pause_ns, (uint64_t)((double)event->values[SCHED_HELD_NS].number * share));
	explanation_add(
		out,
		&(struct evidence){
			PART_OTHER, .ns = pause_ns, .waits = 1,
			.remark = "Go's runtime had paused all goroutines, as for a collection" });
	explanation_add(out,
			&(struct evidence){ PART_RUNQUEUE, .ns = ns - pause_ns - held->ns,
					    .waits = 1, .remark = "Go's scheduler had no free P" });
	explanation_add(out, held);
}

void goroutine_waits_blame_poller(struct explanation *out, uint64_t read_ns)
{
	ARRAY_EACH(wait, out->evidence) {
		if (wait->syscall != goroutine_reason_of(POLLER_REASON)->shown ||
		    wait->to_ns > read_ns)
			continue;

		const struct evidence late = {
			PART_RUNQUEUE,
			wait->key,
			wait->ns,
			wait->waits,
			wait->portion,
			wait->thread,
			.remark = "no thread was free for Go's network poller"
		};

		out->parts[wait->part] -= wait->ns;
		out->parts[late.part] += wait->ns;
		evidence_free(wait);
		*wait = late;
	}
}
