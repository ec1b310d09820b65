/* A call graph that folds: the whole of it, or one function's with its backtraces. */
#pragma once

#include "view/tui/graph_model.h"
#include "view/tui/window.h"

/* What both graph windows show, and how. */
struct graph_setting {
	struct graph_model *model;
	const struct labels *labels;
	struct graph_options options;
	bool has_color;
};

struct graph_window {
	struct window window;
	const struct graph_setting *setting;
	char *title;		    /* of its first item */
	ARRAY(struct branch) items; /* a parent, and then all that lies under it */
};

/* Both replace what the window showed. */
void graph_window_open(struct graph_window *graph, const struct screen *screen,
		       const struct graph_setting *setting, uint32_t root);
void graph_window_open_function(struct graph_window *graph, const struct screen *screen,
				const struct graph_setting *setting, struct node_list calls);
void graph_window_close(struct graph_window *graph);
