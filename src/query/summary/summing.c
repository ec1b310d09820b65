#include "query/summary/summing.h"

#include "event/syscall_sum.h"
#include "query/time_model.h"

#define HOT static inline __attribute__((always_inline))

/* A seam has these two besides the kinds of steps. */
enum {
	SEAM_HEAD = STEP_BEGIN, /* a frame that the part began inside */
	SEAM_END
};

enum {
	SHORT_LEAF_NS = 128
};

/* Most of a billion calls are short and call nothing. So these are only counted, by duration. */
struct short_leaves {
	struct {
		uint64_t count;
		uint64_t start_ns, depth; /* of the latest */
	} by_ns[SHORT_LEAF_NS];
};

static struct level *innermost(const struct summing *summing)
{
	return &summing->levels.items[summing->levels.count - 1];
}

/* What is not inside a frame goes under the program that the task runs at that time. */
static __attribute__((noinline)) void choose_root(struct summing *summing, uint64_t time_ns)
{
	struct summary *summary = summing->summary;

	summing->levels.items[0].node = summary_child(
		summary, 0,
		(uint32_t)(summary_id_count(summary->catalog) +
			   programs_find(summing->rules.programs, summing->chunks->task, time_ns)));
}

HOT uint32_t enter_node(struct summary *summary, uint32_t parent, uint32_t id, uint64_t time_ns)
{
	struct path_node *nodes = summary->nodes.items;
	const uint32_t latest = nodes[parent].latest_child;
	uint32_t node = nodes[latest].id != id ? nodes[latest].successor : latest;

	if (UNLIKELY(!latest || !node || nodes[node].id != id)) {
		node = summary_child(summary, parent, id);
		nodes = summary->nodes.items;
		nodes[latest].successor = node;
	}
	nodes[parent].latest_child = node;
	if (UNLIKELY(time_ns < nodes[node].first_ns))
		nodes[node].first_ns = time_ns;
	return node;
}

HOT void count_instance(const struct summing *summing, struct figures *figures,
			const struct level *frame, const struct step *closing, uint64_t unmoved_ns)
{
	const uint64_t start_ns = frame->unmoved_ns, ns = unmoved_ns - start_ns;

	durations_add(&figures->durations, &(struct instance){ start_ns, ns, summing->chunks, 0,
							       closing->depth, closing->kind });
	if (UNLIKELY(ns >= figures->floor_ns) && !figures->open)
		figures_offer_slow(figures, (struct instance){ start_ns, ns, summing->chunks, 0,
							       closing->depth, closing->kind });
}

/* As in uftrace's reports, a frame that came by fork is a call of the child's too, if it returns
 * there. Returns whether the frame has the times of a single call. */
static bool count_other_opening(struct figures *figures, enum step_kind opening,
				enum step_kind closing)
{
	const bool is_late_call = opening == STEP_INHERIT && closing == STEP_RETURN;

	figures->sums[opening == STEP_RESUME ? SUM_RESUMED : SUM_CARRIED]++;
	figures->sums[SUM_CALLS] += is_late_call;
	return opening == STEP_RESUME || is_late_call;
}

