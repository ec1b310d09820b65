#include "view/why/computing.h"

#include <xxhash.h>

#include "event/stack.h"
#include "view/why/language_stacks.h"

enum {
	LEAST_SAMPLES = 2,
	/* Below this, weft's cost is not worth a line. */
	LEAST_WEFT_PERCENT = 2
};

struct sampled_host {
	struct time_evidence evidence;
	double sample_ns;
};

struct sampled_leaf {
	uint32_t host, function;
	uint64_t samples;
	const struct leaf_stack *stack;
};

struct leaf_stack {
	struct shown_stack
		shown; /* of a language's frames or of traced ones, at one of the samples */
	uint32_t owner;
	uint64_t lead; /* of that owner's samples over the others' */
};

struct computing computing_create(const struct explainer *explainer)
{
	const size_t count = explainer->names.function_count;

	return (struct computing){ explainer, memory_zeroed(count, sizeof(uint64_t)),
				   .marks = memory_zeroed(count, 1) };
}

static uint32_t collector_in(const struct catalog *catalog, const struct event *sample)
{
	struct stack_frame frame;

	for (struct cursor stack = stack_of(sample); stack_next_frame(&stack, catalog, &frame);)
		if (catalog->functions.items[frame.function].flags & FUNCTION_COLLECTS)
			return frame.function;
	return 0;
}

/* A collection is one cause wherever it strikes. It gets the stack that most of it has, if any has.
 */
static void count_leaf(struct computing *computing, uint32_t host, const struct event *sample,
		       uint32_t function, struct shown_stack shown)
{
	const struct name_groups *names = &computing->explainer->names;
	const uint32_t collector = collector_in(names->catalog, sample);
	struct shown_stack own = language_stack_of(names->catalog, sample);
	const size_t index = language_stack_owner(names->catalog, own.functions, own.count);
	const uint32_t owner = own.count ? names->by_id[own.functions[index]] : 0;

	function = collector ? collector : function;

	uint32_t key[] = { host, names->by_id[function], collector ? 0 : owner };
	struct leaf_stack *stack =
		map_ensure(&computing->stacks, XXH3_64bits(key, sizeof(key)), sizeof(*stack));

	if (own.count && own.functions[0] == function)
		memmove(own.functions, own.functions + 1, --own.count * sizeof(*own.functions));
	if (!stack->lead)
		*stack = (struct leaf_stack){ owner ? own : shown, owner };
	stack->lead += stack->owner == owner ? 1 : UINT64_MAX;
	key[1] = function;

	struct sampled_leaf *leaf =
		map_ensure(&computing->leaves, XXH3_64bits(key, sizeof(key)), sizeof(*leaf));

	*leaf = (struct sampled_leaf){ host, function, leaf->samples + 1, stack };
}

void computing_take(struct computing *computing, const struct batch *batch, const uint32_t *open,
		    size_t depth, struct shown_stack shown)
{
	const struct name_groups *names = &computing->explainer->names;
	const uint32_t host_id = depth ? open[depth - 1] : 0;
	const size_t kept = MIN(depth, STACK_FRAME_LIMIT);
	uint32_t groups[STACK_FRAME_LIMIT];
	struct placed_sample sample;

	for (size_t i = 0; i < kept; i++)
		groups[i] = names->by_id[open[depth - kept + i]];
	if (!batch->event || !event_is(batch->event, &schema_sample))
		return;

	const struct sample_sum one = sample_sum_of(batch->event);

	if (!time_model_place(&computing->explainer->reading->model, names, &one, groups, kept,
			      &sample))
		return;

	time_evidence_add(&((struct sampled_host *)map_ensure(&computing->hosts, host_id,
							      sizeof(struct sampled_host)))
				   ->evidence,
			  &sample);
	if (sample.untraced)
		count_leaf(computing, host_id, batch->event, sample.leaf, shown);
}

/* Returns weft's part of the function's time. With `takes_weft` it is taken out, as the rest is. */
static uint64_t split_own(struct computing *computing, uint32_t id, uint64_t *own_ns,
			  bool takes_weft)
{
	struct sampled_host *host = map_get(&computing->hosts, id);
	struct time_evidence evidence = host ? host->evidence : (struct time_evidence){ 0 };

	evidence.hooks = computing->hooks[id];
	evidence.untraced_samples *= evidence.untraced_samples >= LEAST_SAMPLES;

	const struct time_split split =
		time_model_split(&computing->explainer->reading->model, *own_ns, &evidence);

	if (host)
		host->sample_ns = evidence.untraced_samples ? split.sample_ns : 0;
	*own_ns -= takes_weft ? split.weft_ns : 0;
	return split.weft_ns;
}

static void add_leaves(struct computing *computing, uint64_t *own_ns)
{
	const struct labels *labels = &computing->explainer->reading->labels;
	const struct sampled_leaf *leaf;

	for (size_t at = 0; (leaf = map_next(&computing->leaves, &at));) {
		const struct sampled_host *host = map_get(&computing->hosts, leaf->host);
		const uint64_t ns = MIN((uint64_t)((double)leaf->samples * host->sample_ns),
					own_ns[leaf->host]);

		own_ns[leaf->host] -= ns;
		ARRAY_PUSH(computing->found,
			   (struct evidence){ PART_CPU, .ns = ns,
					      .function =
						      labels_function(labels, leaf->function)->text,
					      .function_id = leaf->function, .function_id_ns = ns,
					      .marks = MARK_SAMPLED, .stack = leaf->stack->shown });
	}
}

void computing_split(struct computing *computing, uint64_t *own_ns, uint64_t whole_ns)
{
	const size_t count = computing->explainer->names.function_count;
	struct evidence weft = { PART_CPU, .remark = "weft's own code", .marks = MARK_ESTIMATED,
				 .is_wefts = true };

	if (!computing->explainer->reading->model.is_on)
		return;

	uint64_t *raw_ns = memory_copy(own_ns, count * sizeof(*own_ns));

	for (uint32_t id = 0; id < count; id++)
		weft.ns += own_ns[id] ? split_own(computing, id, &own_ns[id], false) : 0;
	if (weft.ns < whole_ns / 100 * LEAST_WEFT_PERCENT)
		weft.ns = 0;
	for (uint32_t id = 0; weft.ns && id < count; id++)
		split_own(computing, id, &own_ns[id], true);
	add_leaves(computing, own_ns);
	for (uint32_t id = 0; id < count; id++)
		computing->marks[id] =
			(uint8_t)time_model_marks(raw_ns[id], raw_ns[id] - own_ns[id], 0);
	ARRAY_PUSH(computing->found, weft);
	ARRAY_PUSH(computing->found, (struct evidence){ PART_OTHER, .ns = computing->waited_ns,
							.remark = "waiting for weft",
							.is_unknown = true, .is_wefts = true });
	free(raw_ns);
}

void computing_free(struct computing *computing)
{
	map_free(&computing->hosts, free);
	map_free(&computing->leaves, free);
	map_free(&computing->stacks, free);
	free(computing->found.items);
	free(computing->hooks);
	free(computing->marks);
}
