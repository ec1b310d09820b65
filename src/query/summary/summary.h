/*
 * What report, graph and why need to know of some tracks. It goes by ids and not by names, and is
 * free of the time model. So a recording can store it, and two of them add up.
 */
#pragma once

#include "base/histogram.h"
#include "query/durations.h"
#include "query/sample_sum.h"

/* What is worked out, or stored. */
enum summary_topic {
	TOPIC_SUMS = 1,
	TOPIC_PATHS = 2, /* the samples and the waits, and the nodes that they fell in */
	TOPIC_TREE = 4,	 /* every node */
	TOPIC_SPREAD = 8,
	TOPIC_PERCENTILES = 16,
	TOPIC_SLOWEST = 32,
	TOPIC_MOMENTS = 64, /* it needs TOPIC_SPREAD */
	TOPICS_ALL = 127
};

enum {
	SLOWEST_KEPT = 10
};

/* A total counts only the outermost frame of a recursion. */
enum sum {
	SUM_CALLS,
	SUM_TOTAL_NS,
	SUM_SELF_NS,
	SUM_TOTAL_HOOKS,
	SUM_SELF_HOOKS,
	SUM_TOTAL_EVENTS,
	SUM_SELF_EVENTS,
	SUM_EVENT_NS, /* the part of the total that lay in syscalls and waits */
	SUM_NESTED,   /* frames that lay inside another of the same function */
	SUM_RESUMED,
	SUM_CARRIED, /* frames that came by fork, or were open at an attach */
	SUM_SUMMED,  /* syscalls that were only counted */
	SUM_SUMMED_NS,
	SUM_COUNT
};

/* Of one function, or one schema. */
struct figures {
	uint32_t id;   /* functions first, then schemas */
	uint32_t open; /* how many of its frames are on the stack that is being summed */
	struct short_leaves *leaves; /* that summing.c has not yet added to the rest; or NULL */
	uint64_t sums[SUM_COUNT];
	/* These five are of single calls, less the cost of their hooks. */
	struct spread total, self;
	struct moments total_moments, self_moments;
	struct histogram totals;
	/* These are of the calls as they were recorded. */
	uint64_t floor_ns; /* a shorter one is not among the slowest */
	struct durations durations;
	ARRAY(struct instance) slowest; /* none lies inside another */
};

/* One path of calls. Node 0 is the root, so 0 also means none. */
struct path_node {
	uint32_t id; /* under the root, it may be summary_id_count() plus the number of a program */
	uint32_t parent;
	uint32_t latest_child, successor; /* guesses at what is entered next */
	uint64_t calls, total_ns, first_ns;
	uint64_t remainder_ns; /* of the total: what filled no whole sample of a flame graph */
	uint64_t waited_ns, preempted_ns; /* while it was the innermost; the first is for weft */
};

struct summary {
	const struct catalog *catalog;
	struct figures **by_id;
	ARRAY(struct figures *) figures;
	ARRAY(struct path_node) nodes; /* a parent comes before its children */
	struct map nodes_by_key, samples_by_key;
	ARRAY(struct sample_sum *) samples; /* in the order in which they first came */
	struct buffer seams;		    /* see summing.h */
	size_t program_count;		    /* if its paths start with their program; or 0 */
	uint32_t decoding_root;		    /* the node under which decoded paths go */
};

void summary_init(struct summary *summary, const struct catalog *catalog);
/* Forgets the sums, the paths and the seams. The figures of single calls stay. */
void summary_clear_sums(struct summary *summary);
void summary_free(struct summary *summary);

/* These two add what is missing. */
struct figures *summary_add_figures(struct summary *summary, uint32_t id);
uint32_t summary_child(struct summary *summary, uint32_t parent, uint32_t id);
/* It copies the stack. */
void summary_add_sample(struct summary *summary, const struct sample_sum *sample);

/* The ids from the outermost frame to the node, each put through `map`. Returns how many. */
size_t summary_path(const struct summary *summary, uint32_t node, const uint32_t *map,
		    uint32_t path[STEP_DEPTH_LIMIT]);

void figures_offer_slow(struct figures *figures, struct instance call);

static inline struct figures *summary_figures(struct summary *summary, uint32_t id)
{
	return LIKELY(summary->by_id[id]) ? summary->by_id[id] : summary_add_figures(summary, id);
}

static inline size_t summary_id_count(const struct catalog *catalog)
{
	return catalog->functions.count + catalog->schemas.count;
}

static inline bool figures_have_frames(const struct figures *figures)
{
	return figures->sums[SUM_CALLS] || figures->sums[SUM_RESUMED] || figures->sums[SUM_CARRIED];
}
