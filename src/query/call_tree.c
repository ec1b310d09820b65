#include "query/call_tree.h"

#include "query/single_calls.h"
#include "query/summary/gather.h"
#include "query/tree_estimates.h"

static uint32_t find_child(struct call_tree *tree, uint32_t parent, uint32_t name)
{
	const uint64_t key = (uint64_t)parent << 32 | name;
	uint32_t child = (uint32_t)(uintptr_t)map_get(&tree->by_parent_and_name, key);

	if (!child) {
		child = (uint32_t)tree->nodes.count;
		ARRAY_PUSH(tree->nodes,
			   (struct call_node){ .name = name,
					       .parent = parent,
					       .first_ns = UINT64_MAX,
					       .total = SPREAD_EMPTY,
					       .self = SPREAD_EMPTY,
					       .is_program = !parent && tree->programs });
		map_put(&tree->by_parent_and_name, key, (void *)(uintptr_t)child);
	}
	return child;
}

static bool add_profile_sample(struct call_tree *tree, uint32_t at, const struct sample_sum *sum)
{
	uint32_t groups[STACK_FRAME_LIMIT];
	const size_t count = name_groups_of_sample(&tree->names, sum, groups);

	while (!call_tree_is_root(tree, at))
		at = tree->nodes.items[at].parent;
	for (size_t left = count; left > 0; left--) {
		tree->nodes.items[at].children_ns += sum->weight.sum;
		at = find_child(tree, at, groups[left - 1]);

		struct call_node *node = &tree->nodes.items[at];

		node->calls += sum->count;
		node->total_ns += sum->weight.sum;
		node->first_ns = MIN(node->first_ns, sum->first_ns);
		node->samples += left == 1 ? sum->count : 0;
		tree->has_waits |= sum->has_wait;
	}
	return count;
}

/* Its untraced frames get their nodes now, and their times at the end. */
static void add_joined_sample(struct call_tree *tree, struct tree_estimates *estimates,
			      uint32_t host, const struct sample_sum *sum)
{
	uint32_t open[STACK_FRAME_LIMIT], *outermost = open + COUNT_OF(open), leaf = host;
	struct placed_sample sample;

	for (uint32_t at = host; !call_tree_is_root(tree, at) && outermost > open;
	     at = tree->nodes.items[at].parent)
		*--outermost = tree->nodes.items[at].name;
	if (!time_model_place(estimates->model, &tree->names, sum, outermost,
			      (size_t)(open + COUNT_OF(open) - outermost), &sample))
		return;
	for (size_t left = sample.untraced; left > 0; left--)
		leaf = find_child(tree, leaf, sample.groups[left - 1]);
	tree_estimates_add_sample(estimates, host, leaf, &sample);
}

struct birth {
	uint64_t first_ns, total_ns;
	uint32_t node;
};

/* Those that were only sampled come last, the longest first. */
static int by_birth(const void *left, const void *right)
{
	const struct birth *a = left, *b = right;

	if (a->first_ns != b->first_ns)
		return COMPARE(a->first_ns, b->first_ns);
	return a->first_ns == UINT64_MAX && a->total_ns != b->total_ns
		       ? COMPARE(b->total_ns, a->total_ns)
		       : COMPARE(a->node, b->node);
}

/* Links the nodes after `top`, which are all under it. */
static void link_under(struct call_tree *tree, uint32_t top, bool is_timed)
{
	struct call_node *nodes = tree->nodes.items;
	ARRAY(struct birth) births = { 0 };

	for (uint32_t i = top + 1; i < tree->nodes.count; i++) {
		/* A node of samples that were too few has neither. */
		if (nodes[i].first_ns != UINT64_MAX || nodes[i].total_ns || !is_timed)
			ARRAY_PUSH(births,
				   (struct birth){ nodes[i].first_ns, nodes[i].total_ns, i });
	}
	ARRAY_SORT(births, by_birth);
	ARRAY_EACH(birth, births) {
		struct call_node *parent = &nodes[nodes[birth->node].parent];

		*(parent->last_child ? &nodes[parent->last_child].next_sibling
				     : &parent->first_child) = birth->node;
		parent->last_child = birth->node;
	}
	free(births.items);
}

