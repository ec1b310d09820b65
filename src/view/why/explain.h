#pragma once

#include "view/why/explainer.h"
#include "view/why/explanation.h"

/* Stacks leave out the `depth` frames around the call. */
struct explanation *explain(const struct explainer *explainer, const struct task_chunks *chunks,
			    uint64_t from_ns, uint64_t to_ns, uint32_t depth);
