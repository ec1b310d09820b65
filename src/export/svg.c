/* A flame graph in one file. Each frame is an svg element of its own, which clips its name. */
#include <inttypes.h>
#include <xxhash.h>

#include "base/duration.h"
#include "export/flame_weights.h"

enum {
	ROW_PIXELS = 17,
	TOP_PIXELS = 54,
	/* A frame narrower than one part in this many is left out. */
	FINEST = 20000
};

static const char declaration[] = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";

static const char script[] =
	"const frames = [...document.querySelectorAll('.f')].map(element => ({ element,\n"
	"  x: +element.dataset.x, w: +element.dataset.w, y: +element.getAttribute('y'),\n"
	"  name: element.querySelector('text').textContent }));\n"
	"const status = document.getElementById('status');\n"
	"function zoom(to) {\n"
	"  for (const frame of frames) {\n"
	"    const from = Math.max(frame.x, to.x), end = Math.min(frame.x + frame.w, to.x + "
	"to.w);\n"
	"    frame.element.style.display = end > from ? '' : 'none';\n"
	"    frame.element.style.opacity = frame.y > to.y ? 0.5 : 1;\n"
	"    frame.element.setAttribute('x', 100 * (from - to.x) / to.w + '%');\n"
	"    frame.element.setAttribute('width', 100 * Math.max(end - from, 0) / to.w + '%');\n"
	"  }\n"
	"}\n"
	"function search(text) {\n"
	"  let matches = name => name.includes(text), found = 0, end = 0;\n"
	"  try { const pattern = new RegExp(text); matches = name => pattern.test(name); } catch "
	"{}\n"
	"  for (const frame of frames) {\n"
	"    const is = frame.element.classList.toggle('found', !!text && matches(frame.name));\n"
	"    if (is && frame.x >= end) { found += frame.w; end = frame.x + frame.w; }\n"
	"  }\n"
	"  status.textContent = text ? 'Matched: ' + (100 * found / frames[0].w).toFixed(1) + '%' "
	": '';\n"
	"}\n"
	"const ask = () => search(prompt('Search for a regular expression') || '');\n"
	"for (const frame of frames) frame.element.onclick = () => zoom(frame);\n"
	"document.getElementById('reset').onclick = () => { zoom(frames[0]); search(''); };\n"
	"document.getElementById('search').onclick = ask;\n"
	"if (document.documentElement.tagName == 'svg')\n"
	"  onkeydown = key => { if (key.ctrlKey && key.key == 'f') { key.preventDefault(); ask(); "
	"} };\n"
	"search(new URLSearchParams(location.search).get('s') || '');\n";

struct box {
	uint64_t x, width;
	size_t depth;
	uint64_t next_x; /* for its next child */
};

/* The text is escaped already, but XML also lacks the characters U+FFFE and U+FFFF. */
static void put_xml(struct buffer *out, const char *text)
{
	for (; *text; text++) {
		if (strncmp(text, "\xef\xbf", 2) == 0 && (uint8_t)text[2] >= 0xbe) {
			buffer_put_byte(out, '?');
			text += 2;
		} else if (*text == '<' || *text == '>' || *text == '&') {
			buffer_put_text(out, *text == '<'   ? "&lt;"
					     : *text == '>' ? "&gt;"
							    : "&amp;");
		} else {
			buffer_put_byte(out, (uint8_t)*text);
		}
	}
}

static void put_frame(struct buffer *out, const struct flame_weights *weights,
		      const struct box *box, uint64_t whole, size_t deepest,
		      const struct name_group *group)
{
	const char *name = group ? group->shown : "all";
	const unsigned tint = (unsigned)(XXH3_64bits(name, strlen(name)) % 25);
	const unsigned hue = !group || !group->function			? 200
			     : group->function->flags & FUNCTION_KERNEL ? 90
									: 15;
	const double share = 100.0 * (double)box->width / (double)whole;
	uint8_t time[DURATION_WIDTH + 1] = { 0 };

	buffer_printf(out,
		      "<svg class=\"f\" x=\"%.4f%%\" y=\"%zu\" width=\"%.4f%%\" height=\"%d\" "
		      "data-x=\"%" PRIu64 "\" data-w=\"%" PRIu64 "\"><title>",
		      100.0 * (double)box->x / (double)whole,
		      TOP_PIXELS + (deepest - box->depth) * ROW_PIXELS, share, ROW_PIXELS - 1,
		      box->x, box->width);
	put_xml(out, name);
	duration_write(time, box->width * weights->sample_ns);
	if (weights->sample_ns)
		buffer_printf(out, " (%s, %.2f%%)", (char *)time + strspn((char *)time, " "),
			      share);
	else
		buffer_printf(out, " (%" PRIu64 " %s, %.2f%%)", box->width,
			      weights->objects ? "bytes" : "samples", share);
	buffer_printf(out,
		      "</title><rect width=\"100%%\" height=\"100%%\" "
		      "fill=\"hsl(%u,80%%,68%%)\"/><text x=\"3\" y=\"12\">",
		      hue + tint);
	put_xml(out, name);
	buffer_put_text(out, "</text></svg>\n");
}