void call_tree_init(struct call_tree *tree, const struct labels *labels)
{
	*tree = (struct call_tree){ 0 };
	name_groups_init(&tree->names, labels);
	ARRAY_PUSH(tree->nodes,
		   (struct call_node){ .calls = 1, .total = SPREAD_EMPTY, .self = SPREAD_EMPTY });
}

uint32_t call_tree_add_stack(struct call_tree *tree, struct value stack)
{
	uint32_t functions[STACK_FRAME_LIMIT] = { 0 }, at = 0;
	size_t count = stack_functions(stack, tree->names.catalog, functions);

	for (count = MAX(count, 1); count-- > 0;)
		at = find_child(tree, at, tree->names.by_id[functions[count]]);
	return at;
}

void call_tree_link(struct call_tree *tree)
{
	link_under(tree, 0, false);
}

/* Returns the tree's node for each of the summary's. */
static uint32_t *add_paths(struct call_tree *tree, struct tree_estimates *estimates,
			   const struct summary *summary)
{
	uint32_t *copies = memory_zeroed(summary->nodes.count, sizeof(*copies));

	for (size_t i = 1; i < summary->nodes.count; i++) {
		const struct path_node *path = &summary->nodes.items[i];

		copies[i] =
			find_child(tree, copies[path->parent],
				   !path->parent && tree->programs
					   ? path->id - (uint32_t)summary_id_count(summary->catalog)
					   : tree->names.by_id[path->id]);

		struct call_node *node = &tree->nodes.items[copies[i]];

		node->calls += path->calls;
		node->total_ns += path->total_ns;
		node->first_ns = MIN(node->first_ns, path->first_ns);
		tree->nodes.items[node->parent].children_ns += path->total_ns - path->remainder_ns;
		node->self_waited_ns += path->waited_ns;
		if (path->waited_ns)
			tree_estimates_add_wait(estimates, copies[i], path->waited_ns);
	}
	return copies;
}

static void sum_programs(struct call_tree *tree)
{
	struct call_node *nodes = tree->nodes.items;

	for (size_t i = tree->nodes.count; tree->programs && i-- > 1;) {
		if (nodes[nodes[i].parent].is_program)
			nodes[nodes[i].parent].first_ns =
				MIN(nodes[nodes[i].parent].first_ns, nodes[i].first_ns);
		if (!nodes[i].is_program)
			continue;
		nodes[i].calls = 1;
		nodes[i].total_ns = nodes[i].children_ns;
		nodes[0].children_ns += nodes[i].total_ns;
	}
}

static void add_tracks(struct call_tree *tree, struct reading *reading, uint64_t sample_ns)
{
	const struct gather_options options = { .topics = TOPIC_SUMS | TOPIC_PATHS | TOPIC_TREE,
						.sample_ns = sample_ns == 1 || reading->model.is_on
								     ? 0
								     : sample_ns,
						.programs = tree->programs };
	struct tree_estimates estimates = { &reading->model };
	struct summary summary;

	summary_gather(&summary, reading, &options);

	SCOPED uint32_t *copies = add_paths(tree, &estimates, &summary);

	ARRAY_EACH(figures, summary.figures)
		if ((*figures)->sums[SUM_SUMMED])
			name_groups_mark(&tree->names, tree->names.by_id[(*figures)->id],
					 MARK_SUMMED);
	ARRAY_EACH(sum, summary.samples)
		if (!add_profile_sample(tree, copies[(*sum)->node], *sum))
			add_joined_sample(tree, &estimates, copies[(*sum)->node], *sum);
	summary_free(&summary);
	sum_programs(tree);
	tree_estimates_finish(&estimates, &tree->names, tree->nodes.items, tree->nodes.count);
	tree->nodes.items[0].total_ns = tree->nodes.items[0].children_ns;
	link_under(tree, 0, true);
}

void call_tree_build(struct call_tree *tree, struct reading *reading, uint64_t sample_ns)
{
	call_tree_init(tree, &reading->labels);
	add_tracks(tree, reading, sample_ns);
}

