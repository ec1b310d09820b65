/* The formats of `weft dump`. */
#pragma once

#include "export/formats.h"
#include "query/reading.h"

struct flame_options {
	uint64_t sample_ns; /* 0 picks a power of ten that gives under a million samples */
};

#define DECLARE_FORMAT(name, ...) void name##_export(struct reading *reading, const void *options);
FORMATS(DECLARE_FORMAT)

/* The flame graph as an element, which a page can hold too. */
void svg_put_flame(struct reading *reading, const struct flame_options *options);
/* The directory must be new, empty or a uftrace.data, which moves to its name with ".old". */
int uftrace_export(struct reading *reading, const char *directory, struct error *error);

struct clickhouse_options {
	const char *url, *database;
};

int clickhouse_export(struct reading *reading, const void *options, struct error *error);
