/*
 * Walks a thread's track. Time off the CPU is a wait up to its wake-up, and the run queue from
 * there. All other time is on the CPU, and belongs to the innermost frame or syscall. That last
 * step holds only where no scheduling event can be missing.
 */
#include "view/why/explain.h"

#include "decode/syscall_event.h"
#include "event/stack.h"
#include "store/chunk_range.h"
#include "view/why/computing.h"
#include "view/why/waits.h"

#include <xxhash.h>

struct walk {
	const struct explainer *explainer;
	const struct catalog *catalog;
	struct explanation *out;
	ARRAY(struct blind_spot) blind; /* those that hide waits in this span of time */
	ARRAY(uint32_t) stack;
	uint32_t depth;
	const struct event *syscall, *off_cpu; /* those under way */
	struct evidence disk;		       /* the requests since the last wait */
	ARRAY(struct evidence) polls;	       /* that wait for the next descriptor */
	uint64_t *own_ns;		       /* by function, and then by schema */
	struct computing computing;
	uint64_t now_ns, blind_ns;
	struct map by_key;
	bool has_callers, is_over;
};

static struct shown_stack stack_between(const struct walk *walk, size_t low, size_t high)
{
	struct shown_stack stack = { 0 };

	for (high = MIN(high, walk->stack.count); high > low && stack.count < SHOWN_STACK_LIMIT;)
		stack.functions[stack.count++] = walk->stack.items[--high];
	return stack;
}

static uint64_t overlap_ns(uint64_t from_ns, uint64_t to_ns, uint64_t low_ns, uint64_t high_ns)
{
	return MIN(to_ns, high_ns) > MAX(from_ns, low_ns)
		       ? MIN(to_ns, high_ns) - MAX(from_ns, low_ns)
		       : 0;
}

static uint64_t hash_text(uint64_t seed, const char *text)
{
	return XXH3_64bits_withSeed(text, text ? strlen(text) : 0, seed + 1);
}

/* Takes its texts. */
static void add_evidence(struct walk *walk, struct evidence *given)
{
	const char *const texts[] = { given->function, given->syscall, given->remark,
				      given->file,     given->peer,    given->task_name };
	uint64_t key =
		XXH3_64bits_withSeed(given->stack.functions, given->stack.count * sizeof(uint32_t),
				     given->part | (uint64_t)given->tid << 8);

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		key = hash_text(key, texts[i]);

	const uintptr_t place = (uintptr_t)map_get(&walk->by_key, given->key = key);

	walk->out->parts[given->part] += given->ns;
	if (!place && given->ns) {
		ARRAY_PUSH(walk->out->evidence, *given);
		map_put(&walk->by_key, key, (void *)walk->out->evidence.count);
		return;
	}
	if (place) {
		struct evidence *known = &walk->out->evidence.items[place - 1];

		known->ns += given->ns;
		known->waits += given->waits;
		known->marks |= given->marks;
		known->requests += given->requests;
		known->request_bytes += given->request_bytes;
		if (given->to_ns - given->from_ns > known->to_ns - known->from_ns)
			known->from_ns = given->from_ns, known->to_ns = given->to_ns;
		if (given->function_id_ns > known->function_id_ns) {
			known->function_id = given->function_id;
			known->function_id_ns = given->function_id_ns;
		}
		if (!known->device)
			known->device = given->device, given->device = NULL;
	}
	evidence_free(given);
}

static void add_wait(struct walk *walk, struct evidence *wait)
{
	wait_judge_waker(wait);
	if (wait->part == PART_OTHER && !wait->remark &&
	    wait->ns > (walk->out->to_ns - walk->out->from_ns) / 100)
		walk->out->doubts |=
			explainer_has(walk->explainer, walk->out->task->tid, EVENT_SYSCALL)
				? DOUBT_UNKNOWN_WAIT
				: DOUBT_NO_SYSCALLS;
	add_evidence(walk, wait);
}

static void settle_polls(struct walk *walk, struct value subject)
{
	ARRAY_EACH(poll, walk->polls) {
		wait_judge_subject(poll, subject, 0);
		add_wait(walk, poll);
	}
	walk->polls.count = 0;
}

static struct evidence wait_between(const struct walk *walk, uint64_t from_ns, uint64_t to_ns,
				    struct value tid, struct value name)
{
	struct evidence wait = { .waits = 1, .tid = (uint32_t)tid.number };

