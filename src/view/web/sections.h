/* The parts of the page that `weft report --html` writes. */
#pragma once

#include "base/color.h"
#include "query/reading.h"

void page_put_functions(struct reading *reading);
/* Writes nothing if the recording has no counters. */
void page_put_counters(struct reading *reading);

/* For text that is already escaped for a terminal. It must not go in an attribute. */
static inline void page_put_text(struct buffer *out, const char *text)
{
	color_to_html(out, (const uint8_t *)text, strlen(text));
}
