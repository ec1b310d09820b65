/* The call graph of a program, or of one function with its backtraces, in uftrace's layout. */
#include <inttypes.h>

#include "base/color.h"
#include "base/text.h"
#include "select/name_miss.h"
#include "view/calls/graph_columns.h"

struct graph {
	struct call_tree tree;
	const struct column_list *fields;
	struct output *output;
	const struct labels *sources; /* NULL unless they are shown */
	ARRAY(uint32_t) roots;	      /* in the order in which they are shown */
	uint64_t start_ns;
};

static void put_fields(const struct graph *graph, uint32_t index, bool is_blank)
{
	struct buffer *text = &graph->output->text;

	for (size_t i = 0; i < graph->fields->count; i++) {
		const enum graph_field field = graph->fields->items[i];

		buffer_put_text(text, "  ");
		if (is_blank)
			buffer_printf(text, "%*s", (int)strlen(graph_titles[field]), "");
		else
			graph_put_field(text, &graph->tree, index, field, graph->output->has_color);
	}
	if (graph->fields->count)
		buffer_put_text(text, " : ");
}

/* An only child stands under its parent. Siblings branch off a line. */
static void put_tree(const struct graph *graph, uint32_t top, const char *top_name)
{
	const struct call_node *nodes = graph->tree.nodes.items;
	SCOPED ARRAY(size_t) indent_sizes = { 0 }; /* by depth */
	size_t depth = 0;
	struct buffer *text = &graph->output->text, indent = { 0 };
	uint32_t at = top;

	buffer_put_text(text, "========== FUNCTION CALL GRAPH ==========\n");
	for (size_t i = 0; i < graph->fields->count; i++)
		buffer_printf(text, "%s%s", i ? "  " : "# ", graph_titles[graph->fields->items[i]]);
	if (graph->fields->count) {
		buffer_put_text(text, "   FUNCTION");
		if (graph->sources)
			color_put(text, graph->output->has_color ? COLOR_GRAY : COLOR_NONE,
				  " [SOURCE]");
		buffer_put_byte(text, '\n');
	}
	do {
		const struct call_node *parent = &nodes[nodes[at].parent];
		const bool branches = at != top && parent->first_child != parent->last_child;

		indent.size = at == top ? 0 : indent_sizes.items[depth - 1];
		if (branches && at != parent->first_child) {
			put_fields(graph, at, true);
			buffer_printf(text, "%s | \n", buffer_string(&indent));
		}
		put_fields(graph, at, false);
		buffer_put_text(text, buffer_string(&indent));
		buffer_printf(text, "%s(%" PRIu64 ") %s", branches ? " +-" : "", nodes[at].calls,
			      at == top ? top_name : call_tree_name(&graph->tree, at)->shown);
		if (!call_tree_is_root(&graph->tree, at) && graph->sources)
			name_group_put_source(text, call_tree_name(&graph->tree, at),
					      graph->sources, graph->output->has_color);
		buffer_put_byte(text, '\n');
		if (branches)
			buffer_put_text(&indent, nodes[at].next_sibling ? " | " : "   ");
		ARRAY_RESERVE(indent_sizes, depth + 1)[depth] = indent.size;
		output_step(graph->output);
	} while ((at = call_tree_next(&graph->tree, top, at, &depth)));
	buffer_put_byte(text, '\n');
	buffer_free(&indent);
}

static void put_backtrace(const struct graph *graph, size_t number, uint32_t last)
{
	const struct call_node *nodes = graph->tree.nodes.items;
	struct buffer *text = &graph->output->text;
	ARRAY(uint32_t) path = { 0 };

	for (uint32_t at = last; !call_tree_is_root(&graph->tree, at); at = nodes[at].parent)
		ARRAY_PUSH(path, at);
	buffer_printf(text, " backtrace #%zu: hit %" PRIu64 ", time ", number, nodes[last].calls);
	color_put_duration(text, nodes[last].total_ns, graph->output->has_color);
	for (size_t i = path.count; i-- > 0;)
		buffer_printf(text, "\n   [%zu] %s (%#" PRIx64 ")", path.count - 1 - i,
			      call_tree_name(&graph->tree, path.items[i])->shown,
			      graph_address(&graph->tree, path.items[i]));
	buffer_put_text(text, "\n\n");
	output_step(graph->output);
	free(path.items);
}

