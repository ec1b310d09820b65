/* Folded stacks for flame graphs: each path of calls, and its self time in samples. */
#include <inttypes.h>

#include "base/duration.h"
#include "export/exports.h"
#include "store/call_tree.h"

enum {
	SAMPLE_LIMIT = 1000000
};

static uint64_t pick_sample_ns(const struct reading *reading)
{
	size_t count;
	const struct task_chunks *tasks = store_reader_tasks(reading->reader, &count);
	uint64_t sample_ns = NS_PER_US;

	for (size_t i = 0; i < count; i++)
		while ((tasks[i].last_ns - tasks[0].first_ns) / sample_ns > SAMPLE_LIMIT &&
		       sample_ns < NS_PER_S)
			sample_ns *= 10;
	return sample_ns;
}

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
	const uint64_t given_ns = ((const struct flame_options *)options)->sample_ns;
	const uint64_t sample_ns = given_ns ? given_ns : pick_sample_ns(reading);
	struct buffer path = { 0 };
	struct call_tree tree;
	size_t depth = 0;

	call_tree_build(&tree, reading, sample_ns);

	size_t *path_sizes = memory_zeroed(tree.nodes.count, sizeof(size_t));

	for (uint32_t at = 0; (at = call_tree_next(&tree, 0, at, &depth));) {
		const struct call_node *node = &tree.nodes.items[at];
		const uint64_t self_ns = node->total_ns - node->children_ns;
		const uint64_t samples =
			given_ns ? self_ns / sample_ns
				 : node->samples + (self_ns - node->sampled_ns) / sample_ns;

		path.size = path_sizes[node->parent];
		buffer_put_text(&path, node->parent ? ";" : "");
		put_frame_name(&path, call_tree_name(&tree, at)->name);
		path_sizes[at] = path.size;
		if (samples)
			buffer_printf(&reading->output->text, "%s %" PRIu64 "\n",
				      buffer_string(&path), samples);
		output_step(reading->output);
	}
	free(path_sizes);
	buffer_free(&path);
	call_tree_free(&tree);
}
