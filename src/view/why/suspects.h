/* Finds what is worth explaining. */
#pragma once

#include "view/why/suspect.h"

struct suspects {
	ARRAY(struct suspect) found; /* the worst first */
};

/* The slowest of the name in the options, as many as those ask for. */
int suspects_find_named(struct suspects *suspects, struct reading *reading,
			const struct name_groups *names, const struct why_options *options,
			struct error *error);
/* These two find the worst of any name, and more than the options ask for. They may find none. */
void suspects_find_requests(struct suspects *suspects, struct reading *reading,
			    const struct name_groups *names, const struct why_options *options);
void suspects_find_calls(struct suspects *suspects, struct reading *reading,
			 const struct name_groups *names, const struct why_options *options);
/* By how much a call held the program up: beyond its median, or in itself. It may be 0. */
uint64_t suspect_excess_ns(const struct suspect *suspect);
