#include "symbol/go_table.h"

#include "base/map.h"
#include "base/text.h"
#include "event/catalog.h"
#include "symbol/go_file.h"

#define GO_1_18 0xfffffff0
#define GO_1_20 0xfffffff1

/* In words, of the header and of the runtime's moduledata. */
enum {
	HEADER_COUNT = 1,
	HEADER_NAMES = 4,
	HEADER_UNITS,
	HEADER_FILES,
	HEADER_VALUES,
	HEADER_FUNCTIONS,
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_TYPES = 35, /* two more from Go 1.20 */
	TYPES_TO_DATA = 3,
};

/* In 32-bit words, of a function's record and of an inlined call. */
enum {
	RECORD_NAME = 1,
	RECORD_FRAME = 4,
	RECORD_FILE,
	RECORD_LINE,
	RECORD_TABLE_COUNT,
	RECORD_UNIT,
	RECORD_FIRST_LINE, /* from Go 1.20 */
	INLINED_TABLE = 2,
	INLINED_DATA = 3,
	CALL_WORDS = 4,
	CALL_NAME = 1,
	CALL_PLACE,
	CALL_FIRST_LINE,
	OLD_CALL_WORDS = 5,
	OLD_CALL_SHIFT = 2,
};

enum {
	FLAG_OUTERMOST = 1 << 8,
	FLAG_SWITCHES = 2 << 8,
	FLAG_ASSEMBLY = 4 << 8,
	DATA_COUNT_SHIFT = 24,
};

struct go_table {
	const struct elf_file *file;
	struct map pointers; /* that the loader fills in, by address */
	struct cursor names, units, files, values, functions, data;
	uint64_t count, text;
	struct elf_range types;
	bool is_new;	   /* Go 1.20 or later */
	const char *root;  /* the path of a file of the runtime */
	size_t root_bytes; /* how much of that is the standard library's folder */
};

static struct cursor from(struct cursor bytes, uint64_t offset)
{
	cursor_take(&bytes, offset);
	return bytes;
}

static uint32_t item(struct cursor bytes, uint64_t index)
{
	cursor_take(&bytes, index * sizeof(uint32_t));
	return (uint32_t)cursor_unsigned(&bytes, sizeof(uint32_t));
}

static uint64_t word(struct cursor bytes, uint64_t index)
{
	cursor_take(&bytes, index * WORD_BYTES);
	return cursor_unsigned(&bytes, WORD_BYTES);
}

static const char *text_at(struct cursor bytes, uint64_t offset)
{
	cursor_take(&bytes, offset);
	return cursor_terminated(&bytes);
}

uint64_t go_table_word(const struct go_table *table, uint64_t address)
{
	const uint64_t filled = (uintptr_t)map_get(&table->pointers, address);

	return filled ? filled : word(elf_file_at(table->file, address), 0);
}

static void note_pointer(void *pointers, uint64_t slot, uint64_t value)
{
	if (value)
		map_put(pointers, slot, (void *)(uintptr_t)value);
}

/* The runtime's description of the module starts with the table, and then with its names. */
static uint64_t find_module(const struct go_table *table, uint64_t header, uint64_t names)
{
	const struct elf_layout *layout = elf_file_layout(table->file);

	for (size_t i = layout->segments.count; i-- > 0;) {
		const struct elf_segment *segment = &layout->segments.items[i];
		const size_t size = segment->is_code ? 0 : cursor_left(&segment->bytes);

		for (size_t at = -segment->address % WORD_BYTES; at < size; at += WORD_BYTES) {
			const uint64_t address = segment->address + at,
				       plain = word(from(segment->bytes, at), 0);

			if ((plain ? plain : (uintptr_t)map_get(&table->pointers, address)) ==
				    header &&
			    go_table_word(table, address + MODULE_NAMES * WORD_BYTES) == names)
				return address;
		}
	}
	return 0;
}

