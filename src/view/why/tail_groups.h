/* Chooses the instances that stand for the slowest 1% of a name, and for its median ones. */
#pragma once

#include "view/why/search.h"

/* Each of them stands for an equal part of the group's time, so a long one may be there twice. */
struct tail_group {
	ARRAY(struct instance) chosen; /* the longest first */
	uint64_t count, mean_ns;
};

struct tail_groups {
	struct tail_group slowest, median;
	uint64_t count; /* of all */
};

/* The search needs no tallies and no taker. `is_sought` is by name. Free each group's instances. */
struct tail_groups tail_groups_find(struct search search, const bool *is_sought);
