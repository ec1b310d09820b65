/* Recognises HotSpot, and finds the methods that run at a place in its code. */
#include "base/text.h"
#include "event/wait_cause.h"
#include "language/jvm/methods.h"
#include "language/jvm/structures.h"

#define FIELDS_SYMBOL "gHotSpotVMStructs"

enum {
	INLINED_LIMIT = 128,
	SCOPE_BYTES = 15,
	NO_INDEX = UINT16_MAX + 1,
};

/* A compiled method has one for each of its calls and safepoints, in order. */
struct pc_record {
	int32_t offset;
	uint32_t scope, others[2];
};

struct compiled {
	struct language_reader *reader;
	const struct jvm_layout *layout;
	uint64_t blob;
	uint8_t header[JVM_HEADER_BYTES];
};

static uint64_t field(const struct compiled *compiled, uint16_t offset, size_t size)
{
	struct cursor bytes = cursor_over(compiled->header, sizeof(compiled->header));

	cursor_take(&bytes, offset);
	return cursor_unsigned(&bytes, size);
}

/* Takes the field with its offset. */
static uint64_t table_at(const struct compiled *compiled, uint16_t offset)
{
	const uint16_t tables = compiled->layout->compiled_tables;

	return (tables ? field(compiled, tables, WORD_BYTES) : compiled->blob) +
	       field(compiled, offset, sizeof(uint32_t));
}

static uint64_t metadata_of(const struct compiled *compiled)
{
	const struct jvm_layout *layout = compiled->layout;

	if (layout->blob_data)
		return compiled->blob + field(compiled, layout->blob_data, sizeof(uint32_t)) +
		       field(compiled, layout->compiled_metadata, sizeof(uint16_t));
	return field(compiled, layout->compiled_metadata, sizeof(uint32_t)) +
	       (layout->compiled_metadata_base
			? field(compiled, layout->compiled_metadata_base, WORD_BYTES)
			: compiled->blob);
}

/* Between two records, the code is taken to belong to the next. Returns 0 if there is none. */
static uint32_t find_scope(const struct compiled *compiled, const struct jvm_place *place)
{
	const struct jvm_layout *layout = compiled->layout;
	const uint64_t start = layout->compiled_tables
				       ? compiled->blob + field(compiled, layout->blob_code,
								sizeof(uint32_t))
				       : field(compiled, layout->blob_code, WORD_BYTES),
		       records = table_at(compiled, layout->compiled_pcs);
	const int64_t offset = (int64_t)(place->pc - start + !place->is_return);
	struct pc_record record;
	uint32_t scope = 0;

	for (uint64_t low = 0, high = (table_at(compiled, layout->compiled_pcs_end) - records) /
				      sizeof(record);
	     low < high;) {
		const uint64_t middle = low + (high - low) / 2;

		language_reader_copy(compiled->reader, records + middle * sizeof(record), &record,
				     sizeof(record));
		if (record.offset < offset)
			low = middle + 1;
		else
			high = middle, scope = record.scope;
	}
	return scope;
}

/* A scope has the offset of its caller's, the number of its method, and one more than its index. */
static void add_compiled(struct language_reader *reader, const struct jvm_place *place)
{
	const struct jvm_layout *layout = &place->layout;
	struct compiled compiled = { reader, layout, place->blob };

	language_reader_copy(reader, place->blob, compiled.header,
			     MIN(layout->compiled_bytes, sizeof(compiled.header)));

	const uint64_t own = field(&compiled, layout->compiled_method, WORD_BYTES),
		       scopes = layout->compiled_tables
					? table_at(&compiled, layout->compiled_scopes)
					: field(&compiled, layout->compiled_scopes, WORD_BYTES);
	uint64_t method = own;
	uint32_t scope = find_scope(&compiled, place);

	if (!scope)
		jvm_methods_add_frame(reader, layout, own, NO_INDEX);
	while (scope && !reader->has_failed && reader->frames.count < INLINED_LIMIT) {
		uint8_t bytes[SCOPE_BYTES];
		struct cursor numbers = cursor_over(bytes, sizeof(bytes));

		language_reader_copy(reader, scopes + scope, bytes, sizeof(bytes));
		scope = jvm_take_number(&numbers, layout->major);
		method = language_reader_word(
			reader, metadata_of(&compiled) +
					(jvm_take_number(&numbers, layout->major) - UINT64_C(1)) *
						WORD_BYTES);
		jvm_methods_add_frame(reader, layout, method,
				      MAX(jvm_take_number(&numbers, layout->major), 1) - 1);
	}
	/* Other code may have taken its place by now. */
	language_reader_refresh(reader);
	reader->has_failed |=
		method != own || language_reader_number(reader, place->blob + layout->compiled_id,
							sizeof(uint32_t)) != place->subject;
}

