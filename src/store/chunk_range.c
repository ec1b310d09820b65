#include "store/chunk_range.h"

static uint64_t lane_of(const struct index_entry *entry)
{
	return (uint64_t)entry->kind << 32 | entry->class;
}

static uint64_t start_of(const struct index_entry *entry)
{
	return entry->first_ns;
}

/* The first whose key is not below `least`. */
static const struct index_entry *
find(struct chunk_range range, uint64_t (*key_of)(const struct index_entry *), uint64_t least)
{
	while (range.first < range.end) {
		const struct index_entry *middle = range.first + (range.end - range.first) / 2;

		if (key_of(middle) < least)
			range.first = middle + 1;
		else
			range.end = middle;
	}
	return range.first;
}

struct chunk_range chunk_range_of(const struct task_chunks *chunks, enum chunk_kind kind,
				  uint32_t class)
{
	const struct chunk_range all = { chunks->entries, chunks->entries + chunks->count };
	const uint64_t lane = (uint64_t)kind << 32 | class;

	return (struct chunk_range){ find(all, lane_of, lane), find(all, lane_of, lane + 1) };
}

struct chunk_range chunk_range_starting(struct chunk_range range, uint64_t from_ns, uint64_t to_ns)
{
	range.first = find(range, start_of, from_ns);
	return (struct chunk_range){ range.first, to_ns == UINT64_MAX
							  ? range.end
							  : find(range, start_of, to_ns) };
}

struct chunk_range chunk_range_within(struct chunk_range range, uint64_t from_ns, uint64_t to_ns)
{
	while (range.first < range.end && range.first->last_ns < from_ns)
		range.first++;
	while (range.first < range.end && range.end[-1].first_ns > to_ns)
		range.end--;
	return range;
}

struct chunk_range chunk_range_around(struct chunk_range range, uint64_t from_ns, uint64_t to_ns)
{
	const struct chunk_range within = chunk_range_within(range, from_ns, to_ns);

	return (struct chunk_range){ within.first - (within.first > range.first),
				     within.end + (within.end < range.end) };
}

struct task_chunks task_chunks_around(const struct task_chunks *chunks, uint64_t from_ns,
				      uint64_t to_ns)
{
	ARRAY(struct index_entry) entries = { 0 };
	struct task_chunks slice = *chunks;

	for (const struct index_entry *next = chunks->entries;
	     next < chunks->entries + chunks->count;) {
		const struct chunk_range all = chunk_range_of(chunks, next->kind, next->class);

		for (struct chunk_range kept = chunk_range_around(all, from_ns, to_ns);
		     kept.first < kept.end; kept.first++)
			ARRAY_PUSH(entries, *kept.first);
		next = all.end;
	}
	slice.entries = entries.items;
	slice.count = entries.count;
	return slice;
}
