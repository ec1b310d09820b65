/* `weft why --tail`: what makes the slowest 1% slower than the median ones. */
#pragma once

#include "view/why/explainer.h"
#include "view/why/suspect.h"

int tail_write(struct buffer *out, const struct explainer *explainer,
	       const struct why_options *options, struct error *error);