/* `is_event` says that it is a span, which has no hooks. */
HOT void count_frame(struct summing *summing, struct progress *now, struct level *parent,
		     const struct level *frame, const struct step *closing, uint64_t unmoved_ns,
		     unsigned topics, bool is_event)
{
	struct figures *figures = frame->figures;
	uint64_t *sums = figures->sums;
	const bool is_call = is_event || frame->kind <= STEP_UNSEEN;
	const uint64_t total_ns = closing->time_ns - frame->start_ns,
		       self_ns = total_ns - frame->children_ns,
		       hooks = now->hooks - frame->before.hooks,
		       own_hooks = frame->child_calls + !is_event;
	bool is_single = true;

	if (LIKELY(is_call))
		sums[SUM_CALLS]++;
	else
		is_single = count_other_opening(figures, frame->kind, closing->kind);
	sums[SUM_SELF_NS] += self_ns;
	sums[SUM_SELF_HOOKS] += own_hooks;
	if (figures->open) {
		sums[SUM_NESTED]++;
	} else {
		sums[SUM_TOTAL_NS] += total_ns;
		sums[SUM_TOTAL_HOOKS] += hooks;
		if (UNLIKELY(now->events != frame->before.events)) {
			sums[SUM_TOTAL_EVENTS] += now->events - frame->before.events;
			sums[SUM_EVENT_NS] += now->event_ns - frame->before.event_ns;
		}
	}
	parent->children_ns += total_ns;
	parent->child_calls += !is_event;
	now->hooks += !is_event;
	if (is_event) {
		now->events++;
		now->event_ns = frame->before.event_ns + total_ns;
		if (parent->figures)
			parent->figures->sums[SUM_SELF_EVENTS]++;
	}
	if (topics & TOPIC_TREE) {
		struct path_node *node = &summing->summary->nodes.items[frame->node];

		node->calls += is_call;
		node->total_ns += total_ns;
		if (UNLIKELY(summing->rules.sample_ns))
			node->remainder_ns += total_ns % summing->rules.sample_ns;
	}
	if ((topics & TOPIC_SPREAD) && LIKELY(is_single)) {
		const uint64_t ns = less_hooks(total_ns, hooks, summing->rules.hook_ps),
			       own_ns = less_hooks(self_ns, own_hooks, summing->rules.hook_ps);

		spread_add(&figures->total, ns);
		spread_add(&figures->self, own_ns);
		if (topics & TOPIC_MOMENTS) {
			moments_add(&figures->total_moments, ns, 1);
			moments_add(&figures->self_moments, own_ns, 1);
		}
		if (topics & TOPIC_PERCENTILES)
			histogram_add(&figures->totals, ns);
	}
	if ((topics & TOPIC_SLOWEST) && !is_event && LIKELY(is_call))
		count_instance(summing, figures, frame, closing, unmoved_ns);
}

/* Returns false if the leaf needs more than that. */
HOT bool count_short_leaf(struct summing *summing, struct level *parent, struct figures *figures,
			  uint32_t node, const struct step *opening)
{
	const uint64_t ns = opening[1].time_ns - opening->time_ns;

	if (UNLIKELY(ns >= MIN(figures->floor_ns, SHORT_LEAF_NS) || figures->open ||
		     opening->kind != STEP_ENTER))
		return false;
	if (UNLIKELY(!figures->leaves)) {
		figures->leaves = memory_zeroed(1, sizeof(*figures->leaves));
		ARRAY_PUSH(summing->with_leaves, figures);
	}
	figures->leaves->by_ns[ns].start_ns = opening->time_ns;
	figures->leaves->by_ns[ns].depth = opening->depth;
	figures->leaves->by_ns[ns].count++;
	parent->children_ns += ns;
	parent->child_calls++;
	summing->summary->nodes.items[node].calls++;
	summing->summary->nodes.items[node].total_ns += ns;
	return true;
}

static void add_short_leaves(const struct summing *summing, struct figures *figures)
{
	for (uint64_t ns = 0; ns < SHORT_LEAF_NS; ns++) {
		const uint64_t count = figures->leaves->by_ns[ns].count,
			       own_ns = less_hooks(ns, 1, summing->rules.hook_ps);
		const struct spread spread = { count * own_ns, own_ns, own_ns };

		if (!count)
			continue;
		figures->sums[SUM_CALLS] += count;
		figures->sums[SUM_TOTAL_NS] += count * ns;
		figures->sums[SUM_SELF_NS] += count * ns;
		figures->sums[SUM_TOTAL_HOOKS] += count;
		figures->sums[SUM_SELF_HOOKS] += count;
		spread_join(&figures->total, &spread);
		spread_join(&figures->self, &spread);
		moments_add(&figures->total_moments, own_ns, count);
		moments_add(&figures->self_moments, own_ns, count);
		histogram_add_times(&figures->totals, own_ns, count);
		durations_add_at(&figures->durations, duration_index(ns),
				 &(struct instance){ figures->leaves->by_ns[ns].start_ns, ns,
						     summing->chunks, 0,
						     (uint16_t)figures->leaves->by_ns[ns].depth,
						     STEP_RETURN },
				 count);
	}
	free(figures->leaves);
	figures->leaves = NULL;
}

