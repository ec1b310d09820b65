#include "export/flame_weights.h"

#include "base/duration.h"

enum {
	SAMPLE_LIMIT = 1000000
};

static uint64_t pick_sample_ns(const struct reading *reading)
{
	const struct task_list tasks = reading_tasks(reading);
	uint64_t sample_ns = NS_PER_US;

	for (size_t i = 0; i < tasks.count; i++)
		while ((tasks.items[i].last_ns - tasks.items[0].first_ns) / sample_ns >
			       SAMPLE_LIMIT &&
		       sample_ns < NS_PER_S)
			sample_ns *= 10;
	return sample_ns;
}

/* A profile's samples are counted, unless their times differ or a time for each is given. */
void flame_weights_build(struct flame_weights *weights, struct reading *reading,
			 const struct flame_options *options)
{
	const uint64_t sample_ns =
		options->sample_ns ? options->sample_ns : pick_sample_ns(reading);
	struct call_tree *tree = &weights->tree;
	bool counts = false;

	*weights = (struct flame_weights){ 0 };
	call_tree_build(tree, reading, sample_ns);
	ARRAY_EACH(node, tree->nodes)
		counts |= node->samples && !options->sample_ns && !tree->has_waits;
	weights->sample_ns = counts ? 0 : sample_ns;
	weights->own = memory_zeroed(tree->nodes.count, sizeof(uint64_t));
	ARRAY_EACH(node, tree->nodes)
		weights->own[node - tree->nodes.items] =
			counts ? node->samples : (node->total_ns - node->children_ns) / sample_ns;
}

void flame_weights_of_bytes(struct flame_weights *weights, const struct labels *labels,
			    const struct live_bytes *stacks, size_t count)
{
	uint32_t *nodes = memory_zeroed(count, sizeof(*nodes));

	*weights = (struct flame_weights){ 0 };
	call_tree_init(&weights->tree, labels);
	for (size_t i = 0; i < count; i++)
		nodes[i] = call_tree_add_stack(&weights->tree, stacks[i].stack);
	call_tree_link(&weights->tree);
	weights->own = memory_zeroed(weights->tree.nodes.count, sizeof(uint64_t));
	weights->objects = memory_zeroed(weights->tree.nodes.count, sizeof(uint64_t));
	for (size_t i = 0; i < count; i++) {
		weights->own[nodes[i]] += stacks[i].bytes;
		weights->objects[nodes[i]] += stacks[i].objects;
	}
	free(nodes);
}

void flame_weights_free(struct flame_weights *weights)
{
	call_tree_free(&weights->tree);
	free(weights->own);
	free(weights->objects);
}
