/* One pass over a recording, for the calls, spans, syscalls or requests of some names. */
#pragma once

#include "view/why/durations.h"

/* Several names may share one. */
struct tally {
	struct durations durations;
	uint64_t floor_ns; /* only those that last this long are handed over */
	ARRAY(struct instance) kept;
};

struct search {
	struct reading *reading;
	const struct name_groups *names;
	const struct why_options *options;
	struct tally **tallies; /* by name; NULL for one that is not sought */
	/* Takes those that are in the time and the threads that the user chose. */
	void (*take)(const struct search *search, struct tally *tally, struct instance instance);
	void *context;
};

void search_run(const struct search *search);
enum suspect_kind search_kind_of(const struct name_group *group);
/* Marks the groups that a typed name stands for, which are all of one kind. The caller frees the
 * result. */
bool *search_find_named(const struct name_groups *names, const char *name);
/* For a name that nothing has. */
int search_tell_unknown(const struct reading *reading, const char *name, struct error *error);
void tally_destroy(struct tally *tally);
