/*
 * Each host gets its own range of task ids, functions and schemas, so that a view which knows
 * nothing of hosts still keeps them apart.
 */
#include "remote/merge.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "decode/recorded_machine.h"
#include "event/request.h"
#include "pipeline/event_copier.h"
#include "pipeline/extent_notes.h"
#include "remote/alignment.h"
#include "store/aliases.h"
#include "store/event_codec.h"

enum {
	ASYNC_HOST_SHIFT = 56
};

struct merge {
	struct pipeline *pipeline;
	struct store_reader **readers;
	struct host *hosts;
	size_t count, windows;
	struct buffer chunk, ops, payload;
	/* Of the host in hand. */
	struct store_reader *reader;
	struct event_copier copier;
	uint32_t function_base;
	bool has_samples; /* that some host took beside its calls */
};

static uint64_t moved_function(const struct merge *merge, uint64_t id)
{
	return id && id < merge->copier.from->functions.count ? id + merge->function_base : 0;
}

static void move_operations(struct merge *merge, struct cursor *ops)
{
	struct buffer *out = &merge->ops;

	for (out->size = 0; cursor_left(ops);) {
		const uint64_t op = cursor_varint(ops);

		buffer_put_varint(
			out, op < OP_ENTER ? op : OP_ENTER + moved_function(merge, op - OP_ENTER));
		if (op >= OP_RESUME && op <= OP_UNSEEN) {
			buffer_put_varint(out, moved_function(merge, cursor_varint(ops)));
		} else if (op == OP_VALUES) {
			const struct cursor values = cursor_sized(ops);

			buffer_put_sized(out, values.at, cursor_left(&values));
		}
	}
}

/* The times are deltas, so they stay as they are. */
static bool copy_calls(struct merge *merge, struct chunk_header header, struct cursor chunk)
{
	struct buffer *payload = &merge->payload;
	const uint64_t depth = cursor_varint(&chunk);

	payload->size = 0;
	buffer_put_varint(payload, depth);
	for (uint64_t i = 0; i < depth && !chunk.failed; i++) {
		buffer_put_varint(payload, moved_function(merge, cursor_varint(&chunk)));
		buffer_put_varint(payload, cursor_varint(&chunk));
	}

	struct cursor ops = cursor_sized(&chunk);

	move_operations(merge, &ops);
	buffer_put_sized(payload, merge->ops.data, merge->ops.size);
	header.first_ns += (uint64_t)merge->copier.offset_ns;
	header.last_ns += (uint64_t)merge->copier.offset_ns;
	header.tid += merge->copier.id_base;
	if (!ops.failed)
		pipeline_chunk(merge->pipeline, header, payload,
			       &(struct buffer){ (uint8_t *)chunk.at, cursor_left(&chunk) });
	return !ops.failed;
}

/* What a syscall or a signal was given stays as the program saw it. */
static void move_fields(const struct merge *merge, struct event *event)
{
	const uint32_t class = event->schema->class, base = merge->copier.id_base;

	for (uint32_t i = 0; i < event->schema->field_count; i++)
		if ((class == EVENT_SCHED || class == EVENT_TRACEPOINT ||
		     event_is_request(event)) &&
		    field_names_task(&event->schema->fields[i]) && event->values[i].number &&
		    event->values[i].number < HOST_ID_STEP)
			event->values[i].number += base;
	if (class == EVENT_ASYNC && event_is(event, &schema_async_end))
		event->values[0].number ^= (uint64_t)(base / HOST_ID_STEP) << ASYNC_HOST_SHIFT;
	if (strcmp(event->schema->name, schema_saved.name) == 0 && event_is(event, &schema_saved) &&
	    event->values[SAVED_START_NS].number)
		event->values[SAVED_START_NS].number += (uint64_t)merge->copier.offset_ns;
}