	wait.ns = overlap_ns(from_ns, to_ns, walk->out->from_ns, walk->out->to_ns);
	wait.from_ns = MAX(from_ns, walk->out->from_ns);
	wait.to_ns = wait.from_ns + wait.ns;
	wait.task_name = name.number ? value_escaped(name) : NULL;
	return wait;
}

/* A task that was moved to another CPU waited behind the one that displaced it. */
static void add_ready(struct walk *walk, const struct event *event, uint64_t ready_ns,
		      uint64_t end_ns)
{
	const struct value *values = event->values;
	const bool was_moved = values[SCHED_STATE].number == SCHED_STATE_RUNNABLE &&
			       values[SCHED_CPU_AFTER].number != (uint64_t)event->cpu;
	const size_t holder = was_moved ? SCHED_NEXT_TID : SCHED_HOLDER_TID;
	struct evidence held = wait_between(walk, ready_ns, end_ns, values[holder],
					    values[holder + 1]),
			rest = { PART_RUNQUEUE };
	const uint64_t held_ns =
		was_moved ? held.ns
			  : MIN(held.ns, (uint64_t)((__int128)values[SCHED_HELD_NS].number *
						    held.ns / MAX(end_ns - ready_ns, 1)));

	rest.ns = held.ns - held_ns;
	rest.waits = !held_ns;
	held.part = PART_RUNQUEUE;
	held.ns = held_ns;
	add_evidence(walk, &held);
	add_evidence(walk, &rest);
}

static void end_off_cpu(struct walk *walk, const struct event *event, const struct step *step)
{
	const struct time_model *model = &walk->explainer->reading->model;

	if ((!walk->syscall && time_model_removes(model, &(struct batch){ .event = event })) ||
	    (model->is_on && (event->flags & (EVENT_FOR_WEFT | EVENT_HELD)))) {
		walk->computing.waited_ns += overlap_ns(step->start_ns, step->time_ns,
							walk->out->from_ns, walk->out->to_ns);
		return;
	}

	const struct value *values = event->values;
	const uint64_t state = values[SCHED_STATE].number, woken_ns = values[SCHED_WOKEN_NS].number;
	const uint64_t ready_ns =
		state == SCHED_STATE_RUNNABLE || state == SCHED_STATE_NEW ? step->start_ns
		: woken_ns ? MIN(MAX(event->time_ns + woken_ns - 1, step->start_ns), step->time_ns)
			   : step->time_ns;
	struct evidence wait = wait_between(walk, step->start_ns, ready_ns, values[SCHED_WAKER_TID],
					    values[SCHED_WAKER_NAME]);

	add_ready(walk, event, ready_ns, step->time_ns);
	if (!wait.ns) {
		evidence_free(&wait);
		return;
	}
	wait.syscall =
		walk->syscall ? walk->explainer->schema_names[walk->syscall->schema->id] : NULL;
	wait.stack = stack_between(walk, walk->depth, SIZE_MAX);
	wait.device = walk->disk.device;
	wait.requests = walk->disk.requests;
	wait.request_bytes = walk->disk.request_bytes;
	walk->disk = (struct evidence){ 0 };
	if (wait_judge(&wait, walk->syscall, state))
		add_wait(walk, &wait);
	else
		ARRAY_PUSH(walk->polls, wait);
}

static void add_request(struct walk *walk, const struct event *event)
{
	/* A request that was made before the syscall is not what it waits for, unless it collects
	 * such. */
	if (!walk->syscall && (!walk->off_cpu || !(walk->off_cpu->values[SCHED_STATE].number &
						   SCHED_STATE_UNINTERRUPTIBLE)))
		return;
	if (walk->syscall &&
	    event->time_ns - event->values[DISK_TOTAL_NS].number < walk->syscall->time_ns &&
	    !(walk->syscall->schema->traits & TRAIT_ASYNC_IO))
		return;
	if (!walk->disk.device)
		walk->disk.device = value_escaped(event->values[DISK_DEVICE]);
	walk->disk.requests++;
	walk->disk.request_bytes += event->values[DISK_BYTES].number;
}

static uint64_t *own_of_running(const struct walk *walk)
{
	return &walk->own_ns[walk->syscall
				     ? walk->catalog->functions.count + walk->syscall->schema->id
			     : walk->stack.count ? walk->stack.items[walk->stack.count - 1]
						 : 0];
}

