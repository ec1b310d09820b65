/* The call graph in DOT: an edge for each path of calls, with its count. */
#include <inttypes.h>

#include "base/text.h"
#include "export/exports.h"
#include "query/call_tree.h"

static void put_name(struct buffer *text, const char *name)
{
	text_quote(text, name, strlen(name));
}

void graphviz_export(struct reading *reading, const void *options)
{
	const char *command = catalog_property(reading->labels.catalog, "command_line");
	struct buffer *text = &reading->output->text;
	char *program = labels_program(&reading->labels);
	struct call_tree tree;
	size_t depth = 0;

	(void)options;
	call_tree_build(&tree, reading, 1);
	buffer_put_text(text, "# version \"weft " WEFT_VERSION "\"\n# command_line ");
	put_name(text, command ? command : "");
	buffer_put_text(text, "\n\ndigraph ");
	put_name(text, program);
	buffer_put_text(text, " { \n");
	for (uint32_t at = 0; (at = call_tree_next(&tree, 0, at, &depth));) {
		const struct call_node *node = &tree.nodes.items[at];

		buffer_put_text(text, "    ");
		put_name(text, node->parent ? call_tree_name(&tree, node->parent)->shown : program);
		buffer_put_text(text, " -> ");
		put_name(text, call_tree_name(&tree, at)->shown);
		buffer_printf(text, " [xlabel = \"%" PRIu64 "\"]\n", node->calls);
		output_step(reading->output);
	}
	buffer_put_text(text, "}\n");
	call_tree_free(&tree);
	free(program);
}
