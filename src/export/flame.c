/* Folded stacks for flame graphs: each path of calls, and its self time in samples, or its bytes.
 */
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

void flame_write(struct output *output, const struct labels *labels,
		 const struct flame_weights *weights)
{
	const struct call_tree *tree = &weights->tree;
	size_t *path_sizes = memory_zeroed(tree->nodes.count, sizeof(size_t));
	struct buffer path = { 0 };
	size_t depth = 0;

	(void)labels;
	for (uint32_t at = 0; (at = call_tree_next(tree, 0, at, &depth));) {
		const struct call_node *node = &tree->nodes.items[at];

		path.size = path_sizes[node->parent];
		buffer_put_text(&path, node->parent ? ";" : "");
		put_frame_name(&path, call_tree_name(tree, at)->shown);
		path_sizes[at] = path.size;
		if (weights->own[at])
			buffer_printf(&output->text, "%s %" PRIu64 "\n", buffer_string(&path),
				      weights->own[at]);
		output_step(output);
	}
	free(path_sizes);
	buffer_free(&path);
}

void flame_export(struct reading *reading, const void *options)
{
	struct flame_weights weights;

	flame_weights_build(&weights, reading, options);
	flame_write(reading->output, &reading->labels, &weights);
	flame_weights_free(&weights);
}