/* Where no function is traced, a profile says what ran. */
static void add_profile_sample(const struct walk *walk, const struct event *event)
{
	uint64_t *own_ns = own_of_running(walk);
	const size_t running = (size_t)(own_ns - walk->own_ns);
	const uint64_t ns = MIN(*own_ns, event->values[SAMPLE_WEIGHT_NS].number);
	struct cursor stack = stack_of(event);
	struct stack_frame frame;

	if (walk->syscall ||
	    (running && !(walk->catalog->functions.items[running].flags & FUNCTION_SPAN)) ||
	    walk->is_over || !stack_next_frame(&stack, walk->catalog, &frame))
		return;
	*own_ns -= ns;
	walk->own_ns[frame.function] += ns;
}

static __attribute__((noinline)) void pass_edges(struct walk *walk, uint64_t time_ns)
{
	struct explanation *out = walk->out;

	if (!walk->has_callers && time_ns > out->from_ns) {
		out->callers = stack_between(walk, 0, walk->depth);
		out->innermost =
			walk->depth < walk->stack.count ? walk->stack.items[walk->depth] : 0;
		walk->has_callers = true;
	}
	if (!walk->is_over && time_ns > out->to_ns) {
		out->last_stack = stack_between(walk, 0, SIZE_MAX);
		out->last_syscall =
			walk->syscall ? walk->explainer->schema_names[walk->syscall->schema->id]
				      : NULL;
		out->ends_on_socket =
			walk->syscall && subject_is_socket(syscall_subject(walk->syscall, false));
		walk->is_over = true;
	}
}

static inline void advance(struct walk *walk, uint64_t time_ns)
{
	const uint64_t until_ns = MIN(time_ns, walk->out->to_ns);

	if (UNLIKELY(!walk->has_callers || time_ns > until_ns))
		pass_edges(walk, time_ns);
	if (until_ns <= walk->now_ns)
		return;

	uint64_t ns = walk->off_cpu ? 0 : until_ns - walk->now_ns;

	ARRAY_EACH(spot, walk->blind) {
		const uint64_t blind_ns =
			MIN(ns, overlap_ns(walk->now_ns, until_ns, spot->from_ns, spot->to_ns));

		walk->blind_ns += blind_ns;
		ns -= blind_ns;
	}
	*own_of_running(walk) += ns;
	walk->now_ns = until_ns;
}

static void take_frames(struct walk *walk, const struct batch *batch)
{
	for (const struct step *step = batch->steps; step < batch->steps + batch->count; step++) {
		advance(walk, step->time_ns);
		if (walk->has_callers && !walk->is_over && walk->stack.count)
			walk->computing.hooks[walk->stack.items[walk->stack.count - 1]]++;
		if (step_opens_frame(step)) {
			ARRAY_PUSH(walk->stack, step->function);
			walk->out->calls[step->function] +=
				walk->has_callers && !walk->is_over && step_is_call(step);
		} else {
			walk->stack.count -= walk->stack.count > 0;
		}
	}
}

static void take_event(struct walk *walk, const struct batch *batch)
{
	const struct event *event = batch->event;
	const struct step *step = batch->steps;

	advance(walk, step->time_ns);
	if (event->schema->class == EVENT_SYSCALL && step->kind != STEP_INSTANT) {
		const struct value subject = walk->polls.count && step->kind == STEP_BEGIN
						     ? syscall_subject(event, false)
						     : (struct value){ 0 };

		if (subject.number)
			settle_polls(walk, subject);
		walk->syscall = step->kind == STEP_BEGIN ? event : NULL;
		evidence_free(&walk->disk);
		walk->disk = (struct evidence){ 0 };
	} else if (event_is(event, &schema_schedule) && step->kind != STEP_INSTANT) {
		walk->off_cpu = step->kind == STEP_BEGIN ? event : NULL;
		if (step->kind == STEP_END)
			end_off_cpu(walk, event, step);
	} else if (event_is(event, &schema_disk_request)) {
		add_request(walk, event);
	} else if (event_is(event, &schema_sample) &&
		   !walk->explainer->reading->model.takes_samples) {
		add_profile_sample(walk, event);
	} else if (walk->has_callers && !walk->is_over && !walk->syscall) {
		computing_take(&walk->computing, batch, walk->stack.items, walk->stack.count,
			       stack_between(walk, walk->depth, SIZE_MAX));
	}
}

