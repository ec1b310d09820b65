/* One line on the terminal, for work that has taken more than a second. */
#pragma once

#include <stdint.h>

/* Work that goes over its input again counts on past the total. */
void progress_show(const char *action, const char *name, uint64_t done, uint64_t total);
/* Takes the line away, for other text to go there. */
void progress_clear(void);
/* The same, for good: results have begun to appear. */
void progress_end(void);
