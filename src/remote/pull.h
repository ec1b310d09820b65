/* pull=: takes the events that another weft pushes, and gives them to a pipeline on our own clock.
 */
#pragma once

#include "pipeline/pipeline.h"

struct pull_options {
	const char *target;
	const char *vm;	  /* or NULL */
	uint32_t id_base; /* keeps its tasks apart from ours */
	bool has_offset;  /* otherwise it is measured, or taken from the wall clocks */
	int64_t offset_ns;
};

struct pull;

/* The options' strings must last. Close it even if this fails. */
int pull_open(const struct pull_options *options, struct pipeline *pipeline, struct pull **pull,
	      struct error *error);
/* Takes what has come. Returns whether anything had. */
bool pull_step(struct pull *pull);
/* No event that is still to come ended before this. A pusher that is silent holds nothing back. */
uint64_t pull_horizon_ns(const struct pull *pull);
/* The latest time that it has told of. */
uint64_t pull_latest_ns(const struct pull *pull);
bool pull_has_ended(const struct pull *pull);
void pull_close(struct pull *pull);
