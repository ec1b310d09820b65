#include "view/calls/graph_columns.h"

#include <inttypes.h>

#include "base/color.h"

const char *const graph_field_names[] = { "total",     "self",	    "addr",	"total-avg",
					  "total-max", "total-min", "self-avg", "self-max",
					  "self-min",  NULL };
const char *const graph_titles[] = { "TOTAL TIME", " SELF TIME", "   ADDRESS  ",
				     " TOTAL AVG", " TOTAL MAX", " TOTAL MIN",
				     "  SELF AVG", "  SELF MAX", "  SELF MIN" };

bool graph_needs_spreads(const struct column_list *fields)
{
	for (size_t i = 0; i < fields->count; i++)
		if (fields->items[i] >= GRAPH_TOTAL_AVG)
			return true;
	return false;
}

uint64_t graph_address(const struct call_tree *tree, uint32_t node)
{
	const struct function *function =
		call_tree_is_root(tree, node) ? NULL : call_tree_name(tree, node)->function;

	return function ? function->address : 0;
}

static uint64_t time_of(const struct call_node *node, enum graph_field field)
{
	const bool is_self = field == GRAPH_SELF || field >= GRAPH_SELF_AVG;
	const uint64_t sum_ns = node->total_ns - (is_self ? node->children_ns : 0);
	const struct spread *spread = is_self ? &node->self : &node->total;

	if (field <= GRAPH_SELF)
		return sum_ns;

	const struct spread fitted = spread_fit(
		*spread, node->calls,
		node->other_frames && !spread_is_empty(spread) ? MIN(sum_ns, spread->sum) : sum_ns,
		is_self ? node->self_waited_ns : node->waited_ns);

	if (field == GRAPH_TOTAL_AVG || field == GRAPH_SELF_AVG)
		return node->calls ? fitted.sum / node->calls : 0;
	if (spread_is_empty(spread))
		return 0;
	return field == GRAPH_TOTAL_MAX || field == GRAPH_SELF_MAX ? fitted.most : fitted.least;
}

void graph_put_field(struct buffer *text, const struct call_tree *tree, uint32_t index,
		     enum graph_field field, bool has_color)
{
	const uint64_t value = field == GRAPH_ADDRESS ? graph_address(tree, index)
						      : time_of(&tree->nodes.items[index], field);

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
		is_inside[at] = is_inside[nodes[at].parent] ||
				(nodes[at].name == name && !nodes[at].is_program);
		if (is_inside[at] && !is_inside[nodes[at].parent])
			ARRAY_PUSH(outermost, at);
	}
	if (outermost.count)
		qsort_r(outermost.items, outermost.count, sizeof(uint32_t), latest_first, nodes);
	return (struct node_list){ outermost.items, outermost.count };
}

static int by_program(const void *a, const void *b, void *context)
{
	const struct call_node *nodes = context;

	return COMPARE(nodes[*(const uint32_t *)b].name, nodes[*(const uint32_t *)a].name);
}

void graph_sort_roots(const struct call_tree *tree, uint32_t *roots, size_t count)
{
	qsort_r(roots, count, sizeof(*roots), by_program, tree->nodes.items);
}
