/* Folded stacks for flame graphs: each path of calls, and its self time in samples. */
#include <inttypes.h>

#include "export/flame_weights.h"

static void put_frame_name(struct buffer *path, const char *name)
{
	for (; *name; name++)
		if (*name == ';')
			buffer_put_text(path, "\\x3b");
		else
			buffer_put_byte(path, (uint8_t)*name);
}

void flame_export(struct reading *reading, const void *options)
{
	struct buffer path = { 0 };
	struct flame_weights weights;
	size_t depth = 0;

	flame_weights_build(&weights, reading, options);

	const struct call_tree tree = weights.tree;
	size_t *path_sizes = memory_zeroed(tree.nodes.count, sizeof(size_t));

	for (uint32_t at = 0; (at = call_tree_next(&tree, 0, at, &depth));) {
		const struct call_node *node = &tree.nodes.items[at];
		const uint64_t samples = weights.own[at];

		path.size = path_sizes[node->parent];
		buffer_put_text(&path, node->parent ? ";" : "");
		put_frame_name(&path, call_tree_name(&tree, at)->shown);
		path_sizes[at] = path.size;
		if (samples)
			buffer_printf(&reading->output->text, "%s %" PRIu64 "\n",
				      buffer_string(&path), samples);
		output_step(reading->output);
	}
	free(path_sizes);
	buffer_free(&path);
	flame_weights_free(&weights);
}
