/* The names of a recording's functions as they are shown: demangled, escaped and made only once. */
#pragma once

#include "event/catalog.h"

struct label {
	char *text;
	size_t size;
};

struct labels {
	const struct catalog *catalog;
	struct label *functions;
};

/* With a directory, functions that have no name take the one that its files give them. */
void labels_init(struct labels *labels, struct catalog *catalog, const char *symbol_directory);
void labels_free(struct labels *labels);

/* The caller frees it. */
char *labels_describe(const struct catalog *catalog, const struct function *function);
const struct label *labels_make(const struct labels *labels, uint32_t function);

static inline const struct label *labels_function(const struct labels *labels, uint32_t function)
{
	return LIKELY(labels->functions[function].text) ? &labels->functions[function]
							: labels_make(labels, function);
}
