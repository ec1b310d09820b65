/* What recording cost the program, estimated from how much was recorded. */
#pragma once

#include "query/reading.h"

uint64_t overhead_of_calls_ns(const struct catalog *catalog, uint64_t calls);
/* Such as "1.2% of the CPU time (...)", for the caller to free. */
char *overhead_describe(const struct reading *reading);
