/* `weft why`: where the time of something slow went. */
#pragma once

#include "view/why/suspect.h"

int why_write(struct buffer *out, struct reading *reading, const struct why_options *options,
	      struct error *error);
