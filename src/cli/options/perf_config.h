/* The trace.* settings of perf's configuration files. */
#pragma once

#include "view/trace/trace.h"

struct perf_config {
	struct trace_layout layout;
	bool skips_children, prints_tracepoints;
	char *events; /* or NULL; the caller frees it */
};

/* Reads $PERF_CONFIG, or else /etc/perfconfig and ~/.perfconfig. */
int perf_config_read(struct perf_config *config, struct error *error);
