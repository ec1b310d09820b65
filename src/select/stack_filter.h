/* Applies the filters of functions to a sample's stack, in a recording that has no calls. */
#pragma once

#include "select/step_rules.h"

/* Puts the frames that are left in `kept`, innermost first. Returns whether there are any. */
bool stack_filter_apply(const struct step_rules *rules, const struct event *sample,
			struct buffer *kept);
