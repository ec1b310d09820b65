#include "query/summary/summary.h"

#include <xxhash.h>

void summary_init(struct summary *summary, const struct catalog *catalog)
{
	*summary = (struct summary){ catalog, memory_zeroed(summary_id_count(catalog),
							    sizeof(struct figures *)) };
	ARRAY_PUSH(summary->nodes, (struct path_node){ .first_ns = UINT64_MAX });
}

static void free_sample(void *sample)
{
	free((void *)((struct sample_sum *)sample)->stack.text);
	free(sample);
}

void summary_clear_sums(struct summary *summary)
{
	ARRAY_EACH(figures, summary->figures)
		memset((*figures)->sums, 0, sizeof((*figures)->sums));
	map_free(&summary->nodes_by_key, NULL);
	map_free(&summary->samples_by_key, free_sample);
	summary->nodes.items[0] = (struct path_node){ .first_ns = UINT64_MAX };
	summary->nodes.count = 1;
	summary->samples.count = summary->seams.size = 0;
}

void summary_free(struct summary *summary)
{
	if (!summary->by_id)
		return;
	summary_clear_sums(summary);
	ARRAY_EACH(figures, summary->figures) {
		histogram_free(&(*figures)->totals);
		durations_free(&(*figures)->durations);
		free((*figures)->slowest.items);
		free(*figures);
	}
	free(summary->by_id);
	free(summary->figures.items);
	free(summary->nodes.items);
	free(summary->samples.items);
	buffer_free(&summary->seams);
	*summary = (struct summary){ 0 };
}

struct figures *summary_add_figures(struct summary *summary, uint32_t id)
{
	struct figures *figures = summary->by_id[id] = memory_zeroed(1, sizeof(*figures));

	figures->id = id;
	figures->total = figures->self = SPREAD_EMPTY;
	ARRAY_PUSH(summary->figures, figures);
	return figures;
}

uint32_t summary_child(struct summary *summary, uint32_t parent, uint32_t id)
{
	const uint64_t key = (uint64_t)parent << 32 | id;
	uint32_t child = (uint32_t)(uintptr_t)map_get(&summary->nodes_by_key, key);

	if (!child) {
		child = (uint32_t)summary->nodes.count;
		ARRAY_PUSH(summary->nodes,
			   (struct path_node){ id, parent, .first_ns = UINT64_MAX });
		map_put(&summary->nodes_by_key, key, (void *)(uintptr_t)child);
	}
	return child;
}

void summary_add_sample(struct summary *summary, const struct sample_sum *sample)
{
	const uint64_t key = XXH3_64bits_withSeed(sample->stack.text, sample->stack.number,
						  (uint64_t)sample->node << 32 | sample->schema);
	struct sample_sum *known = map_get(&summary->samples_by_key, key);

	if (known) {
		known->count += sample->count;
		spread_join(&known->weight, &sample->weight);
		known->first_ns = MIN(known->first_ns, sample->first_ns);
		known->has_wait |= sample->has_wait;
		return;
	}
	known = memory_copy(sample, sizeof(*sample));
	known->stack.text = memory_copy(sample->stack.text, sample->stack.number);
	map_put(&summary->samples_by_key, key, known);
	ARRAY_PUSH(summary->samples, known);
}

size_t summary_path(const struct summary *summary, uint32_t node, const uint32_t *map,
		    uint32_t path[STEP_DEPTH_LIMIT])
{
	const struct path_node *nodes = summary->nodes.items;
	size_t depth = 0;

	for (uint32_t at = node; at && depth < STEP_DEPTH_LIMIT; at = nodes[at].parent)
		depth++;
	for (size_t left = depth; left; node = nodes[node].parent)
		path[--left] = map[nodes[node].id];
	return depth;
}

static int slowest_first(const void *left, const void *right)
{
	const struct instance *a = left, *b = right;

	return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->start_ns, b->start_ns);
}

void figures_offer_slow(struct figures *figures, struct instance call)
{
	if (figures->slowest.count == SLOWEST_KEPT &&
	    slowest_first(&call, &figures->slowest.items[SLOWEST_KEPT - 1]) >= 0)
		return;
	ARRAY_PUSH(figures->slowest, call);
	ARRAY_SORT(figures->slowest, slowest_first);
	if (figures->slowest.count < SLOWEST_KEPT)
		return;
	figures->slowest.count = SLOWEST_KEPT;
	figures->floor_ns = figures->slowest.items[SLOWEST_KEPT - 1].ns;
}
