#include "view/trace/trace_line.h"

#include <inttypes.h>

#include "base/color.h"
#include "base/duration.h"
#include "base/number.h"
#include "base/text.h"
#include "event/stack.h"
#include "view/analysers/event_line.h"

enum {
	STACK_INDENT = 39,
	TIME_WIDTH = 10,
	DURATION_DIGITS = 6
};

enum shown_fields {
	SHOWS_ALL,
	SHOWS_INPUTS,
	SHOWS_OUTPUTS
};

struct trace_kind *trace_printer_kind(struct trace_printer *printer, const struct schema *schema)
{
	struct trace_kind *kind = map_get(&printer->kinds, (uintptr_t)schema);

	if (LIKELY(kind))
		return kind;

	map_put(&printer->kinds, (uintptr_t)schema, kind = memory_zeroed(1, sizeof(*kind)));
	kind->name = text_escaped(schema_short_name(schema));
	for (uint32_t i = 0; i < schema->field_count; i++) {
		const struct field *field = &schema->fields[i];
		struct trace_field *shown = &kind->fields[i];

		kind->names_result |= i + 2 == schema->field_count &&
				      strcmp(field->format, RETURNED_REFERENT_FORMAT) == 0;
		shown->style = field_style_of(field);
		shown->style.is_terse =
			shown->style.is_result ||
			!(printer->layout->shows_prefixes || schema->class == EVENT_SIGNAL);
		if (field->name[0] &&
		    (printer->layout->shows_names || schema->class != EVENT_SYSCALL)) {
			text_escape(&shown->title, field->name, strlen(field->name));
			buffer_put_text(&shown->title, ": ");
		}
	}
	return kind;
}

const char *trace_printer_function(struct trace_printer *printer, uint32_t id)
{
	char *name = map_get(&printer->function_names, id);

	if (!name)
		map_put(&printer->function_names, id,
			name = labels_describe(&printer->labels,
					       &printer->labels.catalog->functions.items[id]));
	return name;
}

static void free_kind(void *pointer)
{
	struct trace_kind *kind = pointer;

	for (size_t i = 0; i < EVENT_FIELD_LIMIT; i++) {
		buffer_free(&kind->fields[i].title);
		buffer_free(&kind->fields[i].text);
	}
	free(kind->name);
	free(kind);
}

void trace_printer_free(struct trace_printer *printer)
{
	map_free(&printer->kinds, free_kind);
	map_free(&printer->function_names, free);
	buffer_free(&printer->task_text);
}

static const struct task *task_of(const struct trace_printer *printer, uint64_t tid)
{
	return map_get(&printer->labels.catalog->tasks_by_tid, tid);
}

static void put_ms(struct buffer *out, uint64_t ns, size_t width)
{
	number_put_thousandths(out, (ns + NS_PER_US / 2) / NS_PER_US, width);
}

static void put_spaces(struct buffer *out, size_t count)
{
	memset(buffer_reserve(out, count), ' ', count);
	out->size += count;
}

static void put_duration(const struct trace_printer *printer, struct buffer *out,
			 const struct event *event)
{
	const uint64_t ns = event->duration_ns;
	const enum color color = !printer->has_color || ns < 10 * NS_PER_US ? COLOR_NONE
				 : ns < NS_PER_MS			    ? COLOR_YELLOW
									    : COLOR_RED;

	if (event->flags || !(ns || event->schema->class == EVENT_FAULT)) {
		buffer_put_text(out, "(         ): ");
		return;
	}
	buffer_put_byte(out, '(');
	color_begin(out, color);
	put_ms(out, ns, DURATION_DIGITS);
	buffer_put_text(out, " ms");
	color_end(out, color);
	buffer_put_text(out, "): ");
}

static void put_task(struct trace_printer *printer, struct buffer *out, const struct event *event)
{
	const uint32_t tid = event->tid, shown = event_own_id(event, tid);
	struct buffer *text = &printer->task_text;

	if (!printer->task || printer->task->tid != tid ||
	    printer->task->name != printer->task_name) {
		printer->task = task_of(printer, tid);
		printer->task_name = printer->task ? printer->task->name : "";
		text->size = 0;
		if (printer->layout->shows_comm && printer->task_name[0])
			text_escape(text, printer->task_name, strlen(printer->task_name));
		else if (printer->layout->shows_comm)
			buffer_printf(text, ":%" PRIu32, shown);
		buffer_printf(text, "%s%" PRIu32 " ", text->size ? "/" : "", shown);
	}
	buffer_put(out, text->data, text->size);
}

