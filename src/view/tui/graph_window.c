#include "view/tui/graph_window.h"

#include <inttypes.h>

/* Items refer to each other by index. The first is the root, which is its own parent. */
struct branch {
	uint32_t node; /* of the tree, which has its figures */
	uint32_t name; /* or WINDOW_NO_NAME for the root and for a heading */
	uint32_t parent;
	uint32_t end;	 /* the first item that does not lie under it */
	uint8_t heading; /* an enum heading */
	bool is_folded;
};

enum heading {
	HEADING_NONE,
	HEADING_TITLE,
	HEADING_BACKTRACES,
	HEADING_CALLEES
};

static bool has_children(const struct graph_window *graph, uint32_t item)
{
	return graph->items.items[item].end > item + 1;
}

static bool is_last(const struct graph_window *graph, uint32_t item)
{
	const struct branch *items = graph->items.items;

	return items[item].end == items[items[item].parent].end;
}

static bool is_first(const struct graph_window *graph, uint32_t item)
{
	return !item || graph->items.items[item].parent == item - 1;
}

/* An only child stands under its parent. Siblings branch off a line. */
static bool branches_off(const struct graph_window *graph, uint32_t item)
{
	return !graph->items.items[item].heading &&
	       !(is_first(graph, item) && is_last(graph, item));
}

static void list_rows(struct graph_window *graph)
{
	const struct branch *items = graph->items.items;

	graph->window.rows.count = 0;
	for (uint32_t at = 0; at < graph->items.count;
	     at = items[at].is_folded ? items[at].end : at + 1) {
		if (!is_first(graph, at))
			ARRAY_PUSH(graph->window.rows, (struct window_row){ at, .is_gap = true });
		ARRAY_PUSH(graph->window.rows, (struct window_row){ at });
	}
}

static void put_title(const struct window *window, struct window_line *line)
{
	const struct column_list *fields =
		&((const struct graph_window *)window)->setting->options.fields;

	for (size_t i = 0; i < fields->count; i++)
		buffer_printf(&line->columns, "  %s", graph_titles[fields->items[i]]);
	buffer_put_text(&line->columns, fields->count ? " :" : "");
	buffer_put_text(&line->text, " FUNCTION");
}

static void put_columns(const struct graph_setting *setting, const struct branch *branch,
			bool is_blank, struct buffer *text)
{
	for (size_t i = 0; i < setting->options.fields.count; i++) {
		const enum graph_field field = setting->options.fields.items[i];

		buffer_put_text(text, "  ");
		if (is_blank)
			buffer_printf(text, "%*s", (int)strlen(graph_titles[field]), "");
		else
			graph_put_field(text, &setting->model->tree, branch->node, field,
					setting->has_color);
	}
	buffer_put_text(text, setting->options.fields.count ? " :" : "");
}

static void put_indent(const struct graph_window *graph, struct window_row row, struct buffer *text)
{
	const struct screen *screen = graph->window.screen;
	SCOPED ARRAY(uint32_t) forks = { 0 };

	for (uint32_t at = row.item; at; at = graph->items.items[at].parent)
		if (branches_off(graph, at))
			ARRAY_PUSH(forks, at);
	for (size_t i = forks.count; i-- > 0;) {
		const bool ends = is_last(graph, forks.items[i]);

		if (forks.items[i] == row.item && !row.is_gap)
			buffer_put_text(text, screen_symbol(screen, ends ? "  └" : "  ├", "  +"));
		else if (forks.items[i] == row.item || !ends)
			buffer_put_text(text, screen_symbol(screen, "  │", "  |"));
		else
			buffer_put_text(text, "   ");
	}
	if (row.is_gap)
		return;
	if (graph->items.items[row.item].is_folded)
		buffer_put_text(text, screen_symbol(screen, "▶", ">"));
	else if (branches_off(graph, row.item))
		buffer_put_text(text, screen_symbol(screen, "─", "-"));
	else if (!graph->items.items[row.item].heading)
		buffer_put_byte(text, ' ');
}