static bool copy_events(struct merge *merge, struct chunk_header header, struct cursor chunk)
{
	struct event event = { .time_ns = header.first_ns, .tid = header.tid };

	while (cursor_left(&chunk)) {
		if (!event_decode(&chunk, merge->copier.from, &event))
			return false;

		struct event moved = event;

		moved.schema =
			event_copier_schema(&merge->copier, event.schema->id, event.schema, NULL);
		event_copier_event(&merge->copier, &moved);
		move_fields(merge, &moved);
		pipeline_event(merge->pipeline, &moved);
	}
	return true;
}

static void copy_task(struct merge *merge, const struct task_chunks *chunks)
{
	struct chunk_header header;

	for (size_t i = 0; i < chunks->count && !pipeline_failed(merge->pipeline); i++) {
		if (!store_reader_load(merge->reader, chunks->entries[i].offset, &header,
				       &merge->chunk))
			continue;
		header.tid = chunks->task->tid;
		if (!(header.kind == CHUNK_CALLS ? copy_calls : copy_events)(
			    merge, header, cursor_over(merge->chunk.data, merge->chunk.size)))
			store_reader_count_damage(merge->reader);
	}
	pipeline_flush(merge->pipeline);
}

static void copy_names(struct merge *merge)
{
	struct event_copier *copier = &merge->copier;
	const struct catalog *from = copier->from;
	const uint64_t offset_ns = (uint64_t)copier->offset_ns;

	for (uint32_t id = 1; id < from->functions.count; id++) {
		const uint32_t moved = event_copier_function(copier, id);

		if (from->functions.items[id].dropped_ns)
			extent_write_dropped(merge->pipeline, moved,
					     from->functions.items[id].dropped_ns + offset_ns);
	}
	ARRAY_EACH(change, from->changes) {
		struct task task = { copier->id_base + change->task->tid,
				     copier->id_base + change->task->pid, 0, change->old_name };

		pipeline_task(merge->pipeline, &task);
		task.name = change->name;
		pipeline_task_change(merge->pipeline, &task, change->time_ns + offset_ns,
				     change->is_exec);
	}
	ARRAY_EACH(task, from->tasks)
		event_copier_task(copier, (*task)->tid);
	ARRAY_EACH(tally, from->tallies)
		pipeline_tally(merge->pipeline,
			       &(struct patch_tally){ event_copier_module(copier, tally->module),
						      tally->functions, tally->selected,
						      tally->imports });
	ARRAY_EACH(skip, from->skips) {
		struct patch_skip moved = *skip;

		moved.function.module = event_copier_module(copier, skip->function.module);
		pipeline_skip(merge->pipeline, &moved);
	}
	ARRAY_EACH(window, from->windows)
		extent_write_window(merge->pipeline, merge->windows++,
				    &(struct kept_span){ window->from_ns + offset_ns,
							 window->to_ns + offset_ns,
							 window->reason });
}

static void copy_host(struct merge *merge, size_t index)
{
	struct host *host = &merge->hosts[index];
	const struct catalog *from = store_reader_catalog(merge->reader = merge->readers[index]);
	const char *role = catalog_property(from, "samples.role");
	uint64_t last_ns = store_reader_start_ns(merge->reader);
	size_t count;
	const struct task_chunks *tasks = store_reader_tasks(merge->reader, &count);

	merge->copier = (struct event_copier){ from, merge->pipeline,
					       (uint32_t)index * HOST_ID_STEP, host->offset_ns };
	host->first_function = merge->function_base + 1;
	host->first_schema = store_writer_schema_count(pipeline_file(merge->pipeline)) + 1;
	host->first_window = (uint32_t)merge->windows;
	host->lacks_calls = !catalog_property(from, "calls.clock") && !role;
	if (role && (strcmp(role, "time") != 0 || !merge->has_samples))
		pipeline_property(merge->pipeline, "samples.role", "%s", role);
	merge->has_samples |= role != NULL;
	if (catalog_property(from, "calls.hook_ps"))
		pipeline_property(merge->pipeline, "calls.hook_ps", "%s",
				  catalog_property(from, "calls.hook_ps"));
	extent_write_host(merge->pipeline, index, host);
	copy_names(merge);
	for (size_t i = 0; i < count; i++) {
		copy_task(merge, &tasks[i]);
		last_ns = MAX(last_ns, tasks[i].last_ns);
	}
	if (!store_reader_is_whole(merge->reader)) {
		struct event loss =
			event_loss(count ? tasks->task->tid : 0, last_ns, 0, 0, "calls and events",
				   "a recording that was merged was cut short or damaged");

		loss.schema = event_copier_schema(&merge->copier, 0, loss.schema, NULL);
		event_copier_event(&merge->copier, &loss);
		pipeline_event(merge->pipeline, &loss);
	}
	merge->function_base += (uint32_t)from->functions.count - 1;
	event_copier_free(&merge->copier);
}

