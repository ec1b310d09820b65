/*
 * The evaluator jumps to each instruction's code through a table, so that table gives the places
 * for the hooks, with no symbol. Nothing of the interpreter's state changes. Its own hooks would
 * show: a profile function takes cProfile's place, and a frame evaluator makes recursion use the
 * machine's stack.
 */
#include "language/python/hooks.h"

#include "language/python/layout.h"

enum {
	FIRST_MINOR = 11,
	INSTRUCTIONS = 256,
	LEAST_DISTINCT = 128,
	LISTED_LIMIT = 6
};

/* The numbers of the instructions, up to a 0. */
static const struct instructions {
	uint8_t first_unused, last_unused; /* these share one place, by which the table is found */
	uint8_t hooked[RT_LANGUAGE_THROW][LISTED_LIMIT];
} versions[] = {
	{ 181, 254, { { 150, 151 }, { 83, 86 }, { 35, 54 } } },
	{ 177, 236, { { 151, 240 }, { 83, 121, 150, 242, 243, 247 }, { 35, 54, 55 } } },
	{ 223, 235, { { 149, 207, 236 }, { 36, 103, 118, 239, 240, 241 }, { 8, 10, 33 }, { 70 } } },
	{ 212,
	  233,
	  { { 128, 196, 245 }, { 35, 120, 246, 247 }, { 7, 32, 68, 248 }, { 175, 255 } } },
	{ 219,
	  232,
	  { { 128, 200, 201, 244 }, { 33, 119, 245, 246 }, { 7, 30, 66, 247 }, { 181, 254 } } },
};

/* A segment as it is once the loader has relocated it, but for the bias. */
struct words {
	uint64_t address, count, *items;
};

static void relocate(void *context, uint64_t slot, uint64_t value)
{
	const struct words *words = context;
	const uint64_t index = (slot - words->address) / sizeof(value);

	if (index < words->count)
		words->items[index] = value;
}

static bool is_table(const uint64_t *table, const struct instructions *version,
		     struct elf_range code)
{
	const uint64_t unused = table[version->first_unused];
	size_t changes = 0;

	if (!elf_range_holds(code, unused) || table[version->first_unused - 1] == unused ||
	    table[version->last_unused + 1] == unused)
		return false;
	for (size_t i = 0; i < INSTRUCTIONS; i++) {
		if (!elf_range_holds(code, table[i]) ||
		    (i >= version->first_unused && i <= version->last_unused && table[i] != unused))
			return false;
		changes += i && table[i] != table[i - 1];
	}
	return changes >= LEAST_DISTINCT;
}

static void add_hooks(struct language_hooks *hooks, const uint64_t *table,
		      const struct instructions *version)
{
	for (enum rt_language_hook kind = 0; kind < RT_LANGUAGE_THROW; kind++)
		for (size_t i = 0; i < LISTED_LIMIT && version->hooked[kind][i]; i++)
			ARRAY_PUSH(hooks->places,
				   (struct language_hook){ table[version->hooked[kind][i]], kind });
}

static size_t search_segment(const struct elf_file *file, const struct elf_segment *segment,
			     const struct instructions *version, struct language_hooks *hooks)
{
	struct cursor bytes = segment->bytes;
	size_t found = 0;

	cursor_take(&bytes, -segment->address % sizeof(uint64_t));

	struct words words = { ROUND_UP(segment->address, sizeof(uint64_t)),
			       cursor_left(&bytes) / sizeof(uint64_t) };

	if (words.count < INSTRUCTIONS)
		return 0;
	words.items = memory_copy(bytes.at, cursor_left(&bytes));
	elf_file_each_pointer(file, relocate, &words);
	for (size_t i = 0; i <= words.count - INSTRUCTIONS; i++) {
		if (!is_table(words.items + i, version, elf_file_layout(file)->code))
			continue;
		add_hooks(hooks, words.items + i, version);
		found++;
	}
	free(words.items);
	return found;
}

static void note_getter(void *getter, const struct elf_symbol *symbol)
{
	if (symbol->is_defined && (strcmp(symbol->name, "PyThreadState_GetUnchecked") == 0 ||
				   strcmp(symbol->name, "_PyThreadState_UncheckedGet") == 0))
		*(uint64_t *)getter = symbol->address;
}

static struct rt_language state_of(const struct python_layout *layout)
{
	return (struct rt_language){
		.frame_first = layout->thread_frame ? layout->thread_frame : layout->thread_cframe,
		.frame_second = layout->thread_frame ? -1 : layout->cframe_frame,
		.code = layout->frame_code,
		.globals = layout->frame_globals,
		.file = layout->code_file,
		.first_line = layout->code_first_line,
		.name = layout->code_name,
		.name_hash = layout->text_state - (uint32_t)sizeof(uint64_t),
	};
}

const char *python_find_hooks(const struct elf_file *file, const struct language_runtime *runtime,
			      struct language_hooks *hooks)
{
	struct python_layout layout;
	size_t tables = 0;

	memcpy(&layout, runtime->layout, sizeof(layout));
	if (!runtime->is_known || (size_t)layout.minor - FIRST_MINOR >= COUNT_OF(versions))
		return "weft traces those of Python 3.11 to 3.15";
	hooks->state = state_of(&layout);
	elf_file_each_symbol(file, note_getter, &hooks->state.getter);
	layout.runtime -= hooks->state.getter;
	memcpy(hooks->state.layout, &layout, sizeof(layout));
	if (!runtime->evaluator.start || !hooks->state.getter)
		return "it exports none of the interpreter's functions";
	ARRAY_EACH(segment, elf_file_layout(file)->segments)
		tables +=
			search_segment(file, segment, &versions[layout.minor - FIRST_MINOR], hooks);
	ARRAY_PUSH(hooks->places,
		   (struct language_hook){ runtime->evaluator.start, RT_LANGUAGE_THROW });
	return tables == 1 ? NULL : "weft cannot find its table of instructions";
}