/* `around` is the level that was the innermost since the seam's last step. */
static void put_seam(struct summing *summing, const struct step *step, uint64_t unmoved_ns,
		     const struct level *around, struct progress now)
{
	const uint64_t numbers[] = { step->kind,
				     step->function,
				     step->time_ns,
				     step->time_ns - unmoved_ns,
				     around->children_ns,
				     around->child_calls,
				     now.hooks - summing->told.hooks,
				     now.events - summing->told.events,
				     now.event_ns - summing->told.event_ns };

	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		buffer_put_varint(&summing->summary->seams, numbers[i]);
	summing->told = now;
}

/* The hot loop of report, graph and the making of summaries. */
HOT void add_steps(struct summing *summing, const struct step *first, const struct step *end,
		   const uint64_t *unmoved, unsigned topics, bool is_event)
{
	struct summary *summary = summing->summary;
	const uint32_t first_id = is_event ? (uint32_t)summary->catalog->functions.count : 0;
	struct level *const levels =
		ARRAY_RESERVE(summing->levels, summing->levels.count + (size_t)(end - first));
	struct level *top = innermost(summing), *floor = levels + summing->inherited;
	struct progress now = summing->progress;

	for (const struct step *step = first; step < end; step++) {
		const uint64_t unmoved_ns = unmoved ? unmoved[step - first] : step->time_ns;

		if (step_opens(step)) {
			if ((topics & TOPIC_TREE) && UNLIKELY(top == levels) &&
			    summing->rules.programs)
				choose_root(summing,
					    step->start_ns ? step->start_ns : step->time_ns);

			const uint32_t id = first_id + step->function;
			const struct level frame = { summary_figures(summary, id),
						     now,
						     0,
						     0,
						     step->time_ns,
						     unmoved_ns,
						     topics & TOPIC_TREE
							     ? enter_node(summary, top->node, id,
									  step->time_ns)
							     : 0,
						     step->kind };

			now.hooks += !is_event;
			/* A leaf closes at once, and needs no level. */
			if (step + 1 < end && topics == TOPICS_ALL && !unmoved && !is_event &&
			    step[1].kind == STEP_RETURN &&
			    count_short_leaf(summing, top, frame.figures, frame.node, step)) {
				step++;
				now.hooks++;
			} else if (step + 1 < end && !step_opens(step + 1)) {
				step++;
				count_frame(summing, &now, top, &frame, step,
					    unmoved ? unmoved[step - first] : step->time_ns, topics,
					    is_event);
			} else {
				frame.figures->open++;
				*++top = frame;
			}
		} else if (LIKELY(top > floor)) {
			top->figures->open--;
			count_frame(summing, &now, top - 1, top, step, unmoved_ns, topics,
				    is_event);
			top--;
		} else if (top > levels) {
			top->figures->open--;
			put_seam(summing, step, unmoved_ns, top, now);
			floor = --top;
		}
	}
	summing->levels.count = (size_t)(top - levels) + 1;
	summing->inherited = (size_t)(floor - levels);
	summing->progress = now;
}

static __attribute__((noinline)) void add_any(struct summing *summing, const struct step *first,
					      const struct step *end, const uint64_t *unmoved,
					      bool is_event)
{
	add_steps(summing, first, end, unmoved, summing->rules.topics, is_event);
}

static void add_frames(struct summing *summing, const struct step *first, const struct step *end,
		       const uint64_t *unmoved)
{
	const unsigned topics = summing->rules.topics | TOPIC_SUMS | TOPIC_PATHS;

	if (topics == (TOPIC_SUMS | TOPIC_PATHS))
		add_steps(summing, first, end, NULL, 0, false);
	else if (topics == (TOPIC_SUMS | TOPIC_PATHS | TOPIC_TREE))
		add_steps(summing, first, end, NULL, TOPIC_TREE, false);
	else if (topics == TOPICS_ALL && !unmoved)
		add_steps(summing, first, end, NULL, TOPICS_ALL, false);
	else
		add_any(summing, first, end, unmoved, false);
}

