#include "event/event.h"

#include <string.h>

#include "base/text.h"

const struct schema schema_loss = {
	.name = "weft:lost",
	.class = EVENT_LOSS,
	.field_count = 4,
	.fields = { { "count", FIELD_UNSIGNED, "" },
		    { "what", FIELD_TEXT, "" },
		    { "reason", FIELD_TEXT, "" },
		    { "spread_ns", FIELD_UNSIGNED, "" } },
};

const struct schema schema_killed = {
	.name = "linux:task-killed",
	.class = EVENT_NOTE,
	.field_count = 1,
	.fields = { { "signal", FIELD_UNSIGNED, "signal" } },
};

const struct schema schema_dropped = {
	.name = "weft:dropped",
	.class = EVENT_NOTE,
	.field_count = 1,
	.fields = { { "function", FIELD_TEXT, "" } },
};

const struct schema schema_syscall_hooks = {
	.name = "weft:syscall_hooks",
	.class = EVENT_NOTE,
	.field_count = 1,
	.fields = { { "state", FIELD_TEXT, "bare" } },
};

const struct schema schema_saved = {
	.name = "weft:saved",
	.class = EVENT_NOTE,
	.field_count = 4,
	.fields = { { "reason", FIELD_TEXT, "" },
		    { "event", FIELD_TEXT, "" },
		    { "start_ns", FIELD_UNSIGNED, "" },
		    { "duration_ns", FIELD_UNSIGNED, "" } },
};

const struct schema schema_task_exit = {
	.name = "linux:task-exit",
	.traits = TRAIT_TASK_EXIT,
	.class = EVENT_TASK,
};

const struct schema schema_task_exec = {
	.name = "linux:task-name",
	.traits = TRAIT_TASK_EXEC,
	.class = EVENT_TASK,
	.field_count = 1,
	.fields = { { "comm", FIELD_TEXT, "" } },
};

#define OFF_CPU_SCHEMA(title, count, last)                                                         \
	{                                                                                          \
		.name = (title), .class = EVENT_SCHED, .is_span = true, .field_count = (count),    \
		.fields = {                                                                        \
			{ "state", FIELD_UNSIGNED, "hex" },   { "next_tid", FIELD_UNSIGNED, "" },  \
			{ "next_name", FIELD_TEXT, "" },      { "woken_ns", FIELD_UNSIGNED, "" },  \
			{ "waker_tid", FIELD_UNSIGNED, "" },  { "waker_name", FIELD_TEXT, "" },    \
			{ "cpu_after", FIELD_UNSIGNED, "" },  { "priority", FIELD_SIGNED, "" },    \
			{ "holder_tid", FIELD_UNSIGNED, "" }, { "holder_name", FIELD_TEXT, "" },   \
			{ "held_ns", FIELD_UNSIGNED, "" },    { (last), FIELD_TEXT, "" },          \
		},                                                                                 \
	}

const struct schema schema_schedule = OFF_CPU_SCHEMA("linux:schedule", SCHED_FIELD_COUNT, "");
const struct schema schema_blocked =
	OFF_CPU_SCHEMA("linux:schedule", SCHED_FIELD_COUNT + 1, "function");
const struct schema schema_goroutine_wait =
	OFF_CPU_SCHEMA("go:wait", SCHED_FIELD_COUNT + 1, "reason");
const struct schema schema_preempted =
	OFF_CPU_SCHEMA("linux:schedule (pre-empted)", SCHED_FIELD_COUNT, "");

#define FAULT_SCHEMA(title, own_traits)                                                            \
	{                                                                                          \
		.name = (title), .class = EVENT_FAULT, .field_count = FAULT_FIELD_COUNT,           \
		.traits = (own_traits),                                                            \
		.fields = {                                                                        \
			{ "ip", FIELD_UNSIGNED, "hex" }, { "function", FIELD_TEXT, "bare" },       \
			{ "module", FIELD_TEXT, "" },	 { "address", FIELD_UNSIGNED, "hex" },     \
			{ "mapping", FIELD_TEXT, "" },	 { "place", FIELD_TEXT, "bare" },          \
			{ "kind", FIELD_TEXT, "bare" },                                            \
		},                                                                                 \
	}

const struct schema schema_major_fault = FAULT_SCHEMA("linux:major-fault", TRAIT_MAJOR_FAULT);
const struct schema schema_minor_fault = FAULT_SCHEMA("linux:minor-fault", 0);

const struct schema schema_exit = {
	.name = "linux:exit",
	.class = EVENT_SIGNAL,
	.field_count = 1,
	.fields = { { "status", FIELD_UNSIGNED, "wait_status" } },
};

