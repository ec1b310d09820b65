#include "source/calls/plan/call_sites.h"

#include <inttypes.h>

#include "base/file.h"
#include "symbol/debug_info.h"
#include "symbol/demangle.h"

enum {
	INLINED_LIMIT = 32
};

struct call_sites {
	struct elf_file *file;
	char *path, *root;
	const char *symbol_directory;
	struct debug_info *debug;
	struct map names;
};

struct call_sites *call_sites_create(struct elf_file *file, const char *path, const char *root,
				     const char *symbol_directory)
{
	return memory_copy(&(struct call_sites){ file, string_copy(path), string_copy(root),
						 symbol_directory },
			   sizeof(struct call_sites));
}

static char *describe(const struct call_sites *sites, const struct symbol_table *symbols,
		      uint64_t address)
{
	struct source_frame frames[INLINED_LIMIT];
	const size_t count = debug_info_frames(sites->debug, address - 1, frames, INLINED_LIMIT);
	const struct source_line *line = &frames[count - 1].running;
	const struct symbol *symbol = symbol_table_before(symbols, address - 1);

	if (line->file)
		return string_format("%s:%" PRIu32, line->file, line->line);
	if (!symbol || address - symbol->address > symbol->size)
		return string_format("%s+%#" PRIx64, path_base(sites->path), address);

	SCOPED char *name = demangle_function(symbol->name, "", 0, NAME_SIMPLE);

	return string_format("%s+%#" PRIx64, name, address - symbol->address);
}

const char *call_sites_name(struct call_sites *sites, const struct symbol_table *symbols,
			    uint64_t return_address)
{
	char *name = map_get(&sites->names, return_address);

	if (!sites->names.count)
		sites->debug = debug_info_open(sites->file, sites->path, sites->root,
					       sites->symbol_directory);
	if (!name)
		map_put(&sites->names, return_address,
			name = describe(sites, symbols, return_address));
	return name;
}

void call_sites_destroy(struct call_sites *sites)
{
	if (!sites)
		return;
	debug_info_close(sites->debug);
	elf_file_close(sites->file);
	map_free(&sites->names, free);
	free(sites->path);
	free(sites->root);
	free(sites);
}
