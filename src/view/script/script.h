/* Calls a Python or Lua script for each step of a recording, as `uftrace script` does. */
#pragma once

#include "view/script/steps.h"

struct script_options {
	char *const *command; /* for the script's "cmds" */
	bool is_recording;    /* for its "record" */
	struct step_choice steps;
};

/* Reads the file, and starts no interpreter. Free the script even if this fails. */
int script_read(struct script *script, const char *path, struct error *error);
void script_free(struct script *script);

/* What follows the first "uftrace-option:" in a comment, for the caller to free; or NULL. */
char *script_recording_options(const struct script *script);

/* A process may call only one of these two, once. The first only compiles the script. */
int script_check(struct script *script, struct error *error);
int script_run(struct script *script, struct reading *reading, const struct script_options *options,
	       struct error *error);
