#include "store/names.h"

#include "decode/schema_traits.h"
#include "store/format.h"

static void put_record(struct buffer *out, enum name_record type, struct buffer *body)
{
	buffer_put_varint(out, type);
	buffer_put_sized(out, body->data, body->size);
	buffer_free(body);
}

static void put_function_fields(struct buffer *body, const struct function *function)
{
	buffer_put_varint(body, function->module);
	buffer_put_varint(body, function->address);
	buffer_put_varint(body, function->flags);
	buffer_put_string(body, function->name);
	buffer_put_varint(body, function->size);
}

void names_put_property(struct buffer *out, const struct property *property)
{
	struct buffer body = { 0 };

	buffer_put_string(&body, property->key);
	buffer_put_string(&body, property->value);
	put_record(out, RECORD_PROPERTY, &body);
}

void names_put_module(struct buffer *out, uint32_t id, const struct module *module)
{
	struct buffer body = { 0 };

	buffer_put_varint(&body, id);
	buffer_put_string(&body, module->path);
	buffer_put_string(&body, module->build_id);
	put_record(out, RECORD_MODULE, &body);
}

void names_put_function(struct buffer *out, uint32_t id, const struct function *function)
{
	struct buffer body = { 0 };

	buffer_put_varint(&body, id);
	put_function_fields(&body, function);
	if (function->library || function->file || function->aliases) {
		buffer_put_string(&body, function->library);
		buffer_put_string(&body, function->file);
		buffer_put_varint(&body, function->line);
	}
	if (function->aliases)
		buffer_put_string(&body, function->aliases);
	put_record(out, RECORD_FUNCTION, &body);
}

void names_put_schema(struct buffer *out, uint32_t id, const struct schema *schema)
{
	struct buffer body = { 0 };

	buffer_put_varint(&body, id);
	buffer_put_string(&body, schema->name);
	buffer_put_varint(&body, schema->class);
	buffer_put_varint(&body, schema->is_span);
	buffer_put_varint(&body, schema->field_count);
	for (uint32_t i = 0; i < schema->field_count; i++) {
		buffer_put_string(&body, schema->fields[i].name);
		buffer_put_varint(&body, schema->fields[i].type);
		buffer_put_string(&body, schema->fields[i].format);
	}
	put_record(out, RECORD_SCHEMA, &body);
}

void names_put_task(struct buffer *out, const struct task *task)
{
	struct buffer body = { 0 };

	buffer_put_varint(&body, task->tid);
	buffer_put_varint(&body, task->pid);
	buffer_put_varint(&body, task->parent_pid);
	buffer_put_string(&body, task->name);
	put_record(out, RECORD_TASK, &body);
}

void names_put_change(struct buffer *out, const struct task_change *change)
{
	struct buffer body = { 0 };

	buffer_put_varint(&body, change->task->tid);
	buffer_put_varint(&body, change->time_ns);
	buffer_put_varint(&body, change->is_exec);
	buffer_put_string(&body, change->old_name);
	buffer_put_string(&body, change->name);
	put_record(out, RECORD_TASK_CHANGE, &body);
}

void names_put_tally(struct buffer *out, const struct patch_tally *tally)
{
	struct buffer body = { 0 };

	buffer_put_varint(&body, tally->module);
	buffer_put_varint(&body, tally->functions);
	buffer_put_varint(&body, tally->selected);
	buffer_put_varint(&body, tally->imports);
	put_record(out, RECORD_PATCH_TALLY, &body);
}

void names_put_skip(struct buffer *out, const struct patch_skip *skip)
{
	struct buffer body = { 0 };

	put_function_fields(&body, &skip->function);
	buffer_put_string(&body, skip->reason);
	put_record(out, RECORD_PATCH_SKIP, &body);
}

static const char *read_string(struct cursor *body, struct catalog *catalog)
{
	return catalog_keep(catalog, cursor_string(body));
}

static size_t read_id(struct cursor *body, uint64_t limit)
{
	const uint64_t id = cursor_varint(body);

	if (id == 0 || id >= limit)
		cursor_fail(body);
	return id;
}

#define SET_AT(array, id, value)                                                                   \
	do {                                                                                       \
		ARRAY_RESERVE(array, (id) + 1);                                                    \
		(array).items[id] = (value);                                                       \
		(array).count = MAX((array).count, (id) + 1);                                      \
	} while (0)

static struct function read_function_fields(struct cursor *body, struct catalog *catalog)
{
	struct function function = { .library = "", .file = "" };