static int by_time(const void *left, const void *right)
{
	const struct evidence *a = left, *b = right;

	return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->key, b->key);
}

static void conclude(struct walk *walk)
{
	struct explanation *out = walk->out;
	const size_t functions = walk->catalog->functions.count;
	const bool has_scheduling = explainer_has(walk->explainer, out->task->tid, EVENT_SCHED);

	settle_polls(walk, (struct value){ 0 });
	computing_split(&walk->computing, walk->own_ns, out->to_ns - out->from_ns);
	/* A sample shows that the thread computed, whatever else is known. */
	ARRAY_EACH(found, walk->computing.found)
		add_evidence(walk, found);
	for (uint32_t id = 0; id < functions + walk->catalog->schemas.count; id++) {
		if (!walk->own_ns[id])
			continue;

		struct evidence own = { has_scheduling ? PART_CPU : PART_OTHER,
					.ns = walk->own_ns[id] };

		own.function =
			id && id < functions
				? labels_function(&walk->explainer->reading->labels, id)->text
				: NULL;
		own.function_id = own.function ? id : 0;
		own.function_id_ns = own.ns;
		own.marks = own.function ? walk->computing.marks[id] : 0;
		own.syscall =
			id >= functions ? walk->explainer->schema_names[id - functions] : NULL;
		if (has_scheduling && id < functions && own.ns > (out->to_ns - out->from_ns) / 2 &&
		    (!id || (walk->catalog->functions.items[id].flags & FUNCTION_SPAN)))
			out->doubts |= DOUBT_NO_CALLS;
		add_evidence(walk, &own);
	}
	out->doubts |= has_scheduling ? 0 : DOUBT_NO_SCHEDULING;
	add_evidence(walk, &(struct evidence){ PART_OTHER, .ns = walk->blind_ns,
					       .remark = "not recorded" });
	ARRAY_SORT(out->evidence, by_time);
}

struct explanation *explain(const struct explainer *explainer, const struct task_chunks *chunks,
			    uint64_t from_ns, uint64_t to_ns, uint32_t depth)
{
	const struct catalog *catalog = explainer->reading->labels.catalog;
	struct explanation *out =
		memory_copy(&(struct explanation){ chunks->task, from_ns, to_ns,
						   .calls = memory_zeroed(catalog->functions.count,
									  sizeof(uint64_t)) },
			    sizeof(*out));
	struct walk walk = { explainer,
			     catalog,
			     out,
			     .depth = depth,
			     .own_ns = memory_zeroed(catalog->functions.count +
							     catalog->schemas.count,
						     sizeof(uint64_t)),
			     .computing = computing_create(explainer),
			     .now_ns = from_ns };
	const struct task_chunks slice = task_chunks_around(chunks, from_ns, to_ns);
	const struct step_rules everything = { 0 };
	struct loss_totals counted_already = { 0 };
	struct track *track =
		track_open(explainer->reading->reader, &slice, &everything, &counted_already);
	struct batch batch;

	ARRAY_EACH(spot, explainer->blind_spots) {
		if (!spot->hides_waits || spot->host != chunks->task->tid / HOST_ID_STEP ||
		    !overlap_ns(from_ns, to_ns, spot->from_ns, spot->to_ns))
			continue;
		ARRAY_PUSH(walk.blind, *spot);
		out->doubts |= spot->text ? 0 : DOUBT_NOT_KEPT;
	}
	/* A waker may be younger than the wait. */
	if (from_ns < chunks->first_ns && !catalog_windows(catalog, chunks->task->tid).count)
		ARRAY_PUSH(walk.blind, (struct blind_spot){ 0, chunks->first_ns });
	while ((!walk.is_over || walk.off_cpu || walk.polls.count) && track_next(track, &batch)) {
		if (batch.event)
			take_event(&walk, &batch);
		else
			take_frames(&walk, &batch);
	}
	advance(&walk, UINT64_MAX);
	conclude(&walk);
	track_close(track);
	loss_totals_free(&counted_already);
	evidence_free(&walk.disk);
	map_free(&walk.by_key, NULL);
	free((void *)slice.entries);
	free(walk.blind.items);
	free(walk.stack.items);
	free(walk.polls.items);
	free(walk.own_ns);
	computing_free(&walk.computing);
	return out;
}
