#include "export/uftrace_tables.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/text.h"
#include "import/uftrace/format.h"

#define SESSION "0000000077656674"

enum {
	FIRST_OFFSET = 0x1000,
	LEAST_BYTES = 16,
	MODULE_SHIFT = 32
};

static const struct catalog *catalog_of(const struct uftrace_tables *tables)
{
	return tables->reading->labels.catalog;
}

static uint64_t size_of(const struct uftrace_tables *tables, size_t index)
{
	const struct catalog *catalog = catalog_of(tables);
	const uint64_t size =
		index < catalog->functions.count ? catalog->functions.items[index].size : 0;

	return size ? MIN(size, UINT16_MAX) : LEAST_BYTES;
}

/* Module 0 holds the spans, and the functions whose module is not known. */
void uftrace_tables_init(struct uftrace_tables *tables, struct reading *reading,
			 const char *directory)
{
	const struct catalog *catalog = reading->labels.catalog;
	SCOPED uint64_t *used = memory_zeroed(catalog->modules.count, sizeof(*used));

	*tables =
		(struct uftrace_tables){ reading, directory,
					 .features = FEATURE_LIBRARY_CALLS | FEATURE_SESSIONS |
						     FEATURE_RELATIVE_SYMBOLS | FEATURE_MAX_STACK |
						     FEATURE_DEBUG_INFO | FEATURE_AUTO_ARGUMENTS };
	for (size_t i = 0; i < catalog->functions.count + catalog->schemas.count; i++) {
		const uint32_t given =
			i < catalog->functions.count ? catalog->functions.items[i].module : 0;
		const uint32_t module = given < catalog->modules.count ? given : 0;

		ARRAY_PUSH(tables->functions,
			   (struct exported_function){ FIRST_OFFSET + used[module], module });
		used[module] += size_of(tables, i);
	}
}

static uint64_t base_of(uint32_t module)
{
	return (uint64_t)(module + 1) << MODULE_SHIFT;
}

uint64_t uftrace_tables_address(const struct uftrace_tables *tables, size_t index)
{
	return base_of(tables->functions.items[index].module) +
	       tables->functions.items[index].offset;
}

void uftrace_tables_append(struct uftrace_tables *tables, struct buffer *bytes, const char *format,
			   ...)
{
	char name[NAME_MAX + 1];
	va_list args;

	va_start(args, format);
	vsnprintf(name, sizeof(name), format, args);
	va_end(args);

	SCOPED char *path = string_format("%s/%s", tables->directory, name);
	const int fd = file_create_private(AT_FDCWD, path, O_APPEND | O_NOFOLLOW);
	int result = fd < 0 ? fd : file_write_all(fd, bytes->data, bytes->size);

	if (fd >= 0 && close(fd) < 0)
		result = -errno;
	tables->failure = tables->failure ? tables->failure : result;
	bytes->size = 0;
}

/* uftrace splits a line of the map at spaces, and finds a module's files by its base name alone. */
static char *path_of(const struct catalog *catalog, uint32_t module)
{
	const char *given = module ? catalog_module(catalog, module)->path : "/weft/events";
	struct buffer path = { 0 };

	buffer_put_text(&path, given[0] == '/' ? "" : "/weft/");
	text_escape(&path, given, strlen(given));
	for (char *at = buffer_string(&path); (at = strpbrk(at, " \""));)
		*at = '_';
	for (uint32_t other = 1; other < module; other++)
		if (strcmp(path_base(catalog_module(catalog, other)->path), path_base(given)) == 0)
			buffer_put_byte(&path, '+');
	return buffer_string(&path);
}

static void put_function(const struct uftrace_tables *tables, size_t index, struct buffer *symbols,
			 struct buffer *debug)
{
	const struct catalog *catalog = catalog_of(tables);
	const struct exported_function *exported = &tables->functions.items[index];
	const struct function *function =
		index < catalog->functions.count ? &catalog->functions.items[index] : NULL;
	const char *raw = function ? function->name
				   : catalog->schemas.items[index - catalog->functions.count].name;
	SCOPED char *name = function && !raw[0]
				    ? labels_describe(&tables->reading->labels, function)
				    : text_escaped(raw ? raw : "?");

	buffer_printf(symbols, "%016" PRIx64 " %c %s\n", exported->offset,
		      function && (function->flags & FUNCTION_IMPORT) ? 'P' : 'T', name);
	buffer_printf(debug, "F: %" PRIx64 " %s\n", exported->offset, name);
	if (function && function->file[0]) {
		buffer_printf(debug, "L: %" PRIu32 " ", function->line);
		text_escape(debug, function->file, strlen(function->file));
		buffer_put_byte(debug, '\n');
	}
	for (size_t i = 0; i < 2; i++)
		if (exported->declared[i])
			buffer_printf(debug, "%c: @%s\n", "AR"[i], exported -> declared[i]);
}

static void write_module(struct uftrace_tables *tables, uint32_t module, struct buffer *map)
{
	SCOPED char *path = path_of(catalog_of(tables), module);
	SCOPED struct buffer symbols = { 0 }, debug = { 0 };
	uint64_t end = FIRST_OFFSET;

	for (size_t i = 0; i < tables->functions.count; i++) {
		if (tables->functions.items[i].module != module)
			continue;
		put_function(tables, i, &symbols, &debug);
		end += size_of(tables, i);
	}
	buffer_printf(&symbols, "%016" PRIx64 " ? __sym_end\n", end);
	buffer_printf(map, "%" PRIx64 "-%" PRIx64 " r-xp 00000000 00:00 0 %s\n", base_of(module),
		      base_of(module) + ROUND_UP(end + 1, FIRST_OFFSET), path);
	uftrace_tables_append(tables, &symbols, "%s.sym", path_base(path));
	uftrace_tables_append(tables, &debug, "%s.dbg", path_base(path));
}

