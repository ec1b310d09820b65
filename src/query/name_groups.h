/* Numbers the distinct names of a recording's functions and events, for views that sum by name. */
#pragma once

#include "base/buffer.h"
#include "event/stack.h"
#include "event/step.h"
#include "query/labels.h"
#include "query/sample_sum.h"

/* What the figures of a name are, where they are not all as recorded. */
enum name_mark {
	MARK_SAMPLED = 1,   /* samples gave it time */
	MARK_ESTIMATED = 2, /* weft's cost or its untraced callees were taken out */
	MARK_SUMMED = 4,    /* some of these syscalls were only counted */
	MARK_PARTIAL = 8,   /* and some were not seen at all */
};

struct name_group {
	char *name;
	char *shown; /* the same, with its host in a merged recording, and with its marks */
	const struct function *function; /* the first with the name; NULL for an event */
	const struct host *host;	 /* or NULL */
	uint64_t dropped_ns;		 /* or 0 */
	unsigned marks;			 /* enum name_mark */
	bool is_preemption;
	bool is_import; /* some function with the name is */
};

struct name_groups {
	ARRAY(struct name_group) groups;
	uint32_t *by_id; /* functions first, then event schemas */
	size_t function_count;
	const struct catalog *catalog;
	const bool *hides_samples;
	bool has_calls; /* so its samples are no profile, and only the time model may count them */
};

void name_groups_init(struct name_groups *names, const struct labels *labels);
/* Gives each source line at which a function was sampled a group of its own. */
void name_groups_split_lines(struct name_groups *names);
void name_groups_mark(struct name_groups *names, uint32_t group, unsigned marks);
void name_groups_free(struct name_groups *names);

/* Marks the groups with a function that answers to the name. The caller frees the result. */
bool *name_groups_called(const struct name_groups *names, const char *name);

/* " [FILE:LINE]", or nothing if that is not known. */
void name_group_put_source(struct buffer *out, const struct name_group *group,
			   const struct labels *labels, bool has_color);

/* The groups of the frames, innermost first. Returns their count; 0 unless they are a profile's. */
size_t name_groups_of_sample(const struct name_groups *names, const struct sample_sum *sample,
			     uint32_t groups[STACK_FRAME_LIMIT]);
