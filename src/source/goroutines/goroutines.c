#include "source/goroutines/goroutines.h"

#include "base/text.h"
#include "event/goroutine.h"
#include "event/wait_cause.h"
#include "source/stacks.h"

#define SHORTEST_TURN_NS NS_PER_MS

enum {
	STATE_ASLEEP = 1,
};

struct goroutine {
	uint32_t tid;	 /* or 0, until it first runs */
	uint32_t thread; /* that runs it; or 0 */
	uint64_t id;
	uint64_t back_ns; /* when it last came back from a wait of its thread's */
	uint64_t run_ns;  /* when its latest turn began */
	bool collects;	  /* it is a worker of the collector */
	bool is_of_timer; /* a timer has made it, and it has not yet waited */
	/* Of the wait that is under way, if it has a start. */
	uint64_t start_ns, woken_ns;
	uint64_t paused_ns; /* the process's, when it became ready */
	uint32_t state, waker_tid;
	char reason[GOROUTINE_REASON_BYTES + 1];
	struct buffer frames, waker_frames;
};

struct process {
	uint32_t pid;
	uint64_t since_ns;
	uint64_t pause_ns,
		paused_ns; /* the start of one that is under way; and the sum of the rest */
	struct {
		uint32_t tid;
		uint64_t start_ns, end_ns;
	} turn;		       /* the latest that was long */
	struct map goroutines; /* by address */
};

static uint64_t paused_until(const struct process *process, uint64_t time_ns)
{
	return process->paused_ns +
	       (process->pause_ns ? time_ns - MIN(time_ns, process->pause_ns) : 0);
}

static void give_track(struct goroutines *all, const struct process *process, struct goroutine *one,
		       uint64_t id)
{
	if (one->tid)
		return;

	struct goroutine_track *track = goroutine_tracks_find(all->tracks, process->pid, id);

	if (!track || track->has_waits)
		track = goroutine_tracks_add(all->tracks, all->sink->pipeline, process->pid, id);
	track->has_waits = true;
	one->id = id;
	one->tid = track->tid;
	all->probes->is_spent |= all->tracks->count >= GOROUTINE_TRACK_LIMIT;
}

static struct event event_at(const struct goroutines *all, const struct goroutine *one,
			     const struct schema *schema, uint64_t time_ns)
{
	return (struct event){ schema, time_ns + (uint64_t)all->clock_offset_ns, .tid = one->tid,
			       EVENT_NO_CPU };
}

static void put_with_stack(struct goroutines *all, uint32_t pid, const struct buffer *frames,
			   struct event *event)
{
	if (frames->size)
		stacks_add_returns_to(all->stacks, pid, cursor_over(frames->data, frames->size),
				      event);
	event_sink_put(all->sink, event);
}

static void tell_pause(const struct goroutines *all, const struct process *process,
		       const struct goroutine *one, uint64_t time_ns)
{
	const uint64_t paused_ns = paused_until(process, time_ns);
	struct event cause = event_at(all, one, &schema_wait_cause, time_ns - 1);

	cause.values[WAIT_CAUSE_KIND] = value_of_text(wait_cause_names[WAIT_PAUSED]);
	cause.values[WAIT_CAUSE_SUBJECT] = value_of_text("");
	cause.values[WAIT_CAUSE_NS].number = paused_ns - MIN(paused_ns, one->paused_ns);
	if (cause.values[WAIT_CAUSE_NS].number)
		event_sink_put(all->sink, &cause);
}

static void put_task(const struct goroutines *all, uint32_t tid, struct value *values)
{
	const struct task *task =
		tid ? map_get(&pipeline_catalog(all->sink->pipeline)->tasks_by_tid, tid) : NULL;

	values[0].number = tid;
	values[1] = value_of_text(task ? task->name : "");
}

