/* The table of functions, and the flame graph. */
#include <inttypes.h>

#include "base/text.h"
#include "query/call_tree.h"
#include "view/calls/report_table.h"
#include "view/web/questions.h"

enum {
	POWERS = 65,
	/* A narrower frame than this part of the whole is left out. */
	FLAME_PARTS = 20000
};

/* The caller frees its losses. */
static struct reading narrowed(const struct reading *reading, const struct question *question)
{
	struct reading part = *reading;

	part.losses = (struct loss_totals){ 0 };
	if (question->to_ns) {
		part.rules.from_ns = question->from_ns;
		part.rules.to_ns = question->to_ns;
	}
	return part;
}

static void put_row(struct buffer *out, const struct report_row *row)
{
	const uint64_t *values = row->values;
	uint64_t counts[POWERS];
	size_t used = POWERS;

	text_json_after(out, "{\"name\":", row->group->name);
	text_json_after(out, ",\"shown\":", row->group->shown);
	buffer_printf(out, ",\"total\":%" PRIu64 ",\"self\":%" PRIu64 ",\"calls\":%" PRIu64,
		      values[REPORT_TOTAL], values[REPORT_SELF], values[REPORT_CALLS]);
	if (row->totals) {
		buffer_printf(out, ",\"p50\":%" PRIu64 ",\"p99\":%" PRIu64 ",\"max\":%" PRIu64,
			      values[REPORT_P50], values[REPORT_P99], values[REPORT_TOTAL_MAX]);
		histogram_by_bits(row->totals, counts);
		while (used > 1 && !counts[used - 1])
			used--;
		for (size_t bits = 0; bits < used; bits++)
			buffer_printf(out, "%s%" PRIu64, bits ? "," : ",\"counts\":[",
				      counts[bits]);
		buffer_put_byte(out, ']');
	}
	buffer_put_byte(out, '}');
}

/* The summaries have no percentiles of a range. */
int answer_functions(struct reading *reading, const struct question *question, struct error *error)
{
	struct buffer *out = &reading->output->text;
	struct reading part = narrowed(reading, question);
	struct report_table table;

	(void)error;
	report_table_build(&table, &part, question->to_ns ? &REPORT_DEFAULTS : &REPORT_PERCENTILES);
	buffer_put_byte(out, '[');
	ARRAY_EACH(row, table.rows) {
		buffer_put_text(out, row == table.rows.items ? "" : ",");
		put_row(out, row);
	}
	buffer_put_byte(out, ']');
	report_table_free(&table);
	loss_totals_free(&part.losses);
	return 0;
}

/* Each frame is its depth, its time, its calls, its name and its marks. Parents come first. */
int answer_flames(struct reading *reading, const struct question *question, struct error *error)
{
	struct buffer *out = &reading->output->text;
	struct reading part = narrowed(reading, question);
	struct call_tree tree;
	size_t depth = 0;

	(void)error;
	call_tree_build(&tree, &part, 1);

	const struct call_node *nodes = tree.nodes.items;
	/* The samples of an event such as page faults stand for no time. */
	const bool is_timed = nodes[0].total_ns;
	uint64_t whole = 0;

	for (uint32_t node = nodes[0].first_child; node; node = nodes[node].next_sibling)
		whole += is_timed ? nodes[node].total_ns : nodes[node].calls;
	buffer_printf(out, "{\"is_timed\":%s,\"frames\":[[0,%" PRIu64 ",0,\"all\",\"\"]",
		      is_timed ? "true" : "false", whole);
	for (uint32_t node = 0; (node = call_tree_next(&tree, 0, node, &depth));) {
		const struct name_group *group = call_tree_name(&tree, node);
		const uint64_t weight = is_timed ? nodes[node].total_ns : nodes[node].calls;

		if (weight <= whole / FLAME_PARTS)
			continue;
		buffer_printf(out, ",[%zu,%" PRIu64 ",%" PRIu64, depth, weight, nodes[node].calls);
		text_json_after(out, ",", group->name);
		text_json_after(out, ",", group->shown + strlen(group->name));
		buffer_put_byte(out, ']');
	}
	buffer_put_text(out, "]}");
	call_tree_free(&tree);
	loss_totals_free(&part.losses);
	return 0;
}
