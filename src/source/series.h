/* Writes the values of counters, each of which is a series of events. */
#pragma once

#include "pipeline/pipeline.h"

/* Set the first two, and leave the rest zero. */
struct series_writer {
	struct pipeline *pipeline;
	const char *source;
	struct map schemas;
};

/* The strings are as for COUNTER_SCOPE and the rest. */
struct series_owner {
	const char *scope;
	uint32_t tid; /* 0 for the host */
	const char *group;
	uint64_t instance;
};

struct series_point {
	const char *name, *unit, *kind;
	double value;
};

void series_put(struct series_writer *series, struct series_owner owner, uint64_t time_ns,
		struct series_point point);
void series_free(struct series_writer *series);
