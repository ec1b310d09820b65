/* Keeps weft's mappings out of a program's mlockall, and out of what counts against its limit. */
#pragma once

#include "kernel/proc.h"
#include "kernel/remote.h"
#include "runtime/abi.h"
#include "symbol/elf_file.h"

struct address_ranges {
	ARRAY(struct elf_range) ranges;
};

/* A remote mmap whose pages are not locked, even after mlockall(MCL_FUTURE). */
int64_t locked_memory_map_apart(const struct remote *remote, uint64_t address, uint64_t size,
				uint64_t protection, uint64_t flags, uint64_t fd);

/* Answers RT_REQUEST_OWN_MAPPINGS in the ring's data. */
bool locked_memory_list(pid_t tid, const struct proc_maps *maps, const struct address_ranges *ours,
			struct rt_ring *ring);
