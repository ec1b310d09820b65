/* Every option, with the commands that take it. */
#pragma once

#include "cli/options/options.h"

enum {
	RECORDERS = FOR_RECORD | FOR_LIVE,
	TIMELINES = FOR_LIVE | FOR_REPLAY | FOR_REPORT | FOR_GRAPH | FOR_DUMP,
	REPLAYS = FOR_LIVE | FOR_REPLAY,
	EVERY_FILE = RECORDERS | TIMELINES | FOR_INFO | FOR_WHY | FOR_SQL,
	SAMPLERS = FOR_PROFILE | FOR_STAT,
	ANALYSERS = FOR_TOP | FOR_KMEMLEAK | FOR_NUM_DIST | FOR_MULTI_TRACE,
	PERF_LIKE = SAMPLERS | FOR_TRACE | ANALYSERS,
	WATCHERS = PERF_LIKE | FOR_COLLECT,
	FILE_MAKERS = FOR_RECORD | FOR_PROFILE | FOR_TRACE | FOR_COLLECT,
	EVERY = EVERY_FILE | FOR_DOCTOR | FOR_LIST | FOR_RECV | FOR_MERGE | WATCHERS,
};

struct option {
	const char *name;
	char letter;
	unsigned commands;
	const char *value; /* in brackets, it is optional and one of those words, or else follows an
			      = */
	const char *help;
};

extern const struct option options[OPTION_COUNT];

/* Whether "-x" or "--name" is one that uftrace has and weft lacks. */
bool option_is_unsupported(const char *typed);
