/* The page of `weft view`. `report --html` writes the same one, with some answers inside it. */
#pragma once

#include "base/buffer.h"

/* `answers` is JSON; or NULL for a page that asks its server. */
void page_write(struct buffer *out, const char *answers);