	function.module = (uint32_t)cursor_varint(body);
	function.address = cursor_varint(body);
	function.flags = (uint32_t)cursor_varint(body);
	function.name = read_string(body, catalog);
	function.size = cursor_varint(body);
	return function;
}

static void read_property(struct cursor *body, struct catalog *catalog)
{
	const char *key = read_string(body, catalog);

	ARRAY_PUSH(catalog->properties, (struct property){ key, read_string(body, catalog) });
}

static void read_module(struct cursor *body, struct catalog *catalog)
{
	const size_t id = read_id(body, CATALOG_ID_LIMIT);
	const char *path = read_string(body, catalog);
	const struct module module = { path, read_string(body, catalog) };

	if (!body->failed)
		SET_AT(catalog->modules, id, module);
}

static void read_function(struct cursor *body, struct catalog *catalog)
{
	const size_t id = read_id(body, CATALOG_ID_LIMIT);
	struct function function = read_function_fields(body, catalog);

	if (cursor_left(body)) {
		function.library = read_string(body, catalog);
		function.file = read_string(body, catalog);
		function.line = (uint32_t)cursor_varint(body);
	}
	if (cursor_left(body))
		function.aliases = read_string(body, catalog);
	if (!body->failed)
		SET_AT(catalog->functions, id, function);
}

static void read_schema(struct cursor *body, struct catalog *catalog)
{
	const size_t id = read_id(body, CATALOG_SCHEMA_LIMIT);
	struct schema schema = { .id = (uint32_t)id };

	schema.name = read_string(body, catalog);
	schema.class = (uint32_t)cursor_varint(body);
	schema.is_span = cursor_varint(body) & 1;
	schema.field_count = (uint32_t)cursor_varint(body);
	if (schema.field_count > EVENT_FIELD_LIMIT || schema.class >= EVENT_CLASS_LIMIT)
		cursor_fail(body);
	for (uint32_t i = 0; i < schema.field_count && !body->failed; i++) {
		schema.fields[i].name = read_string(body, catalog);

		const uint64_t type = cursor_varint(body);

		if (type > FIELD_TEXT)
			cursor_fail(body);
		schema.fields[i].type = (enum field_type)type;
		schema.fields[i].format = read_string(body, catalog);
	}
	if (body->failed)
		return;
	schema.traits = schema_find_traits(&schema);
	SET_AT(catalog->schemas, id, schema);
}

static void read_task(struct cursor *body, struct catalog *catalog)
{
	struct task task;

	task.tid = (uint32_t)cursor_varint(body);
	task.pid = (uint32_t)cursor_varint(body);
	task.parent_pid = (uint32_t)cursor_varint(body);
	task.name = read_string(body, catalog);
	if (!body->failed)
		*catalog_task(catalog, task.tid) = task;
}

static void read_change(struct cursor *body, struct catalog *catalog)
{
	struct task_change change = { map_get(&catalog->tasks_by_tid, cursor_varint(body)) };

	change.time_ns = cursor_varint(body);
	change.is_exec = cursor_varint(body) & 1;
	change.old_name = read_string(body, catalog);
	change.name = read_string(body, catalog);
	if (!body->failed && change.task)
		ARRAY_PUSH(catalog->changes, change);
}

static void read_tally(struct cursor *body, struct catalog *catalog)
{
	struct patch_tally tally;

	tally.module = (uint32_t)cursor_varint(body);
	tally.functions = cursor_varint(body);
	tally.selected = cursor_varint(body);
	tally.imports = cursor_varint(body);
	ARRAY_PUSH(catalog->tallies, tally);
}

static void read_skip(struct cursor *body, struct catalog *catalog)
{
	const struct function function = read_function_fields(body, catalog);

	ARRAY_PUSH(catalog->skips, (struct patch_skip){ function, read_string(body, catalog) });
}

bool names_read(struct cursor chunk, struct catalog *catalog)
{
	static void (*const readers[])(struct cursor *, struct catalog *) = {
		[RECORD_PROPERTY] = read_property, [RECORD_MODULE] = read_module,
		[RECORD_FUNCTION] = read_function, [RECORD_SCHEMA] = read_schema,
		[RECORD_TASK] = read_task,	   [RECORD_PATCH_TALLY] = read_tally,
		[RECORD_PATCH_SKIP] = read_skip,   [RECORD_TASK_CHANGE] = read_change,
	};
	bool whole = true;

	while (cursor_left(&chunk)) {
		const uint64_t type = cursor_varint(&chunk);
		struct cursor body = cursor_sized(&chunk);

		if (!body.failed && type < COUNT_OF(readers) && readers[type])
			readers[type](&body, catalog);
		whole &= !body.failed;
	}
	return whole;
}