/* The earliest or the latest of a time that the recordings may have. */
static void write_time(const struct merge *merge, const char *key, bool is_earliest)
{
	uint64_t found_ns = 0;

	for (size_t i = 0; i < merge->count; i++) {
		const int64_t own_ns =
			catalog_number(store_reader_catalog(merge->readers[i]), key, 0);
		const uint64_t time_ns = (uint64_t)own_ns + (uint64_t)merge->hosts[i].offset_ns;

		if (own_ns && (!found_ns || (time_ns < found_ns) == is_earliest))
			found_ns = time_ns;
	}
	if (found_ns)
		pipeline_property(merge->pipeline, key, "%" PRIu64, found_ns);
}

/* The items of a list that the recordings may have, each once. */
static void write_joined(const struct merge *merge, const char *key, const char *separator)
{
	SCOPED struct buffer text = { 0 };

	for (size_t i = 0; i < merge->count; i++) {
		const struct catalog *catalog = store_reader_catalog(merge->readers[i]);
		const char *value = strcmp(key, "kernel.machine") == 0
					    ? recorded_machine(catalog)
					    : catalog_property(catalog, key);
		SCOPED char *copy = string_copy(value ? value : "");

		for (char *rest = copy, *item; (item = strsep(&rest, separator));) {
			SCOPED char *wanted = string_format("%s%s%s", separator, item, separator);

			if (item[0] && !strstr(buffer_string(&text), wanted))
				buffer_put_text(&text, wanted + !!text.size);
		}
	}
	if (text.size)
		pipeline_property(merge->pipeline, key, "%.*s", (int)text.size - 2,
				  buffer_string(&text) + 1);
}

/* The first host's stand for all, but for those that say what a view may find. */
static void write_properties(const struct merge *merge)
{
	static const char *const of_any[] = { "calls.clock", "calls.filtered",	   "is_filtered",
					      "is_machine",  "kernel.unhooked_ns", NULL };
	const struct catalog *first = store_reader_catalog(merge->readers[0]);
	const char *boot = catalog_property(first, "kernel.boot_id");

	for (size_t i = merge->count; i-- > 0;) {
		ARRAY_EACH(property, store_reader_catalog(merge->readers[i])->properties) {
			const char *key = property->key;

			if (i == 0 && text_starts_with(key, "clock.") && text_ends_with(key, "_ns"))
				pipeline_property(merge->pipeline, key, "%" PRId64,
						  (int64_t)(strtoull(property->value, NULL, 10) -
							    (uint64_t)merge->hosts->offset_ns));
			else if (i ? text_is_one_of(key, of_any)
				   : !extent_owns(key) && !text_starts_with(key, ALIAS_PREFIX))
				pipeline_property(merge->pipeline, key, "%s", property->value);
			if (boot && strcmp(key, "kernel.boot_id") == 0 &&
			    strcmp(boot, property->value) != 0)
				boot = NULL;
		}
	}
	ARRAY_EACH(suspend, first->suspends)
		extent_write_suspend(
			merge->pipeline,
			(struct clock_step){ suspend->time_ns + (uint64_t)merge->hosts->offset_ns,
					     suspend->gained_ns });
	pipeline_property(merge->pipeline, "kernel.boot_id", "%s", boot ? boot : "several");
	write_joined(merge, "kernel.machine", ",");
	write_time(merge, "start_ns", true);
	write_time(merge, "first_event_ns", true);
	write_time(merge, "end_ns", false);
	write_time(merge, "collect.end_ns", false);
	write_joined(merge, "events.listened", "\n");
	write_joined(merge, "calls.listened", "\n");
	write_joined(merge, "collect.modules", ",");
	write_joined(merge, "values.arguments", ";");
	write_joined(merge, "values.results", ";");
}

