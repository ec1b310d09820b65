/* The tables that have a row for each event. The variant has a bit for each class. */
#include <stdlib.h>

#include "base/text.h"
#include "decode/constants.h"
#include "decode/field_text.h"
#include "decode/syscall_event.h"
#include "event/request.h"
#include "event/stack.h"
#include "export/tables/table.h"
#include "store/event_scan.h"

struct events {
	const struct task_chunks *chunks;
	uint32_t classes, classes_left;
	struct event_scan scan;
	char **names; /* by schema */
	size_t name_count;
	struct buffer name;
};

static bool is_named_by_field(uint32_t class)
{
	return class == EVENT_LOSS || class == EVENT_DISK;
}

/* Such events overlap, so each is stored at its end. */
static bool is_stored_late(uint32_t class)
{
	return class == EVENT_DISK || class == EVENT_REQUEST || class == EVENT_UPSTREAM;
}

static void open_events(struct table_cursor *cursor)
{
	const struct catalog *catalog = cursor->reading->labels.catalog;
	struct events *events = cursor->state = memory_zeroed(1, sizeof(*events));

	events->name_count = catalog->schemas.count;
	events->names = memory_zeroed(events->name_count + 1, sizeof(char *));
	for (size_t id = 0; id < events->name_count; id++) {
		const struct schema *schema = &catalog->schemas.items[id];
		const uint32_t bit = 1U << schema->class % EVENT_CLASS_LIMIT;

		if (!schema->name ||
		    !(bit & cursor->table->variant & ~cursor->reading->rules.hidden_classes))
			continue;
		events->names[id] = text_escaped(schema_short_name(schema));
		if (!cursor->query.name || is_named_by_field(schema->class) ||
		    strcmp(cursor->query.name, events->names[id]) == 0)
			events->classes |= bit;
	}
}

/* Returns false for one that lacks the fields that its table needs. */
static bool take_event(struct table_cursor *cursor, struct events *events,
		       const struct event *event)
{
	static const struct schema *const known[EVENT_CLASS_LIMIT] = {
		[EVENT_LOSS] = &schema_loss,	   [EVENT_SAMPLE] = &schema_sample,
		[EVENT_COUNTER] = &schema_counter, [EVENT_DISK] = &schema_disk_request,
		[EVENT_REQUEST] = &schema_request, [EVENT_UPSTREAM] = &schema_upstream
	};
	const uint32_t class = event->schema->class % EVENT_CLASS_LIMIT;

	cursor->name =
		event->schema->id < events->name_count ? events->names[event->schema->id] : NULL;
	if (!cursor->name || !(cursor->table->variant >> class & 1) ||
	    (known[class] && !event_is(event, known[class])) ||
	    (class == EVENT_SYSCALL && !event->schema->field_count))
		return false;
	cursor->dur = class == EVENT_LOSS     ? event->values[LOSS_SPREAD_NS].number
		      : class == EVENT_SAMPLE ? event->values[SAMPLE_WEIGHT_NS].number
		      : class == EVENT_DISK
			      ? MIN(event->values[DISK_TOTAL_NS].number, event->time_ns)
			      : event->duration_ns;
	cursor->ts = event->time_ns - (class == EVENT_DISK ? cursor->dur : 0);
	if (class == EVENT_REQUEST || class == EVENT_UPSTREAM) {
		cursor->ts = request_start_ns(event);
		cursor->dur = request_end_ns(event) - cursor->ts;
	} else if (is_named_by_field(class)) {
		const struct value name =
			event->values[class == EVENT_LOSS ? LOSS_WHAT : DISK_OPERATION];

		events->name.size = 0;
		text_escape(&events->name, name.text, name.number);
		cursor->name = buffer_string(&events->name);
	}
	return true;
}

static bool next_event(struct table_cursor *cursor)
{
	struct events *events = cursor->state;

	while (events->classes) {
		while (event_scan_next(&events->scan, cursor->reading->reader))
			if (take_event(cursor, events, &events->scan.event))
				return true;
		if (!events->classes_left && !(events->chunks = table_next_task(cursor)))
			break;
		events->classes_left =
			events->classes_left ? events->classes_left : events->classes;
		const uint32_t class = (uint32_t)__builtin_ctz(events->classes_left);

		events->classes_left &= events->classes_left - 1;
		events->scan.chunks = chunk_range_within(
			chunk_range_of(events->chunks, CHUNK_EVENTS, class), cursor->query.from_ns,
			is_stored_late(class) ? UINT64_MAX : cursor->query.to_ns);
	}
	return false;
}

static void close_events(struct table_cursor *cursor)
{
	struct events *events = cursor->state;

	for (size_t id = 0; id < events->name_count; id++)
		free(events->names[id]);
	free(events->names);
	buffer_free(&events->name);
	event_scan_free(&events->scan);
}

static const struct event *event_of(const struct table_cursor *cursor)
{
	return &((const struct events *)cursor->state)->scan.event;
}

