#include "pipeline/pipeline.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "store/names.h"

struct pipeline {
	struct store_writer *file; /* or NULL */
	event_listener *listener;
	chunk_listener *chunk_listener;
	void *context;
	struct catalog told;
	struct loss_totals losses;
	uint64_t event_count, kernel_count, sample_count;
	uint32_t module_count, function_count, serial;
};

struct pipeline *pipeline_create_live(event_listener *listener, void *context)
{
	struct pipeline *pipeline = memory_zeroed(1, sizeof(*pipeline));

	pipeline_listen(pipeline, listener, NULL, context);
	catalog_init(&pipeline->told);
	return pipeline;
}

int pipeline_create_file(const char *path, struct pipeline **out, struct error *error)
{
	struct store_writer *file;
	const int result = store_writer_create(path, &file, error);

	if (result == 0)
		(*out = pipeline_create_live(NULL, NULL))->file = file;
	return result;
}

void pipeline_listen(struct pipeline *pipeline, event_listener *of_events, chunk_listener *of_calls,
		     void *context)
{
	pipeline->listener = of_events;
	pipeline->chunk_listener = of_calls;
	pipeline->context = context;
}

void pipeline_discard(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	store_writer_discard(pipeline->file);
	catalog_free(&pipeline->told);
	loss_totals_free(&pipeline->losses);
	free(pipeline);
}

int pipeline_finish(struct pipeline *pipeline, struct error *error)
{
	const int result = pipeline->file ? store_writer_finish(pipeline->file, error) : 0;

	pipeline->file = NULL;
	pipeline_discard(pipeline);
	return result;
}

struct store_writer *pipeline_file(const struct pipeline *pipeline)
{
	return pipeline->file;
}

bool pipeline_failed(const struct pipeline *pipeline)
{
	return pipeline->file && store_writer_failed(pipeline->file);
}

void pipeline_event(struct pipeline *pipeline, const struct event *event)
{
	pipeline->event_count++;
	pipeline->kernel_count += event_class_is_kernels(event->schema->class);
	pipeline->sample_count += event->schema->class == EVENT_SAMPLE;
	if (pipeline->listener)
		pipeline->listener(pipeline->context, event);
	if (pipeline->file)
		store_writer_event(pipeline->file, event);
	if (event->schema->class == EVENT_LOSS)
		loss_totals_add(&pipeline->losses, event);
}

void pipeline_chunk(struct pipeline *pipeline, struct chunk_header header,
		    const struct buffer *payload, const struct buffer *noise)
{
	if (pipeline->chunk_listener && header.kind == CHUNK_CALLS)
		pipeline->chunk_listener(pipeline->context, &header, payload, noise);
	if (pipeline->file)
		store_writer_chunk(pipeline->file, header, payload, noise);
}

void pipeline_flush(struct pipeline *pipeline)
{
	if (pipeline->file)
		store_writer_flush(pipeline->file);
}

static const char *keep_text(struct pipeline *pipeline, const char *text)
{
	return catalog_keep(&pipeline->told, string_copy(text ? text : ""));
}

struct catalog *pipeline_catalog(struct pipeline *pipeline)
{
	return &pipeline->told;
}

void pipeline_property(struct pipeline *pipeline, const char *key, const char *format, ...)
{
	char *value = NULL;
	va_list args;

	va_start(args, format);
	if (vasprintf(&value, format, args) >= 0) {
		if (pipeline->listener)
			ARRAY_PUSH(pipeline->told.properties,
				   (struct property){ keep_text(pipeline, key),
						      keep_text(pipeline, value) });
		if (pipeline->file)
			names_put_property(store_writer_names(pipeline->file),
					   &(struct property){ key, value });
		free(value);
	}
	va_end(args);
}

uint32_t pipeline_module(struct pipeline *pipeline, const struct module *module)
{
	pipeline->module_count++;
	if (pipeline->listener)
		ARRAY_PUSH(pipeline->told.modules,
			   (struct module){ keep_text(pipeline, module->path),
					    keep_text(pipeline, module->build_id) });
	if (pipeline->file)
		names_put_module(store_writer_names(pipeline->file), pipeline->module_count,
				 module);
	return pipeline->module_count;
}

