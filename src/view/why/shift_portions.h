/* Turns the shifts of a server's threads into portions: one for each of the main names. */
#pragma once

#include "view/why/explanation.h"
#include "view/why/service.h"

/* The focus's shifts are its own. The others' portions are of the given kind. */
void shift_portions_add(struct explanation *explanation, const struct service *service,
			const struct task_chunks *chunks, const struct shift *shifts, size_t count,
			enum portion_kind kind);
/* Returns what the evidence of a request's own work must have in `portion`. */
size_t shift_portions_own(struct explanation *explanation);
/* For a thread that may be a server's: it says which requests the thread worked for. */
struct explanation *explain_thread(const struct explainer *explainer,
				   const struct task_chunks *chunks, uint64_t from_ns,
				   uint64_t to_ns);
