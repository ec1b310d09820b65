/* Recognises a Go program. Its frames are the machine's, so symbol/go_table.c names them. */
#include "language/go/types.h"
#include "language/language.h"
#include "symbol/go_file.h"

/* An assembly function's wrapper has its name too, and comes later. */
static struct elf_range code_of(const struct go_table *table, const char *name)
{
	struct go_function function;

	for (size_t i = 0; go_table_function(table, i, &function); i++)
		if (strcmp(function.name, name) == 0)
			return function.code;
	return (struct elf_range){ 0 };
}

static bool read_runtime(const struct go_table *table, const struct elf_file *file,
			 struct language_runtime *runtime)
{
	const struct elf_range park = code_of(table, "runtime.park_m"),
			       change = code_of(table, "runtime.systemstack_switch");
	struct go_layout layout = { park.start,
				    park.end,
				    change.start,
				    change.end,
				    code_of(table, "runtime.stopTheWorldWithSema").start,
				    code_of(table, "runtime.startTheWorldWithSema").start };
	const uint64_t probed[LANGUAGE_PROBE_COUNT] = { code_of(table, "runtime.casgstatus").start,
							layout.stop_world, layout.start_world };

	if (!park.start || !change.start || !probed[0] || !probed[1] || !probed[2] ||
	    !go_types_read(table, file, &layout))
		return false;
	memcpy(runtime->probed, probed, sizeof(probed));
	memcpy(runtime->layout, &layout, sizeof(layout));
	return true;
}

static bool recognise(const struct elf_file *file, const char *path,
		      struct language_runtime *runtime)
{
	(void)path;
	if (!go_file_find_table(file))
		return false;

	struct go_table *table = go_table_open(file);

	runtime->is_known = table && read_runtime(table, file, runtime);
	go_table_close(table);
	return true;
}

_Static_assert(sizeof(struct go_layout) <= LANGUAGE_LAYOUT_WORDS * sizeof(uint64_t), "it fits");

const struct language go_language = { .name = "Go",
				      .versions = "1.19 to 1.26",
				      .recognise = recognise };
