#include "view/tui/graph_model.h"

#include "base/text.h"

bool graph_model_is_read(const struct graph_model *model, const struct column_list *fields)
{
	return model->roots.count && (model->has_spreads || !graph_needs_spreads(fields));
}

static void build(struct graph_model *model, struct reading *reading)
{
	if (!model->tasks)
		programs_init(&model->programs, reading->reader);
	call_tree_build_by_program(&model->tree, reading,
				   model->programs.list.count > 1 ? &model->programs : NULL);
	model->own_count = model->tree.nodes.count;

	const struct call_node *nodes = model->tree.nodes.items;

	for (uint32_t at = nodes[0].first_child; at && nodes[at].is_program;
	     at = nodes[at].next_sibling)
		if (nodes[at].first_child)
			ARRAY_PUSH(model->roots, at);
	if (!model->roots.count) {
		/* Programs with no calls are not to be shown as calls. */
		if (model->tree.programs)
			model->tree.nodes.items[0].first_child = 0;
		ARRAY_PUSH(model->roots, 0);
	}
	graph_sort_roots(&model->tree, model->roots.items, model->roots.count);
}

void graph_model_read(struct graph_model *model, struct reading *reading,
		      const struct column_list *fields)
{
	struct store_reader *whole = reading->reader;

	if (model->tasks)
		reading->reader = store_reader_split_tasks(whole, model->tasks, model->task_count);
	if (!model->roots.count)
		build(model, reading);
	if (!graph_model_is_read(model, fields)) {
		call_tree_add_spreads(&model->tree, reading);
		map_free(&model->sums, NULL);
		model->has_spreads = true;
	}
	if (model->tasks)
		store_reader_rejoin(whole, reading->reader);
	reading->reader = whole;
}

void graph_model_free(struct graph_model *model)
{
	call_tree_free(&model->tree);
	programs_free(&model->programs);
	map_free(&model->sums, NULL);
	free(model->roots.items);
	*model = (struct graph_model){ 0 };
}

char *graph_model_root_name(const struct graph_model *model, const struct labels *labels,
			    uint32_t root)
{
	const struct program_run *program =
		root ? &model->programs.list.items[model->tree.nodes.items[root].name] : NULL;

	if (model->tasks)
		return text_escaped(model->tasks->task->name);
	if (!program || !program->name)
		return labels_program(labels);

	SCOPED char *name = labels_with_host(labels->catalog, program->name, program->pid);

	return text_escaped(name);
}

static uint32_t root_above(const struct call_tree *tree, uint32_t node)
{
	while (!call_tree_is_root(tree, node))
		node = tree->nodes.items[node].parent;
	return node;
}

struct node_list graph_model_calls(const struct graph_model *model, uint32_t name, uint32_t *root)
{
	struct node_list calls = graph_outermost_calls(&model->tree, name, model->own_count);
	bool has_any = !calls.count;
	size_t kept = 0;

	ARRAY_EACH(node, calls)
		has_any |= root_above(&model->tree, *node) == *root;
	if (!has_any)
		*root = root_above(&model->tree, calls.items[calls.count - 1]);
	ARRAY_EACH(node, calls)
		if (root_above(&model->tree, *node) == *root)
			calls.items[kept++] = *node;
	calls.count = kept;
	return calls;
}

uint32_t graph_model_sum(struct graph_model *model, struct node_list calls)
{
	uint32_t sum = (uint32_t)(uintptr_t)map_get(&model->sums, calls.items[0]);

	if (!sum) {
		sum = call_tree_merge(&model->tree, calls.items, calls.count);
		map_put(&model->sums, calls.items[0], (void *)(uintptr_t)sum);
	}
	return sum;
}
