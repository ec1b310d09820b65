/*
 * A shared library that is loaded only when a view needs it. A macro lists its symbols, and these
 * two turn that list into a struct of pointers, typed by the library's header, and into the names.
 */
#pragma once

#include <stddef.h>

#include "base/error.h"

#define LIBRARY_MEMBER(name) __typeof__(name) *(name);
#define LIBRARY_NAME(name) #name,

struct library {
	const char *title;
	const char *package;	  /* Debian's */
	const char *const *files; /* the first that loads is used; both lists end with NULL */
	const char *const *symbols;
};

/* Fills in the struct of pointers. The library stays loaded, and its own plugins can use it. */
int library_load(const struct library *library, void *pointers, struct error *error);
