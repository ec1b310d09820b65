/* The types of common functions of libc and libstdc++, for when there is no debug information. */
#pragma once

#include "event/call_value.h"

/* Fills in an empty signature. Returns false if the symbol is not known. */
bool known_function_signature(const char *symbol, struct signature *signature);
