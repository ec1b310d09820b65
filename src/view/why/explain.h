/* Where one thread's time went. */
#pragma once

#include "view/why/explainer.h"
#include "view/why/explanation.h"
#include "view/why/stretches.h"

/* Stacks leave out the `depth` frames around the call. */
struct explanation *explain(const struct explainer *explainer, const struct task_chunks *chunks,
			    uint64_t from_ns, uint64_t to_ns, uint32_t depth);
/* Explains only some times, which need not be in order. */
struct explanation *explain_during(const struct explainer *explainer,
				   const struct task_chunks *chunks, struct stretches *stretches);
/* Explains only some times, and adds that to a portion of another explanation. */
void explain_into(struct explanation *into, size_t portion, const struct explainer *explainer,
		  const struct task_chunks *chunks, const struct stretches *stretches);
