#include "view/why/off_cpu.h"

#include <errno.h>

#include "base/duration.h"
#include "base/text.h"
#include "decode/syscall_event.h"
#include "event/goroutine.h"
#include "language/language.h"
#include "view/why/goroutine_waits.h"
#include "view/why/language_stacks.h"
#include "view/why/waits.h"

/* A thread that waits again this soon, in the same place, had only been disturbed. */
#define RESUMED_NS (100 * NS_PER_MS)
#define RETRIED_NS NS_PER_MS

static const char *syscall_name_of(const struct off_cpu *off_cpu)
{
	const struct schema *schema = off_cpu->syscall ? off_cpu->syscall->schema : NULL;

	if (schema && (schema->traits & TRAIT_RESTART) && off_cpu->restarted)
		return off_cpu->restarted;
	return schema ? off_cpu->explainer->schema_names[schema->id] : NULL;
}

static void add_cut_short(struct off_cpu *off_cpu)
{
	if (off_cpu->cut_short.ns)
		explanation_add(off_cpu->out, &off_cpu->cut_short);
	off_cpu->cut_short = (struct evidence){ 0 };
}

/* The budget may have dropped some of the functions in between. */
static bool is_same_place(const struct catalog *catalog, const struct shown_stack *before,
			  const struct shown_stack *after)
{
	uint32_t same = 0;

	for (uint32_t i = 0; i < before->count; i++)
		if (same < after->count && before->functions[i] == after->functions[same])
			same++;
		else if (!catalog->functions.items[before->functions[i]].dropped_ns)
			return false;
	return same == after->count || before->count == SHOWN_STACK_LIMIT;
}

static bool goes_on_with(const struct off_cpu *off_cpu, const struct evidence *wait)
{
	const struct evidence *before = &off_cpu->cut_short;

	return before->ns && wait->from_ns < off_cpu->cut_ns + RESUMED_NS &&
	       before->syscall == wait->syscall &&
	       is_same_place(off_cpu->explainer->reading->labels.catalog, &before->stack,
			     &wait->stack);
}

/* What a signal sets off may need a lock of its own, before the first wait goes on. */
static bool is_within_signal(const struct off_cpu *off_cpu, const struct evidence *wait)
{
	return off_cpu->cut_short.ns && wait->part == PART_LOCK &&
	       wait->syscall != off_cpu->cut_short.syscall &&
	       wait->to_ns < off_cpu->cut_ns + RESUMED_NS;
}

static bool is_of_own_process(const struct off_cpu *off_cpu, uint32_t tid)
{
	const struct task_chunks *chunks =
		tid ? store_reader_task(off_cpu->explainer->reading->reader, tid) : NULL;

	return chunks && chunks->task->pid == off_cpu->out->task->pid;
}

/* A signal, such as PostgreSQL's check for deadlocks, splits one wait for a lock into two. */
static void add_wait(struct off_cpu *off_cpu, struct evidence *wait)
{
	struct explanation *out = off_cpu->out;
	const struct evidence *before = &off_cpu->cut_short;

	wait_judge_waker(wait, is_of_own_process(off_cpu, wait->tid));
	awaited_replies_judge(&off_cpu->replies, off_cpu->explainer->reading->reader, out, wait);
	if (wait->part != PART_NETWORK)
		wait->retransmits = 0;
	if (wait->part == PART_OTHER && !wait->remark &&
	    wait->ns > (out->to_ns - out->from_ns) / 100)
		out->doubts |= explainer_has(off_cpu->explainer, out->task->tid, EVENT_SYSCALL)
				       ? DOUBT_UNKNOWN_WAIT
				       : DOUBT_NO_SYSCALLS;
	if (is_within_signal(off_cpu, wait)) {
		off_cpu->cut_ns = wait->to_ns;
		explanation_add(out, wait);
		return;
	}
	if (goes_on_with(off_cpu, wait) && wait_goes_on(before, wait)) {
		wait->ns += before->ns;
		wait->waits += before->waits;
		wait->from_ns = before->from_ns;
		evidence_free(&off_cpu->cut_short);
		off_cpu->cut_short.ns = 0;
	}
	add_cut_short(off_cpu);
	off_cpu->cut_ns = wait->to_ns;
	if (loop_ticks_take(&off_cpu->ticks, off_cpu->explainer->reading->reader, out, wait))
		return;
	if (wait_may_go_on(wait))
		off_cpu->cut_short = *wait;
	else
		explanation_add(out, wait);
}

static void settle_polls(struct off_cpu *off_cpu, struct value subject)
{
	ARRAY_EACH(poll, off_cpu->polls) {
		wait_judge_poll(poll, subject);
		add_wait(off_cpu, poll);
	}
	off_cpu->polls.count = 0;
}

