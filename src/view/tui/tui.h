/* The call graph, the report and the info of a recording, on a terminal and with uftrace's keys. */
#pragma once

#include "view/tui/screen.h"
#include "view/views.h"

struct tui_options {
	struct graph_options graph;
	struct report_options report;
	bool starts_at_report, has_color;
};

/* Returns when the user quits, with the screen left. */
int tui_run(struct screen *screen, struct reading *reading, const struct tui_options *options,
	    struct error *error);
