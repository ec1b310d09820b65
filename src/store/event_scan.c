#include "store/event_scan.h"

#include "store/event_codec.h"

bool event_scan_next(struct event_scan *scan, struct store_reader *reader)
{
	for (struct chunk_header header;;) {
		if (cursor_left(&scan->rest)) {
			if (event_decode(&scan->rest, store_reader_catalog(reader), &scan->event))
				return true;
			store_reader_count_damage(reader);
			cursor_fail(&scan->rest);
		} else if (scan->chunks.first == scan->chunks.end) {
			return false;
		} else if (store_reader_load(reader, scan->chunks.first->offset, &header,
					     &scan->payload)) {
			scan->rest = cursor_over(scan->payload.data, scan->payload.size);
			scan->event.time_ns = header.first_ns;
			scan->event.tid = scan->chunks.first++->tid;
		} else {
			scan->chunks.first++;
		}
	}
}

void event_scan_free(struct event_scan *scan)
{
	buffer_free(&scan->payload);
}