void call_tree_build_by_program(struct call_tree *tree, struct reading *reading,
				const struct programs *programs)
{
	call_tree_init(tree, &reading->labels);
	tree->programs = programs;
	add_tracks(tree, reading, 1);
}

static uint32_t known_child(const struct call_tree *tree, uint32_t parent, uint32_t name)
{
	return (uint32_t)(uintptr_t)map_get(&tree->by_parent_and_name,
					    (uint64_t)parent << 32 | name);
}

static uint32_t enter_call(void *context, const struct single_call *call, const uint32_t *outer)
{
	const struct call_tree *tree = context;
	const uint32_t parent =
		outer		 ? *outer
		: tree->programs ? known_child(tree, 0,
					       (uint32_t)programs_find(tree->programs, call->task,
								       call->start_ns))
				 : 0;
	const uint32_t node =
		outer && !parent ? 0 : known_child(tree, parent, tree->names.by_id[call->id]);

	tree->nodes.items[node].other_frames++;
	return node;
}

static void count_call(void *context, const struct single_call *call)
{
	struct call_node *node = &((struct call_tree *)context)->nodes.items[call->tag];

	node->other_frames--;
	if (call->tag) {
		spread_add(&node->total, call->total_ns);
		spread_add(&node->self, call->self_ns);
	}
}

void call_tree_add_spreads(struct call_tree *tree, struct reading *reading)
{
	single_calls_visit(reading, &(struct single_call_visitor){ tree, enter_call, count_call });
	for (struct call_node *node = tree->nodes.items + tree->nodes.count - 1;
	     node > tree->nodes.items; node--) {
		node->waited_ns += node->self_waited_ns;
		tree->nodes.items[node->parent].waited_ns += node->waited_ns;
	}
}

void call_tree_build_by_line(struct call_tree *tree, struct reading *reading)
{
	call_tree_init(tree, &reading->labels);
	name_groups_split_lines(&tree->names);
	add_tracks(tree, reading, 1);
}

uint32_t call_tree_next(const struct call_tree *tree, uint32_t top, uint32_t node, size_t *depth)
{
	const struct call_node *nodes = tree->nodes.items;

	if (nodes[node].first_child) {
		++*depth;
		return nodes[node].first_child;
	}
	for (; node != top; node = nodes[node].parent, --*depth)
		if (nodes[node].next_sibling)
			return nodes[node].next_sibling;
	return 0;
}

uint32_t call_tree_merge(struct call_tree *tree, const uint32_t *sources, size_t count)
{
	const uint32_t top = (uint32_t)tree->nodes.count, name = tree->nodes.items[sources[0]].name;
	uint32_t *copies = memory_zeroed(top, sizeof(*copies));

	ARRAY_PUSH(tree->nodes,
		   (struct call_node){ .name = name, .total = SPREAD_EMPTY, .self = SPREAD_EMPTY });
	for (size_t i = 0; i < count; i++) {
		size_t depth = 0;

		for (uint32_t node = sources[i]; node;
		     node = call_tree_next(tree, sources[i], node, &depth)) {
			const struct call_node from = tree->nodes.items[node];

			copies[node] = node == sources[i]
					       ? top
					       : find_child(tree, copies[from.parent], from.name);

			struct call_node *to = &tree->nodes.items[copies[node]];

			to->calls += from.calls;
			to->total_ns += from.total_ns;
			to->children_ns += from.children_ns;
			to->waited_ns += from.waited_ns;
			to->self_waited_ns += from.self_waited_ns;
			to->other_frames += from.other_frames;
			to->first_ns = MIN(to->first_ns, from.first_ns);
			spread_join(&to->total, &from.total);
			spread_join(&to->self, &from.self);
		}
	}
	free(copies);
	link_under(tree, top, true);
	return top;
}

void call_tree_free(struct call_tree *tree)
{
	name_groups_free(&tree->names);
	map_free(&tree->by_parent_and_name, NULL);
	free(tree->nodes.items);
}
