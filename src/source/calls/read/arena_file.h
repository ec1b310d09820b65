/* The memfd that holds an arena: its layout, and where a process maps it. */
#pragma once

#include "kernel/proc.h"
#include "runtime/abi.h"

#define ARENA_PATH "/memfd:" RT_ARENA_NAME " (deleted)"

static inline uint64_t ring_file_offset(uint32_t index)
{
	return RT_CONTROL_BYTES + (uint64_t)index * RT_RING_BYTES;
}

/* Sizes and seals a new memfd. */
int arena_size_file(int fd);

/* The base of the runtime whose arena has this inode, or of any runtime for inode 0; or 0. */
uint64_t arena_find_runtime(const struct proc_maps *maps, uint64_t arena_inode);
