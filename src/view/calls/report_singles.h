/* The fields of a report that need a pass over every call: timestamps and CPUs. */
#pragma once

#include "view/calls/report_row.h"

/* The rows are by name group. It does nothing unless a field or a key needs it. */
void report_singles_add(struct report_row *rows, const struct name_groups *names,
			struct reading *reading, const struct report_options *options);
