/* What profile, stat and collect share: their targets, and a recording that holds one run. */
#pragma once

#include "cli/commands.h"
#include "session/watch.h"

/* Sets the program, the targets and the duration. */
int watched_parse(struct watch_options *options, struct trace_targets *targets,
		  const struct arguments *arguments, struct error *error);
int watched_begin_recording(struct watch_options *options, const char *path,
			    const struct arguments *arguments, struct error *error);
/* Takes and returns the result of the run. A run that did not start leaves no recording. */
int watched_end_recording(const struct watch_options *options, int result, struct error *error);
