#include "source/calls/library.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/text.h"
#include "event/clock.h"

#define DELETED " (deleted)"

static uint32_t store_id_of(struct library *library, struct known_module *module)
{
	if (!module->store_id)
		module->store_id = store_writer_module(
			library->writer,
			&(struct module){ module->plan->path, module->plan->build_id });
	return module->store_id;
}

uint32_t library_name_callee(struct library *library, struct callee *callee)
{
	if (!callee->store_id)
		callee->store_id = store_writer_function(
			library->writer,
			&(struct function){
				.name = callee->name,
				.address = callee->address,
				.size = callee->size,
				.module = store_id_of(library, callee->module),
				.flags = callee->traits & TRAIT_IMPORT ? FUNCTION_IMPORT : 0,
			});
	return callee->store_id;
}

void library_skip(struct library *library, struct known_module *module,
		  const struct planned_function *function, const char *reason)
{
	const struct patch_skip skip = { { function->name, function->address,
					   store_id_of(library, module), 0, function->size },
					 reason };

	/* Once, though it may be skipped in every process. */
	if (map_get(&library->skipped, (uintptr_t)function))
		return;
	map_put(&library->skipped, (uintptr_t)function, module);
	store_writer_skip(library->writer, &skip);
}

static uint32_t add_callee(struct library *library, struct callee callee)
{
	if (!library->callees.count)
		ARRAY_PUSH(library->callees, (struct callee){ 0 });
	if (library->callees.count >= RT_FUNCTION_MASK)
		return 0;
	ARRAY_PUSH(library->callees, callee);
	callee.module->callee_count++;
	return (uint32_t)library->callees.count - 1;
}

/* Sets the callee's rules, and returns whether it must be patched for them. */
static bool mark(struct library *library, struct callee *callee)
{
	callee->marks =
		choice_marks(library->choice, callee->module->plan, callee->name, callee->address);
	return callee->marks != RULE_HIDE || (callee->traits & ~TRAIT_IMPORT);
}

static void choose_functions(struct library *library, struct known_module *module,
			     struct patch_tally *tally)
{
	const struct plan *plan = module->plan;

	module->function_callees = memory_zeroed(plan->functions.count, sizeof(uint32_t));
	for (size_t i = 0; i < plan->functions.count; i++) {
		const struct planned_function *function = &plan->functions.items[i];
		struct callee callee = {
			0,	function->traits, function->name, function->address,
			module, function->size
		};

		tally->functions += !function->is_fragment;
		if (function->is_fragment ||
		    !choice_wants_function(library->choice, plan, module->is_executable,
					   function) ||
		    !mark(library, &callee))
			continue;
		tally->selected++;
		module->function_callees[i] = function->refusal ? 0 : add_callee(library, callee);
		if (!module->function_callees[i])
			library_skip(library, module, function,
				     function->refusal ? function->refusal
						       : "there are too many functions");
	}
}

static void choose_imports(struct library *library, struct known_module *module,
			   struct patch_tally *tally)
{
	const struct plan *plan = module->plan;

	module->import_callees = memory_zeroed(plan->imports.count, sizeof(uint32_t));
	for (size_t i = 0; i < plan->imports.count && module->is_executable; i++) {
		const struct planned_import *import = &plan->imports.items[i];
		struct callee callee = { 0, import->traits, import->name, import->slot, module };

		/* A traced function may jump to it, and bring a thunk, even if it is not traced
		 * itself. */
		if (import->is_called && import->traits == TRAIT_IMPORT)
			map_put(&library->imported, plan_name_key(import->name), module);
		if (import->is_called &&
		    (!library->choice->skips_imports || (import->traits & TRAIT_SWITCHES_STACK)) &&
		    mark(library, &callee))
			module->import_callees[i] = add_callee(library, callee);
		tally->imports += module->import_callees[i] != 0;
	}
}

static void choose(struct library *library, struct known_module *module)
{
	struct patch_tally tally = { 0 };

	choose_functions(library, module, &tally);
	choose_imports(library, module, &tally);
	if (tally.selected || tally.imports) {
		tally.module = store_id_of(library, module);
		store_writer_tally(library->writer, &tally);
	}
}

void library_tell_untraced(struct library *library, pid_t pid, const char *path, const char *reason)
{
	char *what = string_format("the calls of %s", path);
	const struct event loss = event_loss((uint32_t)pid, clock_now_ns(), 0, 0, what, reason);

	store_writer_event(library->writer, &loss);
	free(what);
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
	const struct plan_request request = {
		.path = path,
		.root = root,
		.symbol_directory = library->symbol_directory,
		.imported = &library->imported,
		.is_executable = is_executable,
		.wants_functions =
			choice_wants_module(library->choice, path, elf_file_layout(file)->soname),
	};

	snprintf(root, sizeof(root), "/proc/%d/root", pid);
	module->is_executable = is_executable;
	module->imported_count = library->imported.count;
	module->plan = plan_create(file, &request);
	if (module->plan->refusal && (is_executable || request.wants_functions))
		library_tell_untraced(library, pid, path, module->plan->refusal);
	choose(library, module);
	elf_file_close(file);
	free(path);
	return module;
}

struct known_module *library_find(struct library *library, pid_t pid, const struct mapping *mapping)
{
	const int fd = proc_open_mapped(pid, mapping);
	struct stat file = { 0 };
	char *executable = proc_executable(pid);
	const bool is_executable = strcmp(executable, mapping->path) == 0;

	free(executable);
	if (fd < 0 || fstat(fd, &file) < 0) {
		if (fd != -ENOEXEC &&
		    (is_executable || choice_wants_module(library->choice, mapping->path, "")))
			library_tell_untraced(library, pid, mapping->path,
					      "its file cannot be read");
		return NULL;
	}

	/* A build may put a new program in the inode of an old one. */
	const uint64_t identity[] = { file.st_dev,
				      file.st_ino,
				      (uint64_t)file.st_size,
				      (uint64_t)file.st_mtim.tv_sec,
				      (uint64_t)file.st_mtim.tv_nsec,
				      is_executable };
	uint64_t key = XXH3_64bits(identity, sizeof(identity));
	struct known_module *module = map_get(&library->modules, key);

	/* A program that came later may call other functions of this library. */
	if (module && module->plan && !module->plan->functions.count && !module->plan->is_libc &&
	    module->imported_count != library->imported.count)
		module = map_get(&library->modules, key += library->imported.count);
	if (module)
		close(fd);
	else
		map_put(&library->modules, key,
			module = read_module(library, pid, mapping->path, fd, is_executable));
	return module->plan ? module : NULL;
}

bool library_bias(const struct known_module *module, const struct mapping *mapping, uint64_t *bias)
{
	const uint64_t within = module->plan->code_offset - mapping->offset;

	*bias = mapping->start + within - module->plan->code.start;
	return within < mapping->end - mapping->start;
}

static void free_module(void *pointer)
{
	struct known_module *module = pointer;

	plan_destroy(module->plan);
	free(module->function_callees);
	free(module->import_callees);
	free(module);
}

void library_free(struct library *library)
{
	map_free(&library->modules, free_module);
	map_free(&library->skipped, NULL);
	map_free(&library->imported, NULL);
	free(library->callees.items);
}
