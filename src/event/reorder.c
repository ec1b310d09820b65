#include "event/reorder.h"

void reorder_add(struct reorder *queue, uint64_t time_ns, uint32_t cpu, const void *record,
		 size_t size)
{
	ARRAY_PUSH(queue->records,
		   (struct waiting_record){ time_ns, queue->bytes.size, size, cpu });
	buffer_put(&queue->bytes, record, size);
	/* Keeps the next one aligned, and its offset above this one's. */
	buffer_put(&queue->bytes, &(uint64_t){ 0 }, sizeof(uint64_t) - size % sizeof(uint64_t));
}

static int by_time(const void *left, const void *right)
{
	const struct waiting_record *a = left, *b = right;

	return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
					: COMPARE(a->offset, b->offset);
}

static bool is_sorted(const struct reorder *queue)
{
	for (size_t i = 1; i < queue->records.count; i++)
		if (queue->records.items[i].time_ns < queue->records.items[i - 1].time_ns)
			return false;
	return true;
}

void reorder_release(struct reorder *queue, uint64_t until_ns, record_function *take, void *context)
{
	const struct buffer bytes = queue->bytes;
	const size_t count = queue->records.count;

	if (!is_sorted(queue))
		ARRAY_SORT(queue->records, by_time);
	queue->bytes = queue->spare;
	queue->spare = bytes;
	queue->bytes.size = queue->records.count = 0;
	for (size_t i = 0; i < count; i++) {
		const struct waiting_record record = queue->records.items[i];

		if (record.time_ns <= until_ns)
			take(context, record.time_ns, record.cpu,
			     cursor_over(bytes.data + record.offset, record.size));
		else
			reorder_add(queue, record.time_ns, record.cpu, bytes.data + record.offset,
				    record.size);
	}
}

void reorder_free(struct reorder *queue)
{
	free(queue->records.items);
	buffer_free(&queue->bytes);
	buffer_free(&queue->spare);
}
