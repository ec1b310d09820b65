/* Sets of CPUs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	CPU_LIMIT = 8192
};

struct cpus {
	uint8_t bits[CPU_LIMIT / 8];
};

/* Adds a list such as "0,2-3". Returns false if it is malformed. */
bool cpus_parse(struct cpus *cpus, const char *list);
struct cpus cpus_online(void);
/* The lowest, or -1. */
int cpus_first(const struct cpus *cpus);

static inline void cpus_add(struct cpus *cpus, int cpu)
{
	cpus->bits[cpu / 8] |= (uint8_t)(1 << cpu % 8);
}

static inline bool cpus_hold(const struct cpus *cpus, int64_t cpu)
{
	return cpu >= 0 && cpu < CPU_LIMIT && (cpus->bits[cpu / 8] >> cpu % 8 & 1);
}