static char *program_of(const struct catalog *catalog)
{
	const char *path = catalog_property(catalog, "process.path");
	uint32_t module = (uint32_t)catalog->modules.count - 1;

	while (module && (!path || strcmp(catalog_module(catalog, module)->path, path) != 0))
		module--;
	return path_of(catalog, module);
}

static void put_line_start(struct buffer *text, const char *kind, uint64_t time_ns)
{
	buffer_printf(text, "%s timestamp=%" PRIu64 ".%09" PRIu64, kind, time_ns / NS_PER_S,
		      time_ns % NS_PER_S);
}

/* Each process starts the one session anew, so none depends on a parent that may be missing. */
static void put_tasks(const struct uftrace_tables *tables, const char *program, struct buffer *text)
{
	const uint64_t start_ns = store_reader_start_ns(tables->reading->reader);
	SCOPED struct map started = { 0 };

	ARRAY_EACH(chunks, reading_tasks(tables->reading)) {
		const struct task *task = chunks->task;
		const bool is_child = task->tid == task->pid && map_get(&started, task->parent_pid);

		if (!map_get(&started, task->pid) && !is_child) {
			put_line_start(text, "SESS", start_ns);
			buffer_printf(text, " pid=%" PRIu32 " sid=" SESSION " exename=\"%s\"\n",
				      task->pid, program);
		}
		map_put(&started, task->pid, &started);
		put_line_start(text, is_child ? "FORK" : "TASK", chunks->first_ns);
		buffer_printf(text,
			      is_child ? " pid=%" PRIu32 " ppid=%" PRIu32 "\n"
				       : " tid=%" PRIu32 " pid=%" PRIu32 "\n",
			      task->tid, is_child ? task->parent_pid : task->pid);
	}
}

static void put_info(const struct uftrace_tables *tables, const char *program, struct buffer *text)
{
	enum {
		HAS_PROGRAM = 1,
		HAS_STATUS = 4,
		HAS_COMMAND = 8,
		HAS_TASKS = 0x80,
		HAS_SPECS = 0x400,
		HAS_DATE = 0x800,
		HAS_PATTERN = 0x1000,
		HAS_VERSION = 0x2000
	};
	const struct catalog *catalog = catalog_of(tables);
	const bool has_values = tables->features & FEATURE_ARGUMENTS;
	const char *command = catalog_property(catalog, "command_line");
	const uint64_t elapsed_ns = (uint64_t)MAX(
		catalog_number(catalog, "end_ns", 0) - catalog_number(catalog, "start_ns", 0), 0);
	const struct {
		char magic[8];
		uint32_t version;
		uint16_t size;
		uint8_t endian, class;
		uint64_t features, fields, max_stack;
	} header = { UFTRACE_MAGIC,
		     4,
		     UFTRACE_HEADER_BYTES,
		     1,
		     2,
		     tables->features,
		     HAS_PROGRAM | HAS_STATUS | HAS_COMMAND | HAS_TASKS |
			     (has_values ? HAS_SPECS : 0) | HAS_DATE | HAS_PATTERN | HAS_VERSION,
		     UFTRACE_DEPTH_LIMIT };
	const struct task_list tasks = reading_tasks(tables->reading);
	SCOPED char *date = catalog_date(catalog);

	buffer_put(text, &header, sizeof(header));
	buffer_printf(text, "exename:%s\nexit_status:%" PRId64 "\ncmdline:", program,
		      catalog_number(catalog, "process.wait_status", 0));
	text_escape(text, command ? command : "", command ? strnlen(command, PATH_MAX / 8) : 0);
	buffer_printf(text, "\ntaskinfo:lines=2\ntaskinfo:nr_tid=%zu\ntaskinfo:tids=", tasks.count);
	for (size_t i = 0; i < tasks.count; i++)
		buffer_printf(text, "%s%" PRIu32, i ? "," : "", tasks.items[i].task->tid);
	buffer_printf(text,
		      "\n%srecord_date:%s\nelapsed_time:%" PRIu64 ".%09" PRIu64
		      " sec\npattern_type:regex\nuftrace_version:weft " WEFT_VERSION "\n",
		      has_values ? "argspec:lines=1\nauto-args:1\n" : "", date,
		      elapsed_ns / NS_PER_S, elapsed_ns % NS_PER_S);
}

int uftrace_tables_finish(struct uftrace_tables *tables)
{
	const struct catalog *catalog = catalog_of(tables);
	SCOPED char *program = program_of(catalog);
	SCOPED struct buffer text = { 0 };

	for (uint32_t module = 0; module < catalog->modules.count; module++)
		write_module(tables, module, &text);
	buffer_put_text(&text, "7ffc00000000-7ffc00021000 rw-p 00000000 00:00 0 [stack]\n");
	uftrace_tables_append(tables, &text, "sid-" SESSION ".map");
	put_tasks(tables, program, &text);
	uftrace_tables_append(tables, &text, "task.txt");
	ARRAY_EACH(schema, catalog->schemas) {
		if (!schema->name || schema->is_span)
			continue;
		buffer_printf(&text, "EVENT: %" PRIu32 " ", UFTRACE_FIRST_USER_EVENT + schema->id);
		text_escape(&text, schema->name, strlen(schema->name));
		buffer_put_byte(&text, '\n');
	}
	uftrace_tables_append(tables, &text, "events.txt");
	put_info(tables, program, &text);
	uftrace_tables_append(tables, &text, "info");
	ARRAY_EACH(function, tables->functions) {
		free(function->signature.arguments.items);
		free(function->declared[0]);
		free(function->declared[1]);
	}
	free(tables->functions.items);
	return tables->failure;
}
