#include "source/calls/plan/interpreters.h"

#include "base/file.h"

static void note_import(void *is_found, const struct elf_import *import)
{
	*(bool *)is_found |= language_owns_symbol(import->name);
}

/* An interpreter that is a shared library has a small program to start it. */
bool interpreter_is_spared(const struct choice *choice, const struct language_runtime *runtime,
			   const struct elf_file *file, const char *path, bool is_executable)
{
	bool is_interpreter = runtime->is_alone && runtime->is_known;

	if (!choice->spares_interpreters ||
	    choice_has_rule_for(choice, path, elf_file_layout(file)->soname, is_executable))
		return false;
	if (!runtime->language && is_executable && language_named_in(path_base(path)))
		elf_file_each_import(file, note_import, &is_interpreter);
	return is_interpreter;
}