/* Returns the greatest depth that is shown. */
static size_t lay_out(const struct flame_weights *weights, struct box *boxes)
{
	const struct call_node *nodes = weights->tree.nodes.items;
	size_t depth = 0, deepest = 0;

	for (size_t at = weights->tree.nodes.count; at-- > 1;) {
		boxes[at].width += weights->own[at];
		boxes[nodes[at].parent].width += boxes[at].width;
	}
	for (uint32_t at = 0; (at = call_tree_next(&weights->tree, 0, at, &depth));) {
		struct box *parent = &boxes[nodes[at].parent];

		boxes[at] = (struct box){ parent->next_x, boxes[at].width, parent->depth + 1,
					  parent->next_x };
		parent->next_x += boxes[at].width;
		deepest = boxes[at].width > boxes[0].width / FINEST ? MAX(deepest, boxes[at].depth)
								    : deepest;
	}
	return deepest;
}

static void put_start(struct buffer *out, const struct labels *labels, size_t deepest)
{
	char *program = labels_program(labels);

	buffer_printf(out,
		      "<svg "
		      "xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\">\n"
		      "<style>text { font: 12px sans-serif } .f, #reset, #search { cursor: pointer "
		      "} .f rect { stroke: white }\n"
		      ".f:hover rect { stroke: black } .found rect { fill: #e070e0 "
		      "}</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
		      "<text id=\"reset\" x=\"10\" y=\"24\">Reset</text><text id=\"search\" "
		      "x=\"60\" y=\"24\">Search</text><text id=\"status\" x=\"120\" y=\"24\"/>\n"
		      "<text x=\"50%%\" y=\"24\" text-anchor=\"middle\" style=\"font-size: 16px\">",
		      TOP_PIXELS + (deepest + 1) * ROW_PIXELS);
	put_xml(out, program);
	buffer_put_text(out, "</text>\n");
	free(program);
}

static void put_element(struct output *output, const struct labels *labels,
			const struct flame_weights *weights)
{
	struct box *boxes = memory_zeroed(weights->tree.nodes.count, sizeof(*boxes));
	const size_t deepest = lay_out(weights, boxes);
	const uint64_t whole = MAX(boxes[0].width, 1);
	size_t depth = 0;

	put_start(&output->text, labels, deepest);
	put_frame(&output->text, weights, boxes, whole, deepest, NULL);
	for (uint32_t at = 0; (at = call_tree_next(&weights->tree, 0, at, &depth));) {
		if (boxes[at].width > whole / FINEST)
			put_frame(&output->text, weights, &boxes[at], whole, deepest,
				  call_tree_name(&weights->tree, at));
		output_step(output);
	}
	buffer_printf(&output->text, "<script><![CDATA[\n{\n%s}\n]]></script>\n</svg>\n", script);
	free(boxes);
}

void svg_put_flame(struct reading *reading, const struct flame_options *options)
{
	struct flame_weights weights;

	flame_weights_build(&weights, reading, options);
	put_element(reading->output, &reading->labels, &weights);
	flame_weights_free(&weights);
}

void svg_write(struct output *output, const struct labels *labels,
	       const struct flame_weights *weights)
{
	buffer_put_text(&output->text, declaration);
	put_element(output, labels, weights);
}

void svg_export(struct reading *reading, const void *options)
{
	buffer_put_text(&reading->output->text, declaration);
	svg_put_flame(reading, options);
}
