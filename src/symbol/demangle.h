/* Names as people read them. */
#pragma once

#include <stdint.h>

/*
 * A C++ or Rust name with no parameters, template arguments or hash. A function that has no name
 * becomes "module+0xADDRESS". The caller frees the result.
 */
char *demangle_function(const char *name, const char *module_path, uint64_t address);
