/* The types that signatures.txt gives to the arguments of syscalls. */
#pragma once

#include "decode/argument_type.h"

/* For a 32-bit program, a type with "32" after the name comes first. NULL if there is none. */
const struct argument_type *argument_type_find(const char *name, enum tasks_abi abi);
