#include "view/why/source_lines.h"

#include "base/text.h"
#include "symbol/debug_file.h"

enum {
	INLINED_LIMIT = 64
};

struct binary {
	struct elf_file *file; /* each may be NULL */
	struct debug_info *debug;
};

/* Only a build id shows that the file at a path is the one that was recorded. */
static struct binary *binary_of(struct source_lines *lines, uint32_t id)
{
	const struct module *module = catalog_module(lines->catalog, id);
	struct binary *binary = map_get(&lines->modules, id);

	if (binary)
		return binary;
	binary = memory_zeroed(1, sizeof(*binary));
	if (module->build_id[0])
		binary->file = debug_file_open(string_copy(module->path), module->build_id);
	if (binary->file)
		binary->debug = debug_info_open(binary->file, module->path, "", NULL);
	map_put(&lines->modules, id, binary);
	return binary;
}

struct source_line source_lines_find(struct source_lines *lines, uint32_t id)
{
	const struct function *function = &lines->catalog->functions.items[id];
	struct source_line found = { 0 };

	if (function->file && function->file[0] && function->line)
		return (struct source_line){ function->file, function->line };
	if (id && !function->flags)
		found.file = debug_info_location(binary_of(lines, function->module)->debug,
						 function->address, &found.line);
	return found;
}

struct source_line source_lines_at(struct source_lines *lines, uint32_t id, uint64_t offset)
{
	static const char *const system[] = { "/usr/include/", "/usr/lib/", "/rustc/", NULL };
	const struct function *function = &lines->catalog->functions.items[id];
	struct source_frame frames[INLINED_LIMIT];
	size_t count = debug_info_frames(binary_of(lines, function->module)->debug,
					 function->address + offset, frames, COUNT_OF(frames));

	while (count > 1 && (!frames[count - 1].running.file ||
			     text_starts_with_any(frames[count - 1].running.file, system)))
		count--;
	return frames[count - 1].running;
}

static void close_binary(void *pointer)
{
	struct binary *binary = pointer;

	debug_info_close(binary->debug);
	elf_file_close(binary->file);
	free(binary);
}

void source_lines_free(struct source_lines *lines)
{
	map_free(&lines->modules, close_binary);
}
