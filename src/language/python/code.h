/* The name and the lines of a code object, from a struct python_description. */
#pragma once

#include "language/language.h"

#define PYTHON_PREFIX "py:"

bool python_read_code(struct cursor description, pid_t pid, struct language_code *code);
uint32_t python_line_at(const struct language_code *code, uint32_t position);
