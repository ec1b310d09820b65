#include "import/perf/stream.h"

#include "kernel/perf_ring.h"

enum {
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED_SIZED = 83,
	RECORD_TYPE_LIMIT = 128,
	/* How many sound records in a row show where the next one starts, after damage. */
	RECORDS_OF_PROOF = 4
};

/* Leaves the cursor alone if no whole and sound record starts there. */
static bool take_record(struct cursor *data, struct cursor *record)
{
	struct cursor peek = *data;
	const struct perf_event_header header = perf_record_header(&peek);

	if (peek.failed || !header.type || header.type >= RECORD_TYPE_LIMIT ||
	    header.size < sizeof(header) || header.size > cursor_left(data) ||
	    (header.type < PERF_FIRST_OWN_RECORD && header.size % 4))
		return false;
	*record = cursor_take(data, header.size);
	return true;
}

/* The compressed records make one stream, and a record may lie across two of them. */
static void unpack(struct perf_stream *stream, struct cursor packed, perf_record_function *take,
		   void *context)
{
	enum {
		STEP_BYTES = 1 << 20
	};
	ZSTD_inBuffer in = { packed.at, cursor_left(&packed) };
	struct buffer *unpacked = &stream->unpacked;

	if (!stream->unpacker && !(stream->unpacker = ZSTD_createDStream()))
		abort();
	for (bool is_full = true; in.pos < in.size || is_full;) {
		ZSTD_outBuffer out = { buffer_reserve(unpacked, STEP_BYTES), STEP_BYTES };
		const bool has_failed =
			ZSTD_isError(ZSTD_decompressStream(stream->unpacker, &out, &in));
		struct cursor rest = cursor_over(unpacked->data, unpacked->size + out.pos), record;

		while (take_record(&rest, &record))
			take(context, record);
		unpacked->size = cursor_left(&rest);
		memmove(unpacked->data, rest.at, unpacked->size);
		is_full = out.pos == out.size;
		if (has_failed || unpacked->size > UINT16_MAX) {
			stream->header->session.is_damaged = true;
			unpacked->size = 0;
			return;
		}
	}
}

static void skip_damage(struct cursor *data)
{
	for (size_t sound = 0; sound < RECORDS_OF_PROOF && !cursor_take(data, 1).failed;) {
		struct cursor ahead = *data, record;

		for (sound = 0; sound < RECORDS_OF_PROOF && take_record(&ahead, &record);)
			sound++;
	}
}

void perf_stream_step(struct perf_stream *stream, perf_record_function *take, void *context)
{
	struct cursor record;

	if (!take_record(&stream->data, &record)) {
		stream->header->session.is_damaged = true;
		skip_damage(&stream->data);
		return;
	}

	struct cursor body = record;
	const struct perf_event_header header = perf_record_header(&body);

	if (header.type == RECORD_COMPRESSED_SIZED)
		body = cursor_take(&body, cursor_unsigned(&body, 8));
	if (header.type == RECORD_COMPRESSED || header.type == RECORD_COMPRESSED_SIZED) {
		unpack(stream, body, take, context);
		return;
	}
	perf_header_take(stream->header, header, body, &stream->data);
	take(context, record);
}

void perf_stream_finish(struct perf_stream *stream)
{
	stream->header->session.is_damaged |= stream->unpacked.size > 0;
	ZSTD_freeDStream(stream->unpacker);
	buffer_free(&stream->unpacked);
}
