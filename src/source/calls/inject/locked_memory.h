/* Keeps weft's mappings out of a program's mlockall, and out of what counts against its limit. */
#pragma once

#include "source/calls/inject/patch.h"

/* A remote mmap whose pages are not locked, even after mlockall(MCL_FUTURE). */
int64_t locked_memory_map_apart(const struct remote *remote, uint64_t address, uint64_t size,
				uint64_t protection, uint64_t flags, uint64_t fd);

/* Answers RT_REQUEST_OWN_MAPPINGS in the ring's data. */
bool locked_memory_list(const struct patch_target *target, const struct proc_maps *maps,
			struct rt_ring *ring);
