/* The tracepoints that the user chose, by name. All zeroes is none. */
#pragma once

#include "base/error.h"
#include "decode/tracepoint.h"

struct probe {
	size_t index; /* among those chosen */
	char *place;  /* a file, or a function of the kernel; NULL for an address */
	uint64_t offset;
	bool is_of_user, is_return, is_of_glob;
};

struct tracepoint_set {
	struct tracepoints formats;
	ARRAY(const struct tracepoint *) chosen;
	ARRAY(struct probe) probes;
	int root; /* of tracefs; or 0 */
};

/* Gives the formats their parser. */
void tracepoint_set_prepare(struct tracepoint_set *set);
/* Takes "SYSTEM:NAME", or a system. A part with a '*' that follows no dot is a glob in any case. */
int tracepoint_set_add(struct tracepoint_set *set, const char *pattern, bool is_glob,
		       struct error *error);
/* Whether this user can see a system of events with the pattern's first part as its name. */
bool tracepoint_set_has_system(struct tracepoint_set *set, const char *pattern);
void tracepoint_set_free(struct tracepoint_set *set);
