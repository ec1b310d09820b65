/* The records of one file of a perf.data, in the order in which they were written. */
#pragma once

#include <zstd.h>

#include "import/perf/header.h"

/* Set the first two, and leave the rest zero. */
struct perf_stream {
	struct perf_header *header; /* is told of damage, and of the records that are parts of it */
	struct cursor data;	    /* what is not yet read */
	ZSTD_DStream *unpacker;
	struct buffer unpacked;
};

typedef void perf_record_function(void *context, struct cursor record);

/* Gives the next record with its header, or all those that a compressed one completes. */
void perf_stream_step(struct perf_stream *stream, perf_record_function *take, void *context);
void perf_stream_finish(struct perf_stream *stream);