static void put_head(struct trace_printer *printer, struct buffer *out, const struct event *event)
{
	const struct trace_layout *layout = printer->layout;

	if (UNLIKELY(!printer->start_ns))
		printer->start_ns = (uint64_t)catalog_number(
			printer->labels.catalog, "first_event_ns", (int64_t)event->time_ns);
	if (layout->times.clock || layout->times.has_steps) {
		trace_time_put(out, &printer->times, &layout->times, printer->labels.catalog,
			       event);
	} else if (layout->shows_time && (event->flags & EVENT_UNSTARTED)) {
		buffer_put_text(out, "         ? ");
	} else if (layout->shows_time) {
		put_ms(out,
		       event->time_ns -
			       (layout->has_full_time ? 0 : MIN(printer->start_ns, event->time_ns)),
		       TIME_WIDTH);
		buffer_put_byte(out, ' ');
	}
	if (layout->shows_duration &&
	    (layout->has_syscalls || event->schema->class == EVENT_FAULT ||
	     event->schema->class == EVENT_SYSCALL))
		put_duration(printer, out, event);

	const char *origin = trace_origin(printer->labels.catalog, event);

	if (UNLIKELY(origin)) {
		buffer_put_byte(out, '[');
		text_escape(out, origin, strlen(origin));
		buffer_put_text(out, "] ");
	}
	if (layout->shows_task)
		put_task(printer, out, event);
}

static void put_value(struct trace_printer *printer, struct buffer *out, struct trace_field *field,
		      const struct value *value)
{
	if (field->style.look == LOOK_CONSTANTS) {
		if (!field->text.size || field->value != value->number) {
			field->text.size = 0;
			field->value = value->number;
			field_style_text(&field->text, &field->style, value);
		}
		buffer_put(out, field->text.data, field->text.size);
		return;
	}
	field_style_text(out, &field->style, value);

	const struct task *task = field->style.look == LOOK_PID && value->number
					  ? task_of(printer, value->number)
					  : NULL;

	if (task && task->name[0]) {
		buffer_put_text(out, " (");
		text_escape(out, task->name, strlen(task->name));
		buffer_put_byte(out, ')');
	}
}

/* A zero that has a name, or that is a descriptor, says something. */
static bool is_zero(const struct field_style *style, const struct value *value)
{
	static const char null[] = "\0NULL";
	const size_t skipped = style->look == LOOK_BARE;

	if (style->look == LOOK_BARE || style->look == LOOK_STRING)
		return value->number == sizeof(null) - 1 - skipped &&
		       memcmp(value->text, null + skipped, value->number) == 0;
	if (value->number || style->look >= LOOK_QUOTED)
		return false;
	for (size_t i = 0; style->look == LOOK_CONSTANTS && i < style->set->count; i++)
		if (!style->set->items[i].value)
			return false;
	return style->look != LOOK_FD && style->look != LOOK_DIRFD && style->look != LOOK_RAW &&
	       style->look != LOOK_WORD;
}

static void put_fields(struct trace_printer *printer, struct buffer *out, struct trace_kind *kind,
		       const struct event *event, uint32_t first, uint32_t end,
		       enum shown_fields shown)
{
	const bool hides_zeros =
		!printer->layout->shows_zeros && event->schema->class != EVENT_SIGNAL;
	const size_t start = out->size;

	for (uint32_t i = first; i < end; i++) {
		struct trace_field *field = &kind->fields[i];
		const struct value *value = &event->values[i];

		if (shown == (field->style.is_output ? SHOWS_INPUTS : SHOWS_OUTPUTS) ||
		    (hides_zeros && is_zero(&field->style, value)))
			continue;
		if (field->style.look == LOOK_REFERENT) {
			printer->referents += value->number && !(event->flags & EVENT_UNDER_WAY);
		} else {
			if (out->size > start)
				buffer_put_text(out, ", ");
			buffer_put(out, field->title.data, field->title.size);
		}
		put_value(printer, out, field, value);
	}
}

static void put_result(struct trace_printer *printer, struct buffer *out, struct trace_kind *kind,
		       const struct event *event, bool continues)
{
	const uint32_t last = event->schema->field_count - 1;

	buffer_put_text(out, "= ");
	if (event->flags & EVENT_UNFINISHED) {
		buffer_put_byte(out, '?');
		return;
	}
	put_value(printer, out, &kind->fields[last], &event->values[last]);
	if (kind->names_result)
		put_value(printer, out, &kind->fields[last - 1], &event->values[last - 1]);
	if (kind->fields[last].style.look == LOOK_READY && !event->values[last].number)
		buffer_put_text(out, " (Timeout)");
	if (!continues || (int64_t)event->values[last].number < 0)
		return;

	const size_t before = out->size;

	buffer_put_text(out, " (");
	put_fields(printer, out, kind, event, 0, last - kind->names_result,
		   event->flags & EVENT_UNSTARTED ? SHOWS_ALL : SHOWS_OUTPUTS);
	buffer_put_byte(out, ')');
	if (out->size == before + strlen(" ()"))
		out->size = before;
}

static void put_syscall(struct trace_printer *printer, struct buffer *out, struct trace_kind *kind,
			const struct event *event, bool continues)
{
	const bool is_entry = event->flags & EVENT_UNDER_WAY;
	const size_t start = out->size, column = printer->layout->alignment;

	if (continues)
		buffer_put_text(out, " ... [continued]: ");
	buffer_put_text(out, kind->name);
	buffer_put_byte(out, '(');
	if (continues)
		buffer_put_byte(out, ')');
	else
		put_fields(printer, out, kind, event, 0,
			   event->schema->field_count - 1 - kind->names_result,
			   is_entry ? SHOWS_INPUTS : SHOWS_ALL);
	buffer_put_byte(out, ')');

	const size_t used = out->size - start + (is_entry ? strlen(" ...") : 0);

	put_spaces(out, used < column ? column - used : !is_entry);
	if (is_entry)
		buffer_put_text(out, " ...");
	else
		put_result(printer, out, kind, event, continues);
}