static struct evidence wait_between(const struct off_cpu *off_cpu, uint64_t from_ns, uint64_t to_ns,
				    struct value tid, struct value name)
{
	struct evidence wait = { .waits = 1, .tid = (uint32_t)tid.number };

	wait.ns = stretches_cover_ns(off_cpu->stretches, from_ns, to_ns);
	wait.from_ns = MAX(from_ns, off_cpu->out->from_ns);
	wait.to_ns = MAX(MIN(to_ns, off_cpu->out->to_ns), wait.from_ns);
	wait.task_name = name.number && wait.ns ? value_escaped(name) : NULL;
	return wait;
}

/* A task that was moved to another CPU waited behind the one that displaced it. */
static void add_ready(struct off_cpu *off_cpu, const struct event *event, uint64_t ready_ns,
		      uint64_t end_ns)
{
	const struct value *values = event->values;
	const bool was_moved = !event_is_goroutine_wait(event) &&
			       values[SCHED_STATE].number == SCHED_STATE_RUNNABLE &&
			       values[SCHED_CPU_AFTER].number != (uint64_t)event->cpu;
	const size_t holder = was_moved ? SCHED_NEXT_TID : SCHED_HOLDER_TID;
	struct evidence held =
		wait_between(off_cpu, ready_ns, end_ns, values[holder], values[holder + 1]);

	if (!held.ns)
		return;
	if (event_is_goroutine_wait(event)) {
		goroutine_wait_name_collector(&held, off_cpu->explainer->reading->reader);
		goroutine_wait_add_ready(off_cpu->out, event, &held, off_cpu->causes.throttled_ns);
		return;
	}

	const double share = (double)held.ns / (double)(end_ns - ready_ns);
	const uint64_t throttled_ns = MIN(held.ns,
					  (uint64_t)((double)off_cpu->causes.throttled_ns * share)),
		       rest_ns = held.ns - throttled_ns;

	held.part = PART_RUNQUEUE;
	held.ns = was_moved
			  ? rest_ns
			  : MIN(rest_ns, (uint64_t)((double)values[SCHED_HELD_NS].number * share));
	explanation_add(off_cpu->out,
			&(struct evidence){ PART_RUNQUEUE, .ns = rest_ns - held.ns,
					    .waits = rest_ns > held.ns,
					    .remark = held.ns ? "other tasks had the CPU" : NULL });
	explanation_add(off_cpu->out,
			&(struct evidence){ PART_RUNQUEUE, .ns = throttled_ns,
					    .waits = throttled_ns > 0,
					    .remark = "throttled by its cgroup's CPU limit" });
	explanation_add(off_cpu->out, &held);
}

static void add_lock_wait(struct off_cpu *off_cpu, uint32_t holder_tid)
{
	struct evidence *wait = &off_cpu->lock_wait;
	const struct task_chunks *holder =
		holder_tid && holder_tid != off_cpu->out->task->tid
			? store_reader_task(off_cpu->explainer->reading->reader, holder_tid)
			: NULL;

	if (!wait->ns)
		return;
	free(wait->task_name);
	wait->tid = holder ? holder_tid : 0;
	wait->task_name = holder ? text_escaped(holder->task->name) : NULL;
	explanation_add(off_cpu->out, wait);
	*wait = (struct evidence){ 0 };
}

/*
 * The lock may change hands during a wait, and the thread that has it at the end has kept the
 * waiter out. That thread wakes it. If the wait times out instead, the next one tells who that was.
 */
static void take_lock_wait(struct off_cpu *off_cpu, struct evidence *wait)
{
	const uint32_t waker_tid = wait->tid, holder_tid = off_cpu->causes.holder_tid;
	const bool goes_on = holder_tid && wait->from_ns < off_cpu->lock_wait.to_ns + RETRIED_NS;

	add_lock_wait(off_cpu, goes_on ? holder_tid : off_cpu->lock_wait.tid);
	wait->part = PART_LOCK;
	wait->lock = off_cpu->causes.lock->lock_name;
	wait->is_only_lock = off_cpu->causes.lock->has_one_lock;
	wait->tid = holder_tid;
	ARRAY_EACH(stretch, off_cpu->stretches->list)
		stretches_add(&wait->held, MAX(stretch->from_ns, wait->from_ns),
			      MIN(stretch->to_ns, wait->to_ns));
	off_cpu->lock_wait = *wait;
	if (is_of_own_process(off_cpu, waker_tid))
		add_lock_wait(off_cpu, waker_tid);
}

