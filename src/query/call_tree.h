/* All tasks' calls, summed by their path from the outermost frame. */
#pragma once

#include "query/call_node.h"
#include "query/programs.h"
#include "query/reading.h"

struct call_tree {
	struct name_groups names;
	ARRAY(struct call_node) nodes; /* a parent comes before its children */
	struct map by_parent_and_name;
	const struct programs *programs; /* if the root's children are these; or NULL */
	bool has_waits;			 /* samples that count by their time alone */
};

/*
 * Children are listed in the order of their first calls. With a `sample_ns` above 1, the part of
 * each call that fills no whole sample stays with its caller, if the times are the raw ones.
 */
void call_tree_build(struct call_tree *tree, struct reading *reading, uint64_t sample_ns);
/* The same, with a root for each program. The programs must outlive the tree. */
void call_tree_build_by_program(struct call_tree *tree, struct reading *reading,
				const struct programs *programs);
/* Reads every call again, for the least and the most time of each node. Do it before any merge. */
void call_tree_add_spreads(struct call_tree *tree, struct reading *reading);
/* The same as call_tree_build(), with a node for each source line of the samples' frames. */
void call_tree_build_by_line(struct call_tree *tree, struct reading *reading);

/* Or build one from stacks, and link it after the last. Adding returns the innermost frame's node.
 */
void call_tree_init(struct call_tree *tree, const struct labels *labels);
uint32_t call_tree_add_stack(struct call_tree *tree, struct value stack);
void call_tree_link(struct call_tree *tree);

/* Sums what lies under the given nodes into a new node, which has no parent. Returns that. */
uint32_t call_tree_merge(struct call_tree *tree, const uint32_t *nodes, size_t count);

/* The next node under `top`, parents first, or 0. `depth` follows it. */
uint32_t call_tree_next(const struct call_tree *tree, uint32_t top, uint32_t node, size_t *depth);
void call_tree_free(struct call_tree *tree);

/* Whether it stands for a program, or for all of them, and so has no name group. */
static inline bool call_tree_is_root(const struct call_tree *tree, uint32_t node)
{
	return !node || tree->nodes.items[node].is_program;
}

static inline const struct name_group *call_tree_name(const struct call_tree *tree, uint32_t node)
{
	return &tree->names.groups.items[tree->nodes.items[node].name];
}
