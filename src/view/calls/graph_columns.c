#include "view/calls/graph_columns.h"

#include <inttypes.h>

#include "base/color.h"

const char *const graph_field_names[] = { "total", "self", "addr", NULL };
const char *const graph_titles[] = { "TOTAL TIME", " SELF TIME", "   ADDRESS  " };

uint64_t graph_address(const struct call_tree *tree, uint32_t node)
{
	const struct function *function = node ? call_tree_name(tree, node)->function : NULL;

	return function ? function->address : 0;
}

void graph_put_field(struct buffer *text, const struct call_tree *tree, uint32_t index,
		     enum graph_field field, bool has_color)
{
	const struct call_node *node = &tree->nodes.items[index];
	const uint64_t value =
		field == GRAPH_ADDRESS
			? graph_address(tree, index)
			: node->total_ns - (field == GRAPH_SELF ? node->children_ns : 0);

	if (!value)
		buffer_printf(text, "%*s", (int)strlen(graph_titles[field]), "");
	else if (field == GRAPH_ADDRESS)
		buffer_printf(text, "%12" PRIx64, value);
	else
		color_put_duration(text, value, has_color);
}

static int latest_first(const void *a, const void *b, void *context)
{
	const struct call_node *nodes = context;

	return COMPARE(nodes[*(const uint32_t *)b].first_ns, nodes[*(const uint32_t *)a].first_ns);
}

struct node_list graph_outermost_calls(const struct call_tree *tree, uint32_t name, size_t count)
{
	struct call_node *nodes = tree->nodes.items;
	SCOPED bool *is_inside = memory_zeroed(count, sizeof(bool));
	ARRAY(uint32_t) outermost = { 0 };

	for (uint32_t at = 1; at < count; at++) {
		is_inside[at] = is_inside[nodes[at].parent] || nodes[at].name == name;
		if (is_inside[at] && !is_inside[nodes[at].parent])
			ARRAY_PUSH(outermost, at);
	}
	if (outermost.count)
		qsort_r(outermost.items, outermost.count, sizeof(uint32_t), latest_first, nodes);
	return (struct node_list){ outermost.items, outermost.count };
}
