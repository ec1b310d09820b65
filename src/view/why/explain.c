/*
 * Walks a thread's track. Time that is not off the CPU is on it, and belongs to the innermost frame
 * or syscall. That holds only where no scheduling event can be missing.
 */
#include "view/why/explain.h"

#include "base/text.h"
#include "decode/syscall_event.h"
#include "event/goroutine.h"
#include "event/stack.h"
#include "store/chunk_range.h"
#include "view/why/computing.h"
#include "view/why/off_cpu.h"
#include "view/why/waits.h"

/* The file that most of a syscall's calls were on, if any was. */
struct main_file {
	struct buffer path;
	uint64_t lead, calls;
};

struct walk {
	const struct explainer *explainer;
	const struct catalog *catalog;
	struct explanation *out;
	const struct stretch *stretch, *end; /* from the first that has not been passed */
	ARRAY(struct blind_spot) blind;	     /* those that hide waits in this span of time */
	ARRAY(uint32_t) stack;
	uint32_t depth;
	struct off_cpu off_cpu;
	uint64_t *own_ns;      /* by function, and then by schema */
	struct map reclaim_ns; /* by the same: how much of that the samples show in reclaim */
	struct map files;      /* by schema: a struct main_file */
	struct computing computing;
	uint64_t now_ns, blind_ns;
	bool has_callers, is_over;
	bool is_inside; /* of a stretch */
};

static struct shown_stack stack_between(const struct walk *walk, size_t low, size_t high)
{
	struct shown_stack stack = { 0 };

	for (high = MIN(high, walk->stack.count); high > low && stack.count < SHOWN_STACK_LIMIT;)
		stack.functions[stack.count++] = walk->stack.items[--high];
	return stack;
}

/* The call's frame moves down if one around it ends first: a span, or a caller that is dropped. */
static size_t depth_of_call(const struct walk *walk)
{
	const uint32_t function = walk->out->innermost;

	for (size_t i = MIN((size_t)walk->depth + 1, walk->stack.count); function && i-- > 0;)
		if (walk->stack.items[i] == function)
			return i;
	return walk->depth;
}

static size_t running_of(const struct walk *walk)
{
	const struct event *syscall = walk->off_cpu.syscall;

	return syscall		   ? walk->catalog->functions.count + syscall->schema->id
	       : walk->stack.count ? walk->stack.items[walk->stack.count - 1]
				   : 0;
}

/* Where no function is traced, a profile says what ran. */
static void add_profile_sample(const struct walk *walk, const struct event *event)
{
	const size_t running = running_of(walk);
	const uint64_t ns = MIN(walk->own_ns[running], event->values[SAMPLE_WEIGHT_NS].number);
	struct cursor stack = stack_of(event);
	struct stack_frame frame;

	if (walk->off_cpu.syscall ||
	    (running && !(walk->catalog->functions.items[running].flags & FUNCTION_SPAN)) ||
	    !stack_next_frame(&stack, walk->catalog, &frame))
		return;
	walk->own_ns[running] -= ns;
	walk->own_ns[frame.function] += ns;
}

static void take_sample(struct walk *walk, const struct batch *batch,
			const struct shown_stack *stack)
{
	const struct event *event = batch->event;

	sampled_places_add(&walk->out->places, &walk->explainer->names, event);
	if (explainer_sees_reclaim(walk->explainer, event))
		*(uint64_t *)map_ensure(&walk->reclaim_ns, running_of(walk), sizeof(uint64_t)) +=
			event->values[SAMPLE_WEIGHT_NS].number;
	else if (!walk->explainer->reading->model.takes_samples)
		add_profile_sample(walk, event);
	else if (!walk->off_cpu.syscall)
		computing_take(&walk->computing, batch, walk->stack.items, walk->stack.count,
			       *stack);
}

static __attribute__((noinline)) void pass_edges(struct walk *walk, uint64_t time_ns)
{
	const struct event *syscall = walk->off_cpu.syscall;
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
			syscall ? walk->explainer->schema_names[syscall->schema->id] : NULL;
		out->ends_on_socket = syscall && subject_is_socket(syscall_subject(syscall, false));
		walk->is_over = true;
	}
}

