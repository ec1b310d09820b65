/* The names of a recording's functions as they are shown: demangled, escaped and made only once. */
#pragma once

#include "base/buffer.h"
#include "event/catalog.h"
#include "symbol/demangle.h"

struct label {
	char *text;
	size_t size;
	bool has_parameters;
	char *library; /* "@" and where a call into one leads; or empty */
	char *source;  /* "FILE:LINE"; or empty */
};

struct labels {
	const struct catalog *catalog;
	struct label *functions;
	enum name_style style;
	bool *hides_samples; /* by schema: views that sum stacks leave it out */
};

/* With a directory, functions that have no name take the one that its files give them. */
void labels_init(struct labels *labels, struct catalog *catalog, const char *symbol_directory,
		 enum name_style style);
void labels_free(struct labels *labels);

/* The caller frees these three. The first adds the task's host, in a merged recording. */
char *labels_with_host(const struct catalog *catalog, const char *name, uint32_t tid);
char *labels_program(const struct labels *labels);
char *labels_describe(const struct labels *labels, const struct function *function);
/* "leaf < caller < main" */
void labels_put_stack(const struct labels *labels, const struct event *event, struct buffer *out);
const struct label *labels_make(const struct labels *labels, uint32_t function);

static inline const struct label *labels_function(const struct labels *labels, uint32_t function)
{
	return LIKELY(labels->functions[function].text) ? &labels->functions[function]
							: labels_make(labels, function);
}
