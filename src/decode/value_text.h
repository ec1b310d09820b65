/* The values of a call as people read them, in uftrace's notation. The result is safe to print. */
#pragma once

#include "event/call_value.h"

void value_text(struct buffer *out, const struct call_value *value, bool has_color);
/* With commas between them. Returns how many there were, leaving out any VALUE_CALLER. */
size_t values_text(struct buffer *out, struct cursor values, bool has_color);