static struct path_node *innermost_node(const struct summing *summing)
{
	struct level *level = innermost(summing);

	while (level > summing->levels.items && !level->node)
		level--;
	for (; level < innermost(summing); level++)
		level[1].node = summary_child(summing->summary, level->node, level[1].figures->id);
	return &summing->summary->nodes.items[level->node];
}

/* The offsets are left out, so that more samples are alike. */
static void add_sample(struct summing *summing, const struct event *event)
{
	struct sample_sum sample = sample_sum_of(event);
	struct cursor frames = stack_of(event);

	summing->stack.size = 0;
	for (struct stack_frame frame;
	     stack_next_frame(&frames, summing->summary->catalog, &frame);)
		stack_put_frame(&summing->stack, (struct stack_frame){ frame.function });
	if (!summing->stack.size)
		return;
	innermost_node(summing);
	sample.node = innermost(summing)->node;
	sample.stack = (struct value){ summing->stack.size, (const char *)summing->stack.data };
	summary_add_sample(summing->summary, &sample);
}

static void add_syscall_sum(struct summary *summary, const struct event *event)
{
	const struct catalog *catalog = summary->catalog;
	const struct host *host = catalog_merged_host(catalog, event->tid);

	for (size_t id = host ? host->first_schema : 0; id < catalog->schemas.count; id++) {
		if (!catalog->schemas.items[id].name ||
		    !value_is(event->values[SYSCALL_SUM_NAME], catalog->schemas.items[id].name))
			continue;

		uint64_t *sums =
			summary_figures(summary, (uint32_t)(catalog->functions.count + id))->sums;

		sums[SUM_SUMMED] += event->values[SYSCALL_SUM_COUNT].number;
		sums[SUM_SUMMED_NS] += event->values[SYSCALL_SUM_TOTAL_NS].number;
		return;
	}
}

static void add_event(struct summing *summing, const struct step *step, const struct event *event)
{
	const uint64_t ns = step->time_ns - step->start_ns;

	if (summing->rules.programs && summing->levels.count == 1)
		choose_root(summing, step->time_ns);
	if (summing->rules.removes_waits && event_is_wait_for_recorder(event)) {
		innermost_node(summing)->waited_ns += ns;
	} else if (event->schema->is_span && !event_is_wait_for_weft(event)) {
		add_any(summing, step, step + 1, NULL, true);
		if (event->schema->class == EVENT_SCHED && ns &&
		    strcmp(event->schema->name, schema_preempted.name) == 0)
			innermost_node(summing)->preempted_ns += ns;
	} else if (event_is(event, &schema_sample)) {
		add_sample(summing, event);
	} else if (event_is_syscall_sum(event)) {
		add_syscall_sum(summing->summary, event);
	}
}

static void forget_levels(struct summing *summing)
{
	for (; summing->levels.count > 1; summing->levels.count--)
		innermost(summing)->figures->open--;
	summing->levels.count = 0;
	ARRAY_PUSH(summing->levels, (struct level){ 0 });
}

void summing_begin(struct summing *summing, const struct task_chunks *chunks, bool is_part,
		   bool is_continued)
{
	forget_levels(summing);
	summing->chunks = chunks;
	summing->progress = summing->told = (struct progress){ 0 };
	summing->inherited = summing->now_ns = 0;
	summing->is_part = summing->is_at_head = is_part;
	summing->is_continued = is_continued;
}

static void inherit(struct summing *summing, const struct step *step)
{
	add_any(summing, step, step + 1, NULL, false);
	summing->inherited++;
	summing->told = summing->progress;
	put_seam(summing, &(struct step){ step->time_ns, 0, step->function, 0, SEAM_HEAD },
		 step->start_ns, innermost(summing), summing->told);
}

