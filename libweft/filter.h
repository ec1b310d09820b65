/* A log filter: "warn,db=debug,http/^get". It allocates nothing, so a signal handler may use it. */
#pragma once

#include <stdbool.h>

/* Returns what is wrong with it, or NULL. */
const char *log_filter_check(const char *filter);
/* Takes a filter that has been checked. */
bool log_filter_admits(const char *filter, int level, const char *target, const char *name);
