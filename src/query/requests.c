#include "query/requests.h"

#include <xxhash.h>

#include "store/event_scan.h"

/* A chunk is placed by the ends of its requests. This has their starts too. */
struct request_chunk {
	const struct index_entry *entry;
	uint32_t pid;
	uint64_t from_ns;
};

static void add_chunks(struct request_index *index, const struct task_chunks *chunks,
		       uint32_t class)
{
	struct event_scan scan = { 0 };

	for (struct chunk_range all = chunk_range_of(chunks, CHUNK_EVENTS, class);
	     all.first < all.end; all.first++) {
		struct request_chunk chunk = { all.first, chunks->task->pid, UINT64_MAX };

		scan.chunks = (struct chunk_range){ all.first, all.first + 1 };
		while (event_scan_next(&scan, index->reader))
			if (event_is_request(&scan.event))
				chunk.from_ns = MIN(chunk.from_ns, request_start_ns(&scan.event));
		ARRAY_PUSH(index->chunks, chunk);
	}
	event_scan_free(&scan);
}

static void build(struct request_index *index)
{
	size_t count;
	const struct task_chunks *tasks = store_reader_tasks(index->reader, &count);

	for (size_t i = 0; i < count; i++) {
		add_chunks(index, &tasks[i], EVENT_REQUEST);
		add_chunks(index, &tasks[i], EVENT_UPSTREAM);
	}
	index->is_built = true;
}

static const char *keep_peer(struct request_index *index, struct value peer)
{
	const uint64_t key = XXH3_64bits(peer.text, peer.number);
	char *kept = map_get(&index->peers, key);

	if (!kept)
		map_put(&index->peers, key, kept = value_escaped(peer));
	return kept;
}

static struct request request_of(struct request_index *index, const struct event *event)
{
	const struct value *values = event->values;
	const uint64_t start_ns = request_start_ns(event), end_ns = request_end_ns(event),
		       ns = end_ns - start_ns, queue_ns = MIN(values[REQUEST_QUEUE_NS].number, ns),
		       reply_ns = values[REQUEST_REPLY_NS].number;
	const bool is_upstream = event->schema->class == EVENT_UPSTREAM;

	return (struct request){
		.start_ns = start_ns,
		.end_ns = end_ns,
		.read_ns = start_ns + (is_upstream ? 0 : queue_ns),
		.whole_ns = start_ns + MIN(values[REQUEST_WHOLE_NS].number, ns),
		.reply_ns = reply_ns ? start_ns + MIN(reply_ns, ns) : end_ns,
		.arrived_ns = end_ns - (is_upstream ? queue_ns : 0),
		.peer = keep_peer(index, values[REQUEST_PEER]),
		.schema = event->schema->id,
		.connection = (uint32_t)values[REQUEST_CONNECTION].number,
		.tid = event->tid,
		.first_tid = (uint32_t)values[REQUEST_FIRST_TID].number,
		.is_upstream = is_upstream,
		.has_reply = reply_ns,
		.is_unsure = values[REQUEST_IS_UNSURE].number,
		.is_closed = value_is(values[REQUEST_ENDING], request_endings[1]),
		.is_unfinished = value_is(values[REQUEST_ENDING], request_endings[2]),
	};
}

void request_index_find(struct request_index *index, uint32_t pid, uint64_t from_ns, uint64_t to_ns,
			struct request_list *found)
{
	struct event_scan scan = { 0 };

	if (!index->is_built)
		build(index);
	ARRAY_EACH(chunk, index->chunks) {
		if ((pid && chunk->pid != pid) || chunk->from_ns > to_ns ||
		    chunk->entry->last_ns < from_ns)
			continue;
		scan.chunks = (struct chunk_range){ chunk->entry, chunk->entry + 1 };
		while (event_scan_next(&scan, index->reader))
			if (event_is_request(&scan.event) &&
			    request_end_ns(&scan.event) >= from_ns &&
			    request_start_ns(&scan.event) <= to_ns)
				ARRAY_PUSH(found->list, request_of(index, &scan.event));
	}
	event_scan_free(&scan);
}

void request_index_free(struct request_index *index)
{
	free(index->chunks.items);
	map_free(&index->peers, free);
}