static inline void count_running(struct walk *walk, uint64_t from_ns, uint64_t to_ns)
{
	uint64_t ns = to_ns - from_ns;

	ARRAY_EACH(spot, walk->blind) {
		const uint64_t blind_ns =
			MIN(ns, overlap_ns(from_ns, to_ns, spot->from_ns, spot->to_ns));

		walk->blind_ns += blind_ns;
		ns -= blind_ns;
	}
	walk->own_ns[running_of(walk)] += ns;
}

static void advance(struct walk *walk, uint64_t time_ns)
{
	if (UNLIKELY(!walk->has_callers || time_ns > walk->out->to_ns))
		pass_edges(walk, time_ns);
	for (; walk->stretch < walk->end && walk->stretch->from_ns < time_ns; walk->stretch++) {
		const uint64_t from_ns = MAX(walk->now_ns, walk->stretch->from_ns),
			       to_ns = MIN(time_ns, walk->stretch->to_ns);

		if (to_ns > from_ns && !walk->off_cpu.wait)
			count_running(walk, from_ns, to_ns);
		if (time_ns <= walk->stretch->to_ns)
			break;
	}
	walk->now_ns = MAX(walk->now_ns, time_ns);
	walk->is_inside = walk->stretch < walk->end && walk->stretch->from_ns < time_ns;
}

/* Up to this time, all that passes belongs to the innermost frame. It may be 0. */
static uint64_t computes_until_ns(const struct walk *walk)
{
	return walk->is_inside && !walk->off_cpu.wait && !walk->off_cpu.syscall &&
			       !walk->blind.count
		       ? MIN(walk->stretch->to_ns, walk->out->to_ns)
		       : 0;
}

static void take_frames(struct walk *walk, const struct batch *batch)
{
	const struct step *end = batch->steps + batch->count;
	uint64_t until_ns = 0;

	for (const struct step *step = batch->steps; step < end; step++) {
		const size_t depth = walk->stack.count;
		const uint32_t innermost = depth ? walk->stack.items[depth - 1] : 0;

		if (LIKELY(step->time_ns < until_ns && step->time_ns >= walk->now_ns)) {
			walk->own_ns[innermost] += step->time_ns - walk->now_ns;
			walk->now_ns = step->time_ns;
		} else {
			advance(walk, step->time_ns);
			until_ns = computes_until_ns(walk);
		}
		if (walk->is_inside && depth)
			walk->computing.hooks[innermost]++;
		if (step_opens_frame(step)) {
			ARRAY_PUSH(walk->stack, step->function);
			walk->out->calls[step->function] += walk->is_inside && step_is_call(step);
		} else {
			walk->stack.count = depth - (depth > 0);
		}
	}
}

static void count_file(struct walk *walk, const struct event *syscall)
{
	const struct value path = syscall_subject(syscall, false);
	struct main_file *file = map_ensure(&walk->files, syscall->schema->id, sizeof(*file));

	file->calls++;
	if (!file->lead) {
		file->path.size = 0;
		buffer_put(&file->path, path.text, path.number);
	}
	file->lead += value_is(path, buffer_string(&file->path)) ? 1 : UINT64_MAX;
}

static char *main_file_of(const struct walk *walk, size_t schema)
{
	const struct main_file *file = map_get(&walk->files, schema);

	return file && file->lead > file->calls / 2 && file->path.size && file->path.data[0] == '/'
		       ? value_escaped(
				 (struct value){ file->path.size, (const char *)file->path.data })
		       : NULL;
}

static void free_file(void *file)
{
	buffer_free(&((struct main_file *)file)->path);
	free(file);
}

static void take_event(struct walk *walk, const struct batch *batch)
{
	advance(walk, batch->steps->time_ns);

	const struct shown_stack stack = stack_between(walk, depth_of_call(walk), SIZE_MAX);

	if (walk->is_inside && batch->event->schema->class == EVENT_SYSCALL &&
	    batch->steps->kind == STEP_BEGIN)
		count_file(walk, batch->event);
	if (!off_cpu_take(&walk->off_cpu, batch, &stack) && walk->is_inside &&
	    event_is(batch->event, &schema_sample))
		take_sample(walk, batch, &stack);
}