static struct cell field_cell(struct table_cursor *cursor, size_t field)
{
	const struct event *event = event_of(cursor);

	return event->schema->fields[field].type == FIELD_TEXT
		       ? cell_of_text(cursor, event->values[field])
		       : cell_of_integer(event->values[field].number, true);
}

enum {
	CPU,
	STACK,
	OWN_COLUMNS
};

#define PLACE_COLUMNS                                                                              \
	{ "cpu", COLUMN_INTEGER, "" },                                                             \
	{                                                                                          \
		"stack", COLUMN_TEXT, "as in 'leaf < caller < main', if one was taken"             \
	}
#define EVENT_ROWS(cell) open_events, next_event, cell, close_events

static struct cell event_cell(struct table_cursor *cursor, size_t column)
{
	const struct event *event = event_of(cursor);

	if (column == CPU)
		return cell_of_integer((uint64_t)event->cpu, event->cpu >= 0);
	if (column == STACK)
		labels_put_stack(&cursor->reading->labels, event, &cursor->text);
	else
		fields_json(&cursor->text, event, 0,
			    event->schema->field_count - (event->schema->class == EVENT_SYSCALL));
	return cell_of_buffer(cursor);
}

const struct table table_events = {
	"events",
	"what no other table has: tracepoints, probes, faults, signals, instants and notes",
	(const struct column[]){ PLACE_COLUMNS, { "args", COLUMN_JSON, "its fields" }, { 0 } },
	EVENT_ROWS(event_cell),
	~(1U << EVENT_LOSS | 1U << EVENT_SYSCALL | 1U << EVENT_SCHED | 1U << EVENT_SAMPLE |
	  1U << EVENT_COUNTER | 1U << EVENT_DISK | 1U << EVENT_ASYNC | 1U << EVENT_REQUEST |
	  1U << EVENT_UPSTREAM)
};

enum {
	SYSCALL_PATH = OWN_COLUMNS + 1,
	SYSCALL_RESULT,
	SYSCALL_ERRNO
};

static struct cell syscall_cell(struct table_cursor *cursor, size_t column)
{
	const struct event *event = event_of(cursor);
	const uint64_t result = event->values[event->schema->field_count - 1].number;
	const bool has_ended = !(event->flags & EVENT_UNFINISHED);

	switch (column) {
	case SYSCALL_PATH:
		return cell_of_text(cursor, syscall_subject(event, true));
	case SYSCALL_RESULT:
		return cell_of_integer(result, has_ended);
	case SYSCALL_ERRNO:
		return cell_of_word(has_ended ? errno_name(errno_of_result(result)) : NULL);
	default:
		return event_cell(cursor, column);
	}
}

const struct table table_syscalls = {
	"syscalls", "each syscall",
	(const struct column[]){
		PLACE_COLUMNS,
		{ "args", COLUMN_JSON, "" },
		{ "path", COLUMN_TEXT, "that it names, or what its descriptor refers to" },
		{ "retval", COLUMN_INTEGER, "null if it never returned" },
		{ "errno", COLUMN_TEXT, "such as ENOENT" },
		{ 0 } },
	EVENT_ROWS(syscall_cell), 1U << EVENT_SYSCALL
};

enum {
	SAMPLE_FUNCTION = OWN_COLUMNS,
	SAMPLE_PERIOD_COLUMN,
	SAMPLE_FILE,
	SAMPLE_LINE,
	SAMPLE_STACK_LINES
};

static bool has_line(const struct labels *labels, struct stack_frame frame)
{
	return labels->catalog->functions.items[frame.function].flags & FUNCTION_AT_LINE;
}

static struct cell stack_lines_cell(struct table_cursor *cursor)
{
	const struct labels *labels = &cursor->reading->labels;
	struct cursor stack = stack_of(event_of(cursor));
	struct stack_frame frame;
	bool has_any = false;

	for (const char *separator = ""; stack_next_frame(&stack, labels->catalog, &frame);
	     separator = " < ") {
		has_any |= has_line(labels, frame);
		buffer_put_text(&cursor->text, separator);
		buffer_put_text(&cursor->text,
				has_line(labels, frame)
					? labels_function(labels, frame.function)->source
					: "?");
	}
	return has_any ? cell_of_buffer(cursor) : cell_of_word(NULL);
}

static struct cell sample_cell(struct table_cursor *cursor, size_t column)
{
	const struct labels *labels = &cursor->reading->labels;
	struct cursor stack = stack_of(event_of(cursor));
	struct stack_frame leaf = { 0 };
	const bool has_leaf = stack_next_frame(&stack, labels->catalog, &leaf);
	const struct function *function = &labels->catalog->functions.items[leaf.function];

