/*
 * The critical path of a run: the chain of threads that its end had to wait for. It is found
 * backwards, by going at each wait to the thread that ended it, and at a thread's start to its
 * creator.
 */
#pragma once

#include "view/why/explainer.h"
#include "view/why/explanation.h"

/* Its portions are the processes on the path. */
struct explanation *explain_critical_path(const struct explainer *explainer,
					  const struct task_chunks *last, uint64_t from_ns,
					  uint64_t to_ns);
/* Whether most of the path lies in other programs, which the thread has started. */
bool critical_path_is_of_programs(const struct explainer *explainer, const struct task_chunks *last,
				  uint64_t from_ns, uint64_t to_ns);
