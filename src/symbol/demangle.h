/* Names as people read them. */
#pragma once

#include <stdint.h>

enum name_style {
	NAME_SIMPLE, /* no parameters, template arguments or hash */
	NAME_FULL,
	NAME_MANGLED,
};

/* A function that has no name becomes "module+0xADDRESS". The caller frees the result. */
char *demangle_function(const char *name, const char *module_path, uint64_t address,
			enum name_style style);
