/* Lets a program that filters samples go on to the walker of languages' frames, once that is
 * loaded. */
#pragma once

#include "ring.h"

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} sample_walker SEC(".maps");

/* Returns what the program must. */
static __always_inline int keep_sample_if(void *context, int is_kept)
{
	if (is_kept)
		bpf_tail_call(context, &sample_walker, 0);
	return is_kept;
}
