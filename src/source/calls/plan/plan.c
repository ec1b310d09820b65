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

const char *const plan_nop_mark_sections[] = { "__patchable_function_entries", "__mcount_loc",
					       "xray_instr_map", NULL };

const struct go_layout *plan_go_layout(const struct language_runtime *runtime)
{
	const struct go_layout *layout = (const struct go_layout *)runtime->layout;

	if (runtime->language != languages[LANGUAGE_go] || !runtime->is_known)
		return NULL;
	/* Only a patch of several instructions needs to know where the goroutines are paused. */
	return layout->goroutines || WINDOW_LIMIT_BYTES == SHORTEST_INSN_BYTES ? layout : NULL;
}

const char *plan_refuses_runtime(const struct elf_file *file, bool takes_go)
{
	const struct elf_layout *layout = elf_file_layout(file);

	if (layout->loaded.start == VALGRIND_ADDRESS && !layout->has_interpreter)
		return "Valgrind runs parts of its own code in its simulator";
	if (!elf_file_has_go(file))
		return NULL;
	if (!takes_go)
		return PLAN_SPARES_GO;

	const struct language_runtime runtime = language_recognise_any(file, "");

	return plan_go_layout(&runtime) ? NULL : "weft does not know this version of Go";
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

static void note_telling_symbol(void *context, const struct elf_symbol *symbol)
{
	static const char *const marks[] = { "mcount", "_mcount", "__fentry__",
					     "__cyg_profile_func_enter", NULL };
	static const char *const checkers[] = { "__asan_init", "__lsan_init", "__hwasan_init",
						NULL };
	struct plan_glance *glance = context;

	if (text_starts_with(symbol->name, "_Z"))
		return;
	glance->is_made_for_tracing |=
		text_is_one_of(symbol->name, marks) || plan_is_libweft_import(symbol->name);
	glance->traces_itself |= text_is_one_of(symbol->name, checkers);
}

struct plan_glance plan_glance_at(const struct elf_file *file)
{
	struct plan_glance glance = { !elf_file_section(file, SPAN_LINK_SECTION, NULL).failed };

	for (const char *const *name = plan_nop_mark_sections; *name; name++)
		glance.is_made_for_tracing |= !elf_file_section(file, *name, NULL).failed;
	elf_file_each_symbol(file, note_telling_symbol, &glance);
	return glance;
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
	ARRAY_EACH(reason, plan->reasons)
		free(*reason);
	free(plan->reasons.items);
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
