/* One pass over a recording, for the calls, spans, syscalls or requests of some names. */
#pragma once

#include "view/why/suspect.h"

/* Several names may share one. */
struct tally {
	struct durations durations;
	uint64_t floor_ns; /* only those that last this long are handed over */
	ARRAY(struct instance) kept;
	bool needs_scan; /* since the summary cannot answer for it */
};

struct search {
	struct reading *reading;
	const struct name_groups *names;
	const struct why_options *options;
	struct tally **tallies; /* by name; NULL for one that is not sought */
	/* Takes those that are in the time and the threads that the user chose. */
	void (*take)(const struct search *search, struct tally *tally, struct instance instance);
	void *context;
	const char *program;	/* whose requests to count; or NULL for all */
	size_t slowest;		/* if not 0, only so many of each name need be taken */
	const bool *has_enough; /* once it is true, the search may stop; or NULL */
};

void search_run(const struct search *search);
/*
 * A proxy's requests have the same names as its upstream's, so each program's are judged apart.
 * Returns the first program with requests whose name sorts after `previous`; or NULL.
 */
const char *search_next_server(const struct reading *reading, const char *previous);
const char *search_program_of(const struct reading *reading, const struct task_chunks *chunks);
enum suspect_kind search_kind_of(const struct name_group *group);
/* Marks the groups that a typed name stands for, which are all of one kind. The caller frees the
 * result. */
bool *search_find_named(const struct name_groups *names, const char *name);
/* Of the groups that are marked; SUSPECT_KINDS if none is. */
enum suspect_kind search_kind_among(const struct name_groups *names, const bool *is_marked);
/* For a name that nothing has. */
int search_tell_unknown(const struct reading *reading, const char *name, struct error *error);
void tally_destroy(struct tally *tally);
