/* The tables of calls and spans. */
#include <stdlib.h>

#include "base/text.h"
#include "decode/field_text.h"
#include "decode/value_text.h"
#include "event/labels.h"
#include "export/tables/table.h"
#include "query/async_spans.h"
#include "query/call_feed.h"

enum {
	OF_CALLS,
	OF_SPANS,
	OF_OPEN_FRAMES
};

struct frames {
	struct call_query query;
	bool has_any;
	const struct task_chunks *chunks;
	enum call_class class;
	struct call_feed *scan;
	const struct whole_call *call, *end;
	struct async_spans *spans;
	const struct async_span *span; /* if the row is one of these */
	char *span_name;
};

static const char *name_of(const struct table_cursor *cursor, uint32_t function)
{
	const char *name = labels_function(&cursor->reading->labels, function)->text;

	return cursor->table->variant == OF_SPANS ? application_name(name) : name;
}

static void open_frames(struct table_cursor *cursor)
{
	const struct catalog *catalog = cursor->reading->labels.catalog;
	const struct table_query *query = &cursor->query;
	const uint32_t variant = cursor->table->variant,
		       calls = 1U << OPENING_CALL | 1U << OPENING_EARLIER;
	struct frames *frames = cursor->state = memory_zeroed(1, sizeof(*frames));
	bool *wanted = memory_zeroed(catalog->functions.count, sizeof(bool));

	for (uint32_t id = 0; id < catalog->functions.count; id++) {
		const bool is_span = catalog->functions.items[id].flags & FUNCTION_SPAN;

		wanted[id] = (variant == OF_OPEN_FRAMES || is_span == (variant == OF_SPANS)) &&
			     !(query->skips && query->skips[id]) &&
			     (!query->name || strcmp(query->name, name_of(cursor, id)) == 0);
		frames->has_any |= wanted[id];
	}
	frames->query =
		(struct call_query){ wanted,
				     query->from_ns,
				     query->to_ns,
				     variant == OF_OPEN_FRAMES ? ~calls : call_openings_in(catalog),
				     query->wants_callees,
				     query->wants_values };
	if (variant == OF_SPANS)
		frames->spans = async_spans_open(cursor->reading);
}

static bool next_batch(struct table_cursor *cursor, struct frames *frames)
{
	for (size_t count;;) {
		if (frames->scan && (count = call_feed_next(frames->scan, &frames->call))) {
			frames->end = frames->call + count;
			return true;
		}
		frames->class = frames->scan && frames->class == CALLS_OF_PROGRAM
					? CALLS_OF_KERNEL
					: CALLS_OF_PROGRAM;
		call_feed_close(frames->scan);
		frames->scan = NULL;
		if (!frames->has_any || (frames->class == CALLS_OF_PROGRAM &&
					 !(frames->chunks = table_next_task(cursor))))
			return false;
		frames->scan = call_feed_open(cursor->reading->reader, frames->chunks,
					      frames->class, &frames->query);
	}
}

static bool next_frame(struct table_cursor *cursor)
{
	struct frames *frames = cursor->state;

	while ((frames->scan && ++frames->call < frames->end) || next_batch(cursor, frames)) {
		if (frames->call->end_ns - frames->call->start_ns < cursor->query.shortest_ns)
			continue;
		cursor->name_id = frames->call->function;
		cursor->ts = frames->call->start_ns;
		cursor->dur = frames->call->end_ns - cursor->ts;
		cursor->name = name_of(cursor, frames->call->function);
		return true;
	}
	if (!frames->spans || !(frames->span = async_spans_next(frames->spans)))
		return false;
	free(frames->span_name);
	cursor->name_id = 0;
	cursor->name = frames->span_name =
		text_escaped(application_name(frames->span->begin->schema->name));
	cursor->task = catalog_task(store_reader_catalog(cursor->reading->reader),
				    frames->span->begin->tid);
	cursor->ts = frames->span->begin->time_ns;
	cursor->dur = frames->span->end_ns - cursor->ts;
	return true;
}

static void close_frames(struct table_cursor *cursor)
{
	struct frames *frames = cursor->state;

	call_feed_close(frames->scan);
	async_spans_close(frames->spans);
	free((void *)frames->query.functions);
	free(frames->span_name);
}

enum {
	SELF_DUR,
	DEPTH,
	CALLER,
	ENDING,
	MODULE,
	OWN_COLUMNS
};

#define FRAME_COLUMNS(module, help)                                                                \
	{ "self_dur", COLUMN_INTEGER, "without the calls and spans inside it" },                   \
		{ "depth", COLUMN_INTEGER, "the frames around it" },                               \
		{ "caller", COLUMN_TEXT, "the innermost of those" },                               \
		{ "ending", COLUMN_TEXT,                                                           \
		  "returned; left with no return seen, as by an exception; or open" },             \
	{                                                                                          \
		module, COLUMN_TEXT, help                                                          \
	}
#define FRAME_ROWS(cell) open_frames, next_frame, cell, close_frames

static const struct function *function_of(const struct table_cursor *cursor,
					  const struct whole_call *call)
{
	return &cursor->reading->labels.catalog->functions.items[call->function];
}

