/* Finds where CPython's evaluator starts and ends each frame. */
#pragma once

#include "language/language.h"

const char *python_find_hooks(const struct elf_file *file, const struct language_runtime *runtime,
			      struct language_hooks *hooks);
