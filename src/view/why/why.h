/* `weft why`: where the time of a slow call went. */
#pragma once

#include "view/why/suspects.h"

int why_write(struct buffer *out, struct reading *reading, const struct why_options *options,
	      struct error *error);