static const struct program_run *program_of(const struct graph *graph, uint32_t root)
{
	const struct program_run *program =
		root ? &graph->tree.programs->list.items[graph->tree.nodes.items[root].name] : NULL;

	return program && program->name ? program : NULL;
}

static void put_header(const struct graph *graph, uint32_t root, const char *name)
{
	buffer_printf(&graph->output->text,
		      "# Function Call Graph for '%s' (session: %016" PRIx64 ")\n", name,
		      program_of(graph, root) ? program_of(graph, root)->since_ns
					      : graph->start_ns);
}

static uint32_t root_of(const struct call_tree *tree, uint32_t node)
{
	while (!call_tree_is_root(tree, node))
		node = tree->nodes.items[node].parent;
	return node;
}

/* Only the first `count` nodes are the recording's own. Returns whether it has such a call. */
static bool put_group(struct graph *graph, uint32_t name, size_t count)
{
	const char *shown = graph->tree.names.groups.items[name].shown;
	const struct node_list outermost = graph_outermost_calls(&graph->tree, name, count);
	SCOPED ARRAY(uint32_t) own = { 0 };

	ARRAY_EACH(root, graph->roots) {
		own.count = 0;
		ARRAY_EACH(node, outermost)
			if (root_of(&graph->tree, *node) == *root)
				ARRAY_PUSH(own, *node);
		if (!own.count)
			continue;
		put_header(graph, *root, shown);
		buffer_put_text(&graph->output->text,
				"=============== BACKTRACE ===============\n");
		for (size_t i = 0; i < own.count; i++)
			put_backtrace(graph, i, own.items[i]);
		put_tree(graph, call_tree_merge(&graph->tree, own.items, own.count), shown);
	}
	free(outermost.items);
	return outermost.count;
}

/* In a merged recording, each host has a group of that name. */
static void put_function(struct graph *graph, const struct reading *reading, const char *name)
{
	const size_t count = graph->tree.nodes.count;
	bool *is_called = name_groups_called(&graph->tree.names, name), is_found = false;

	for (uint32_t i = 0; i < graph->tree.names.groups.count; i++)
		if (is_called[i])
			is_found |= put_group(graph, i, count);
	free(is_called);
	if (is_found)
		return;

	char *reason = name_miss_explain_name(reading->labels.catalog, name);

	notice("the recording has no call of %s (%s)", name, reason);
	free(reason);
}

static void list_roots(struct graph *graph)
{
	const struct call_node *nodes = graph->tree.nodes.items;

	for (uint32_t at = nodes[0].first_child; graph->tree.programs && at;
	     at = nodes[at].next_sibling)
		if (nodes[at].first_child)
			ARRAY_PUSH(graph->roots, at);
	if (!graph->roots.count)
		ARRAY_PUSH(graph->roots, 0);
	graph_sort_roots(&graph->tree, graph->roots.items, graph->roots.count);
}

static void put_program(const struct graph *graph, const struct reading *reading, uint32_t root)
{
	const struct program_run *program = program_of(graph, root);
	SCOPED char *own = program ? text_escaped(program->name) : labels_program(&reading->labels);
	SCOPED char *name = program ? labels_with_host(reading->labels.catalog, own, program->pid)
				    : string_copy(own);

	put_header(graph, root, name);
	put_tree(graph, root, name);
}

void view_graph(struct reading *reading, const void *view_options)
{
	const struct graph_options *options = view_options;
	struct graph graph = { .fields = &options->fields,
			       .output = reading->output,
			       .sources = options->shows_source ? &reading->labels : NULL,
			       .start_ns = store_reader_start_ns(reading->reader) };
	struct programs programs;

	programs_init(&programs, reading->reader);
	call_tree_build_by_program(&graph.tree, reading,
				   programs.list.count > 1 ? &programs : NULL);
	if (graph_needs_spreads(&options->fields))
		call_tree_add_spreads(&graph.tree, reading);
	list_roots(&graph);
	if (options->function)
		put_function(&graph, reading, options->function);
	for (size_t i = 0; !options->function && i < graph.roots.count; i++)
		put_program(&graph, reading, graph.roots.items[i]);
	call_tree_free(&graph.tree);
	programs_free(&programs);
	free(graph.roots.items);
}
