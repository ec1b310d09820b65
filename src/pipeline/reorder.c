#include "pipeline/reorder.h"

enum {
	/* A record that is only this far out of place is put there at once. */
	NEARBY_RECORDS = 16
};

/* Keeps the next one aligned, and its offset above this one's. */
static size_t padded(size_t size)
{
	return size + sizeof(uint64_t) - size % sizeof(uint64_t);
}

static size_t keep_bytes(struct buffer *bytes, const void *record, size_t size)
{
	uint8_t *room = buffer_reserve(bytes, padded(size));

	memset(room + padded(size) - sizeof(uint64_t), 0, sizeof(uint64_t));
	if (size)
		memcpy(room, record, size);
	bytes->size += padded(size);
	return (size_t)(room - bytes->data);
}

void reorder_add(struct reorder *queue, uint64_t time_ns, uint32_t cpu, const void *record,
		 size_t size)
{
	const struct waiting_record added = { time_ns, keep_bytes(&queue->bytes, record, size),
					      size, cpu };
	size_t place = queue->records.count;

	ARRAY_PUSH(queue->records, added);

	struct waiting_record *records = queue->records.items;

	for (;
	     !queue->is_unsorted && place > queue->released && records[place - 1].time_ns > time_ns;
	     place--) {
		records[place] = records[place - 1];
		records[place - 1] = added;
		queue->is_unsorted = queue->records.count - place > NEARBY_RECORDS;
	}
}

static int by_time(const void *left, const void *right)
{
	const struct waiting_record *a = left, *b = right;

	return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
					: COMPARE(a->offset, b->offset);
}

static void compact(struct reorder *queue)
{
	const struct buffer old = queue->bytes;

	queue->bytes = queue->spare;
	queue->spare = old;
	queue->bytes.size = 0;
	queue->records.count -= queue->released;
	for (size_t i = 0; i < queue->records.count; i++) {
		struct waiting_record record = queue->records.items[queue->released + i];

		record.offset = keep_bytes(&queue->bytes, old.data + record.offset, record.size);
		queue->records.items[i] = record;
	}
	queue->released = queue->released_bytes = 0;
}

void reorder_release(struct reorder *queue, uint64_t until_ns, record_function *take, void *context)
{
	if (queue->is_unsorted)
		qsort(queue->records.items + queue->released,
		      queue->records.count - queue->released, sizeof(*queue->records.items),
		      by_time);
	queue->is_unsorted = false;
	while (queue->released < queue->records.count && reorder_next_ns(queue) <= until_ns) {
		const struct waiting_record record = queue->records.items[queue->released++];

		queue->released_bytes += padded(record.size);
		take(context, record.time_ns, record.cpu,
		     cursor_over(queue->bytes.data + record.offset, record.size));
	}
	if (queue->released_bytes >= reorder_waiting_bytes(queue))
		compact(queue);
}

uint64_t reorder_next_ns(const struct reorder *queue)
{
	return queue->released < queue->records.count
		       ? queue->records.items[queue->released].time_ns
		       : 0;
}

size_t reorder_waiting_bytes(const struct reorder *queue)
{
	return queue->bytes.size - queue->released_bytes;
}

void reorder_free(struct reorder *queue)
{
	free(queue->records.items);
	buffer_free(&queue->bytes);
	buffer_free(&queue->spare);
}
