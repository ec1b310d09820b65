/* What `weft info` prints, and what `weft report` prints under its table. */
#pragma once

#include "query/reading.h"
#include "view/tui/window.h"

struct info_window {
	struct window window;
	struct buffer text;
	ARRAY(const char *) lines; /* in the text */
};

int info_window_open(struct info_window *info, const struct screen *screen, struct reading *reading,
		     struct error *error);
void info_window_close(struct info_window *info);