static struct evidence evidence_of_running(const struct walk *walk, uint32_t id, uint64_t ns)
{
	const size_t functions = walk->catalog->functions.count;
	struct evidence own = { PART_CPU, .ns = ns, .function_id_ns = ns };

	if (id >= functions) {
		own.syscall = walk->explainer->schema_names[id - functions];
		own.file = main_file_of(walk, id - functions);
	} else if (id) {
		own.function = labels_function(&walk->explainer->reading->labels, id)->text;
		own.function_id = id;
		own.marks = walk->computing.marks[id];
	}
	return own;
}

static void add_reclaim(struct walk *walk)
{
	for (uint32_t id = 0; walk->reclaim_ns.count &&
			      id < walk->catalog->functions.count + walk->catalog->schemas.count;
	     id++) {
		const uint64_t *sampled_ns = map_get(&walk->reclaim_ns, id);
		const uint64_t ns = sampled_ns ? MIN(*sampled_ns, walk->own_ns[id]) : 0;

		walk->own_ns[id] -= ns;
		if (ns)
			explanation_add(walk->out, &(struct evidence){ PART_CPU, .ns = ns,
								       .remark = RECLAIM_REMARK,
								       .marks = MARK_SAMPLED });
	}
}

static void conclude(struct walk *walk, uint64_t whole_ns)
{
	struct explanation *out = walk->out;
	const size_t functions = walk->catalog->functions.count;
	const bool has_scheduling = explainer_has(walk->explainer, out->task->tid, EVENT_SCHED);

	off_cpu_finish(&walk->off_cpu);
	add_reclaim(walk);
	walk->computing.waited_ns = walk->off_cpu.weft_ns;
	computing_split(&walk->computing, walk->own_ns, whole_ns);
	/* A sample shows that the thread computed, whatever else is known. */
	ARRAY_EACH(found, walk->computing.found)
		explanation_add(out, found);
	for (uint32_t id = 0; id < functions + walk->catalog->schemas.count; id++) {
		if (!walk->own_ns[id])
			continue;

		struct evidence own = evidence_of_running(walk, id, walk->own_ns[id]);

		own.part = has_scheduling ? PART_CPU : PART_OTHER;
		if (has_scheduling && id < functions && own.ns > (out->to_ns - out->from_ns) / 2 &&
		    own.ns > walk->explainer->least_named_ns &&
		    (!id || (walk->catalog->functions.items[id].flags & FUNCTION_SPAN)))
			out->doubts |= DOUBT_NO_CALLS;
		explanation_add(out, &own);
	}
	out->doubts |= has_scheduling ? 0 : DOUBT_NO_SCHEDULING;
	explanation_add(out, &(struct evidence){ PART_OTHER, .ns = walk->blind_ns,
						 .remark = "not recorded", .is_unknown = true });
	explanation_finish(out);
}

/* A goroutine's calls may be traced before its waits are followed, and after. */
static void find_unfollowed(struct walk *walk, struct chunk_range waits)
{
	const uint64_t first_ns = waits.first < waits.end ? waits.first->first_ns : UINT64_MAX;
	uint64_t before_ns = UINT64_MAX, after_ns = UINT64_MAX;

	ARRAY_EACH(spot, walk->explainer->blind_spots) {
		uint64_t *ns = spot->from_ns < first_ns ? &before_ns : &after_ns;

		if (spot->ends_goroutines && spot->host == walk->out->task->tid / HOST_ID_STEP)
			*ns = MIN(*ns, spot->from_ns);
	}
	if (before_ns < first_ns)
		ARRAY_PUSH(walk->blind, (struct blind_spot){ before_ns, first_ns });
	if (after_ns < UINT64_MAX)
		ARRAY_PUSH(walk->blind, (struct blind_spot){ after_ns, UINT64_MAX });
}

