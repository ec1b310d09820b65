/* A module of the collector whose counters are read at a steady rate. */
#pragma once

#include "select/collect_config.h"
#include "source/bpf_programs.h"
#include "source/collect/readings.h"
#include "source/counters/counters.h"

/* What it is given, and keeps. */
struct polled {
	struct collect_config *config;
	struct bpf_programs *programs;
	struct counter_scope scope;
	int64_t clock_offset_ns; /* from the kernel's clock */
	uint64_t read_ns;	 /* when it was last read, or else started */
	struct buffer readings;
	void *state;
};

struct module_type {
	enum collect_module id;
	/* It sets the state, which is freed after it is destroyed. */
	int (*start)(struct polled *module, struct error *error);
	/* It adds to the readings, on the ticker's thread. */
	void (*read)(struct polled *module, uint64_t now_ns, bool is_last);
	/* Takes what waits in a ring, on the recorder's thread, so perhaps during a reading. It may
	 * be NULL. */
	void (*drain)(struct polled *module, struct pipeline *pipeline);
	void (*destroy)(struct polled *module);
};

extern const struct module_type cpu_util_module, nettrack_module, block_io_module,
	perfcounter_module;
