#include "source/source.h"

/* Each name is that of a `const struct source_type NAME_source`, in the source's own file. */
#define SOURCES(row)                                                                               \
	row(tasks) row(ptraced) row(sampler) row(counting) row(collector) row(languages)           \
		row(escapes) row(ftrace) row(calls)

#define DECLARE(name) extern const struct source_type name##_source;
#define ADDRESS(name) &name##_source,

SOURCES(DECLARE)

const struct source_type *const source_types[] = { SOURCES(ADDRESS) NULL };
