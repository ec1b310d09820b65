/* How the analysers print rows, events and stacks, as text or as JSON. */
#include <inttypes.h>

#include "base/duration.h"
#include "base/number.h"
#include "base/text.h"
#include "event/stack.h"
#include "view/analysers/analysis.h"
#include "view/trace/trace_json.h"

enum {
	NUMBER_WIDTH = 11,
	TEXT_WIDTH = 16
};

static void put_json_cell(struct buffer *out, const struct cell_of_row *cell)
{
	buffer_put_byte(out, ',');
	text_json(out, cell->key, strlen(cell->key));
	buffer_put_byte(out, ':');
	if (cell->kind == CELL_TEXT)
		text_json(out, cell->text, strlen(cell->text));
	else
		number_put_signed(out, cell->number);
}

static void put_cells(const struct analysis *analysis, const struct cell_of_row *cells,
		      size_t count, bool are_titles)
{
	const size_t number_width =
		analysis->number_width ? (size_t)analysis->number_width : NUMBER_WIDTH;
	struct buffer *out = &analysis->output->text;

	for (const struct cell_of_row *cell = cells; cell < cells + count; cell++) {
		const int width = (int)MAX(cell->key ? strlen(cell->title) : 0,
					   cell->kind == CELL_TEXT ? TEXT_WIDTH : number_width);
		SCOPED char *text = cell->key && (are_titles || cell->kind == CELL_TEXT)
					    ? text_escaped(are_titles ? cell->title : cell->text)
					    : NULL;

		if (text)
			buffer_printf(out, " %s%*s", cell->kind == CELL_TEXT ? " " : "",
				      cell->kind != CELL_TEXT	  ? width
				      : cell == cells + count - 1 ? 0
								  : -width,
				      text);
		else if (cell->key && cell->kind == CELL_NUMBER)
			buffer_printf(out, " %*" PRId64, width, cell->number);
		else if (cell->key)
			buffer_printf(out, " %*.3f", width,
				      (double)cell->number / (double)NS_PER_US);
	}
	buffer_put_byte(out, '\n');
}

void analysis_begin_row(struct analysis *analysis, const char *type,
			const struct cell_of_row *cells, size_t count, bool is_first)
{
	struct buffer *out = &analysis->output->text;
	const uint64_t elapsed_ns = analysis->first_ns ? analysis->now_ns - analysis->first_ns : 0;

	if (analysis->options->is_json) {
		buffer_printf(out, "{\"type\":\"%s\",\"elapsed_ns\":%" PRIu64, type, elapsed_ns);
		for (size_t i = 0; i < count; i++)
			if (cells[i].key)
				put_json_cell(out, &cells[i]);
		return;
	}
	if (!analysis->has_heading)
		buffer_printf(out, "\n# %.3f s\n", (double)elapsed_ns / (double)NS_PER_S);
	analysis->has_heading = true;
	if (is_first)
		put_cells(analysis, cells, count, true);
	put_cells(analysis, cells, count, false);
}

void analysis_end_row(struct analysis *analysis)
{
	buffer_put_text(&analysis->output->text, analysis->options->is_json ? "}\n" : "");
	output_step(analysis->output);
}

struct cell_of_row analysis_instance_cell(const struct analysis *analysis, uint32_t instance)
{
	const char *name =
		analysis->options->is_by_cpu && !analysis->options->key_is_task ? "cpu" : "tid";

	return (struct cell_of_row){ name, analysis->options->per_instance ? name : NULL,
				     CELL_NUMBER, instance };
}

struct cell_of_row analysis_count_cell(const char *title, const char *key, uint64_t number)
{
	return (struct cell_of_row){ title, key, CELL_NUMBER, (int64_t)number };
}

void analysis_list_event(struct analysis *analysis, const struct hit *hit, const char *type)
{
	if (analysis->options->is_json)
		buffer_printf(&analysis->output->text, "{\"type\":\"%s\",\"event\":", type);
	analysis_put_event(analysis, hit->selected, hit->event);
	analysis_end_row(analysis);
	analysis_fold(analysis, (struct folded_stack){ .frames = hit->event->stack,
						       .leaf = hit->event->schema->name,
						       .weight = 1 });
}

void analysis_put_event(struct analysis *analysis, const struct selected *selected,
			const struct event *event)
{
	struct buffer *out = &analysis->output->text;
	struct event shown = *event;

	shown.schema = &selected->shown;
	analysis->printer.labels.catalog = feed_world(analysis->feed)->catalog;
	analysis->layout.has_syscalls = event->schema->is_span;
	if (analysis->options->is_json) {
		trace_json(&analysis->printer, out, &shown);
		out->size--;
		return;
	}
	if (event->cpu < 0)
		buffer_put_text(out, "        ");
	else
		buffer_printf(out, "  [%03d] ", event->cpu);
	trace_line(&analysis->printer, out, &shown, false);
}

void analysis_put_stack(struct analysis *analysis, struct value stack)
{
	const struct catalog *catalog = analysis->printer.labels.catalog =
		feed_world(analysis->feed)->catalog;
	struct buffer *out = &analysis->output->text;
	const char *separator = "";
	struct stack_frame frame;

	buffer_put_text(out, analysis->options->is_json ? ",\"stack\":[" : "");
	for (struct cursor frames = cursor_over(stack.text, stack.number);
	     stack_next_frame(&frames, catalog, &frame); separator = ",") {
		const char *name = trace_printer_function(&analysis->printer, frame.function);

		if (analysis->options->is_json)
			text_json_after(out, separator, name);
		else
			buffer_printf(out, "%28s%s\n", "", name);
	}
	buffer_put_text(out, analysis->options->is_json ? "]" : "");
}
