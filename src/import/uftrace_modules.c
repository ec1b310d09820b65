#include "import/uftrace_modules.h"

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

		/* Later versions put the size here, and write no marks. */
		if (end > line && *end && strcspn(end + 1, " ") > 1) {
			last_end = address + strtoull(end + 1, NULL, 16);
			end += 1 + strcspn(end + 1, " ");
		}
		if (end > line && strlen(end) > 3)
			ARRAY_PUSH(module->symbols,
				   (struct uftrace_symbol){ address, end[1], end + 3 });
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

struct uftrace_module *uftrace_module_read(const char *directory, const char *path,
					   struct uftrace_values *values)
{
	struct uftrace_module *module = memory_zeroed(1, sizeof(*module));

	module->path = string_copy(path);
	file_load(&module->symbol_text, "%s/%s.sym", directory, path_base(path));
	file_load(&module->debug_text, "%s/%s.dbg", directory, path_base(path));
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
