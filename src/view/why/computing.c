#include "view/why/computing.h"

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
	struct shown_stack stack; /* of traced frames, at the first of them */
};

struct computing computing_create(const struct explainer *explainer)
{
	const size_t count = explainer->names.function_count;

	return (struct computing){ explainer, memory_zeroed(count, sizeof(uint64_t)),
				   .marks = memory_zeroed(count, 1) };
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
	if (!time_model_place(&computing->explainer->reading->model, names, batch, groups, kept,
			      &sample))
		return;

	const uint64_t key = (uint64_t)host_id << 32 | sample.leaf;
	struct sampled_host *host = map_get(&computing->hosts, host_id);
	struct sampled_leaf *leaf = map_get(&computing->leaves, key);

	if (!host)
		map_put(&computing->hosts, host_id, host = memory_zeroed(1, sizeof(*host)));
	time_evidence_add(&host->evidence, &sample);
	if (sample.untraced && !leaf)
		map_put(&computing->leaves, key,
			leaf = memory_copy(&(struct sampled_leaf){ host_id, sample.leaf, 0, shown },
					   sizeof(*leaf)));
	if (sample.untraced)
		leaf->samples++;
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
					      .marks = MARK_SAMPLED, .stack = leaf->stack });
	}
}

void computing_split(struct computing *computing, uint64_t *own_ns, uint64_t whole_ns)
{
	const size_t count = computing->explainer->names.function_count;
	struct evidence weft = { PART_CPU, .remark = "weft's own code", .marks = MARK_ESTIMATED };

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
	ARRAY_PUSH(computing->found,
		   (struct evidence){ PART_OTHER, .ns = computing->waited_ns,
				      .remark = "waiting for weft", .is_unknown = true });
	free(raw_ns);
}

void computing_free(struct computing *computing)
{
	map_free(&computing->hosts, free);
	map_free(&computing->leaves, free);
	free(computing->found.items);
	free(computing->hooks);
	free(computing->marks);
}