/* A long turn that ended while it was ready has kept it waiting. */
static void put_holder(const struct goroutines *all, const struct process *process,
		       const struct goroutine *one, struct event *wait)
{
	const uint64_t from_ns = MAX(MAX(one->start_ns, one->woken_ns), process->turn.start_ns),
		       ns = process->turn.end_ns - MIN(from_ns, process->turn.end_ns);

	put_task(all, ns ? process->turn.tid : 0, &wait->values[SCHED_HOLDER_TID]);
	wait->values[SCHED_HELD_NS].number = ns;
}

static void end_wait(struct goroutines *all, const struct process *process, struct goroutine *one,
		     uint64_t time_ns, uint32_t flags)
{
	if (!one->start_ns || !one->tid || time_ns <= one->start_ns) {
		one->start_ns = 0;
		return;
	}

	struct event wait = event_at(all, one, &schema_goroutine_wait, one->start_ns),
		     woken = event_at(all, one, &schema_wait_cause, time_ns - 1);

	woken.values[WAIT_CAUSE_KIND] = value_of_text(wait_cause_names[WAIT_WOKEN]);
	woken.values[WAIT_CAUSE_SUBJECT] = value_of_text("");
	if (one->waker_tid && one->waker_frames.size)
		put_with_stack(all, process->pid, &one->waker_frames, &woken);
	tell_pause(all, process, one, time_ns);
	wait.duration_ns = time_ns - one->start_ns;
	wait.flags = flags;
	wait.values[SCHED_STATE].number = one->state;
	wait.values[SCHED_WOKEN_NS].number =
		one->woken_ns >= one->start_ns ? one->woken_ns - one->start_ns + 1 : 0;
	put_task(all, one->waker_tid, &wait.values[SCHED_WAKER_TID]);
	put_task(all, 0, &wait.values[SCHED_NEXT_TID]);
	put_holder(all, process, one, &wait);
	wait.values[GOROUTINE_WAIT_REASON] = value_of_text(one->reason);
	one->frames.size *= wait.duration_ns >= SHORTEST_WALKED_NS;
	put_with_stack(all, process->pid, &one->frames, &wait);
	one->start_ns = 0;
}

static void leave_thread(struct goroutines *all, struct goroutine *one)
{
	if (one->thread)
		map_remove(&all->threads, one->thread);
	one->thread = 0;
}

static void begin_wait(struct goroutines *all, struct goroutine *one, uint32_t state,
		       uint64_t time_ns)
{
	leave_thread(all, one);
	one->start_ns = MAX(time_ns, one->back_ns);
	one->state = state;
	one->woken_ns = one->waker_tid = 0;
	one->paused_ns = UINT64_MAX;
	one->frames.size = one->waker_frames.size = 0;
	one->reason[0] = 0;
}

/* The collector stops a goroutine with no change of status that the probe sees. */
static void run(struct goroutines *all, struct goroutine *one, uint32_t thread, uint64_t time_ns)
{
	struct goroutine *other = map_get(&all->threads, thread);

	if (other && other != one)
		begin_wait(all, other, SCHED_STATE_RUNNABLE, time_ns);
	leave_thread(all, one);
	one->run_ns = time_ns;
	map_put(&all->threads, one->thread = thread, one);
}

static void end(struct goroutines *all, const struct process *process, struct goroutine *one,
		uint64_t time_ns)
{
	struct goroutine_track *track =
		one->tid ? goroutine_tracks_find(all->tracks, process->pid, one->id) : NULL;

	if (track)
		track->end_ns = time_ns;
	end_wait(all, process, one, time_ns, EVENT_UNFINISHED);
	leave_thread(all, one);
	buffer_free(&one->frames);
	buffer_free(&one->waker_frames);
	free(one);
}

void goroutines_end_process(struct goroutines *all, uint32_t pid, uint64_t time_ns)
{
	struct process *process = all->processes.count ? map_remove(&all->processes, pid) : NULL;
	struct goroutine *one;

	if (!process)
		return;
	for (size_t at = 0; (one = map_next(&process->goroutines, &at));)
		end(all, process, one, time_ns);
	map_free(&process->goroutines, NULL);
	free(process);
}

