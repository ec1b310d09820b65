/* Where a request's time went: to its own work, to the work for others, and to its upstreams. */
#pragma once

#include "view/why/explainer.h"
#include "view/why/explanation.h"

/* It is the request of that schema which ended on this thread. It goes on into `links` upstreams.
 */
struct explanation *explain_request(const struct explainer *explainer,
				    const struct task_chunks *chunks, const struct request *request,
				    unsigned links);
