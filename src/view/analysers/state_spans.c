#include "view/analysers/state_spans.h"

#include <inttypes.h>

#include "decode/event_subjects.h"

/* The first four are the same in a tracepoint and in the kernel's own word, which a wait has. */
enum {
	BIT_SLEEPING = 0x1,
	BIT_UNINTERRUPTIBLE = 0x2,
	BIT_STOPPED = 0x4,
	BIT_TRACED = 0x8,
	BITS_DEAD = 0x30,
	BIT_PARKED = 0x40,
	REPORTED_IDLE = 0x80,
	REPORTED_PREEMPTED = 0x100,
	OWN_NO_LOAD = 0x400
};

struct followed {
	struct state_span span; /* under way */
	struct buffer stack;
};

struct turn {
	struct state_spans *spans;
	struct analysis *analysis;
	span_listener *listener;
};

static enum task_state state_of_bits(uint64_t bits)
{
	if (!bits || bits == REPORTED_PREEMPTED || bits == SCHED_STATE_NEW)
		return STATE_READY;
	if (bits & BITS_DEAD)
		return STATE_UNKNOWN;
	if (bits & (REPORTED_IDLE | BIT_PARKED | OWN_NO_LOAD))
		return STATE_IDLE;
	return bits & BIT_SLEEPING  ? STATE_SLEEPING
	       : bits & BIT_TRACED  ? STATE_TRACED
	       : bits & BIT_STOPPED ? STATE_STOPPED
				    : STATE_UNINTERRUPTIBLE;
}

static void give(const struct turn *turn, const struct followed *task, uint64_t end_ns,
		 bool is_open)
{
	struct state_span span = task->span;

	if (span.state == STATE_UNKNOWN || span.start_ns < turn->spans->trusted_ns ||
	    !analysis_wants_cpu(turn->analysis, span.cpu) ||
	    !analysis_wants_task(turn->analysis, span.tid))
		return;
	span.end_ns = MAX(end_ns, span.start_ns);
	span.is_open = is_open;
	if (!span.name || !turn->analysis->options->sees_machine)
		span.name = analysis_task_name(turn->analysis, span.tid);
	if (span.state != STATE_RUNNING)
		span.stack = (struct value){ task->stack.size, (const char *)task->stack.data };
	turn->listener(turn->analysis, &span);
}

static void enter(struct followed *task, enum task_state state, uint64_t time_ns)
{
	task->span.state = state;
	task->span.start_ns = time_ns;
}

static void change(const struct turn *turn, struct followed *task, enum task_state state,
		   uint64_t time_ns)
{
	give(turn, task, time_ns, false);
	enter(task, state, time_ns);
}

/* A recording may leave a task out, as `weft trace` does itself, and then has only its arrivals. */
static bool is_left_out(const struct analysis *analysis, int64_t tid)
{
	return analysis->options->reads_file &&
	       !map_get(&feed_world(analysis->feed)->catalog->tasks_by_tid, (uint64_t)tid);
}

/* Returns NULL for such a task, and for the idle one. */
static struct followed *find(const struct turn *turn, int64_t tid)
{
	struct map *tasks = &turn->spans->tasks;
	struct followed *task = tid > 0 ? map_get(tasks, (uint64_t)tid) : NULL;

	if (task || tid <= 0 || is_left_out(turn->analysis, tid) ||
	    !analysis_has_room(turn->analysis, tasks->count, "tasks"))
		return task;
	task = map_ensure(tasks, (uint64_t)tid, sizeof(*task));
	task->span = (struct state_span){
		.tid = (uint32_t)tid, .cpu = EVENT_NO_CPU, .priority = -1, .state = STATE_UNKNOWN
	};
	return task;
}

static void free_task(void *task)
{
	if (task)
		buffer_free(&((struct followed *)task)->stack);
	free(task);
}

static void name(const struct turn *turn, struct followed *task, struct value text)
{
	if (text.text && (!task->span.name || !value_is(text, task->span.name)))
		task->span.name = analysis_keep_name(turn->analysis, text);
}

/* Some kernels leave switches out. The span that one would have ended has no length. */
static void drop_span(const struct turn *turn, struct followed *task)
{
	turn->spans->broken += task->span.state != STATE_UNKNOWN &&
			       analysis_wants_cpu(turn->analysis, task->span.cpu) &&
			       analysis_wants_task(turn->analysis, task->span.tid);
	task->span.state = STATE_UNKNOWN;
}

/* A task that another has replaced unseen is no longer running. */
static void note_runner(const struct turn *turn, int32_t cpu, uint32_t tid)
{
	if (cpu < 0 || cpu >= CPU_LIMIT || !turn->analysis->options->sees_machine)
		return;

	uint32_t *runner = &ARRAY_RESERVE(turn->spans->running, (size_t)cpu + 1)[cpu];
	struct followed *before = *runner != tid ? map_get(&turn->spans->tasks, *runner) : NULL;

	if (before && before->span.state == STATE_RUNNING && before->span.cpu == cpu)
		drop_span(turn, before);
	*runner = tid;
}

static void leave(const struct turn *turn, struct followed *task, const struct hit *hit)
{
	const enum task_state state =
		state_of_bits(analysis_number(turn->analysis, hit, ATTRIBUTE_NUM, 0));

	if (task->span.state != STATE_RUNNING || task->span.cpu != hit->event->cpu)
		drop_span(turn, task);
	task->span.cpu = hit->event->cpu;
	task->span.is_left_out |= !analysis_number(turn->analysis, hit, ATTRIBUTE_ROLE, 1);
	task->span.priority = (int32_t)analysis_number(turn->analysis, hit, ATTRIBUTE_SIZE,
						       (uint64_t)task->span.priority);
	change(turn, task, state, hit->time_ns);
	task->span.is_left_out = false;
	task->stack.size = 0;
	buffer_put(&task->stack, hit->event->stack.text, hit->event->stack.number);
	if (state == STATE_UNKNOWN)
		free_task(map_remove(&turn->spans->tasks, task->span.tid));
}