static void find_blind_spots(struct walk *walk, const struct task_chunks *chunks)
{
	struct explanation *out = walk->out;

	ARRAY_EACH(spot, walk->explainer->blind_spots) {
		if (!spot->hides_waits || spot->host != chunks->task->tid / HOST_ID_STEP ||
		    !overlap_ns(out->from_ns, out->to_ns, spot->from_ns, spot->to_ns))
			continue;
		ARRAY_PUSH(walk->blind, *spot);
		out->doubts |= spot->text ? 0 : DOUBT_NOT_KEPT;
	}

	const struct chunk_range waits = chunk_range_of(chunks, CHUNK_EVENTS, EVENT_SCHED);
	uint64_t known_ns = 0;

	if (task_is_goroutine(chunks->task->tid) &&
	    chunk_range_of(chunks, CHUNK_CALLS, CALLS_OF_PROGRAM).first !=
		    chunk_range_of(chunks, CHUNK_CALLS, CALLS_OF_PROGRAM).end)
		find_unfollowed(walk, waits);
	/* Samples begin before an attach does, and a waker may be younger than the wait. */
	if (waits.first < waits.end && out->from_ns < waits.first->first_ns)
		explainer_attached_ns(walk->explainer->reading->reader, chunks, &known_ns);
	known_ns = MAX(known_ns, chunks->first_ns);
	if (out->from_ns < known_ns && !catalog_windows(walk->catalog, chunks->task->tid).count)
		ARRAY_PUSH(walk->blind, (struct blind_spot){ 0, known_ns });
}

/* There is at least one stretch. */
static struct explanation *explain_stretches(const struct explainer *explainer,
					     const struct task_chunks *chunks,
					     const struct stretches *stretches, uint32_t depth)
{
	const struct catalog *catalog = explainer->reading->labels.catalog;
	const struct stretch *first = stretches->list.items, *end = first + stretches->list.count;
	struct explanation *out =
		explanation_create(catalog, chunks->task, first->from_ns, end[-1].to_ns);
	struct walk walk = { explainer,
			     catalog,
			     out,
			     first,
			     end,
			     .depth = depth,
			     .off_cpu = { explainer, stretches, out },
			     .own_ns = memory_zeroed(catalog->functions.count +
							     catalog->schemas.count,
						     sizeof(uint64_t)),
			     .computing = computing_create(explainer) };
	const struct task_chunks slice = task_chunks_around(chunks, out->from_ns, out->to_ns);
	const struct step_rules rules = { .hidden_classes =
						  1U << EVENT_REQUEST | 1U << EVENT_UPSTREAM };
	struct loss_totals counted_already = { 0 };
	struct track *track =
		track_open(explainer->reading->reader, &slice, &rules, &counted_already);
	struct batch batch;

	find_blind_spots(&walk, chunks);
	while ((!walk.is_over || off_cpu_is_pending(&walk.off_cpu)) && track_next(track, &batch)) {
		if (batch.event)
			take_event(&walk, &batch);
		else
			take_frames(&walk, &batch);
	}
	advance(&walk, UINT64_MAX);
	conclude(&walk, stretches_cover_ns(stretches, 0, UINT64_MAX));
	track_close(track);
	loss_totals_free(&counted_already);
	map_free(&walk.reclaim_ns, free);
	map_free(&walk.files, free_file);
	free((void *)slice.entries);
	free(walk.blind.items);
	free(walk.stack.items);
	free(walk.own_ns);
	computing_free(&walk.computing);
	return out;
}

struct explanation *explain(const struct explainer *explainer, const struct task_chunks *chunks,
			    uint64_t from_ns, uint64_t to_ns, uint32_t depth)
{
	return explain_stretches(explainer, chunks,
				 &(struct stretches){ { &(struct stretch){ from_ns, to_ns }, 1 } },
				 depth);
}

DEFINE_ORDER(by_start, struct stretch, from_ns)

struct explanation *explain_during(const struct explainer *explainer,
				   const struct task_chunks *chunks, struct stretches *stretches)
{
	ARRAY_SORT(stretches->list, by_start);

	struct explanation *out = explain_stretches(explainer, chunks, stretches, 0);

	out->skipped_ns = explanation_ns(out) - stretches_cover_ns(stretches, 0, UINT64_MAX);
	return out;
}

void explain_into(struct explanation *into, size_t portion, const struct explainer *explainer,
		  const struct task_chunks *chunks, const struct stretches *stretches)
{
	if (stretches->list.count)
		explanation_absorb(into, portion,
				   explain_stretches(explainer, chunks, stretches, 0),
				   explainer->reading->labels.catalog);
}