static void end_wait(struct off_cpu *off_cpu, const struct event *event, const struct step *step,
		     const struct shown_stack *stack)
{
	const struct time_model *model = &off_cpu->explainer->reading->model;

	if ((!off_cpu->syscall && model->is_on && event_is_wait_for_recorder(event)) ||
	    (model->is_on && (event->flags & (EVENT_FOR_WEFT | EVENT_HELD)))) {
		off_cpu->weft_ns +=
			stretches_cover_ns(off_cpu->stretches, step->start_ns, step->time_ns);
		return;
	}

	const struct value *values = event->values;
	const uint64_t state = values[SCHED_STATE].number, woken_ns = values[SCHED_WOKEN_NS].number;
	const uint64_t ready_ns =
		state == SCHED_STATE_RUNNABLE || state == SCHED_STATE_NEW ? step->start_ns
		: woken_ns ? MIN(MAX(event->time_ns + woken_ns - 1, step->start_ns), step->time_ns)
			   : step->time_ns;
	struct evidence wait = wait_between(off_cpu, step->start_ns, ready_ns,
					    values[SCHED_WAKER_TID], values[SCHED_WAKER_NAME]);
	const struct buffer *ready = &off_cpu->causes.ready;

	add_ready(off_cpu, event, ready_ns, step->time_ns);
	if (!wait.ns)
		return;
	wait.stack = language_stack_of(off_cpu->explainer->reading->labels.catalog, event);
	wait.stack = wait.stack.count ? wait.stack : *stack;
	if (off_cpu->causes.pause) {
		explanation_add(off_cpu->out,
				&(struct evidence){ PART_OTHER, .ns = wait.ns, .waits = 1,
						    .remark = off_cpu->causes.pause,
						    .from_ns = wait.from_ns, .to_ns = wait.to_ns,
						    .stack = wait.stack });
		evidence_free(&wait);
		return;
	}
	if (off_cpu->causes.lock) {
		take_lock_wait(off_cpu, &wait);
		return;
	}
	wait.waker_stack = off_cpu->causes.waker_stack;

	const bool follows = event->time_ns < off_cpu->refused_ns + RETRIED_NS;
	const struct value refused = { follows ? off_cpu->refused.size : 0,
				       (const char *)off_cpu->refused.data };

	if (event_is_goroutine_wait(event)) {
		goroutine_wait_judge(&wait, off_cpu->explainer->reading->labels.catalog, event,
				     refused);
		add_wait(off_cpu, &wait);
		return;
	}
	wait.syscall = syscall_name_of(off_cpu);
	wait.device = off_cpu->disk.device;
	wait.requests = off_cpu->disk.requests;
	wait.request_bytes = off_cpu->disk.request_bytes;
	wait.retransmits = off_cpu->causes.retransmits;
	off_cpu->disk = (struct evidence){ 0 };
	if (wait_judge(&wait, off_cpu->syscall, event, off_cpu->causes.of_sleep,
		       off_cpu->explainer->recorder_tid)) {
		if (!task_is_goroutine(event->tid))
			wait_judge_retry(&wait, refused);
		add_wait(off_cpu, &wait);
		return;
	}
	ARRAY_PUSH(off_cpu->polls, wait);
	if (ready->size)
		settle_polls(off_cpu, (struct value){ ready->size, (const char *)ready->data });
}

static void add_disk_request(struct off_cpu *off_cpu, const struct event *event)
{
	const struct event *syscall = off_cpu->syscall;

	/* One that was made before the syscall is not what it waits for, unless it collects such.
	 */
	if (syscall ? event->time_ns - event->values[DISK_TOTAL_NS].number < syscall->time_ns &&
			      !(syscall->schema->traits & TRAIT_ASYNC_IO)
		    : !off_cpu->wait || !(off_cpu->wait->values[SCHED_STATE].number &
					  SCHED_STATE_UNINTERRUPTIBLE))
		return;
	if (!off_cpu->disk.device)
		off_cpu->disk.device = value_escaped(event->values[DISK_DEVICE]);
	off_cpu->disk.requests++;
	off_cpu->disk.request_bytes += event->values[DISK_BYTES].number;
}

static void take_lock(struct off_cpu *off_cpu, const struct event *event)
{
	for (size_t i = 0; i < LANGUAGE_COUNT && event_is(event, &schema_runtime_lock); i++)
		if (languages[i]->lock_name &&
		    value_is(event->values[WAIT_CAUSE_SUBJECT], languages[i]->lock_name))
			off_cpu->causes.lock = languages[i];
	off_cpu->causes.holder_tid = (uint32_t)event->values[WAIT_CAUSE_HOLDER].number;
}