static bool read_place(struct cursor description, struct language_reader *reader)
{
	struct jvm_place place;

	if (cursor_left(&description) < sizeof(place))
		return false;
	memcpy(&place, description.at, sizeof(place));
	if (place.blob)
		add_compiled(reader, &place);
	else
		jvm_methods_add_frame(
			reader, &place.layout, place.subject,
			place.pc - place.layout.constants_bytes -
				language_reader_word(
					reader, place.subject + place.layout.method_constants));
	return !reader->has_failed;
}

static void note_symbol(void *context, const struct elf_symbol *symbol)
{
	struct jvm_tables *tables = context;

	if (!symbol->is_defined || symbol->name[0] != 'g')
		return;
	if (strcmp(symbol->name, FIELDS_SYMBOL) == 0)
		tables->fields = symbol->address;
	else if (strcmp(symbol->name, "gHotSpotVMTypes") == 0)
		tables->types = symbol->address;
}

static bool recognise(const struct elf_file *file, const char *path,
		      struct language_runtime *runtime)
{
	struct jvm_tables tables = { 0 };

	(void)path;
	if (!language_is_exported(file, FIELDS_SYMBOL))
		return false;
	elf_file_each_symbol(file, note_symbol, &tables);
	runtime->is_known = runtime->is_alone = tables.types;
	memcpy(runtime->layout, &tables, sizeof(tables));
	return tables.fields;
}

static bool owns_symbol(const char *symbol)
{
	return text_starts_with(symbol, "JLI_");
}

/*
 * One thread runs each pause. Others wait for the lock of the heap, which the thread that has asked
 * for the collection holds. A collector with no long pauses stalls the threads that need memory.
 */
static const char *pause_of(const struct language_wait *wait)
{
	static const char *const chosen_waits[] = {
		"jdk.internal.misc.Unsafe.park", "java.lang.Object.wait", "java.lang.Thread.sleep",
		"java.lang.ref.Reference.waitForReferencePendingList", NULL
	};
	static const char *const collectors[] = { "ZDriver", "ZWorker",	   "XDriver",
						  "XWorker", "Shenandoah", NULL };

	if (strcmp(wait->waker_name, "VM Thread") == 0 &&
	    !text_starts_with(wait->function, "java.lang.ref.Reference."))
		return wait->saw_collection ? PAUSE_FOR_COLLECTION : PAUSE_AT_SAFEPOINT;
	return wait->is_in_runtime && !text_starts_with_any(wait->function, chosen_waits) &&
			       (wait->saw_collection ||
				text_starts_with_any(wait->waker_name, collectors))
		       ? PAUSE_FOR_COLLECTION
		       : NULL;
}

_Static_assert(sizeof(struct jvm_layout) <= LANGUAGE_LAYOUT_WORDS * sizeof(uint64_t), "it fits");

const struct language jvm_language = {
	.name = "Java",
	.versions = "17 to 25",
	.program = "java",
	.library = "libjvm.",
	.lock_name = "a monitor",
	.recognise = recognise,
	.owns_symbol = owns_symbol,
	.read_place = read_place,
	.read_runtime = jvm_structures_read,
	.pause_of = pause_of,
};
