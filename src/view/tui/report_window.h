/* The report, sorted by any of its columns. */
#pragma once

#include "view/calls/report_columns.h"
#include "view/tui/window.h"

struct report_window {
	struct window window;
	/* Set the next three before it is opened. */
	struct report_options options;
	const struct labels *labels;
	bool has_color;
	struct report_table table;
};

void report_window_open(struct report_window *report, const struct screen *screen,
			struct reading *reading);
/* Returns false if it has no row with that name. */
bool report_window_go_to_name(struct report_window *report, uint32_t name);
void report_window_close(struct report_window *report);
