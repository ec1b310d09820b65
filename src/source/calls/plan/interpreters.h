/* Whether a module is only an interpreter, whose own functions tell its user nothing. */
#pragma once

#include "language/language.h"
#include "source/calls/plan/choice.h"

/* Whether none of the file's own functions is to be traced. */
bool interpreter_is_spared(const struct choice *choice, const struct language_runtime *runtime,
			   const struct elf_file *file, const char *path, bool is_executable);
