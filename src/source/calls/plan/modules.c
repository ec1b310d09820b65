#include "source/calls/plan/modules.h"

#include <errno.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/text.h"
#include "source/calls/plan/interpreters.h"
#include "source/calls/plan/plan_cache.h"

#define DELETED " (deleted)"

static void note_export(void *context, const struct elf_symbol *symbol)
{
	struct known_module *module = context;

	if (symbol->is_defined && symbol->rank && !symbol->is_object)
		ARRAY_PUSH(module->exports, plan_name_key(symbol->name));
}

static void read_symbols(const struct library *library, struct known_module *module,
			 const struct elf_file *file)
{
	if (!module->is_executable && !library->choice->skips_imports)
		elf_file_each_symbol(file, note_export, module);
	if (!choice_wants_values(library->choice))
		return;
	symbol_table_add_elf(&module->symbols, file);
	symbol_table_add_variables(&module->symbols, file);
	symbol_table_sort(&module->symbols);
}

static void find_variables(struct library *library, struct known_module *module,
			   const struct elf_file *file, const char *root)
{
	if (!(module->variables = variables_find(library->choice, file)))
		return;

	struct debug_info *debug =
		debug_info_open(file, module->plan->path, root, library->symbol_directory);

	variables_describe(module->variables, library->choice, debug, library->pipeline);
	debug_info_close(debug);
}

/* Recognises a runtime. If the choice wants its language's calls, it finds the hooks for them. */
static void find_language(struct library *library, struct known_module *module,
			  const struct elf_file *file, const char *path)
{
	if (!language_may_be_in(path) || library->choice->heap)
		return;
	module->runtime = choice_wants_go(library->choice) ? language_recognise_any(file, path)
							   : language_recognise(file, path);

	const struct language *language = module->runtime.language;

	if (!language || !language->find_hooks || !choice_wants_language(library->choice, language))
		return;

	const char *refusal = language->find_hooks(file, &module->runtime, &module->hooks);

	if (refusal) {
		module->hooks.places.count = 0;
		library_tell_language_untraced(library, module, path, refusal);
	} else {
		library->language_module = module;
	}
}

struct caller_search {
	const struct library *library;
	bool is_found;
};

static void note_caller(void *context, const struct elf_import *import)
{
	struct caller_search *search = context;

	search->is_found |=
		map_get(&search->library->unseen_ends, plan_name_key(import->name)) != NULL;
}

static bool sees_ends_of_others(const struct library *library, const struct elf_file *file)
{
	struct caller_search search = { library };

	if (library->unseen_ends.count && !library->choice->estimates_returns)
		elf_file_each_import(file, note_caller, &search);
	return search.is_found && !plan_refuses_runtime(file, false);
}

/* Takes the descriptor. A file that is not ELF gets an entry with no plan. */
static struct known_module *read_module(struct library *library, pid_t pid, const char *mapped_path,
					int fd, bool is_executable)
{
	struct known_module *module = memory_zeroed(1, sizeof(*module));
	struct elf_file *file = NULL;
	char root[32];

	if (elf_file_open(fd, &file) < 0)
		return module;

	const size_t suffix = text_ends_with(mapped_path, DELETED) ? strlen(DELETED) : 0;
	char *path = string_format("%.*s", (int)(strlen(mapped_path) - suffix), mapped_path);
	const bool is_chosen =
		library->choice->nests_imports ||
		choice_wants_module(library->choice, path, elf_file_layout(file)->soname);

	module->is_executable = is_executable;
	module->first_pid = pid;
	find_language(library, module, file, path);

	const bool is_spared = interpreter_is_spared(library->choice, &module->runtime, file, path,
						     module->is_executable);
	const struct plan_request request = {
		.path = path,
		.root = root,
		.symbol_directory = library->symbol_directory,
		.starts_profiling = library->has_marked_program,
		.takes_values = choice_wants_values(library->choice),
		.takes_stacks = library->choice->heap,
		.is_executable = is_executable,
		.wants_probe = library->choice->probes.count ? choice_wants_probe : NULL,
		.context = library->choice,
		.wants_functions = is_chosen || sees_ends_of_others(library, file),
		.skips_functions = is_spared,
		.takes_go = is_executable && plan_go_layout(&module->runtime),
		.hooks = module->hooks.places.count ? &module->hooks : NULL,
	};

	snprintf(root, sizeof(root), "/proc/%d/root", pid);
	module->plan = plan_cache_get(file, &request);
	library->has_marked_program |= is_executable && module->plan->has_marks;
	if (module->plan->refusal &&
	    ((is_executable && !library->choice->heap) ||
	     (is_chosen && choice_reaches_module(library->choice, path, file))))
		library_tell_untraced(library, pid, path, module->plan->refusal);
	library->has_marks |= module->plan->has_marks;
	library->has_go |= module->plan->has_go;
	if (request.hooks && !module->plan->has_language_sites)
		library_tell_untraced(library, pid, path,
				      "there is no room for a patch in its evaluator");
	library_choose(library, module, file, root, is_spared);
	read_symbols(library, module, file);
	find_variables(library, module, file, root);
	if (library->choice->filters.given & RULE_CALL_SITE)
		module->call_sites = call_sites_create(file, path, root, library->symbol_directory);
	else
		elf_file_close(file);
	free(path);
	return module;
}

