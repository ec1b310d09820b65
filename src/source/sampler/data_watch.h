/*
 * A hardware breakpoint fires just after a write, but its sample does not say what was written. So
 * a BPF program reads the address at that moment, and sends a sample with the value in its place.
 */
#pragma once

#include "source/counters/counters.h"

/* The raw part of such a sample. */
struct watched_data {
	uint64_t address, value;
};

/* All zeroes is closed. */
struct data_watch {
	int map_fd, program_fd;
};

/* Not to a breakpoint for reads, which the program's own read would set off. */
bool data_watch_applies(const struct perf_event_attr *attributes);
/* `outputs` has a PERF_COUNT_SW_BPF_OUTPUT event for each CPU. Close it even if this fails. */
int data_watch_open(struct data_watch *watch, const struct perf_event_attr *breakpoint,
		    const struct counters *outputs, struct error *error);
void data_watch_close(struct data_watch *watch);
