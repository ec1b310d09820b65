/* The structs that syscalls take, with the members that are worth a place on a line. */
#pragma once

#include "decode/argument_type.h"

/* It ends with a type that has no name. */
extern const struct argument_type struct_types[];
/* Those whose layout depends on the processor. */
extern const struct argument_type machine_types[];