/* musl's loader may have no soname. */
static void note_loader(void *is_loader, const struct elf_symbol *symbol)
{
	*(bool *)is_loader |= symbol->is_defined && strcmp(symbol->name, "_dl_debug_addr") == 0;
}

/*
 * The kernel loads no interpreter for a static program, or for the loader when that is the command.
 * The program is then the file that has an interpreter and is no library.
 */
static bool is_program(pid_t pid, int fd, bool is_command)
{
	struct elf_file *file = NULL;

	if (fd < 0 || proc_auxiliary(pid, AT_BASE) || elf_file_open(dup(fd), &file) < 0)
		return is_command;

	const struct elf_layout *layout = elf_file_layout(file);
	bool is_library = layout->soname[0] || (!is_command && !layout->has_interpreter);

	if (!is_library && is_command)
		elf_file_each_symbol(file, note_loader, &is_library);
	elf_file_close(file);
	return !is_library;
}

/* A build may put a new program in the inode of an old one. */
uint64_t modules_file_key(const struct stat *file, bool is_executable)
{
	const uint64_t identity[] = { file->st_dev,
				      file->st_ino,
				      (uint64_t)file->st_size,
				      (uint64_t)file->st_mtim.tv_sec,
				      (uint64_t)file->st_mtim.tv_nsec,
				      is_executable };

	return XXH3_64bits(identity, sizeof(identity));
}

struct known_module *modules_find(struct library *library, pid_t pid, const struct mapping *mapping)
{
	const int fd = proc_open_mapped(pid, mapping);
	struct stat file = { 0 };
	char *executable = proc_executable(pid);
	const bool is_command = strcmp(executable, mapping->path) == 0,
		   is_executable = is_program(pid, fd, is_command);

	free(executable);
	if (fd < 0 || fstat(fd, &file) < 0) {
		if (fd != -ENOEXEC &&
		    (is_executable || choice_wants_module(library->choice, mapping->path, "")))
			library_tell_untraced(library, pid, mapping->path,
					      "its file cannot be read");
		return NULL;
	}

	const uint64_t key = modules_file_key(&file, is_executable);
	struct known_module *module = map_get(&library->modules, key);

	if (module)
		close(fd);
	else
		map_put(&library->modules, key,
			module = read_module(library, pid, mapping->path, fd, is_executable));
	if (!module->plan)
		return NULL;
	if (is_executable && !is_command && !library->has_program) {
		pipeline_property(library->pipeline, "process.path", "%s", module->plan->path);
		pipeline_property(library->pipeline, "process.build_id", "%s",
				  module->plan->build_id);
	}
	library->has_program |= is_executable;
	return module;
}

bool modules_bias(const struct known_module *module, const struct mapping *mapping, uint64_t *bias)
{
	const uint64_t within = module->plan->code_offset - mapping->offset;

	*bias = mapping->start + within - module->plan->code.start;
	return within < mapping->end - mapping->start;
}
