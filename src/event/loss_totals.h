/* Sums loss events by what was lost and why. All zeroes is empty. */
#pragma once

#include "base/memory.h"
#include "event/event.h"

struct loss_total {
	char *text; /* such as "calls (the ring was full)" */
	uint64_t count;
};

struct loss_totals {
	ARRAY(struct loss_total) totals;
};

/* Ignores an event that is not a loss. */
void loss_totals_add(struct loss_totals *losses, const struct event *event);

/* One notice for each total. */
void loss_totals_warn(const struct loss_totals *losses);
void loss_totals_free(struct loss_totals *losses);

/* "12 calls (...)" or "1 call (...)", for the caller to free. A count of 0 is left out. */
char *loss_with_count(const char *text, uint64_t count);

/* "calls (the ring was full)", escaped, for the caller to free. */
char *loss_describe(const struct event *event);
