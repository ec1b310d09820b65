/* The tracepoints that the user chose, by name. All zeroes is none. */
#pragma once

#include "base/error.h"
#include "decode/tracepoint.h"

struct tracepoint_set {
	struct tracepoints formats;
	ARRAY(const struct tracepoint *) chosen;
	int root; /* of tracefs, once the formats have a parser */
};

/* Takes "SYSTEM:NAME", or a system. A part with a '*' that follows no dot is a glob in any case. */
int tracepoint_set_add(struct tracepoint_set *set, const char *pattern, bool is_glob,
		       struct error *error);
/* Whether this user can see a system of events with the pattern's first part as its name. */
bool tracepoint_set_has_system(struct tracepoint_set *set, const char *pattern);
void tracepoint_set_free(struct tracepoint_set *set);
