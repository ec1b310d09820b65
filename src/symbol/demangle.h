/* Names as people read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum name_style {
	NAME_SIMPLE, /* no parameters, template arguments, hash or mark of a clone */
	NAME_FULL,
	NAME_MANGLED,
	NAME_GENERIC,  /* with template arguments, but no parameters */
	NAME_EXPANDED, /* the same, with std::string and the streams spelt out */
};

bool demangle_applies(const char *symbol);

/* A function that has no name becomes "module+0xADDRESS". The caller frees the result. */
char *demangle_function(const char *name, const char *module_path, uint64_t address,
			enum name_style style);
