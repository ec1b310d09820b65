/* Something that `weft why` explains. */
#pragma once

#include "query/durations.h"
#include "query/name_groups.h"
#include "query/reading.h"

struct why_options {
	const char *name; /* or NULL for the worst */
	size_t count;
	uint64_t at_ns;		/* or 0 */
	const struct map *tids; /* the threads to look in; or NULL */
	bool is_json;
	bool has_text_too; /* as a member of the JSON */
	bool is_brief;	   /* after the first answer, give only the cause */
	bool is_tail, is_path;
};

enum suspect_kind {
	SUSPECT_CALL, /* or a span */
	SUSPECT_SYSCALL,
	SUSPECT_REQUEST,
	SUSPECT_THREAD,
	SUSPECT_RUN,
	SUSPECT_KINDS
};

static const char *const suspect_kind_names[SUSPECT_KINDS] = { "call", "syscall", "request",
							       "thread", "run" };

struct suspect {
	enum suspect_kind kind;
	const struct name_group *name; /* NULL for a thread or a run */
	struct instance call, median;  /* the second is within 3% of the median */
	uint64_t count, total_ns;      /* of the name; the second is as near */
	uint64_t stall_ns;  /* if it ran only a few times: how long it held the program up */
	bool was_saved_for; /* by the flight recorder */
};

static inline bool instances_overlap(const struct instance *a, const struct instance *b)
{
	return a->start_ns <= b->start_ns + b->ns && b->start_ns <= a->start_ns + a->ns;
}