static const char *hostname_of(const struct merge_input *input)
{
	return catalog_host(store_reader_catalog(input->reader), 0);
}

/* Its hostname; or, where that does not tell it apart, its file's name too, or its place. */
static char *name_host(const struct merge_input *inputs, size_t count, size_t index)
{
	const char *name = hostname_of(&inputs[index]), *file = path_base(inputs[index].path);
	size_t namesakes = 0, twins = 0;

	for (size_t i = 0; i < count; i++) {
		const bool is_namesake = strcmp(hostname_of(&inputs[i]), name) == 0;

		namesakes += is_namesake;
		twins += is_namesake && strcmp(path_base(inputs[i].path), file) == 0;
	}
	return twins > 1		 ? string_format("%s:%zu", name, index + 1)
	       : namesakes > 1 || !*name ? string_format("%s:%s", name, file)
					 : string_copy(name);
}

static int check_inputs(const struct merge_input *inputs, size_t count, struct error *error)
{
	size_t functions = 0, schemas = 0;

	for (size_t i = 0; i < count; i++) {
		const struct catalog *catalog = store_reader_catalog(inputs[i].reader);

		if (catalog->hosts.count)
			return error_set(error, EINVAL,
					 "cannot merge %s: it is itself merged (give all the "
					 "originals at once)",
					 inputs[i].path);
		ARRAY_EACH(task, catalog->tasks)
			if (MAX((*task)->tid, (*task)->pid) >= HOST_ID_STEP)
				return error_set(error, EINVAL,
						 "cannot merge %s: it has a task id of %d or more",
						 inputs[i].path, HOST_ID_STEP);
		functions += catalog->functions.count;
		schemas += catalog->schemas.count;
	}
	if (functions >= CATALOG_ID_LIMIT || schemas >= CATALOG_SCHEMA_LIMIT)
		return error_set(error, E2BIG,
				 "cannot merge: together they have %zu functions and %zu kinds of "
				 "event, and a recording holds %d and %d",
				 functions, schemas, CATALOG_ID_LIMIT, CATALOG_SCHEMA_LIMIT);
	return 0;
}

int merge_recordings(const struct merge_input *inputs, size_t count, const char *path,
		     struct error *error)
{
	struct store_reader *readers[HOST_LIMIT];
	struct host hosts[HOST_LIMIT] = { 0 };
	struct merge merge = { NULL, readers, hosts, count };
	uint32_t cpus = 0;
	int result = check_inputs(inputs, count, error);

	if (result < 0 || !count ||
	    (result = pipeline_create_file(path, &merge.pipeline, error)) < 0)
		return result;
	for (size_t i = 0; i < count; i++) {
		readers[i] = inputs[i].reader;
		hosts[i] = (struct host){ name_host(inputs, count, i), .first_cpu = cpus };
		cpus += (uint32_t)catalog_number(store_reader_catalog(readers[i]), "cpu.possible",
						 1);
	}
	align_hosts(readers, hosts, count);
	write_properties(&merge);
	for (size_t i = 0; i < count; i++) {
		copy_host(&merge, i);
		merge.payload.size = 0;
		host_put_alignment(&merge.payload, &hosts[i]);
		notice("%s is %s, %s", inputs[i].path, hosts[i].name,
		       buffer_string(&merge.payload));
		free((char *)hosts[i].name);
	}
	buffer_free(&merge.chunk);
	buffer_free(&merge.ops);
	buffer_free(&merge.payload);
	return pipeline_finish(merge.pipeline, error);
}