	switch (column) {
	case SAMPLE_FUNCTION:
		return cell_of_word(has_leaf ? labels_function(labels, leaf.function)->text : NULL);
	case SAMPLE_PERIOD_COLUMN:
		return field_cell(cursor, SAMPLE_PERIOD);
	case SAMPLE_FILE:
		return cell_of_text(cursor,
				    value_of_text(has_line(labels, leaf) ? function->file : ""));
	case SAMPLE_LINE:
		return cell_of_integer(function->line, has_line(labels, leaf));
	case SAMPLE_STACK_LINES:
		return stack_lines_cell(cursor);
	default:
		return event_cell(cursor, column);
	}
}

const struct table table_samples = {
	"samples", "each sample of a stack; dur is the time that it stands for, and name its event",
	(const struct column[]){
		PLACE_COLUMNS,
		{ "function", COLUMN_TEXT, "the innermost" },
		{ "period", COLUMN_INTEGER, "the events that it stands for" },
		{ "file", COLUMN_TEXT, "of the source at the innermost frame, if known" },
		{ "line", COLUMN_INTEGER, "in that file" },
		{ "stack_lines", COLUMN_TEXT,
		  "as in 'a.c:7 < ? < main.c:12', for each frame of stack" },
		{ 0 } },
	EVENT_ROWS(sample_cell), 1U << EVENT_SAMPLE
};

static struct cell counter_cell(struct table_cursor *cursor, size_t column)
{
	const int64_t thousandths = (int64_t)event_of(cursor)->values[COUNTER_VALUE].number;

	return column == COUNTER_VALUE ? (struct cell){ .real = (double)thousandths / 1000 }
				       : field_cell(cursor, column);
}

const struct table table_counters = {
	"counters", "each reading of a counter",
	(const struct column[]){
		{ "value", COLUMN_REAL, "" },
		{ "unit", COLUMN_TEXT, "" },
		{ "scope", COLUMN_TEXT, "host, process or thread" },
		{ "owner", COLUMN_TEXT, "what it belongs to there, such as a disk" },
		{ "instance", COLUMN_INTEGER, "tells owners of one name apart" },
		{ "kind", COLUMN_TEXT, "level, sample, total or change" },
		{ 0 } },
	EVENT_ROWS(counter_cell), 1U << EVENT_COUNTER
};

static struct cell disk_cell(struct table_cursor *cursor, size_t column)
{
	return field_cell(cursor, column + (column >= DISK_OPERATION));
}

const struct table table_block_requests = {
	"block_requests", "each request to a disk; name is its operation",
	(const struct column[]){ { "device", COLUMN_TEXT, "" },
				 { "bytes", COLUMN_INTEGER, "" },
				 { "sector", COLUMN_INTEGER, "" },
				 { "error", COLUMN_TEXT, "" },
				 { "queue_dur", COLUMN_INTEGER, "before the device had it" },
				 { "service_dur", COLUMN_INTEGER, "at the device" },
				 { 0 } },
	EVENT_ROWS(disk_cell), 1U << EVENT_DISK
};

static struct cell request_cell(struct table_cursor *cursor, size_t column)
{
	static const size_t fields[] = { REQUEST_PEER,	      REQUEST_QUEUE_NS, REQUEST_BYTES,
					 REQUEST_REPLY_BYTES, REQUEST_ENDING,	REQUEST_IS_UNSURE };

	return field_cell(cursor, fields[column]);
}

#define REQUEST_COLUMNS(queue_help)                                                                \
	(const struct column[])                                                                    \
	{                                                                                          \
		{ "peer", COLUMN_TEXT, "the other end of its connection" },                        \
			{ "queue_dur", COLUMN_INTEGER, queue_help },                               \
			{ "bytes", COLUMN_INTEGER, "" }, { "reply_bytes", COLUMN_INTEGER, "" },    \
			{ "ending", COLUMN_TEXT, "answered, closed or unfinished" },               \
			{ "is_unsure", COLUMN_INTEGER, "1 if its start or its end is a guess" },   \
		{                                                                                  \
			0                                                                          \
		}                                                                                  \
	}

const struct table table_requests = {
	"requests", "each request to a traced server; tid is the thread that replied",
	REQUEST_COLUMNS("the part of dur before the server first read it"),
	EVENT_ROWS(request_cell), 1U << EVENT_REQUEST
};

const struct table table_upstream_requests = {
	"upstream_requests", "each request that a traced program made of a server",
	REQUEST_COLUMNS("the part of dur in which the reply lay unread"), EVENT_ROWS(request_cell),
	1U << EVENT_UPSTREAM
};

static struct cell loss_cell(struct table_cursor *cursor, size_t column)
{
	const uint64_t count = event_of(cursor)->values[LOSS_COUNT].number;

	return column ? field_cell(cursor, LOSS_REASON) : cell_of_integer(count, count);
}

const struct table table_losses = {
	"losses", "what was not recorded; name says of what kind",
	(const struct column[]){ { "count", COLUMN_INTEGER, "null if they could not be counted" },
				 { "reason", COLUMN_TEXT, "" },
				 { 0 } },
	EVENT_ROWS(loss_cell), 1U << EVENT_LOSS
};
