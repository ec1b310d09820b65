#include "query/summary/parts.h"

#include "store/event_scan.h"

enum {
	STEPS_PER_EVENT = 12
};

static bool is_in_span(struct store_reader *reader, const struct task_chunks *chunks,
		       uint64_t time_ns)
{
	uint32_t classes = 0;
	bool is_inside = false;

	ARRAY_EACH(schema, store_reader_catalog(reader)->schemas)
		classes |= (uint32_t)(schema->name && schema->is_span) << schema->class;
	for (; classes && !is_inside; classes &= classes - 1) {
		struct event_scan scan = { chunk_range_within(
			chunk_range_of(chunks, CHUNK_EVENTS, (uint32_t)__builtin_ctz(classes)),
			time_ns, time_ns) };

		while (!is_inside && event_scan_next(&scan, reader))
			is_inside = scan.event.time_ns < time_ns &&
				    scan.event.time_ns + scan.event.duration_ns >= time_ns;
		event_scan_free(&scan);
	}
	return is_inside;
}

static bool is_sound(struct store_reader *reader, const struct index_entry *chunk)
{
	SCOPED struct buffer payload = { 0 };

	return store_reader_peek(reader, chunk, &payload);
}

uint64_t part_end_ns(struct store_reader *reader, const struct task_chunks *chunks,
		     uint64_t from_ns, uint64_t limit_ns)
{
	const struct chunk_range kernel = chunk_range_of(chunks, CHUNK_CALLS, CALLS_OF_KERNEL),
				 rest = chunk_range_starting(
					 chunk_range_of(chunks, CHUNK_CALLS, CALLS_OF_PROGRAM),
					 from_ns, limit_ns);

	for (ptrdiff_t at = PART_CHUNKS;
	     kernel.first == kernel.end && at + PART_CHUNKS / 2 <= rest.end - rest.first; at++) {
		const struct index_entry *chunk = rest.first + at;

		if (chunk[-1].first_ns < chunk->first_ns && chunk[-1].last_ns <= chunk->first_ns &&
		    !is_in_span(reader, chunks, chunk->first_ns) && is_sound(reader, chunk))
			return chunk->first_ns;
	}
	return limit_ns;
}

uint64_t task_weight(const struct store_reader *reader, const struct task_chunks *chunks,
		     uint64_t limit)
{
	uint64_t weight = 0;

	for (size_t i = 0; i < chunks->count && weight < limit; i++)
		weight += (uint64_t)store_reader_chunk_count(reader, chunks->entries[i].offset) *
			  (chunks->entries[i].kind == CHUNK_CALLS ? 1 : STEPS_PER_EVENT);
	return weight;
}

uint64_t part_bytes(const struct store_reader *reader, const struct task_chunks *chunks,
		    struct track_part part)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < chunks->count; i++)
		if (chunks->entries[i].first_ns >= part.from_ns &&
		    chunks->entries[i].first_ns < part.to_ns)
			bytes += store_reader_chunk_bytes(reader, chunks->entries[i].offset);
	return bytes;
}
