/*
 * The counts and times that a summary shows. An entry belongs to one task, so nothing else writes
 * to it.
 */
#pragma once

#include "drafts.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, struct tasks_tally_key);
	__type(value, struct tasks_tally);
} tallies SEC(".maps");

/* Returns -1 if the map has no room. */
ROUTINE int tally(__u32 tid, __u32 number, __u32 abi, __u32 error, __u64 ns)
{
	const struct tasks_tally_key key = { tid, number, abi, error };
	struct tasks_tally *sums = config.tallies ? bpf_map_lookup_elem(&tallies, &key) : NULL;

	if (!sums && config.tallies) {
		bpf_map_update_elem(&tallies, &key, &(struct tasks_tally){ .least_ns = ~0ULL },
				    BPF_NOEXIST);
		sums = bpf_map_lookup_elem(&tallies, &key);
	}
	if (!sums)
		return -1;

	/* Past 4 s, the square of the whole would not fit a word. */
	const __u64 scaled = (ns >> 16) * (ns >> 16), low = ns >> 32 ? scaled << 32 : ns * ns;

	sums->count++;
	sums->total_ns += ns;
	sums->least_ns = ns < sums->least_ns ? ns : sums->least_ns;
	sums->most_ns = ns > sums->most_ns ? ns : sums->most_ns;
	sums->squares_low += low;
	sums->squares_high += (ns >> 32 ? scaled >> 32 : 0) + (sums->squares_low < low);
	return 0;
}
