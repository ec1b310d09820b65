/* What stands left of the bar in a replay. */
#pragma once

#include "base/duration.h"
#include "view/views.h"

#define NO_DURATION UINT64_MAX

struct replay_line {
	const struct task *task;
	const struct function *function; /* NULL for an event */
	uint64_t time_ns, duration_ns, delta_ns, elapsed_ns;
	bool has_color, is_backtrace;
	const char *task_name;
};

void replay_columns_titles(struct buffer *text, const struct column_list *fields,
			   const struct catalog *catalog, bool shows_source);

/* With no line, the columns are blank. */
void replay_columns_put(struct buffer *text, const struct column_list *fields,
			const struct catalog *catalog, const struct replay_line *line);
