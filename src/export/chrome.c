/* Chrome's JSON trace format, as uftrace writes it. Tasks come one after another. */
#include <inttypes.h>

#include "base/duration.h"
#include "base/text.h"
#include "decode/field_text.h"
#include "decode/value_text.h"
#include "export/exports.h"

static void put_string(struct buffer *text, const char *raw)
{
	SCOPED char *escaped = text_escaped(raw);

	text_json(text, escaped, strlen(escaped));
}

static void put_task(struct reading *reading, const struct task *task, const char *kind,
		     bool is_first)
{
	struct buffer *text = &reading->output->text;
	SCOPED char *own = labels_with_host(reading->labels.catalog, task->name, task->tid),
		    *name = string_format("[%" PRIu32 "] %s", task->tid, own);

	buffer_printf(text,
		      "%s\n{\"ts\":0,\"ph\":\"M\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32
		      ",\"name\":\"%s_name\",\"args\":{\"name\":",
		      is_first ? "" : ",", task->pid, task->tid, kind);
	put_string(text, name);
	buffer_put_text(text, "}}");
}

static void put_arguments(struct buffer *text, const struct labels *labels,
			  const struct event *event)
{
	const bool has_no_result =
		event->schema->class == EVENT_SYSCALL && (event->flags & EVENT_UNFINISHED);
	SCOPED struct buffer value = { 0 };

	buffer_put_text(text, ",\"args\":{");
	for (uint32_t i = 0; i + has_no_result < event->schema->field_count; i++) {
		value.size = 0;
		field_plain_text(&value, &event->schema->fields[i], &event->values[i]);
		buffer_put_text(text, i ? "," : "");
		put_string(text, event->schema->fields[i].name);
		buffer_put_byte(text, ':');
		put_string(text, buffer_string(&value));
	}
	if (event->stack.number) {
		value.size = 0;
		labels_put_stack(labels, event, &value);
		buffer_put_text(text, event->schema->field_count > has_no_result ? ",\"stack\":"
										 : "\"stack\":");
		put_string(text, buffer_string(&value));
	}
	buffer_put_byte(text, '}');
}

static void put_values(struct buffer *text, const struct step *step, struct cursor values)
{
	SCOPED struct buffer shown = { 0 };

	buffer_put_text(&shown, step_opens(step) ? "(" : "");
	if (values_text(&shown, values, false)) {
		buffer_put_text(&shown, step_opens(step) ? ")" : "");
		buffer_printf(text,
			      ",\"args\":{\"%s\":", step_opens(step) ? "arguments" : "retval");
		put_string(text, buffer_string(&shown));
		buffer_put_byte(text, '}');
	}
}

static void put_batch(struct reading *reading, const struct task *task, const struct batch *batch)
{
	struct buffer *text = &reading->output->text;

	if (batch->event && event_is_wait_for_weft(batch->event))
		return;
	for (const struct step *step = batch->steps; step < batch->steps + batch->count; step++) {
		const uint64_t time_ns = shown_clock_ns(&reading->clock, step->time_ns);

		buffer_printf(text,
			      ",\n{\"ts\":%" PRIu64 ".%03" PRIu64 ",\"ph\":\"%c\",\"pid\":%" PRIu32
			      ",\"tid\":%" PRIu32 ",\"name\":",
			      time_ns / NS_PER_US, time_ns % NS_PER_US,
			      step->kind == STEP_INSTANT ? 'i'
			      : step_opens(step)	 ? 'B'
							 : 'E',
			      task->pid, task->tid);
		put_string(text, batch->event
					 ? batch->event->schema->name
					 : labels_function(&reading->labels, step->function)->text);
		if (batch->event && step->kind != STEP_END)
			put_arguments(text, &reading->labels, batch->event);
		if (batch->value_ends)
			put_values(text, step, batch_values(batch, step));
		buffer_put_byte(text, '}');
	}
}

void chrome_export(struct reading *reading, const void *options)
{
	const char *command = catalog_property(reading->labels.catalog, "command_line");
	struct buffer *text = &reading->output->text;
	const struct task_list tasks = reading_tasks(reading_without_samples(reading));
	struct batch batch;

	(void)options;
	buffer_put_text(text, "{\"traceEvents\":[");
	for (size_t i = 0; i < tasks.count; i++) {
		struct track *track = reading_track(reading, &tasks.items[i]);

		put_task(reading, tasks.items[i].task, "thread", i == 0);
		if (tasks.items[i].task->tid == tasks.items[i].task->pid)
			put_task(reading, tasks.items[i].task, "process", false);
		while (!reading->output->failure && track_next(track, &batch)) {
			put_batch(reading, tasks.items[i].task, &batch);
			output_step(reading->output);
		}
		track_close(track);
	}
	buffer_put_text(text, "\n], \"displayTimeUnit\": \"ns\", \"metadata\": "
			      "{\n\"version\":\"weft " WEFT_VERSION "\",\n\"command_line\":");
	put_string(text, command ? command : "");
	buffer_put_text(text, "\n} }\n");
}