/* Each kind of sample has a copy, with its own name. */
const struct schema schema_sample = {
	.name = "sample",
	.class = EVENT_SAMPLE,
	.field_count = 2,
	.fields = { { "period", FIELD_UNSIGNED, "" }, { "weight_ns", FIELD_UNSIGNED, "" } },
};

const struct schema schema_tally = {
	.name = "weft:tally",
	.class = EVENT_TALLY,
	.field_count = TALLY_FIELD_COUNT,
	.fields = { { "name", FIELD_TEXT, "" },
		    { "errno", FIELD_UNSIGNED, "" },
		    { "count", FIELD_UNSIGNED, "" },
		    { "total_ns", FIELD_UNSIGNED, "" },
		    { "least_ns", FIELD_UNSIGNED, "" },
		    { "most_ns", FIELD_UNSIGNED, "" },
		    { "squares_low", FIELD_UNSIGNED, "" },
		    { "squares_high", FIELD_UNSIGNED, "" } },
};

const struct schema schema_branches = {
	.name = "linux:branches",
	.class = EVENT_BRANCHES,
	.field_count = 1,
	.fields = { { "mispredicted", FIELD_UNSIGNED, "hex" } },
};

/* Each counter has a copy, named "SOURCE:NAME". */
const struct schema schema_counter = {
	.name = "counter",
	.class = EVENT_COUNTER,
	.field_count = COUNTER_FIELD_COUNT,
	.fields = { { "value", FIELD_SIGNED, "thousandths" },
		    { "unit", FIELD_TEXT, "bare" },
		    { "scope", FIELD_TEXT, "bare" },
		    { "group", FIELD_TEXT, "" },
		    { "instance", FIELD_UNSIGNED, "" },
		    { "kind", FIELD_TEXT, "bare" } },
};

const struct schema schema_disk_request = {
	.name = "block_io:request",
	.class = EVENT_DISK,
	.field_count = DISK_FIELD_COUNT,
	.fields = { { "disk", FIELD_TEXT, "" },
		    { "operation", FIELD_TEXT, "bare" },
		    { "bytes", FIELD_UNSIGNED, "" },
		    { "sector", FIELD_UNSIGNED, "" },
		    { "error", FIELD_TEXT, "" },
		    { "queue_latency_ns", FIELD_UNSIGNED, "" },
		    { "service_latency_ns", FIELD_UNSIGNED, "" },
		    { "total_latency_ns", FIELD_UNSIGNED, "" },
		    { "attempt_ns", FIELD_UNSIGNED, "" } },
};

const struct schema schema_async_end = {
	.name = "weft:span-end",
	.class = EVENT_ASYNC,
	.field_count = 1,
	.fields = { { "span", FIELD_UNSIGNED, "hex" } },
};

const char *schema_own_name(const struct schema *schema)
{
	const char *colon = strchr(schema->name, ':');

	return colon ? colon + 1 : schema->name;
}

const char *schema_short_name(const struct schema *schema)
{
	return schema->class == EVENT_SYSCALL || schema->class == EVENT_REQUEST ||
			       schema->class == EVENT_UPSTREAM
		       ? schema_own_name(schema)
		       : schema->name;
}

bool schema_probes_kernel(const struct schema *schema)
{
	return schema->class == EVENT_TRACEPOINT && schema->name[0] != 'u';
}

struct value value_of_text(const char *text)
{
	return (struct value){ .number = strlen(text), .text = text };
}

bool value_is(struct value value, const char *text)
{
	return value.number == strlen(text) &&
	       (!value.number || memcmp(value.text, text, value.number) == 0);
}

char *value_escaped(struct value text)
{
	struct buffer out = { 0 };

	text_escape(&out, text.text, text.number);
	return buffer_string(&out);
}

struct event event_loss(uint32_t tid, uint64_t time_ns, uint64_t spread_ns, uint64_t count,
			const char *what, const char *reason)
{
	return (struct event){
		.schema = &schema_loss,
		.time_ns = time_ns,
		.tid = tid,
		.cpu = EVENT_NO_CPU,
		.values = { { count, NULL },
			    value_of_text(what),
			    value_of_text(reason),
			    { spread_ns, NULL } },
	};
}

bool field_names_task(const struct field *field)
{
	return field->type != FIELD_TEXT &&
	       (strstr(field->format, "pid") || text_ends_with(field->name, "pid") ||
		text_ends_with(field->name, "tid") || text_ends_with(field->name, "tgid"));
}

bool event_is(const struct event *event, const struct schema *known)
{
	const struct schema *schema = event->schema;

	if (schema->class != known->class || schema->field_count < known->field_count)
		return false;
	for (uint32_t i = 0; i < known->field_count; i++)
		if (schema->fields[i].type != known->fields[i].type)
			return false;
	return true;
}