static void end_all(struct goroutines *all, uint64_t time_ns)
{
	for (const struct process *process; (process = map_next(&all->processes, &(size_t){ 0 }));)
		goroutines_end_process(all, process->pid, time_ns);
}

void goroutines_advance(struct goroutines *all, uint64_t time_ns)
{
	if (all->probes && all->probes->off_ns > all->off_ns && time_ns >= all->probes->off_ns)
		end_all(all, all->off_ns = all->probes->off_ns);
}

static struct goroutine *goroutine_at(struct process *process, uint64_t address)
{
	return map_ensure(&process->goroutines, address, sizeof(struct goroutine));
}

/* The goroutine that makes the change, which may have run since before the probe was set. */
static const struct goroutine *actor_of(struct goroutines *all, struct process *process,
					const struct tasks_goroutine *record)
{
	if (!record->current || record->current == record->address)
		return NULL;

	struct goroutine *actor = goroutine_at(process, record->current);

	if (!actor->tid) {
		give_track(all, process, actor, record->current_id);
		run(all, actor, record->head.tid, record->head.start_ns);
	}
	return actor;
}

static void keep_frames(struct buffer *kept, struct cursor frames)
{
	kept->size = 0;
	buffer_put(kept, frames.at, cursor_left(&frames));
}

static void note_reason(struct goroutine *one, const struct tasks_goroutine *record)
{
	memcpy(one->reason, record->reason, sizeof(record->reason));
	one->collects |= text_starts_with(one->reason, "GC worker");
	one->is_of_timer = false;
}

/* Neither the collector's workers nor a goroutine that only passes on a timeout are worth
 * following. */
static void note_waker(struct goroutine *one, const struct goroutine *waker, uint64_t time_ns)
{
	if (waker && waker->collects && one->state == STATE_ASLEEP)
		strcpy(one->reason, COLLECTION_REASON);
	else if (waker && one->state == STATE_ASLEEP &&
		 (!waker->is_of_timer || time_ns > waker->run_ns + SHORTEST_TURN_NS))
		one->waker_tid = waker->tid;
}

/*
 * One that is met only now has waited since the probe was set. A timer fires only once a P is free,
 * so a sleeper is ready from when it was due.
 */
static void take_wake(struct goroutines *all, const struct process *process, struct goroutine *one,
		      const struct tasks_goroutine *record, struct cursor frames)
{
	const struct cursor own = cursor_take(&frames, record->own_frames * sizeof(uint64_t));

	if (!one->tid) {
		give_track(all, process, one, record->id);
		begin_wait(all, one, STATE_ASLEEP, process->since_ns);
		note_reason(one, record);
		keep_frames(&one->frames, own);
	} else if (!one->start_ns) {
		begin_wait(all, one, SCHED_STATE_RUNNABLE, record->head.start_ns);
	}
	one->woken_ns = goroutine_reason_of(one->reason)->kind == REASON_SLEEP &&
					record->due_ns > one->start_ns
				? MIN(record->due_ns, record->head.start_ns)
				: record->head.start_ns;
	keep_frames(&one->waker_frames, frames);
}

static void take_stop(struct goroutines *all, struct process *process, struct goroutine *one,
		      const struct tasks_goroutine *record, struct cursor frames)
{
	const uint64_t time_ns = record->head.start_ns;

	give_track(all, process, one, record->id);
	if (one->thread && time_ns > one->run_ns + SHORTEST_TURN_NS)
		process->turn = (__typeof__(process->turn)){ one->tid, one->run_ns, time_ns };
	begin_wait(all, one,
		   record->change == GOROUTINE_WAITS ? STATE_ASLEEP : SCHED_STATE_RUNNABLE,
		   time_ns);
	note_reason(one, record);
	keep_frames(&one->frames, frames);
}

