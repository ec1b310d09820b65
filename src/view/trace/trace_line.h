/* An event as a line of perf trace. */
#pragma once

#include "decode/field_text.h"
#include "query/labels.h"
#include "view/trace/trace_time.h"

struct trace_layout {
	bool shows_time, shows_duration, shows_task, shows_comm;
	bool shows_names, shows_zeros, shows_prefixes;
	bool has_full_time, has_syscalls, is_verbose, prints_samples;
	uint32_t alignment; /* the column of the "=", from the start of the name */
	struct trace_time_layout times;
};

#define TRACE_LAYOUT_DEFAULTS                                                                      \
	((struct trace_layout){ true, true, true, true, true, .alignment = 70 })

/* A schema, parsed. Each field remembers the text of its last constant. */
struct trace_kind {
	char *name;	   /* escaped; of a syscall, without "syscall:" */
	bool names_result; /* in the field before it */
	struct trace_field {
		struct field_style style;
		struct buffer title; /* its name and ": " */
		struct buffer text;
		uint64_t value;
	} fields[EVENT_FIELD_LIMIT];
};

/* Set the first three, and leave the rest zero. The catalog may grow. */
struct trace_printer {
	const struct trace_layout *layout;
	struct labels labels;
	bool has_color;
	uint64_t start_ns; /* or 0, until the first line */
	uint64_t referents;
	struct map kinds, function_names;
	const struct task *task; /* these three are of the last line */
	const char *task_name;
	struct buffer task_text;
	struct trace_times times;
};

struct trace_kind *trace_printer_kind(struct trace_printer *printer, const struct schema *schema);
/* Demangled and escaped. */
const char *trace_printer_function(struct trace_printer *printer, uint32_t id);
void trace_printer_free(struct trace_printer *printer);

/* With `continues`, a line for the syscall's entry has been shown. */
void trace_line(struct trace_printer *printer, struct buffer *out, const struct event *event,
		bool continues);

/* The host of an event that was pulled or merged; or NULL. */
static inline const char *trace_origin(const struct catalog *catalog, const struct event *event)
{
	return catalog->hosts.count ? catalog_host(catalog, event->tid) : event->schema->origin;
}
