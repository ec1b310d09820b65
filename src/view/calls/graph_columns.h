/* The fields and the backtraces of a call graph, in `graph` and in `tui`. */
#pragma once

#include "query/call_tree.h"
#include "view/views.h"

struct node_list {
	uint32_t *items;
	size_t count;
};

extern const char *const graph_titles[];

/* A field is as wide as its title. */
void graph_put_field(struct buffer *text, const struct call_tree *tree, uint32_t index,
		     enum graph_field field, bool has_color);
/* Whether any of the fields needs call_tree_add_spreads(). */
bool graph_needs_spreads(const struct column_list *fields);
uint64_t graph_address(const struct call_tree *tree, uint32_t node);

/*
 * Of the first `count` nodes, those with the name that lie under no other such, the latest first.
 * The caller frees the items.
 */
struct node_list graph_outermost_calls(const struct call_tree *tree, uint32_t name, size_t count);
/* As in uftrace's graph, the last program comes first. */
void graph_sort_roots(const struct call_tree *tree, uint32_t *roots, size_t count);
