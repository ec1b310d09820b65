/* The call graph as a page with a Mermaid flowchart: an edge for each path of calls. */
#include <ctype.h>
#include <inttypes.h>

#include "export/exports.h"
#include "query/call_tree.h"

/* The browser runs the script only if it has this hash, and lets the page send nothing. */
#define HEAD                                                                                       \
	"<!DOCTYPE html>\n<html>\n<meta charset=\"utf-8\">\n"                                      \
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "              \
	"style-src 'unsafe-inline'; script-src 'unsafe-inline' https://cdn.jsdelivr.net\">\n"      \
	"<title>Function Call Graph</title>\n<body>\n<div class=\"mermaid\">\nflowchart TB\n"
#define TAIL                                                                                       \
	"</div>\n<script src=\"https://cdn.jsdelivr.net/npm/mermaid@11.4.1/dist/mermaid.min.js\" " \
	"crossorigin=\"anonymous\" integrity=\""                                                   \
	"sha384-rbtjAdnIQE/aQJGEgXrVUlMibdfTSa4PQju4HDhN3sR2PmaKFzhEafuePsl9H/9I\"></script>\n"    \
	"<script>mermaid.initialize({ maxEdges: 1e6, maxTextSize: 1e9 });</script>\n"              \
	"</body>\n</html>\n"

/* Mermaid's own escapes keep a name from being read as HTML, Markdown or the diagram's syntax. */
static void put_node(struct buffer *text, size_t depth, uint32_t node, const char *name)
{
	buffer_printf(text, "%zu_%" PRIu32 "[\"", depth, node);
	for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
		const bool is_emphasis = *at == '_' && !isalnum(at[strspn((const char *)at, "_")]);

		if (*at >= 0x80 || isalnum(*at) || (strchr("_ :.,()", *at) && !is_emphasis))
			buffer_put_byte(text, *at);
		else
			buffer_printf(text, "#%d;", *at);
	}
	buffer_put_text(text, "\"]");
}

void mermaid_export(struct reading *reading, const void *options)
{
	struct buffer *text = &reading->output->text;
	SCOPED char *program = labels_program(&reading->labels);
	struct call_tree tree;
	size_t depth = 0;

	(void)options;
	call_tree_build(&tree, reading, 1);
	buffer_put_text(text, HEAD);
	for (uint32_t at = 0; (at = call_tree_next(&tree, 0, at, &depth));) {
		const struct call_node *node = &tree.nodes.items[at];

		buffer_put_text(text, "  ");
		put_node(text, depth - 1, node->parent,
			 node->parent ? call_tree_name(&tree, node->parent)->shown : program);
		buffer_printf(text, " -->|%" PRIu64 "| ", node->calls);
		put_node(text, depth, at, call_tree_name(&tree, at)->shown);
		buffer_put_text(text, ";\n");
		output_step(reading->output);
	}
	buffer_put_text(text, TAIL);
	call_tree_free(&tree);
}
