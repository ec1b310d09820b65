#include "source/calls/plan/plan.h"

#include <fcntl.h>
#include <xxhash.h>

#include "base/text.h"
#include "symbol/go_file.h"

#define VALGRIND_ADDRESS 0x58000000

static const char *const libweft_imports[] = {
	"weft_site_emit", "weft_site_log", "weft_begin",   "weft_begin_async", "weft_end",
	"weft_instant",	  "weft_log",	   "weft_counter", "weft_is_enabled",  NULL
};

const char *plan_refuses_runtime(const struct elf_file *file)
{
	const struct elf_layout *layout = elf_file_layout(file);

	if (layout->loaded.start == VALGRIND_ADDRESS && !layout->has_interpreter)
		return "Valgrind runs parts of its own code in its simulator";
	return elf_file_has_go(file) ? "Go moves and scans its stacks" : NULL;
}

bool plan_is_libweft_import(const char *name)
{
	return text_is_one_of(name, libweft_imports);
}

static void note_libweft(void *found, const struct elf_import *import)
{
	*(bool *)found |= plan_is_libweft_import(import->name);
}

bool plan_links_libweft(const char *path)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct elf_file *file = NULL;

	if (fd < 0 || elf_file_open(fd, &file) < 0)
		return false;

	bool found = !elf_file_section(file, SPAN_LINK_SECTION, NULL).failed;

	elf_file_each_import(file, note_libweft, &found);
	elf_file_close(file);
	return found;
}

uint64_t plan_name_key(const char *name)
{
	return XXH3_64bits(name, strlen(name));
}

struct planned_function *plan_function_at(const struct plan *plan, uint64_t address)
{
	size_t after;

	ARRAY_FIND_AFTER(after, plan->functions, address, address);

	struct planned_function *function = after ? &plan->functions.items[after - 1] : NULL;

	return function && address - function->address < function->size ? function : NULL;
}

const struct window *plan_window_at(const struct plan *plan, uint64_t address)
{
	size_t after;

	ARRAY_FIND_AFTER(after, plan->windows, address, address);

	const struct window *window = after ? &plan->windows.items[after - 1] : NULL;

	return window && address - window->address < window->size ? window : NULL;
}

void plan_drop_functions(struct plan *plan)
{
	ARRAY_EACH(function, plan->functions) {
		free(function->name);
		free(function->aliases);
	}
	ARRAY_EACH(import, plan->imports)
		import->is_called = false;
	plan->functions.count = plan->edits.count = 0;
	plan->has_marks = false;
}

void plan_destroy(struct plan *plan)
{
	if (!plan)
		return;
	plan_drop_functions(plan);
	ARRAY_EACH(import, plan->imports)
		free(import->name);
	ARRAY_EACH(probe, plan->probes)
		free(probe->name);
	free(plan->probes.items);
	free(plan->functions.items);
	free(plan->windows.items);
	free(plan->sites.items);
	free(plan->imports.items);
	free(plan->edits.items);
	free(plan->tail_jumps.items);
	free(plan->bare_returns.items);
	free(plan->profiling_switches.items);
	free(plan->path);
	free(plan->soname);
	free(plan->build_id);
	free(plan);
}
