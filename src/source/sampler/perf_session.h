/* The state that is needed to read perf's records, from a file or from the kernel. */
#pragma once

#include <linux/perf_event.h>

#include "decode/tracepoint.h"
#include "symbol/address_space.h"

enum perf_role {
	ROLE_BY_TYPE, /* a tracepoint or a fault is shown as such */
	ROLE_SAMPLE,
	ROLE_OFF_CPU, /* a sample of a context switch, which stands for the wait that follows */
	ROLE_SINGLE,  /* see singles.h */
};

struct perf_kind {
	struct perf_event_attr attributes;
	char *name; /* or NULL */
	enum perf_role role;
	const struct schema *schema; /* made when first needed */
};

struct perf_session {
	ARRAY(struct perf_kind *) kinds;
	struct map kinds_by_id;
	struct tracepoints formats;
	struct symbol_options space_options;
	bool is_foreign; /* its registers are those of another architecture */
	bool is_damaged;
};

static inline void perf_session_free(struct perf_session *session)
{
	ARRAY_EACH(kind, session->kinds) {
		free((*kind)->name);
		free(*kind);
	}
	free(session->kinds.items);
	map_free(&session->kinds_by_id, NULL);
	if (session->formats.parser)
		tracepoints_free(&session->formats);
}
