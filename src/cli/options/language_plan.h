/* What `record` does with an interpreter: its language's calls, or its own. */
#pragma once

#include "cli/commands.h"

/* Call it once the rest of the plan is made. */
void language_plan_make(struct record_plan *plan, const struct arguments *arguments);
