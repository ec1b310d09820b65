/* The symbols of the recorded program, as in uftrace's info --symbols. */
#include <fcntl.h>
#include <inttypes.h>

#include "base/error.h"
#include "symbol/symbol_table.h"
#include "view/views.h"

struct listing {
	const struct reading *reading;
	size_t count;
};

static void put_symbol(struct listing *listing, const char *name, uint64_t address, uint64_t size)
{
	char *shown =
		labels_describe(&listing->reading->labels, &(struct function){ name, address });

	buffer_printf(&listing->reading->output->text,
		      "[%2zu] %#" PRIx64 ": %s (size: %" PRIu64 ")\n", listing->count++, address,
		      shown, size);
	output_step(listing->reading->output);
	free(shown);
}

static void put_import(void *listing, const struct elf_import *import)
{
	put_symbol(listing, import->name, import->slot, 0);
}

static struct elf_file *open_program(const struct catalog *catalog, const char *given)
{
	const char *path = given ? given : catalog_property(catalog, "process.path");
	const char *build_id = catalog_property(catalog, "process.build_id");
	const int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
	struct elf_file *file = NULL;

	if (fd >= 0 && elf_file_open(fd, &file) == 0 &&
	    (!build_id || strcmp(build_id, elf_file_build_id(file)) == 0))
		return file;
	notice("%s is %s, so only the functions that were called are listed",
	       path ? path : "the program",
	       file ? "not the build that was recorded" : "missing or not an ELF file");
	elf_file_close(file);
	return NULL;
}

static void put_called(struct listing *listing, uint32_t flags)
{
	ARRAY_EACH(function, listing->reading->labels.catalog->functions)
		if (function->module && function->flags == flags)
			put_symbol(listing, function->name, function->address, function->size);
}

void view_symbols(struct reading *reading, const void *program)
{
	struct elf_file *file = open_program(reading->labels.catalog, program);
	struct listing listing = { reading };
	struct symbol_table table = { 0 };

	buffer_put_text(&reading->output->text, "Normal symbols\n==============\n");
	if (file) {
		symbol_table_add_elf(&table, file);
		symbol_table_add_variables(&table, file);
		symbol_table_sort(&table);
	} else {
		put_called(&listing, 0);
	}
	ARRAY_EACH(symbol, table.symbols)
		if (symbol->size)
			put_symbol(&listing, symbol->name, symbol->address, symbol->size);
	buffer_put_text(&reading->output->text, "\n\nDynamic symbols\n===============\n");
	if (file)
		elf_file_each_import(file, put_import, &listing);
	else
		put_called(&listing, FUNCTION_IMPORT);
	symbol_table_free(&table);
	elf_file_close(file);
	reading_count_losses(reading);
}
