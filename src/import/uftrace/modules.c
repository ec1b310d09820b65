#include "import/uftrace/modules.h"

#include <dirent.h>

#include "base/file.h"
#include "base/text.h"

/* The first line may give their number, which leaves out the marks of where a run ends. */
static void read_symbols(struct uftrace_module *module)
{
	static const char heading[] = "# symbols: ";
	const char *text = buffer_string(&module->symbol_text);
	const uint64_t promised =
		text_starts_with(text, heading) ? strtoull(text + strlen(heading), NULL, 10) : 0;
	uint64_t found = 0, last_end = 0;

	for (char *rest = buffer_string(&module->symbol_text), *line, *end;
	     (line = strsep(&rest, "\r\n"));) {
		const uint64_t address = strtoull(line, &end, 16);
		uint64_t size = 0;

		/* Later versions put the size here, and write no marks. */
		if (end > line && *end && strcspn(end + 1, " ") > 1) {
			size = strtoull(end + 1, NULL, 16);
			last_end = address + size;
			end += 1 + strcspn(end + 1, " ");
		}
		if (end > line && strlen(end) > 3)
			ARRAY_PUSH(module->symbols,
				   (struct uftrace_symbol){ address, end[1], end + 3, size });
	}
	if (last_end)
		ARRAY_PUSH(module->symbols, (struct uftrace_symbol){ last_end, '?', "" });
	ARRAY_EACH(symbol, module->symbols)
		found += symbol->type != '?';
	module->is_cut = found < promised;
}

static void read_debug(struct uftrace_module *module, struct uftrace_values *values)
{
	struct uftrace_symbol *symbol = NULL;

	for (char *rest = buffer_string(&module->debug_text), *line;
	     (line = strsep(&rest, "\r\n"));) {
		if (text_starts_with(line, "F: "))
			symbol = uftrace_module_find(module, strtoull(line + 3, NULL, 16));
		else if (text_starts_with(line, "E: "))
			uftrace_values_add_enums(values, line + 3);
		else if (symbol && text_starts_with(line, "L: "))
			symbol->location = line + 3;
		else if (symbol && (text_starts_with(line, "A: ") || text_starts_with(line, "R: ")))
			symbol->declared[line[0] == 'R'] = line + 3;
	}
}

/* From worst to best. */
enum fit {
	FIT_NONE,
	FIT_BY_BASE_NAME,
	FIT_BY_BUILD_ID,
	FIT_BY_PATH
};

/* The value of one of the comments that a file starts with, or "". The caller frees it. */
static char *heading_of(const char *text, const char *key)
{
	for (const char *line = text; *line == '#';) {
		const size_t length = strcspn(line, "\r\n");

		if (text_starts_with(line, key))
			return string_format("%.*s", (int)(length - strlen(key)),
					     line + strlen(key));
		line += length + strspn(line + length, "\r\n");
	}
	return string_copy("");
}

/* A path may differ because of a link, or because the symbols were given with --with-syms. */
static enum fit fit_of(struct buffer *text, const struct uftrace_origin *origin)
{
	SCOPED char *path = heading_of(buffer_string(text), "# path name: "),
		    *build_id = heading_of(buffer_string(text), "# build-id: ");
	const bool has_ids = build_id[0] && origin->build_id[0];

	if (has_ids && strcmp(build_id, origin->build_id) != 0)
		return FIT_NONE;
	if (strcmp(path, origin->path) == 0)
		return FIT_BY_PATH;
	if (has_ids)
		return FIT_BY_BUILD_ID;
	return path[0] && origin->shares_base_name ? FIT_NONE : FIT_BY_BASE_NAME;
}

static bool is_suffixed(const char *name, const char *base, const char *extension)
{
	enum {
		DIGITS = 4
	};
	const char *suffix = text_starts_with(name, base) ? name + strlen(base) : "";

	return *suffix == '-' && strspn(suffix + 1, "0123456789abcdef") == DIGITS &&
	       strcmp(suffix + 1 + DIGITS, extension) == 0;
}

/* The first module with a base name gets BASE.sym, and each other BASE-XXXX.sym. */
static void load_best(struct buffer *best, const char *directory,
		      const struct uftrace_origin *origin, const char *extension)
{
	const char *base = path_base(origin->path);
	enum fit best_fit = file_load(best, "%s/%s%s", directory, base, extension) == 0
				    ? fit_of(best, origin)
				    : FIT_NONE;
	DIR *files = best_fit == FIT_BY_PATH ? NULL : opendir(directory);

	for (const struct dirent *file; files && (file = readdir(files));) {
		struct buffer text = { 0 };
		const enum fit fit =
			is_suffixed(file->d_name, base, extension) &&
					file_load(&text, "%s/%s", directory, file->d_name) == 0
				? fit_of(&text, origin)
				: FIT_NONE;

		if (fit > MAX(best_fit, FIT_BY_BASE_NAME)) {
			buffer_free(best);
			*best = text;
			best_fit = fit;
		} else {
			buffer_free(&text);
		}
	}
	if (files)
		closedir(files);
	if (best_fit == FIT_NONE)
		best->size = 0;
}

struct uftrace_module *uftrace_module_read(const char *directory,
					   const struct uftrace_origin *origin,
					   struct uftrace_values *values)
{
	struct uftrace_module *module = memory_zeroed(1, sizeof(*module));

	module->path = string_copy(origin->path);
	load_best(&module->symbol_text, directory, origin, ".sym");
	load_best(&module->debug_text, directory, origin, ".dbg");
	read_symbols(module);
	read_debug(module, values);
	return module;
}

struct uftrace_symbol *uftrace_module_find(const struct uftrace_module *module, uint64_t address)
{
	size_t after;

	ARRAY_FIND_AFTER(after, module->symbols, address, address);
	return after && after < module->symbols.count &&
			       module->symbols.items[after - 1].type != '?'
		       ? &module->symbols.items[after - 1]
		       : NULL;
}

bool uftrace_module_defines(const struct uftrace_module *module, const char *name)
{
	ARRAY_EACH(symbol, module->symbols)
		if (symbol->type != 'P' && symbol->type != 't' && strcmp(symbol->name, name) == 0)
			return true;
	return false;
}

void uftrace_module_destroy(void *pointer)
{
	struct uftrace_module *module = pointer;

	ARRAY_EACH(symbol, module->symbols)
		free(symbol->signature.arguments.items);
	buffer_free(&module->symbol_text);
	buffer_free(&module->debug_text);
	free(module->symbols.items);
	free(module->path);
	free(module);
}
