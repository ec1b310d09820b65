#include "store/chunk_range.h"

struct chunk_range chunk_range_of(const struct task_chunks *chunks, enum chunk_kind kind,
				  uint32_t class)
{
	const struct index_entry *first = chunks->entries, *const last = first + chunks->count,
				 *end;

	while (first < last && (first->kind != kind || first->class != class))
		first++;
	for (end = first; end < last && end->kind == kind && end->class == class;)
		end++;
	return (struct chunk_range){ first, end };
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
