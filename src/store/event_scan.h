/* Decodes the events of a range of chunks, one at a time. */
#pragma once

#include "base/cursor.h"
#include "store/reader.h"

/* Set the chunks, and leave the rest zero. */
struct event_scan {
	struct chunk_range chunks;
	struct buffer payload;
	struct cursor rest;
	struct event event; /* its texts last until the next is taken */
};

/* Returns false at the end. */
bool event_scan_next(struct event_scan *scan, struct store_reader *reader);
void event_scan_free(struct event_scan *scan);