static const char *text_of(const struct window *window, uint32_t item)
{
	const struct graph_window *graph = (const struct graph_window *)window;
	const struct branch *branch = &graph->items.items[item];

	if (branch->name != WINDOW_NO_NAME)
		return window->names->groups.items[branch->name].shown;
	return branch->heading ? "" : graph->title;
}

static void put_row(const struct window *window, struct window_row row, struct window_line *line)
{
	const struct graph_window *graph = (const struct graph_window *)window;
	const struct graph_setting *setting = graph->setting;
	const struct branch *branch = &graph->items.items[row.item];
	const char *const headings[] = { [HEADING_TITLE] = graph->title,
					 [HEADING_BACKTRACES] = "========== Back-trace ==========",
					 [HEADING_CALLEES] = "========== Call Graph ==========" };

	put_columns(setting, branch, row.is_gap || branch->heading, &line->columns);
	put_indent(graph, row, &line->indent);
	if (row.is_gap)
		return;
	if (branch->heading)
		buffer_put_text(&line->text, headings[branch->heading]);
	else
		buffer_printf(&line->text, "(%" PRIu64 ") %s",
			      setting->model->tree.nodes.items[branch->node].calls,
			      text_of(window, row.item));
	if (setting->options.shows_source && branch->name != WINDOW_NO_NAME)
		name_group_put_source(&line->text, &window->names->groups.items[branch->name],
				      setting->labels, false);
}

static uint32_t name_of(const struct window *window, uint32_t item)
{
	return ((const struct graph_window *)window)->items.items[item].name;
}

static void reveal(struct window *window, uint32_t item)
{
	struct graph_window *graph = (struct graph_window *)window;
	bool was_hidden = false;

	while (item) {
		item = graph->items.items[item].parent;
		was_hidden |= graph->items.items[item].is_folded;
		graph->items.items[item].is_folded = false;
	}
	if (was_hidden)
		list_rows(graph);
}

/* The item's children, or all that lies under it. The item itself opens. */
static void fold_under(struct graph_window *graph, uint32_t item, bool folds, bool is_deep)
{
	struct branch *items = graph->items.items;

	items[item].is_folded = false;
	for (uint32_t at = item + 1; at < items[item].end; at = is_deep ? at + 1 : items[at].end)
		items[at].is_folded = folds && has_children(graph, at);
}

static uint32_t longest_child(const struct graph_window *graph, uint32_t item)
{
	const struct call_node *nodes = graph->setting->model->tree.nodes.items;
	const struct branch *items = graph->items.items;
	uint32_t longest = item;

	for (uint32_t at = item + 1; at < items[item].end; at = items[at].end)
		if (longest == item ||
		    nodes[items[at].node].total_ns > nodes[items[longest].node].total_ns)
			longest = at;
	return longest;
}

static uint32_t previous_sibling(const struct graph_window *graph, uint32_t item)
{
	const struct branch *items = graph->items.items;
	uint32_t at = item - 1;

	while (items[at].parent != items[item].parent)
		at = items[at].parent;
	return at;
}

/* As in uftrace, the item then shows its children and no more. */
static void step_to(struct graph_window *graph, uint32_t item)
{
	fold_under(graph, item, true, false);
	list_rows(graph);
	window_go_to(&graph->window, item);
}

static void take_key(struct window *window, int key)
{
	struct graph_window *graph = (struct graph_window *)window;
	const uint32_t item = window_item(window);
	struct branch *branch = &graph->items.items[item];

	if (key == PRESS_ENTER && item && has_children(graph, item)) {
		branch->is_folded = !branch->is_folded;
		list_rows(graph);
	} else if (key == 'c' || key == 'C' || key == 'e' || key == 'E') {
		fold_under(graph, item, key == 'c' || key == 'C', key == 'C' || key == 'E');
		list_rows(graph);
	} else if ((key == 'n' && !is_last(graph, item)) ||
		   (key == 'p' && !is_first(graph, item))) {
		branch->is_folded = has_children(graph, item);
		step_to(graph, key == 'n' ? branch->end : previous_sibling(graph, item));
	} else if (key == 'u' && item) {
		step_to(graph, branch->parent);
	} else if (key == 'l') {
		const uint32_t child = longest_child(graph, item);

		fold_under(graph, item, true, false);
		graph->items.items[child].is_folded = false;
		list_rows(graph);
		window_go_to(window, child);
	}
}

