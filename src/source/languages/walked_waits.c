#include "source/languages/walked_waits.h"

#include "base/duration.h"
#include "base/text.h"
#include "event/wait_cause.h"

/* The walker is attached after the task source, so on one tracepoint it runs just after that. */
#define BEHIND_NS (200 * NS_PER_US)

static struct event cause_at(enum wait_cause cause, uint32_t tid, uint64_t time_ns)
{
	return (struct event){
		cause == WAIT_RUNTIME_LOCK ? &schema_runtime_lock : &schema_wait_cause, time_ns,
		.tid = tid, EVENT_NO_CPU,
		.values = { value_of_text(wait_cause_names[cause]), value_of_text("") }
	};
}

/* Returns its kind; or NULL if the wait was no pause. */
static const char *pause_of(const struct named_walk *walk, const struct event *wait,
			    bool saw_collection)
{
	const struct value waker = wait->values[SCHED_WAKER_NAME];

	if (walk->flags & WALK_COLLECTS)
		return PAUSE_FOR_COLLECTION;
	if (!walk->language->pause_of || !walk->innermost_name)
		return NULL;

	SCOPED char *waker_name = string_format("%.*s", (int)waker.number, waker.text);

	return walk->language->pause_of(&(struct language_wait){
		walk->innermost_name, waker_name,
		(walk->flags & (WALK_IS_IN_RUNTIME | WALK_WAITS_FOR_LOCK)) == WALK_IS_IN_RUNTIME,
		saw_collection });
}

void walked_waits_add(struct stacks *stacks, const struct event_sink *sink, struct event *wait)
{
	struct walks *walks = stacks->walks;
	const uint64_t end_ns = wait->time_ns + wait->duration_ns;
	const struct named_walk *walk =
		walks_take(walks, WALK_WAKE, wait->tid, wait->time_ns, end_ns);
	const bool is_of_waker = walk && walk->other_tid == wait->values[SCHED_WAKER_TID].number,
		   saw_collection = is_of_waker && (walk->flags & WALK_COLLECTS);

	if (is_of_waker && walk->frames.count) {
		struct event woken = cause_at(WAIT_WOKEN, wait->tid, end_ns - 1);

		woken.stack = walks_stack(walks);
		event_sink_put(sink, &woken);
	}
	if (!(walk = walks_take(walks, WALK_WAIT, wait->tid, wait->time_ns, end_ns)))
		return;
	wait->stack = walks_stack(walks);
	if (walk->returns.count)
		stacks_add_returns_to(
			stacks, catalog_task(pipeline_catalog(sink->pipeline), wait->tid)->pid,
			named_walk_returns(walk, walk->frame_pointers.items[0]), wait);

	const char *pause = pause_of(walk, wait, saw_collection);

	if (pause) {
		struct event paused = cause_at(WAIT_PAUSED, wait->tid, end_ns - 1);

		paused.values[WAIT_CAUSE_SUBJECT] = value_of_text(pause);
		event_sink_put(sink, &paused);
	} else if (walk->flags & WALK_WAITS_FOR_LOCK) {
		struct event lock = cause_at(WAIT_RUNTIME_LOCK, wait->tid, end_ns - 1);

		lock.values[WAIT_CAUSE_SUBJECT] = value_of_text(walk->language->lock_name);
		lock.values[WAIT_CAUSE_HOLDER].number = walk->other_tid;
		event_sink_put(sink, &lock);
	}
}

void walked_waits_tell_send(struct walks *walks, const struct event_sink *sink, uint32_t tid,
			    uint64_t time_ns)
{
	if (!walks_take(walks, WALK_SEND, tid, time_ns, time_ns + BEHIND_NS))
		return;

	struct event sent = cause_at(WAIT_SENT, tid, time_ns);

	sent.stack = walks_stack(walks);
	event_sink_put(sink, &sent);
}
