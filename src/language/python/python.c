/* Recognises CPython, by what it exports for extension modules. */
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "language/python/code.h"
#include "language/python/hooks.h"
#include "language/python/versions.h"

#define OLDEST_SYMBOL "PyEval_EvalFrameEx"

struct finds {
	struct elf_range runtime, evaluator;
	uint64_t version;
	bool has_oldest, has_3_9, has_3_10;
};

static void note_symbol(void *context, const struct elf_symbol *symbol)
{
	const struct elf_range range = { symbol->address, symbol->address + symbol->size };
	struct finds *finds = context;
	const char *name = symbol->name;

	if (!symbol->is_defined || name[name[0] == '_'] != 'P')
		return;
	if (strcmp(name, "_PyRuntime") == 0)
		finds->runtime = range;
	else if (strcmp(name, "_PyEval_EvalFrameDefault") == 0)
		finds->evaluator = range;
	else if (strcmp(name, "Py_Version") == 0)
		finds->version = symbol->address;
	finds->has_oldest |= symbol->is_function && strcmp(name, OLDEST_SYMBOL) == 0;
	finds->has_3_9 |= strcmp(name, "PyFrame_GetCode") == 0;
	finds->has_3_10 |= strcmp(name, "PyGC_Enable") == 0;
}

/* A static build with no symbols at all still has the name of its library's folder. */
static uint64_t version_by_folder(const struct elf_file *file)
{
	static const char folder[] = "lib/python3.";
	struct cursor text = elf_file_section(file, ".rodata", NULL);
	const uint8_t *at =
		text.failed ? NULL : memmem(text.at, cursor_left(&text), folder, strlen(folder));

	cursor_take(&text, at ? (size_t)(at - text.at) + strlen(folder) : UINT64_MAX);
	return at ? 3U << 24 | (strtoul(cursor_terminated(&text), NULL, 10) & 0xff) << 16 : 0;
}

/* As PY_VERSION_HEX, or 0. */
static uint64_t version_of(const struct elf_file *file, const struct finds *finds)
{
	struct cursor exported = elf_file_at(file, finds->version);
	const uint64_t listed = python_listed_version(elf_file_at(file, finds->runtime.start));

	if (finds->version)
		return cursor_unsigned(&exported, sizeof(uint64_t));
	if (finds->has_3_9)
		return 3U << 24 | (finds->has_3_10 ? 10U : 9U) << 16;
	return listed ? listed : version_by_folder(file);
}

static bool recognise(const struct elf_file *file, const char *path,
		      struct language_runtime *runtime)
{
	struct python_layout layout;
	struct finds finds = { 0 };

	if (elf_file_section(file, ".PyRuntime", &finds.runtime).failed &&
	    !language_is_exported(file, OLDEST_SYMBOL))
		return false;
	elf_file_each_symbol(file, note_symbol, &finds);
	if (!finds.has_oldest && (!finds.runtime.start || elf_file_layout(file)->has_interpreter))
		return false;

	const uint64_t version = version_of(file, &finds);
	const unsigned major = version >> 24 & 0xff, minor = version >> 16 & 0xff;

	if (version)
		snprintf(runtime->version, sizeof(runtime->version), "%u.%u", major, minor);
	runtime->is_known =
		major == 3 && finds.runtime.start &&
		python_layout_of(minor, elf_file_at(file, finds.runtime.start), &layout);
	runtime->is_alone = strcasestr(path_base(path), runtime->language->program);
	runtime->evaluator = finds.evaluator;
	layout.runtime = finds.runtime.start;
	if (runtime->is_known)
		memcpy(runtime->layout, &layout, sizeof(layout));
	return true;
}

static bool owns_symbol(const char *symbol)
{
	return text_starts_with(symbol + (symbol[0] == '_'), "Py");
}

_Static_assert(sizeof(struct python_layout) <= LANGUAGE_LAYOUT_WORDS * sizeof(uint64_t), "it fits");

const struct language python_language = {
	.name = "Python",
	.versions = PYTHON_VERSIONS,
	.prefix = PYTHON_PREFIX,
	.program = "python",
	.lock_name = "the GIL",
	.has_one_lock = true,
	.recognise = recognise,
	.owns_symbol = owns_symbol,
	.read_code = python_read_code,
	.line_at = python_line_at,
	.find_hooks = python_find_hooks,
};
