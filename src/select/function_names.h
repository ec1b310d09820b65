/*
 * The one place that decides whether a pattern names a piece of code. Code answers to each symbol
 * at its address, demangled or not. A compiler's clone or piece also answers to its function's
 * name, and an implementation that the loader may choose answers to the name that it is chosen for.
 */
#pragma once

#include "base/nearest.h"
#include "event/catalog.h"
#include "select/name_pattern.h"
#include "symbol/demangle.h"

struct spelling {
	char *text;
	const char *symbol; /* that it spells */
	bool is_alias;	    /* that is not the function's own symbol */
	bool is_exact;	    /* only the very text names it, and no regex or glob */
};

/* Fill in the first three. The rest is worked out when it is first needed. */
struct function_names {
	const struct function *function;
	const char *module_path;
	enum name_style style; /* in which the user reads names */
	ARRAY(struct spelling) spellings;
	char *aliases;
	bool has_long_spellings;
};

/* Returns the first spelling that matches, or NULL. It lasts until the next call. A pattern for all
 * names gives an empty one. */
const struct spelling *function_names_match(struct function_names *names,
					    const struct name_pattern *pattern);
/* For what hides code. "^_" must not hide malloc because that is also __libc_malloc. */
const struct spelling *function_names_match_own(struct function_names *names,
						const struct name_pattern *pattern);
/* Offers its names, as they would be typed. */
void function_names_offer(struct function_names *names, struct nearest *nearest);
void function_names_free(struct function_names *names);

/* For a single question about a function of a recording. */
bool function_is_named(const struct catalog *catalog, const struct function *function,
		       const struct name_pattern *pattern);
/* Whether a call of this symbol goes on in another stack. */
bool symbol_switches_stack(const char *symbol);
