/* Finds the calls and spans that are worth explaining, in one pass. */
#pragma once

#include "query/name_groups.h"
#include "query/reading.h"

struct why_options {
	const char *name; /* or NULL for the worst outliers */
	size_t count;
	uint64_t at_ns;		/* or 0 */
	const struct map *tids; /* the threads to look in; or NULL */
	bool is_json;
	bool is_brief; /* after the first call, give only the cause */
};

struct instance {
	uint64_t start_ns, ns;
	const struct task_chunks *chunks;
	uint16_t depth;
	uint8_t closing; /* an enum step_kind */
	bool is_async;	 /* the thread is then the one that ended it */
};

struct suspect {
	const struct name_group *name;
	struct instance call, median; /* the second is within 3% of the median */
	uint64_t count;
	bool was_saved_for; /* by the flight recorder */
};

struct suspects {
	struct name_groups names;
	ARRAY(struct suspect) found; /* the worst first */
};

/* With no name, it finds each name's slowest call, and keeps more than the options ask for. */
int suspects_find(struct suspects *suspects, struct reading *reading,
		  const struct why_options *options, struct error *error);
void suspects_free(struct suspects *suspects);
