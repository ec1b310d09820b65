/* Makes the plan of a file, by running the parts in survey.h over it. */
#pragma once

#include "source/calls/plan/plan.h"

struct plan *plan_create(const struct elf_file *file, const struct plan_request *request);
