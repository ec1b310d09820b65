/* `weft list` */
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "event/request.h"
#include "kernel/tracefs.h"
#include "pipeline/call_events.h"
#include "source/calls/plan/plan.h"

struct listing {
	const char *pattern;
	struct output output;
	struct tracepoints formats;
	struct map shown;
	int root;
};

/* A pattern with no special character may be any part of the name. */
static bool is_wanted(const struct listing *listing, const char *name)
{
	const char *pattern = listing->pattern;

	return !pattern || (strpbrk(pattern, "*?[") ? text_matches_glob(name, strlen(name), pattern,
									strlen(pattern))
						    : strstr(name, pattern) != NULL);
}

static void put_line(struct listing *listing, const char *name, const char *fields)
{
	SCOPED char *line = string_format("%s(%s)", name, fields);

	if (is_wanted(listing, name) && !map_get(&listing->shown, plan_name_key(line))) {
		map_put(&listing->shown, plan_name_key(line), listing);
		text_escape(&listing->output.text, line, strlen(line));
		buffer_put_byte(&listing->output.text, '\n');
		output_step(&listing->output);
	}
}

static void put_schema(struct listing *listing, const struct schema *schema,
		       const struct tracepoint *tracepoint)
{
	static const char *const types[] = { "unsigned long", "long", "string" };
	SCOPED struct buffer fields = { 0 };

	buffer_put_text(&fields,
			schema->is_span || schema->class == EVENT_ASYNC ? "long duration" : "");
	for (uint32_t i = schema->class == EVENT_ASYNC; i < schema->field_count; i++)
		buffer_printf(&fields, "%s%s %s", fields.size ? ", " : "",
			      tracepoint ? tracepoint_type_of(tracepoint, i)
					 : types[MIN(schema->fields[i].type, FIELD_TEXT)],
			      schema->fields[i].name);
	put_line(listing, schema->name, buffer_string(&fields));
}

static void put_tracepoint(void *context, const char *system, const char *name)
{
	struct listing *listing = context;
	SCOPED char *whole = string_format("%s:%s", system, name);
	SCOPED struct buffer text = { 0 };
	const struct tracepoint *tracepoint =
		is_wanted(listing, whole) && file_load(&text, TRACEFS_EVENT "format", listing->root,
						       system, name) == 0
			? tracepoints_add(&listing->formats, system,
					  cursor_over(text.data, text.size))
			: NULL;

	if (tracepoint)
		put_schema(listing, &tracepoint->schema, tracepoint);
}

static void list_machine(struct listing *listing)
{
	static const char arguments[] =
		"long arg1, long arg2, long arg3, long arg4, long arg5, long arg6";
	struct error error;

	put_line(listing, "func:FUNCTION", "long duration, long argN, long retval");
	put_line(listing, "func_entry:FUNCTION", "long argN");
	put_line(listing, "func_exit:FUNCTION", "long argN, long retval");
	put_line(listing, "span:NAME", "long duration, its labels");
	put_schema(listing, &schema_request, NULL);
	put_schema(listing, &schema_upstream, NULL);
	put_schema(listing, &schema_minor_fault, NULL);
	put_schema(listing, &schema_major_fault, NULL);
	if (access("/sys/bus/event_source/devices/kprobe", F_OK) == 0) {
		put_line(listing, "kprobe:FUNCTION", arguments);
		put_line(listing, "kretprobe:FUNCTION", "long retval");
	}
	if (access("/sys/bus/event_source/devices/uprobe", F_OK) == 0) {
		put_line(listing, "uprobe:FUNCTION@\"PATH\"", arguments);
		put_line(listing, "uretprobe:FUNCTION@\"PATH\"", "long retval");
	}
	put_line(listing, "profile", "unsigned long period, unsigned long weight_ns");
	tracepoints_init(&listing->formats, false, sizeof(long));
	for (uint32_t number = 0; number < TASKS_SYSCALL_LIMIT; number++)
		if (syscall_name(TASKS_ABI_64, number))
			put_schema(listing,
				   &syscall_table_find(&listing->formats.syscalls, TASKS_ABI_64,
						       number)
					    ->schema,
				   NULL);
	if ((listing->root = tracefs_open(&error)) < 0) {
		notice("tracepoints are left out: %s", error.text);
	} else {
		tracefs_each_event(listing->root, put_tracepoint, listing);
		close(listing->root);
	}
	tracepoints_free(&listing->formats);
}

static void list_recording(struct listing *listing, const struct catalog *catalog)
{
	ARRAY_EACH(schema, catalog->schemas)
		if (schema->name && !text_starts_with(schema->name, "weft:"))
			put_schema(listing, schema, NULL);
	for (size_t id = 1; id < catalog->functions.count; id++) {
		if (catalog->functions.items[id].flags & FUNCTION_AT_LINE)
			continue;

		SCOPED char *name = call_event_name(catalog, &catalog->functions.items[id]);

		if (catalog_property(catalog, "calls.clock") ||
		    (catalog->functions.items[id].flags & FUNCTION_SPAN))
			put_line(listing, name, "long duration");
	}
}

int command_list(struct invocation *invocation)
{
	const char *path = invocation->arguments.last[OPTION_DATA];
	struct listing listing = { invocation->arguments.operand, { .fd = STDOUT_FILENO } };
	struct reading reading;
	int result = path ? reading_open(invocation, path, &reading) : 0;

	if (!path)
		list_machine(&listing);
	else if (result == 0)
		list_recording(&listing, reading.labels.catalog);
	if (path)
		reading_close(&reading);
	if (result == 0 && !listing.shown.count)
		result = error_set(&invocation->error, ENOENT, "no event matches '%s'",
				   listing.pattern ? listing.pattern : "*");
	map_free(&listing.shown, NULL);
	return read_close_output(&listing.output, NULL, result, &invocation->error);
}