static void take_cause(struct off_cpu *off_cpu, const struct event *event, enum wait_cause cause)
{
	const struct value subject = event->values[WAIT_CAUSE_SUBJECT];

	if (cause == WAIT_READY && !off_cpu->wait)
		settle_polls(off_cpu, subject);
	else if (cause == WAIT_READY)
		buffer_put(&off_cpu->causes.ready, subject.text, subject.number);
	else if (cause == WAIT_RETRANSMIT)
		off_cpu->causes.retransmits++;
	else if (cause == WAIT_PAUSED && subject.number)
		off_cpu->causes.pause = value_is(subject, PAUSE_FOR_COLLECTION)
						? "paused for garbage collection"
						: "paused at a safepoint of the JVM";
	else if (cause == WAIT_THROTTLED || cause == WAIT_PAUSED)
		off_cpu->causes.throttled_ns = event->values[WAIT_CAUSE_NS].number;
	else if (cause == WAIT_RUNTIME_LOCK)
		take_lock(off_cpu, event);
	else if (cause == WAIT_WOKEN)
		off_cpu->causes.waker_stack =
			language_stack_of(off_cpu->explainer->reading->labels.catalog, event);
	else if (cause != WAIT_SENT)
		off_cpu->causes.of_sleep = cause;
}

static void note_refusal(struct off_cpu *off_cpu, const struct event *syscall)
{
	const uint32_t count = syscall->schema->field_count;
	const int64_t result = count ? (int64_t)syscall->values[count - 1].number : 0;
	const bool is_of_lock = (syscall->schema->traits & (TRAIT_LOCK | TRAIT_TASK_WAIT)) &&
				(result == -EAGAIN || result == -EACCES);

	if (task_is_goroutine(syscall->tid) ? result >= 0 : !is_of_lock)
		return;

	const struct value subject = syscall_subject(syscall, false);

	off_cpu->refused.size = 0;
	buffer_put(&off_cpu->refused, subject.text, subject.number);
	off_cpu->refused_ns = syscall->time_ns + syscall->duration_ns;
}

/* If nothing has said what a poll was for, it is taken to be for the descriptor that is used next.
 */
static void take_syscall(struct off_cpu *off_cpu, const struct event *event, bool begins)
{
	const struct value subject = off_cpu->polls.count && begins ? syscall_subject(event, false)
								    : (struct value){ 0 };

	if (subject.number ||
	    (begins && ((event->schema->traits & TRAIT_POLL) || (event->flags & EVENT_UNSTARTED))))
		settle_polls(off_cpu,
			     event->flags & EVENT_UNSTARTED ? (struct value){ 0 } : subject);
	if (!begins)
		note_refusal(off_cpu, event);
	if (!begins)
		off_cpu->restarted = syscall_name_of(off_cpu);
	off_cpu->syscall = begins ? event : NULL;
	evidence_free(&off_cpu->disk);
	off_cpu->disk = (struct evidence){ 0 };
}

bool off_cpu_take(struct off_cpu *off_cpu, const struct batch *batch,
		  const struct shown_stack *stack)
{
	const struct event *event = batch->event;
	const enum step_kind kind = batch->steps->kind;
	const enum wait_cause cause = wait_cause_of(event);

	if (event->schema->class == EVENT_SYSCALL && kind != STEP_INSTANT) {
		take_syscall(off_cpu, event, kind == STEP_BEGIN);
	} else if (event_is(event, &schema_schedule) && kind == STEP_BEGIN) {
		off_cpu->wait = event;
		off_cpu->causes.of_sleep = WAIT_NO_CAUSE;
		off_cpu->causes.lock = NULL;
		off_cpu->causes.pause = NULL;
		off_cpu->causes.waker_stack.count = 0;
		off_cpu->causes.throttled_ns = off_cpu->causes.retransmits =
			off_cpu->causes.ready.size = 0;
	} else if (event_is(event, &schema_schedule) && kind == STEP_END) {
		off_cpu->wait = NULL;
		end_wait(off_cpu, event, batch->steps, stack);
	} else if (event_is(event, &schema_disk_request)) {
		add_disk_request(off_cpu, event);
	} else if (cause) {
		take_cause(off_cpu, event, cause);
	} else {
		return false;
	}
	return true;
}

void off_cpu_finish(struct off_cpu *off_cpu)
{
	settle_polls(off_cpu, (struct value){ 0 });
	add_cut_short(off_cpu);
	loop_ticks_finish(&off_cpu->ticks, off_cpu->out);
	add_lock_wait(off_cpu, off_cpu->lock_wait.tid);
	awaited_replies_free(&off_cpu->replies);
	evidence_free(&off_cpu->disk);
	buffer_free(&off_cpu->refused);
	buffer_free(&off_cpu->causes.ready);
	free(off_cpu->polls.items);
}