static struct cell frame_cell(struct table_cursor *cursor, const struct whole_call *call,
			      size_t column)
{
	const struct labels *labels = &cursor->reading->labels;

	switch (column) {
	case SELF_DUR:
		return cell_of_integer(cursor->dur - MIN(call->callees_ns, cursor->dur), true);
	case DEPTH:
		return cell_of_integer(call->depth, true);
	case CALLER:
		return cell_of_word(call->caller ? labels_function(labels, call->caller)->text
						 : NULL);
	case ENDING:
		return cell_of_word(call->closing == STEP_RETURN  ? "returned"
				    : call->closing == STEP_LEAVE ? "left"
								  : "open");
	default:
		return cell_of_text(cursor,
				    value_of_text(catalog_module(labels->catalog,
								 function_of(cursor, call)->module)
							  ->path));
	}
}

enum {
	CALL_KIND = OWN_COLUMNS,
	CALL_ARGUMENTS,
	CALL_RESULT,
	CALL_DROPPED
};

static struct cell call_cell(struct table_cursor *cursor, size_t column)
{
	const struct whole_call *call = ((const struct frames *)cursor->state)->call;
	const struct function *function = function_of(cursor, call);

	if (column < OWN_COLUMNS)
		return frame_cell(cursor, call, column);
	if (column == CALL_KIND)
		return cell_of_word(function->flags & FUNCTION_KERNEL	? "kernel"
				    : function->flags & FUNCTION_IMPORT ? "library"
									: "function");
	if (column == CALL_DROPPED)
		return cell_of_integer(function->dropped_ns, function->dropped_ns);
	if (call->values) {
		const struct buffer *values =
			column == CALL_RESULT ? &call->values->result : &call->values->arguments;

		values_text(&cursor->text, cursor_over(values->data, values->size), false);
	}
	return cell_of_buffer(cursor);
}

const struct table table_calls = {
	"calls", "each call of a function",
	(const struct column[]){
		FRAME_COLUMNS("module", "the file that holds it, or that calls the library"),
		{ "kind", COLUMN_TEXT, "function, library or kernel" },
		{ "args", COLUMN_TEXT, "as replay shows them, if they were recorded" },
		{ "retval", COLUMN_TEXT, "the same" },
		{ "dropped_ts", COLUMN_INTEGER, "when --overhead stopped tracing the function" },
		{ 0 } },
	FRAME_ROWS(call_cell), OF_CALLS
};

enum {
	SPAN_LEVEL = OWN_COLUMNS,
	SPAN_LABELS,
	SPAN_END_TID
};

static void put_labels(struct buffer *out, const struct buffer *labels)
{
	struct schema schema = { 0 };
	struct event event = { &schema };
	struct cursor values =
		labels ? cursor_over(labels->data, labels->size) : (struct cursor){ 0 };

	while (schema.field_count < EVENT_FIELD_LIMIT &&
	       label_next(&values, &schema.fields[schema.field_count],
			  &event.values[schema.field_count]))
		schema.field_count++;
	fields_json(out, &event, 0, schema.field_count);
}

static struct cell span_cell(struct table_cursor *cursor, size_t column)
{
	const struct frames *frames = cursor->state;
	const struct async_span *span = frames->span;

	if (column == SPAN_LABELS) {
		if (span)
			fields_json(&cursor->text, span->begin, 1,
				    span->begin->schema->field_count);
		else
			put_labels(&cursor->text,
				   frames->call->values ? &frames->call->values->arguments : NULL);
		return cell_of_buffer(cursor);
	}
	if (column == SPAN_END_TID)
		return cell_of_integer(span ? span->end_tid : 0, span && span->end_tid);
	if (span)
		return cell_of_word(column != ENDING ? NULL : span->end_tid ? "returned" : "open");
	return column == SPAN_LEVEL
		       ? cell_of_word(level_name(function_of(cursor, frames->call)->address))
		       : frame_cell(cursor, frames->call, column);
}

const struct table table_spans = {
	"spans", "each span of an application; an asynchronous one has no depth, target or level",
	(const struct column[]){
		FRAME_COLUMNS("target", ""),
		{ "level", COLUMN_TEXT, "" },
		{ "args", COLUMN_JSON, "its labels" },
		{ "end_tid", COLUMN_INTEGER, "the thread that ended an asynchronous one" },
		{ 0 } },
	FRAME_ROWS(span_cell), OF_SPANS
};

static struct cell open_frame_cell(struct table_cursor *cursor, size_t column)
{
	const struct whole_call *call = ((const struct frames *)cursor->state)->call;

	return column < OWN_COLUMNS
		       ? frame_cell(cursor, call, column)
		       : cell_of_word(call->opening == OPENING_FOUND	   ? "found"
				      : call->opening == OPENING_INHERITED ? "inherited"
									   : "resumed");
}

const struct table table_open_frames = {
	"open_frames", "time in a function or span that did not begin with a call",
	(const struct column[]){
		FRAME_COLUMNS("module", ""),
		{ "opening", COLUMN_TEXT, "found at attach, inherited by fork, or resumed" },
		{ 0 } },
	FRAME_ROWS(open_frame_cell), OF_OPEN_FRAMES
};
