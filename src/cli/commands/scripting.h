/* What -S means to `script`, `record` and `live`. */
#pragma once

#include "cli/commands.h"
#include "view/script/script.h"

/* The command that runs it. */
enum script_occasion {
	OCCASION_SCRIPT,
	OCCASION_RECORD,
	OCCASION_LIVE
};

/*
 * Reads the script of -S. Before a recording, it also takes the script's own options, and checks
 * that the script compiles. Free the script even if this fails.
 */
int scripting_prepare(struct invocation *invocation, struct script *script, bool will_record);

/* With no path, the recording is that of -d or the default. */
int scripting_run(struct invocation *invocation, struct script *script, const char *path,
		  enum script_occasion occasion);