static struct function keep_function(struct pipeline *pipeline, const struct function *function)
{
	return (struct function){ keep_text(pipeline, function->name),
				  function->address,
				  function->module,
				  function->flags,
				  function->size,
				  "",
				  function->file ? keep_text(pipeline, function->file) : "",
				  function->line,
				  .aliases = function->aliases
						     ? keep_text(pipeline, function->aliases)
						     : NULL };
}

uint32_t pipeline_function(struct pipeline *pipeline, const struct function *function)
{
	pipeline->function_count++;
	if (pipeline->listener)
		ARRAY_PUSH(pipeline->told.functions, keep_function(pipeline, function));
	if (pipeline->file)
		names_put_function(store_writer_names(pipeline->file), pipeline->function_count,
				   function);
	return pipeline->function_count;
}

void pipeline_rename_function(struct pipeline *pipeline, uint32_t id,
			      const struct function *function)
{
	if (id < pipeline->told.functions.count)
		pipeline->told.functions.items[id] = keep_function(pipeline, function);
	if (pipeline->file)
		names_put_function(store_writer_names(pipeline->file), id, function);
}

void pipeline_task(struct pipeline *pipeline, const struct task *task)
{
	const size_t known = pipeline->told.tasks.count;
	struct task *told = catalog_task(&pipeline->told, task->tid);
	const uint32_t parent_pid = told->parent_pid ? told->parent_pid : task->parent_pid;
	const bool renamed = task->name[0] && strcmp(task->name, told->name) != 0;

	if (known == pipeline->told.tasks.count && !renamed && told->pid == task->pid &&
	    told->parent_pid == parent_pid)
		return;
	told->pid = task->pid;
	told->parent_pid = parent_pid;
	if (renamed)
		told->name = catalog_keep(&pipeline->told, string_copy(task->name));
	if (pipeline->file)
		names_put_task(store_writer_names(pipeline->file), told);
}

void pipeline_task_change(struct pipeline *pipeline, const struct task *task, uint64_t time_ns,
			  bool is_exec)
{
	const struct task *known = map_get(&pipeline->told.tasks_by_tid, task->tid);
	const struct task_change change = { task, time_ns, is_exec, known ? known->name : "",
					    task->name };
	const bool is_renamed = change.old_name[0] && strcmp(change.old_name, task->name) != 0;

	pipeline_task(pipeline, task);
	if (pipeline->file && (is_exec || is_renamed))
		names_put_change(store_writer_names(pipeline->file), &change);
}

void pipeline_tally(struct pipeline *pipeline, const struct patch_tally *tally)
{
	if (pipeline->file)
		names_put_tally(store_writer_names(pipeline->file), tally);
}

void pipeline_skip(struct pipeline *pipeline, const struct patch_skip *skip)
{
	if (pipeline->file)
		names_put_skip(store_writer_names(pipeline->file), skip);
}

struct schema *pipeline_keep_schema(struct pipeline *pipeline, const struct schema *schema)
{
	struct schema *copy = memory_copy(schema, sizeof(*schema));

	catalog_keep(&pipeline->told, (char *)copy);
	copy->name = keep_text(pipeline, schema->name);
	for (uint32_t i = 0; i < copy->field_count; i++) {
		copy->fields[i].name = keep_text(pipeline, schema->fields[i].name);
		copy->fields[i].format = keep_text(pipeline, schema->fields[i].format);
	}
	return copy;
}

const struct schema *pipeline_keep_schema_once(struct pipeline *pipeline, struct map *kept,
					       uint64_t key, const struct schema *schema)
{
	struct schema *copy = map_get(kept, key);

	if (!copy)
		map_put(kept, key, copy = pipeline_keep_schema(pipeline, schema));
	return copy;
}

void pipeline_tell_counts(struct pipeline *pipeline)
{
	pipeline_property(pipeline, "kernel.count", "%" PRIu64, pipeline->kernel_count);
	pipeline_property(pipeline, "samples.count", "%" PRIu64, pipeline->sample_count);
}

const struct loss_totals *pipeline_losses(const struct pipeline *pipeline)
{
	return &pipeline->losses;
}

uint32_t pipeline_serial(struct pipeline *pipeline)
{
	return pipeline->serial++;
}

uint64_t pipeline_event_count(const struct pipeline *pipeline)
{
	return pipeline->event_count;
}