static const struct window_type graph_type = {
	.name = "graph",
	.put_title = put_title,
	.put_row = put_row,
	.text_of = text_of,
	.name_of = name_of,
	.reveal = reveal,
	.take_key = take_key,
};

static uint32_t add(struct graph_window *graph, uint32_t parent, struct branch branch)
{
	branch.parent = parent;
	branch.end = (uint32_t)graph->items.count + 1;
	ARRAY_PUSH(graph->items, branch);
	return branch.end - 1;
}

static uint32_t add_heading(struct graph_window *graph, enum heading heading)
{
	return add(graph, 0,
		   (struct branch){ .name = WINDOW_NO_NAME, .heading = (uint8_t)heading });
}

static void add_tree(struct graph_window *graph, uint32_t parent, uint32_t top)
{
	const struct call_tree *tree = &graph->setting->model->tree;
	uint32_t node = top;
	size_t depth = 0;

	do {
		size_t below = depth + 1;

		parent = add(graph, parent,
			     (struct branch){ node, call_tree_is_root(tree, node)
							    ? WINDOW_NO_NAME
							    : tree->nodes.items[node].name });
		for (node = call_tree_next(tree, top, node, &depth); below > depth; below--)
			parent = graph->items.items[parent].parent;
	} while (node);
}

/* The function, and then its callers, outwards. All have the figures of those calls. */
static void add_backtrace(struct graph_window *graph, uint32_t parent, uint32_t node)
{
	const struct call_tree *tree = &graph->setting->model->tree;
	const struct call_node *nodes = tree->nodes.items;

	for (uint32_t at = node; !call_tree_is_root(tree, at); at = nodes[at].parent) {
		const bool is_folded =
			at == nodes[node].parent && !call_tree_is_root(tree, nodes[at].parent);

		parent = add(graph, parent,
			     (struct branch){ node, nodes[at].name, .is_folded = is_folded });
	}
}

static void finish(struct graph_window *graph)
{
	struct branch *items = graph->items.items;

	for (size_t at = graph->items.count; at-- > 0;)
		items[items[at].parent].end = MAX(items[items[at].parent].end, items[at].end);
	graph->window.item_count = graph->items.count;
	list_rows(graph);
}

static void begin(struct graph_window *graph, const struct screen *screen,
		  const struct graph_setting *setting, char *title)
{
	graph_window_close(graph);
	graph->window = (struct window){ &graph_type, screen, &setting->model->tree.names };
	graph->setting = setting;
	graph->title = title;
}

void graph_window_open(struct graph_window *graph, const struct screen *screen,
		       const struct graph_setting *setting, uint32_t root)
{
	begin(graph, screen, setting, graph_model_root_name(setting->model, setting->labels, root));
	add_tree(graph, 0, root);
	finish(graph);
}

void graph_window_open_function(struct graph_window *graph, const struct screen *screen,
				const struct graph_setting *setting, struct node_list calls)
{
	begin(graph, screen, setting,
	      string_format("=== Function Call Graph for '%s' ===",
			    call_tree_name(&setting->model->tree, calls.items[0])->shown));
	add_heading(graph, HEADING_TITLE);

	const uint32_t backtraces = add_heading(graph, HEADING_BACKTRACES);

	for (size_t i = calls.count; i-- > 0;)
		add_backtrace(graph, backtraces, calls.items[i]);
	add_tree(graph, add_heading(graph, HEADING_CALLEES),
		 graph_model_sum(setting->model, calls));
	finish(graph);
}

void graph_window_close(struct graph_window *graph)
{
	window_close(&graph->window);
	free(graph->items.items);
	free(graph->title);
	*graph = (struct graph_window){ 0 };
}
