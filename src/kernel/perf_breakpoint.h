/* Hardware breakpoints, as perf names them. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

#define PERF_BREAKPOINT_PREFIX "mem:"

/* Takes mem:ADDRESS[/BYTES][:r|w|rw|x]. The default is a read or a write of four bytes. */
int perf_breakpoint_parse(const char *name, struct perf_event_attr *attributes,
			  struct error *error);
