/* What decides whether a sample of a CPU's timer is shown. */
#pragma once

#include "select/selector.h"

/* Its variables are `period`, and the count of each selector's events in that period. */
struct timer_condition {
	struct schema schema;
	struct expression *expression;
};

/* The timer is the last selector. Free the condition even if this fails. */
int timer_condition_compile(struct timer_condition *condition,
			    const struct selector_list *selectors, const char *text,
			    struct error *error);
void timer_condition_free(struct timer_condition *condition);
