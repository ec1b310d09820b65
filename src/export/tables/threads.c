/* The tables of threads and of their states. */
#include <stdlib.h>

#include "base/text.h"
#include "export/tables/table.h"
#include "store/event_scan.h"

static bool next_thread(struct table_cursor *cursor)
{
	const struct task_chunks *chunks;

	while ((chunks = table_next_task(cursor)) && !chunks->task->tid)
		continue;
	if (!chunks)
		return false;
	free(cursor->state);
	cursor->name = cursor->state = text_escaped(chunks->task->name);
	cursor->ts = MAX(chunks->first_ns, cursor->reading->rules.from_ns);
	cursor->dur = chunks->last_ns - cursor->ts;
	return true;
}

static struct cell thread_cell(struct table_cursor *cursor, size_t column)
{
	(void)column;
	return cell_of_integer(cursor->task->parent_pid, cursor->task->parent_pid);
}

const struct table table_threads = {
	"threads", "each thread, from the first that was seen of it to the last",
	(const struct column[]){ { "parent_pid", COLUMN_INTEGER, "" }, { 0 } }, .next = next_thread,
	thread_cell
};

/* An event is a time off the CPU, and gives a row for each of these that took any time. */
enum phase {
	PHASE_RUNNING,
	PHASE_BLOCKED,
	PHASE_RUNNABLE
};

struct states {
	const struct task_chunks *chunks;
	struct event_scan scan;
	enum phase phase;
	uint64_t running_ns; /* since when; 0 if that is not known */
	int64_t cpu;
	bool reaches_end; /* the chunks include the task's last */
};

static void open_states(struct table_cursor *cursor)
{
	cursor->state =
		memory_copy(&(struct states){ .phase = PHASE_RUNNABLE }, sizeof(struct states));
}

static bool spans_gap(struct kept_spans windows, uint64_t from_ns, uint64_t to_ns)
{
	for (size_t i = 0; i < windows.count; i++)
		if (windows.items[i].from_ns <= from_ns && to_ns <= windows.items[i].to_ns)
			return false;
	return windows.count;
}

static bool set_row(struct table_cursor *cursor, const char *state, uint64_t from_ns,
		    uint64_t to_ns)
{
	cursor->name = state;
	cursor->ts = from_ns;
	cursor->dur = to_ns - from_ns;
	return from_ns && from_ns < to_ns;
}

static bool set_running(struct table_cursor *cursor, uint64_t from_ns, uint64_t to_ns)
{
	return set_row(cursor, "running", from_ns, to_ns) &&
	       !spans_gap(catalog_windows(cursor->reading->labels.catalog, cursor->task->tid),
			  from_ns, to_ns);
}

static bool set_waiting(struct table_cursor *cursor, struct states *states)
{
	const struct event *event = &states->scan.event;
	const uint64_t state = event->values[SCHED_STATE].number,
		       woken_ns = event->values[SCHED_WOKEN_NS].number,
		       end_ns = event->time_ns + event->duration_ns;
	const uint64_t ready_ns = state == SCHED_STATE_RUNNABLE ? event->time_ns
				  : woken_ns ? MIN(event->time_ns + woken_ns - 1, end_ns)
					     : end_ns;

	states->running_ns = event->flags & EVENT_UNFINISHED ? 0 : end_ns;
	states->cpu = (int64_t)event->values[SCHED_CPU_AFTER].number;
	if (event_is_wait_for_weft(event))
		return false;
	if (states->phase == PHASE_RUNNABLE)
		return set_row(cursor, "runnable", ready_ns, end_ns);
	return set_row(cursor,
		       state & SCHED_STATE_STOPPED	     ? "stopped"
		       : state & SCHED_STATE_UNINTERRUPTIBLE ? "uninterruptible"
							     : "sleeping",
		       event->time_ns, ready_ns);
}

static bool next_task(struct table_cursor *cursor, struct states *states)
{
	if ((cursor->reading->rules.hidden_classes >> EVENT_SCHED & 1) ||
	    !(states->chunks = table_next_task(cursor)))
		return false;
	const struct chunk_range all = chunk_range_of(states->chunks, CHUNK_EVENTS, EVENT_SCHED);

	states->scan.chunks = chunk_range_around(all, cursor->query.from_ns, cursor->query.to_ns);
	states->running_ns = all.first < all.end && states->scan.chunks.first == all.first
				     ? states->chunks->first_ns
				     : 0;
	states->reaches_end = states->scan.chunks.end == all.end;
	return true;
}

static bool next_state(struct table_cursor *cursor)
{
	struct states *states = cursor->state;
	const struct event *event = &states->scan.event;

	for (;;) {
		if (states->phase != PHASE_RUNNABLE) {
			states->phase++;
			if (set_waiting(cursor, states))
				return true;
		} else if (event_scan_next(&states->scan, cursor->reading->reader)) {
			if (!event_is(event, &schema_schedule))
				continue;
			states->phase = PHASE_RUNNING;
			states->cpu = event->cpu;
			if (!event_is_wait_for_weft(event) &&
			    set_running(cursor, states->running_ns, event->time_ns))
				return true;
		} else if (states->reaches_end) {
			states->reaches_end = false;
			if (set_running(cursor, states->running_ns, states->chunks->last_ns))
				return true;
		} else if (!next_task(cursor, states)) {
			return false;
		}
	}
}

enum {
	STATE,
	CPU,
	WAKER_TID,
	WAKER_COMM,
	HOLDER_TID,
	HOLDER_COMM
};

static struct cell state_cell(struct table_cursor *cursor, size_t column)
{
	const struct states *states = cursor->state;
	const struct value *values = states->scan.event.values;
	const bool is_running = strcmp(cursor->name, "running") == 0,
		   is_of_waker = column <= WAKER_COMM;
	const size_t tid_field = is_of_waker ? SCHED_WAKER_TID : SCHED_HOLDER_TID;

	if (column == STATE)
		return cell_of_word(cursor->name);
	if (column == CPU)
		return cell_of_integer((uint64_t)states->cpu,
				       (is_running || states->phase == PHASE_RUNNABLE) &&
					       states->cpu >= 0);
	if (is_running || is_of_waker != (states->phase == PHASE_BLOCKED) ||
	    !values[tid_field + 1].number)
		return cell_of_word(NULL);
	return column == WAKER_TID || column == HOLDER_TID
		       ? cell_of_integer(values[tid_field].number, true)
		       : cell_of_text(cursor, values[tid_field + 1]);
}

static void close_states(struct table_cursor *cursor)
{
	event_scan_free(&((struct states *)cursor->state)->scan);
}

const struct table table_thread_states = {
	"thread_states",
	"the life of each thread, cut where its state changes; name is the state",
	(const struct column[]){
		{ "state", COLUMN_TEXT, "running, runnable, sleeping, uninterruptible or stopped" },
		{ "cpu", COLUMN_INTEGER, "that it ran on, or got" },
		{ "waker_tid", COLUMN_INTEGER,
		  "the task that ended a sleep; null for a timer or a device" },
		{ "waker_comm", COLUMN_TEXT, "" },
		{ "holder_tid", COLUMN_INTEGER,
		  "the task that had its CPU longest while it was runnable" },
		{ "holder_comm", COLUMN_TEXT, "" },
		{ 0 } },
	open_states,
	next_state,
	state_cell,
	close_states
};
