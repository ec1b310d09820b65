/* `weft why`: where the time of a slow call went. */
#pragma once

#include "query/reading.h"

struct why_options {
	const char *name; /* or NULL for the worst outliers */
	size_t count;
	uint64_t at_ns;		/* or 0 */
	const struct map *tids; /* the threads to look in; or NULL */
	bool is_json;
	bool is_brief; /* after the first call, give only the cause */
};

int why_write(struct buffer *out, struct reading *reading, const struct why_options *options,
	      struct error *error);
