/* The formats of `weft dump`. */
#pragma once

#include "query/reading.h"

struct flame_options {
	uint64_t sample_ns; /* 0 picks a power of ten that gives under a million samples */
};

/* `options` is the exporter's own struct, if it has one. */
void perfetto_export(struct reading *reading, const void *options);
void chrome_export(struct reading *reading, const void *options);
void flame_export(struct reading *reading, const void *options);
void svg_export(struct reading *reading, const void *options); /* it takes flame_options */
void json_export(struct reading *reading, const void *options);
void pprof_export(struct reading *reading, const void *options);
void graphviz_export(struct reading *reading, const void *options);
/* The flame graph as an element, which a page can hold too. */
void svg_put_flame(struct reading *reading, const struct flame_options *options);
/* The directory must be new, empty or a uftrace.data, which moves to its name with ".old". */
int uftrace_export(struct reading *reading, const char *directory, struct error *error);

struct clickhouse_options {
	const char *url, *database;
};

int clickhouse_export(struct reading *reading, const void *options, struct error *error);
