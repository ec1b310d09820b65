#include "view/trace/trace_json.h"

#include "base/number.h"
#include "base/text.h"
#include "decode/constants.h"
#include "event/stack.h"

static void put_number(struct buffer *out, const char *key, uint64_t number)
{
	buffer_put_text(out, key);
	number_put(out, number);
}

static void put_task(struct buffer *out, const struct catalog *catalog, uint32_t tid,
		     uint32_t id_base)
{
	const struct task *task = map_get(&catalog->tasks_by_tid, tid);

	put_number(out, ",\"pid\":", (task ? task->pid : tid) - id_base);
	put_number(out, ",\"tid\":", tid - id_base);
	text_json_after(out, ",\"comm\":", task ? task->name : "");
}

void trace_json_task(struct buffer *out, const struct catalog *catalog, uint32_t tid)
{
	put_task(out, catalog, tid, 0);
}

static void put_arguments(struct trace_printer *printer, struct buffer *out,
			  const struct trace_kind *kind, const struct event *event, uint32_t count)
{
	const char *separator = "";

	buffer_put_text(out, ",\"args\":{");
	for (uint32_t i = 0; i < count; i++) {
		const char *name = event->schema->fields[i].name;

		if (kind->fields[i].style.look == LOOK_REFERENT && !event->values[i].number)
			continue;
		printer->referents += kind->fields[i].style.look == LOOK_REFERENT;
		text_json_after(out, separator, name[0] ? name : "text");
		buffer_put_byte(out, ':');
		field_json(out, kind->fields[i].style, event->values[i]);
		separator = ",";
	}
	buffer_put_byte(out, '}');
}

static void put_ending(struct buffer *out, const struct event *event, uint64_t result)
{
	const unsigned code = errno_of_result(result);

	if (!event->flags && event->duration_ns)
		put_number(out, ",\"duration_ns\":", event->duration_ns);
	if (event->flags & EVENT_UNSTARTED)
		buffer_put_text(out, ",\"unstarted\":true");
	if (event->flags & EVENT_UNFINISHED) {
		buffer_put_text(out, ",\"unfinished\":true");
		return;
	}
	buffer_put_text(out, ",\"result\":");
	number_put_signed(out, (int64_t)result);
	text_json_after(out, ",\"errno\":", errno_name(code));
}

static void put_stack(struct trace_printer *printer, struct buffer *out, const struct event *event)
{
	const struct catalog *catalog = printer->labels.catalog;
	const char *opening = ",\"stack\":[{\"function\":";
	struct stack_frame frame;

	for (struct cursor stack = stack_of(event); stack_next_frame(&stack, catalog, &frame);
	     opening = ",{\"function\":") {
		text_json_after(out, opening, trace_printer_function(printer, frame.function));
		put_number(out, ",\"offset\":", frame.offset);
		text_json_after(
			out, ",\"module\":",
			catalog_module(catalog, catalog->functions.items[frame.function].module)
				->path);
		buffer_put_byte(out, '}');
	}
	buffer_put_text(out, opening[1] == '{' ? "]" : "");
}

void trace_json(struct trace_printer *printer, struct buffer *out, const struct event *event)
{
	static const char *const types[] = { [EVENT_LOSS] = "loss",
					     [EVENT_SYSCALL] = "syscall",
					     [EVENT_TRACEPOINT] = "tracepoint",
					     [EVENT_FAULT] = "fault",
					     [EVENT_SIGNAL] = "signal",
					     [EVENT_SAMPLE] = "sample",
					     [EVENT_CALL] = "call" };
	const struct schema *schema = event->schema;
	const struct trace_kind *kind = trace_printer_kind(printer, schema);
	const bool is_syscall = schema->class == EVENT_SYSCALL && schema->field_count;
	const char *type = schema->class < COUNT_OF(types) && types[schema->class]
				   ? types[schema->class]
				   : "event";

	text_json_after(out, "{\"type\":",
			schema->class == EVENT_SIGNAL && schema->field_count == 1 ? "exit" : type);
	text_json_after(out, ",\"name\":", kind->name);
	put_number(out, ",\"time_ns\":", event->time_ns);
	put_task(out, printer->labels.catalog, event->tid,
		 event->tid - event_own_id(event, event->tid));
	text_json_after(out, ",\"host\":", trace_origin(printer->labels.catalog, event));
	if (event->cpu >= 0)
		put_number(out, ",\"cpu\":", (uint64_t)event->cpu);
	put_arguments(printer, out, kind, event, schema->field_count - is_syscall);
	if (is_syscall)
		put_ending(out, event, event->values[schema->field_count - 1].number);
	else if (schema->is_span)
		put_number(out, ",\"duration_ns\":", event->duration_ns);
	put_stack(printer, out, event);
	buffer_put_text(out, "}\n");
}