static void take_change(struct goroutines *all, struct process *process,
			const struct tasks_goroutine *record, struct cursor frames)
{
	const uint64_t time_ns = record->head.start_ns;
	const struct goroutine *actor = actor_of(all, process, record);

	/* A coroutine ends unseen, and its memory is used again. */
	if (record->change == GOROUTINE_MADE && map_get(&process->goroutines, record->address))
		end(all, process, map_remove(&process->goroutines, record->address), time_ns);

	struct goroutine *one = goroutine_at(process, record->address);

	if (record->change == GOROUTINE_MADE) {
		begin_wait(all, one, SCHED_STATE_NEW, time_ns);
		one->woken_ns = time_ns;
		one->waker_tid = actor ? actor->tid : 0;
		one->is_of_timer = !actor;
	} else if (record->change == GOROUTINE_WOKEN) {
		take_wake(all, process, one, record, frames);
		note_waker(one, actor, time_ns);
	} else if (record->change == GOROUTINE_RUNS) {
		give_track(all, process, one, record->id);
		end_wait(all, process, one, time_ns, 0);
		run(all, one, record->head.tid, time_ns);
	} else if (record->change == GOROUTINE_ENDS) {
		struct event exit = event_at(all, one, &schema_task_exit, time_ns);

		if (one->tid)
			event_sink_put(all->sink, &exit);
		end(all, process, map_remove(&process->goroutines, record->address), time_ns);
	} else {
		take_stop(all, process, one, record, frames);
	}
	if (record->change != GOROUTINE_ENDS && record->change != GOROUTINE_WAITS &&
	    one->paused_ns == UINT64_MAX)
		one->paused_ns = paused_until(process, time_ns);
}

void goroutines_take(struct goroutines *all, const struct tasks_goroutine *record, size_t size)
{
	const struct process *known = map_get(&all->processes, record->pid);

	if (record->since_ns < all->off_ns)
		return;
	if (known && known->since_ns < record->since_ns)
		goroutines_end_process(all, record->pid, record->since_ns);
	if (record->lost != all->lost)
		end_all(all, record->head.start_ns);

	struct process *process = map_ensure(&all->processes, record->pid, sizeof(*process));

	if (!process->pid) {
		/* No mappings are followed for stacks that are all in the program's own file. */
		address_spaces_glimpse(all->stacks->spaces, record->pid);
		address_spaces_adopt(all->stacks->spaces, record->pid);
		*process = (struct process){ record->pid, record->lost != all->lost
								  ? record->head.start_ns
								  : record->since_ns };
	}
	all->lost = record->lost;
	if (record->change < GOROUTINES_PAUSE) {
		take_change(all, process, record, cursor_over(record + 1, size - sizeof(*record)));
		return;
	}
	process->paused_ns = paused_until(process, record->head.start_ns);
	process->pause_ns = record->change == GOROUTINES_PAUSE ? record->head.start_ns : 0;
}

uint32_t goroutines_task(const struct goroutines *all, uint32_t tid)
{
	const struct goroutine *one = all->threads.count ? map_get(&all->threads, tid) : NULL;

	return one ? one->tid : tid;
}

uint32_t goroutines_share_wait(struct goroutines *all, const struct tasks_off_cpu *wait)
{
	struct goroutine *one = all->threads.count ? map_get(&all->threads, wait->head.tid) : NULL;

	if (!one)
		return 0;
	one->back_ns = wait->head.end_ns;
	/* A syscall that blocks gives its P away. */
	if (wait->state != SCHED_STATE_RUNNABLE)
		one->run_ns = one->back_ns;
	return one->tid;
}

uint32_t goroutines_task_of_id(const struct goroutines *all, uint32_t pid, uint32_t id,
			       uint64_t time_ns)
{
	const struct goroutine_track *track = goroutine_tracks_find(all->tracks, pid, id);

	return track && (!track->end_ns || time_ns < track->end_ns + (uint64_t)all->clock_offset_ns)
		       ? track->tid
		       : 0;
}

void goroutines_finish(struct goroutines *all, uint64_t time_ns)
{
	goroutines_advance(all, time_ns);
	end_all(all, time_ns);
}

void goroutines_free(struct goroutines *all)
{
	map_free(&all->processes, NULL);
	map_free(&all->threads, NULL);
}