/* Each entry is a change of the value, and the length of code that has it. */
static int32_t value_at(const struct go_table *table, uint32_t offset, uint64_t distance)
{
	struct cursor entries = from(table->values, offset);
	uint32_t value = UINT32_MAX;

	for (uint64_t end = 0; offset && !entries.failed;) {
		const int64_t change = cursor_zigzag(&entries);

		if (!change && end)
			break;
		value += (uint32_t)change;
		end += cursor_varint(&entries) * SHORTEST_INSN_BYTES;
		if (distance < end)
			return (int32_t)value;
	}
	return -1;
}

static struct source_line line_at(const struct go_table *table, struct cursor record,
				  uint64_t distance)
{
	const int32_t file = value_at(table, item(record, RECORD_FILE), distance),
		      line = value_at(table, item(record, RECORD_LINE), distance);
	const char *path =
		text_at(table->files,
			item(table->units, (uint64_t)item(record, RECORD_UNIT) + (uint32_t)file));

	return file < 0 || line <= 0 || !path[0] ? (struct source_line){ 0 }
						 : (struct source_line){ path, (uint32_t)line };
}

static void find_root(struct go_table *table)
{
	static const char own[] = "runtime/proc.go";

	for (struct cursor files = table->files; !table->root;) {
		const char *path = cursor_terminated(&files);

		if (!path[0])
			return;
		if (text_ends_with(path, own))
			table->root = path, table->root_bytes = strlen(path) - strlen(own);
	}
}

static bool read_module(struct go_table *table, uint64_t address)
{
	const struct cursor header = elf_file_at(table->file, address);
	const uint64_t module = find_module(table, address, address + word(header, HEADER_NAMES)),
		       types = module + (MODULE_TYPES + 2U * table->is_new) * (uint64_t)WORD_BYTES;

	table->count = word(header, HEADER_COUNT);
	table->names = from(header, word(header, HEADER_NAMES));
	table->units = from(header, word(header, HEADER_UNITS));
	table->files = from(header, word(header, HEADER_FILES));
	table->values = from(header, word(header, HEADER_VALUES));
	table->functions = from(header, word(header, HEADER_FUNCTIONS));
	table->text = go_table_word(table, module + MODULE_TEXT * WORD_BYTES);
	table->types = (struct elf_range){ go_table_word(table, types),
					   go_table_word(table, types + WORD_BYTES) };
	table->data =
		elf_file_at(table->file, go_table_word(table, types + TYPES_TO_DATA * WORD_BYTES));
	find_root(table);
	return module && table->count < cursor_left(&table->functions) / sizeof(uint64_t) &&
	       elf_range_holds(elf_file_layout(table->file)->code, table->text);
}

struct go_table *go_table_open(const struct elf_file *file)
{
	const uint64_t address = go_file_find_table(file);
	const uint32_t version = address ? item(elf_file_at(file, address), 0) : 0;

	if (version != GO_1_18 && version != GO_1_20)
		return NULL;

	struct go_table *table = memory_copy(
		&(struct go_table){ file, .is_new = version == GO_1_20 }, sizeof(*table));

	elf_file_each_pointer(file, note_pointer, &table->pointers);
	if (read_module(table, address))
		return table;
	go_table_close(table);
	return NULL;
}

void go_table_close(struct go_table *table)
{
	if (table)
		map_free(&table->pointers, NULL);
	free(table);
}

static uint32_t flags_in(const struct go_table *table, struct cursor record)
{
	return item(record, RECORD_FIRST_LINE + table->is_new);
}

bool go_table_function(const struct go_table *table, size_t index, struct go_function *function)
{
	const struct cursor record = from(table->functions, item(table->functions, 2 * index + 1));

	*function = (struct go_function){ { table->text + item(table->functions, 2 * index),
					    table->text + item(table->functions, 2 * index + 2) },
					  text_at(table->names, item(record, RECORD_NAME)),
					  flags_in(table, record) & FLAG_OUTERMOST,
					  flags_in(table, record) & FLAG_SWITCHES,
					  flags_in(table, record) & FLAG_ASSEMBLY,
					  record };
	return index < table->count;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
	size_t low = 0;

	for (size_t high = table->count; low + 1 < high;) {
		const size_t middle = (low + high) / 2;

		if (table->text + item(table->functions, 2 * middle) <= address)
			low = middle;
		else
			high = middle;
	}
	/* The table of a program with cgo may list C's functions too, with nothing about them. */
	return go_table_function(table, low, function) &&
	       elf_range_holds(function->code, address) && item(function->record, RECORD_FRAME);
}

