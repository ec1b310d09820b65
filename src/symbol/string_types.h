/* The C++ types whose text can be read from a pointer and a length. */
#pragma once

#include <elfutils/libdw.h>

#include "event/call_value.h"

/* Returns false for any other type. The form is that of a value which is passed as this type. */
bool string_type_form(Dwarf_Die *type, enum string_form *form);
