/* The names of perf events. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

/* Sets the type and the configs. Takes a plain name, rHEX, SYSTEM:TRACEPOINT or PMU/TERMS/. */
int perf_name_resolve(const char *name, struct perf_event_attr *attributes, struct error *error);
