/* The call tree that the graph windows show, read as `weft graph` reads it. */
#pragma once

#include "view/calls/graph_columns.h"

/* All zeroes stands for all tasks, and has not been read yet. */
struct graph_model {
	struct task_chunks *tasks; /* or NULL for all, which have a root for each program */
	size_t task_count;
	struct programs programs;
	struct call_tree tree;
	ARRAY(uint32_t) roots; /* as in `graph`; there is one at least, once it is read */
	size_t own_count;      /* of the tree's nodes; later ones are sums for single functions */
	struct map sums;       /* those, by the first node that each has summed */
	bool has_spreads;
};

bool graph_model_is_read(const struct graph_model *model, const struct column_list *fields);
/* Reads what the fields still need. Nodes stay, but sums that were made before are outdated. */
void graph_model_read(struct graph_model *model, struct reading *reading,
		      const struct column_list *fields);
void graph_model_free(struct graph_model *model);

/* The caller frees it. */
char *graph_model_root_name(const struct graph_model *model, const struct labels *labels,
			    uint32_t root);

/*
 * The outermost calls with a name under the root. If it has none, the root changes to one that has.
 * The caller frees the items.
 */
struct node_list graph_model_calls(const struct graph_model *model, uint32_t name, uint32_t *root);
/* A node that sums those. */
uint32_t graph_model_sum(struct graph_model *model, struct node_list calls);
