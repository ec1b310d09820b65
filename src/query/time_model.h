/*
 * Estimates the times of the untraced program, from its calls and its samples.
 *
 * Calls say exactly how long each traced frame was the innermost. Three things share that time: the
 * function itself, the untraced functions that it called, and weft's hooks. The samples that fall
 * in it say in what proportion. Where they are too few, the hooks are counted at their measured
 * cost.
 */
#pragma once

#include "query/name_groups.h"

/* All zeroes leaves the times as they were recorded. */
struct time_model {
	bool is_on;
	double hook_ns;	     /* of an entry or a return */
	bool takes_samples;  /* to measure weft */
	bool names_samples;  /* so untraced functions get their time too */
	bool knows_waits;    /* so the time of a frame, less its events, was all spent on a CPU */
	const char *missing; /* why there are no samples, where that matters; or NULL */
	uint64_t off_ns;     /* for which tracing was switched off; it changes no time */
};

/* What fell in some time on a CPU. */
struct time_evidence {
	uint64_t hooks, events;
	uint64_t samples, weft_samples, untraced_samples;
	uint64_t sampled_ns;
};

struct time_split {
	uint64_t weft_ns;
	double sample_ns; /* that each untraced sample stands for */
};

struct placed_sample {
	uint32_t groups[STACK_FRAME_LIMIT]; /* innermost first */
	size_t count;
	size_t untraced;	   /* how many of them lie inside the innermost traced frame */
	uint32_t leaf;		   /* the innermost function */
	uint64_t times, weight_ns; /* how many samples are alike, and the sum of their weights */
	bool is_of_weft;
};

enum {
	/* Fewer untraced samples than this in a whole view are only noise. */
	LEAST_UNTRACED_SAMPLES = 10
};

/* A traced function gets a few samples just outside its calls, as in its first instructions. */
#define STRAY_NS 2500000

/* `is_filtered` says that the reader hides some of the calls under those that it shows. */
struct time_model time_model_of(const struct catalog *catalog, uint32_t hidden_classes,
				bool is_filtered);
/* A notice, if the recording lacks samples that the times need, or tracing was off for a time. */
void time_model_tell_missing(const struct time_model *model);

/*
 * Takes the groups of the frames that are open, outermost first. Returns false unless the model
 * takes the samples.
 */
bool time_model_place(const struct time_model *model, const struct name_groups *names,
		      const struct sample_sum *sum, const uint32_t *open, size_t depth,
		      struct placed_sample *sample);
void time_evidence_add(struct time_evidence *evidence, const struct placed_sample *sample);

/* Of the time that the evidence is for. UINT64_MAX is the time outside any traced frame. */
struct time_split time_model_split(const struct time_model *model, uint64_t raw_ns,
				   const struct time_evidence *evidence);
/* What is left for the function itself. */
uint64_t time_split_rest_ns(struct time_split split, uint64_t raw_ns,
			    const struct time_evidence *evidence);

/* The enum name_mark for a name whose time has changed by so much, and gained so much by samples.
 */
unsigned time_model_marks(uint64_t raw_total_ns, uint64_t change_ns, uint64_t sampled_ns);

/* Whether it is a wait for the recorder, which the model takes out of the times. */
static inline bool event_is_wait_for_recorder(const struct event *event)
{
	return event->schema->class == EVENT_SCHED &&
	       (event->flags & (EVENT_UNSTARTED | EVENT_FOR_WEFT));
}

/* The longer a thread computes, the longer it is pre-empted. This is weft's part of that time. */
static inline uint64_t time_split_stretch_ns(struct time_split split, uint64_t raw_ns,
					     uint64_t preempted_ns)
{
	return raw_ns ? (uint64_t)((double)preempted_ns * (double)split.weft_ns / (double)raw_ns)
		      : 0;
}

static inline uint64_t difference_ns(uint64_t one_ns, uint64_t other_ns)
{
	return MAX(one_ns, other_ns) - MIN(one_ns, other_ns);
}