static void put_part(struct buffer *out, const struct value *text, const char *after)
{
	text_escape(out, text->text, text->number);
	buffer_put_text(out, text->number ? after : "");
}

static void put_fault(const struct trace_printer *printer, struct buffer *out,
		      const struct event *event)
{
	const struct value *values = event->values;

	buffer_put_text(out,
			event->schema->traits & TRAIT_MAJOR_FAULT ? "majfault [" : "minfault [");
	if (printer->layout->is_verbose)
		put_part(out, &values[FAULT_MODULE], "@");
	put_part(out, &values[FAULT_FUNCTION], "");
	if (!values[FAULT_FUNCTION].number)
		number_put_hex(out, values[FAULT_IP].number);
	buffer_put_text(out, "] => ");
	put_part(out, &values[FAULT_MAPPING], "@");
	put_part(out, &values[FAULT_PLACE], " (");
	put_part(out, &values[FAULT_KIND], ")");
}

static void put_signal(struct trace_printer *printer, struct buffer *out, struct trace_kind *kind,
		       const struct event *event)
{
	const bool is_exit = event->schema->field_count == 1;

	buffer_put_text(out, is_exit ? "+++ " : "--- ");
	put_value(printer, out, &kind->fields[0], &event->values[0]);
	buffer_put_text(out, is_exit ? "" : " (");
	put_fields(printer, out, kind, event, 1, event->schema->field_count, SHOWS_ALL);
	buffer_put_text(out, is_exit ? " +++" : ") ---");
}

static void put_stack(struct trace_printer *printer, struct buffer *out, const struct event *event)
{
	const struct catalog *catalog = printer->labels.catalog;
	struct stack_frame frame;

	for (struct cursor stack = stack_of(event); stack_next_frame(&stack, catalog, &frame);) {
		const char *module =
			catalog_module(catalog, catalog->functions.items[frame.function].module)
				->path;

		put_spaces(out, STACK_INDENT);
		buffer_put_text(out, trace_printer_function(printer, frame.function));
		if (printer->layout->is_verbose)
			buffer_printf(out, "+0x%" PRIx64, frame.offset);
		buffer_put_text(out, " (");
		text_escape(out, module, strlen(module));
		buffer_put_text(out, ")\n");
	}
}

/* The 1 is perf's mode of the CPU: the kernel. */
static void put_sample(const struct trace_printer *printer, struct buffer *out, const char *name,
		       uint32_t tid, uint64_t time_ns)
{
	const struct task *task = task_of(printer, tid);

	buffer_printf(out, "%22s ", name);
	put_ms(out, time_ns, TIME_WIDTH);
	buffer_put_byte(out, ' ');
	text_escape(out, task ? task->name : "", task ? strlen(task->name) : 0);
	buffer_printf(out, " %" PRIu32 "/%" PRIu32 " [1]\n", task ? task->pid : tid, tid);
}

void trace_line(struct trace_printer *printer, struct buffer *out, const struct event *event,
		bool continues)
{
	const struct schema *schema = event->schema;
	const bool is_syscall = schema->class == EVENT_SYSCALL && schema->field_count;
	struct trace_kind *kind = trace_printer_kind(printer, schema);

	if (schema->class == EVENT_LOSS) {
		color_begin(out, printer->has_color ? COLOR_RED : COLOR_NONE);
		event_describe(out, event);
		color_end(out, printer->has_color ? COLOR_RED : COLOR_NONE);
		buffer_put_byte(out, '\n');
		return;
	}
	continues |= event->flags & EVENT_UNSTARTED;
	if (is_syscall && printer->layout->prints_samples && !continues)
		put_sample(printer, out, "raw_syscalls:sys_enter", event->tid, event->time_ns);
	if (is_syscall && printer->layout->prints_samples &&
	    !(event->flags & (EVENT_UNDER_WAY | EVENT_UNFINISHED)))
		put_sample(printer, out, "raw_syscalls:sys_exit", event->tid,
			   event->time_ns + event->duration_ns);
	put_head(printer, out, event);
	if (is_syscall) {
		put_syscall(printer, out, kind, event, continues);
	} else if (event_is(event, &schema_major_fault)) {
		put_fault(printer, out, event);
	} else if (schema->class == EVENT_SIGNAL && schema->field_count) {
		put_signal(printer, out, kind, event);
	} else {
		buffer_put_text(out, kind->name);
		buffer_put_byte(out, '(');
		put_fields(printer, out, kind, event, 0, schema->field_count, SHOWS_ALL);
		buffer_put_byte(out, ')');
	}
	buffer_put_byte(out, '\n');
	if (event->stack.number && !(event->flags & EVENT_UNDER_WAY))
		put_stack(printer, out, event);
}
