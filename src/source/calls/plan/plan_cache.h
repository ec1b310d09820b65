/* Keeps the plans of large files between runs, since making one takes up to a second. */
#pragma once

#include "source/calls/plan/plan.h"

/* As plan_create(). It may be called on any thread. */
struct plan *plan_cache_get(const struct elf_file *file, const struct plan_request *request);