int32_t go_table_frame_bytes(const struct go_table *table, const struct go_function *function,
			     uint64_t address)
{
	return value_at(table, item(function->record, RECORD_FRAME),
			address - function->code.start);
}

uint64_t go_table_code_bytes(const struct go_table *table, const struct go_function *function)
{
	struct cursor entries = from(table->values, item(function->record, RECORD_FRAME));
	uint64_t size = 0;

	while (item(function->record, RECORD_FRAME) && (cursor_zigzag(&entries) || !size) &&
	       !entries.failed)
		size += cursor_varint(&entries) * SHORTEST_INSN_BYTES;
	return MIN(size, function->code.end - function->code.start);
}

bool go_table_is_generated(const struct go_table *table, const struct go_function *function)
{
	const char *file = line_at(table, function->record, 0).file;

	return !file || file[0] == '<';
}

/* The record of the call that was inlined there; or a failed cursor. */
static struct cursor inlined_call(const struct go_table *table, struct cursor record,
				  uint64_t distance)
{
	const uint64_t tables = RECORD_FIRST_LINE + table->is_new + 1U,
		       table_count = item(record, RECORD_TABLE_COUNT);
	const int32_t index =
		table_count > INLINED_TABLE &&
				flags_in(table, record) >> DATA_COUNT_SHIFT > INLINED_DATA
			? value_at(table, item(record, tables + INLINED_TABLE), distance)
			: -1;
	const uint64_t words = table->is_new ? (uint64_t)index * CALL_WORDS
					     : (uint64_t)index * OLD_CALL_WORDS + OLD_CALL_SHIFT;

	return from(table->data, index < 0 ? UINT64_MAX
					   : item(record, tables + table_count + INLINED_DATA) +
						     words * sizeof(uint32_t));
}

size_t go_table_frames(const struct go_table *table, uint64_t address, struct source_frame *frames,
		       size_t limit)
{
	struct go_function function;
	size_t count = 0;

	if (!go_table_find(table, address, &function))
		return 0;

	const struct cursor record = function.record;
	uint64_t distance = address - function.code.start;

	for (struct cursor call;
	     count + 1 < limit && !(call = inlined_call(table, record, distance)).failed;
	     distance = item(call, CALL_PLACE)) {
		const struct source_line running = line_at(table, record, distance);

		frames[count++] =
			(struct source_frame){ text_at(table->names, item(call, CALL_NAME)),
					       { running.file, table->is_new
								       ? item(call, CALL_FIRST_LINE)
								       : running.line },
					       running };
	}
	frames[count++] = (struct source_frame){ NULL, line_at(table, record, 0),
						 line_at(table, record, distance) };
	if (table->is_new)
		frames[count - 1].declared.line = item(record, RECORD_FIRST_LINE);
	for (size_t i = 0; i < count / 2; i++) {
		const struct source_frame inner = frames[i];

		frames[i] = frames[count - 1 - i];
		frames[count - 1 - i] = inner;
	}
	return count;
}

struct elf_range go_table_types(const struct go_table *table)
{
	return table->types;
}

/* With -trimpath there is no root. Only the standard library's paths then start with no host. */
uint32_t go_table_flags(const struct go_table *table, const char *name, const char *source)
{
	const bool is_standard =
		!source || source[0] == '<' ||
		(table->root_bytes ? strncmp(source, table->root, table->root_bytes) == 0
				   : !text_starts_with(name, "main.") &&
					     strcspn(source, "/") < strcspn(source, "."));

	return FUNCTION_OF_LANGUAGE |
	       (is_standard					     ? FUNCTION_STANDARD
		: strstr(source, "@v") || strstr(source, "/vendor/") ? FUNCTION_OF_PACKAGE
								     : 0) |
	       (text_starts_with(name, "runtime.gcAssistAlloc") ? FUNCTION_COLLECTS : 0);
}