void summing_take(struct summing *summing, const struct batch *batch)
{
	const struct step *first = batch->steps, *end = first + batch->count;

	for (; summing->is_at_head && first < end && first->kind == STEP_RESUME; first++)
		inherit(summing, first);
	while (summing->is_continued && end > first && end[-1].kind == STEP_STILL_OPEN)
		end--;
	summing->is_at_head &= first == end;
	if (end > batch->steps)
		summing->now_ns = end[-1].time_ns;
	if (batch->event)
		add_event(summing, first, batch->event);
	else
		add_frames(summing, first, end,
			   batch->unmoved_ns ? batch->unmoved_ns + (first - batch->steps) : NULL);
}

void summing_end(struct summing *summing)
{
	for (size_t i = summing->inherited + 1; summing->is_part && i < summing->levels.count;
	     i++) {
		const struct level *level = &summing->levels.items[i];

		put_seam(summing,
			 &(struct step){ level->start_ns, 0, level->figures->id, 0, level->kind },
			 level->unmoved_ns, level - 1, level->before);
		summing->told.hooks++;
	}
	if (summing->is_part)
		put_seam(summing, &(struct step){ summing->now_ns, .kind = SEAM_END },
			 summing->now_ns, innermost(summing), summing->progress);
	ARRAY_EACH(figures, summing->with_leaves)
		add_short_leaves(summing, *figures);
	summing->with_leaves.count = 0;
	forget_levels(summing);
}

static void join_step(struct summing *summing, struct step step, uint64_t unmoved_ns)
{
	step.depth = (uint16_t)(summing->levels.count - 1 - (step_opens(&step) ? 0 : 1));
	add_any(summing, &step, &step + 1, &unmoved_ns, false);
}

/* Where calls were lost between two parts, the frames that the second lacks are left. */
static void leave_down_to(struct summing *summing, size_t depth)
{
	while (summing->levels.count > depth + 1)
		join_step(summing, (struct step){ summing->now_ns, .kind = STEP_LEAVE },
			  summing->now_ns);
}

/* `start_ns` is when the part says that the frame opened. */
static void join_head(struct summing *summing, size_t depth, struct step step, uint64_t start_ns)
{
	const struct level *level = summing->levels.items + depth + 1;

	if (level <= innermost(summing) && level->figures->id == step.function &&
	    level->start_ns >= start_ns)
		return;
	leave_down_to(summing, depth);
	step.kind = STEP_RESUME;
	join_step(summing, step, step.time_ns);
}

bool summing_join(struct summing *summing, const struct task_chunks *chunks)
{
	struct buffer *seams = &summing->summary->seams;
	struct cursor rest = cursor_over(seams->data, seams->size);
	size_t heads = 0;
	bool is_at_head = true;

	if (chunks != summing->chunks)
		summing_begin(summing, chunks, false, false);
	seams->size = 0;
	while (cursor_left(&rest)) {
		const uint64_t kind = cursor_varint(&rest), id = cursor_varint(&rest),
			       time_ns = cursor_varint(&rest),
			       unmoved_ns = time_ns - cursor_varint(&rest);
		const struct step step = { time_ns, 0, (uint32_t)id, 0, (uint8_t)kind };

		if (kind > SEAM_END || id >= summing->summary->catalog->functions.count)
			return false;
		if (kind == SEAM_HEAD)
			join_head(summing, heads++, step, unmoved_ns);
		else if (is_at_head)
			leave_down_to(summing, heads);
		is_at_head = kind >= SEAM_HEAD;
		innermost(summing)->children_ns += cursor_varint(&rest);
		innermost(summing)->child_calls += cursor_varint(&rest);
		summing->progress.hooks += cursor_varint(&rest);
		summing->progress.events += cursor_varint(&rest);
		summing->progress.event_ns += cursor_varint(&rest);
		if (kind < SEAM_HEAD) {
			join_step(summing, step, unmoved_ns);
		} else if (kind == SEAM_END) {
			summing->now_ns = MAX(summing->now_ns, time_ns);
			heads = 0;
		}
	}
	return !rest.failed;
}

void summing_free(struct summing *summing)
{
	free(summing->levels.items);
	free(summing->with_leaves.items);
	buffer_free(&summing->stack);
}