static void arrive(const struct turn *turn, struct followed *task, int32_t cpu, uint64_t time_ns)
{
	if (task->span.state == STATE_RUNNING)
		drop_span(turn, task);
	task->span.cpu = cpu;
	task->span.lacks_wakeup = task->span.state != STATE_READY;
	change(turn, task, STATE_RUNNING, time_ns);
	task->span.lacks_wakeup = false;
}

static void take_switch(const struct turn *turn, const struct hit *hit,
			const struct event_subjects *subjects)
{
	struct analysis *analysis = turn->analysis;
	const struct event *event = hit->event;
	struct followed *task = find(turn, event->tid);

	note_runner(turn, event->cpu, event->tid);
	if (task) {
		name(turn, task, subjects->ended_name);
		leave(turn, task, hit);
	}
	if (!analysis->options->sees_machine || !(task = find(turn, subjects->tasks[1])))
		return;
	note_runner(turn, event->cpu, task->span.tid);
	name(turn, task, analysis_value(analysis, hit, ATTRIBUTE_COMM));
	arrive(turn, task, event->cpu, hit->time_ns);
	task->span.priority = (int32_t)analysis_number(analysis, hit, ATTRIBUTE_PTR, 0);
	task->span.is_left_out = !analysis_number(analysis, hit, ATTRIBUTE_ROLE, 1);
}

static void take_wakeup(const struct turn *turn, const struct hit *hit, int64_t tid)
{
	struct followed *task = find(turn, tid);

	if (!task || task->span.state == STATE_RUNNING || task->span.state == STATE_READY)
		return;
	name(turn, task, analysis_value(turn->analysis, hit, ATTRIBUTE_COMM));
	change(turn, task, STATE_READY, hit->time_ns);
}

static void take_wait(const struct turn *turn, const struct event *wait)
{
	const struct value *values = wait->values;
	const uint64_t woken = values[SCHED_WOKEN_NS].number;
	const enum task_state state = state_of_bits(values[SCHED_STATE].number);
	const bool is_own = !(wait->flags & (EVENT_FOR_WEFT | EVENT_HELD)),
		   has_start = !(wait->flags & EVENT_UNSTARTED);
	struct followed *task = find(turn, wait->tid);

	if (!task)
		return;
	if (task->span.state == STATE_RUNNING && has_start)
		give(turn, task, wait->time_ns, false);
	task->span.cpu = wait->cpu;
	enter(task, is_own && has_start ? state : STATE_UNKNOWN, wait->time_ns);
	if (is_own && woken && task->span.state != STATE_READY)
		change(turn, task, STATE_READY, wait->time_ns + woken - 1);
	if (wait->flags & EVENT_UNFINISHED)
		return;
	task->span.priority = (int32_t)values[SCHED_PRIORITY].number;
	arrive(turn, task, (int32_t)values[SCHED_CPU_AFTER].number,
	       wait->time_ns + wait->duration_ns);
	task->stack.size = 0;
}

/* A task that was running from before the start is counted from here. */
static void take_sighting(const struct turn *turn, const struct hit *hit)
{
	struct followed *task = find(turn, hit->event->tid);

	if (task && hit->selected->of[ATTRIBUTE_NUM]) {
		leave(turn, task, hit);
	} else if (task && task->span.state == STATE_UNKNOWN) {
		note_runner(turn, hit->event->cpu, task->span.tid);
		arrive(turn, task, hit->event->cpu, hit->time_ns);
	}
}

void state_spans_take(struct state_spans *spans, struct analysis *analysis, const struct hit *hit,
		      span_listener *listener)
{
	const struct turn turn = { spans, analysis, listener };
	const bool sees_machine = analysis->options->sees_machine;

	if (hit->event->schema->class == EVENT_SCHED) {
		if (!sees_machine && event_is(hit->event, &schema_schedule))
			take_wait(&turn, hit->event);
		return;
	}

	const struct event_subjects subjects = event_subjects_of(&spans->matchers, hit->event);

	if (subjects.movement == MOVES_SWITCHED)
		take_switch(&turn, hit, &subjects);
	else if (subjects.movement == MOVES_NOTHING)
		take_sighting(&turn, hit);
	else if (sees_machine)
		take_wakeup(&turn, hit, subjects.tasks[1]);
}

void state_spans_list_open(struct state_spans *spans, struct analysis *analysis, bool is_last,
			   span_listener *listener)
{
	const struct turn turn = { spans, analysis, listener };

	MAP_EACH(const struct followed, task, spans->tasks)
		give(&turn, task, analysis->now_ns, true);
	if (is_last && spans->broken)
		notice("left out %" PRIu64 " stays on or off a CPU, which had no switch at one end",
		       spans->broken);
}

void state_spans_lose(struct state_spans *spans, const struct event *loss)
{
	spans->trusted_ns = MAX(spans->trusted_ns, analysis_end_of_loss(loss));
	map_free(&spans->tasks, free_task);
}

void state_spans_free(struct state_spans *spans)
{
	map_free(&spans->tasks, free_task);
	map_free(&spans->matchers, free);
	free(spans->running.items);
}
