/* Runs the modules that a configuration names. */
#pragma once

#include "pipeline/pipeline.h"
#include "select/collect_config.h"
#include "source/counters/counters.h"

struct collector_options {
	struct collect_config *config;
	struct counter_scope
		scope;	  /* the threads of one process, or the machine; needed only to start */
	bool needs_all;	  /* otherwise a module that cannot start is a notice */
	bool skips_lives; /* another source tells of execs and exits */
};

struct collector;

/* Destroy it even if this fails. */
int collector_start(const struct collector_options *options, struct pipeline *pipeline,
		    struct collector **collector, struct error *error);
/* Returns when it should next be called. */
uint64_t collector_step(struct collector *collector, uint64_t now_ns);
/* Takes the last readings. */
void collector_stop(struct collector *collector);
void collector_destroy(struct collector *collector);
