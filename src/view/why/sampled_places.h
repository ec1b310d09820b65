/* Where in each native function the samples of some time fell, to find its busiest line. */
#pragma once

#include "query/name_groups.h"
#include "view/why/source_lines.h"

/* All zeroes is ready. */
struct sampled_places {
	struct map counts;
};

void sampled_places_add(struct sampled_places *places, const struct catalog *catalog,
			const struct event *sample);
void sampled_places_join(struct sampled_places *into, const struct sampled_places *from);
/* For a function of that name. The file is NULL if too few samples have a line. */
struct source_line sampled_places_busiest(const struct sampled_places *places,
					  struct source_lines *lines,
					  const struct name_groups *names, uint32_t function);
void sampled_places_free(struct sampled_places *places);
