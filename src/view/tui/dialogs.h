/* Boxes and a prompt that take the keys until they are done. */
#pragma once

#include "base/buffer.h"
#include "view/calls/columns.h"
#include "view/tui/screen.h"

/* What lies under a dialog, and is drawn again before it. */
struct backdrop {
	struct screen *screen;
	void (*draw)(void *context);
	void *context;
};

void dialog_help(const struct backdrop *backdrop);

/* These two return false, and change nothing, if the user backs out. */
bool dialog_fields(const struct backdrop *backdrop, const char *const *names,
		   struct column_list *fields);
bool dialog_search(const struct backdrop *backdrop, struct buffer *wanted);
