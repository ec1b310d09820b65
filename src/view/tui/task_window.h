/* A menu of the graphs, of each program, process and thread, and of the other windows. */
#pragma once

#include "view/tui/graph_model.h"
#include "view/tui/window.h"

struct task_choice {
	char *text;
	int key; /* that it stands for */
	/* A graph is of some tasks, or else of a root in the graph of all. */
	struct task_chunks *tasks;
	size_t task_count;
	uint32_t root;
};

struct task_window {
	struct window window;
	struct task_chunks *tasks;	   /* by process */
	ARRAY(struct task_choice) choices; /* the roots come first, in their order */
	const struct task_choice *chosen;  /* the graph that is shown */
};

void task_window_open(struct task_window *menu, const struct screen *screen,
		      const struct reading *reading, const struct graph_model *all);
void task_window_close(struct task_window *menu);
