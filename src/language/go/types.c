#include "language/go/types.h"

/* In bytes, of a structure's type and of one of its fields. */
enum {
	TYPE_KIND = 23,
	KIND_MASK = 31,
	KIND_STRUCT = 25,
	TYPE_NAME = 40,
	TYPE_FIELDS = 56,
	FIELD_TYPE = 8,
	FIELD_OFFSET = 16,
	FIELD_BYTES = 24,
	POINTER_ELEMENT = 48,
	FIELD_LIMIT = 256,
	STRING_BYTES = 2 * WORD_BYTES,
};

struct types {
	const struct go_table *table;
	const struct elf_file *file;
	bool is_missing;
};

struct go_field {
	uint64_t type;
	uint16_t offset;
};

static bool holds(struct cursor bytes, const char *text)
{
	return cursor_left(&bytes) == strlen(text) && memcmp(bytes.at, text, strlen(text)) == 0;
}

/* A byte of flags comes first. */
static bool is_named(const struct types *types, uint64_t name, const char *text)
{
	struct cursor bytes = elf_file_at(types->file, name + 1);

	return holds(cursor_sized(&bytes), text);
}

static uint64_t find_goroutine(const struct types *types)
{
	const struct elf_range all = go_table_types(types->table);
	const struct cursor bytes = elf_file_at(types->file, all.start);

	for (uint64_t at = 0; at + TYPE_FIELDS < MIN(cursor_left(&bytes), all.end - all.start);
	     at += WORD_BYTES) {
		struct cursor name = cursor_over(bytes.at + at + TYPE_NAME, sizeof(uint32_t));

		if ((bytes.at[at + TYPE_KIND] & KIND_MASK) == KIND_STRUCT &&
		    is_named(types, all.start + cursor_unsigned(&name, sizeof(uint32_t)),
			     "*runtime.g"))
			return all.start + at;
	}
	return 0;
}

static struct go_field field_of(struct types *types, uint64_t type, const char *name)
{
	const uint64_t first = go_table_word(types->table, type + TYPE_FIELDS),
		       count = go_table_word(types->table, type + TYPE_FIELDS + WORD_BYTES);

	for (uint64_t at = first; type && at < first + MIN(count, FIELD_LIMIT) * FIELD_BYTES;
	     at += FIELD_BYTES)
		if (is_named(types, go_table_word(types->table, at), name))
			return (struct go_field){ go_table_word(types->table, at + FIELD_TYPE),
						  (uint16_t)go_table_word(types->table,
									  at + FIELD_OFFSET) };
	types->is_missing = true;
	return (struct go_field){ 0 };
}

static struct cursor string_at(const struct go_table *table, const struct elf_file *file,
			       uint64_t address)
{
	struct cursor bytes = elf_file_at(file, go_table_word(table, address));

	return cursor_take(&bytes, go_table_word(table, address + WORD_BYTES));
}

/* The first reason is empty, and the next two have never changed. */
static uint64_t find_reasons(const struct types *types)
{
	static const char first[] = "GC assist marking";
	const struct elf_layout *layout = elf_file_layout(types->file);

	for (size_t i = layout->segments.count; i-- > 0;) {
		const struct elf_segment *segment = &layout->segments.items[i];
		struct cursor rest = segment->bytes;

		cursor_take(&rest, -segment->address % WORD_BYTES);
		while (!segment->is_code && cursor_left(&rest)) {
			const uint64_t at =
				segment->address + (uint64_t)(rest.at - segment->bytes.at);

			if (cursor_unsigned(&rest, WORD_BYTES) == strlen(first) &&
			    holds(string_at(types->table, types->file, at - WORD_BYTES), first) &&
			    holds(string_at(types->table, types->file, at + WORD_BYTES), "IO wait"))
				return at - WORD_BYTES - STRING_BYTES;
		}
	}
	return 0;
}

/* Go 1.23 has moved it. The types are a copy, since one of the two places is always missing. */
static void find_due(struct types types, uint64_t goroutine, struct go_layout *layout)
{
	const struct go_field timer = field_of(&types, goroutine, "timer");

	if ((layout->due = field_of(&types, goroutine, "sleepWhen").offset))
		return;
	layout->timer = timer.offset;
	layout->due = field_of(&types, go_table_word(types.table, timer.type + POINTER_ELEMENT),
			       "nextwhen")
			      .offset;
}

bool go_types_read(const struct go_table *table, const struct elf_file *file,
		   struct go_layout *layout)
{
	struct types types = { table, file };
	const uint64_t goroutine = find_goroutine(&types);
	const struct go_field thread = field_of(&types, goroutine, "m"),
			      saved = field_of(&types, goroutine, "sched");
	const uint64_t thread_type = go_table_word(table, thread.type + POINTER_ELEMENT);

	layout->thread = thread.offset;
	layout->stack_pointer = saved.offset + field_of(&types, saved.type, "sp").offset;
	layout->pc = saved.offset + field_of(&types, saved.type, "pc").offset;
	layout->link = saved.offset + field_of(&types, saved.type, "lr").offset;
	layout->frame_pointer = saved.offset + field_of(&types, saved.type, "bp").offset;
	layout->id = field_of(&types, goroutine, "goid").offset;
	layout->reason = field_of(&types, goroutine, "waitreason").offset;
	layout->thread_own = field_of(&types, thread_type, "g0").offset;
	layout->thread_current = field_of(&types, thread_type, "curg").offset;
	find_due(types, goroutine, layout);
	layout->reasons = find_reasons(&types);
	/* Before Go 1.19, each offset is doubled. */
	return !types.is_missing && layout->reasons &&
	       layout->pc - layout->stack_pointer == WORD_BYTES;
}
