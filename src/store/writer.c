#include "store/writer.h"

#include <unistd.h>
#include <zstd.h>

#include "event/packed.h"
#include "store/event_codec.h"
#include "store/names.h"
#include "store/output.h"

enum {
	EVENTS_CHUNK_BYTES = 64 * 1024,
	NAMES_CHUNK_BYTES = 1024 * 1024,
	INDEX_CHUNK_ENTRIES = 32 * 1024,
	LASTING_LOSSES_BYTES = 256 * 1024,
};

/* The buffered events of one task and class. */
struct lane {
	struct chunk_header header;
	struct buffer bytes;
	uint64_t previous_ns;
};

struct store_writer {
	struct store_output output;
	ZSTD_CCtx *compressor, *noise_compressor;
	struct buffer names, stored;
	struct map schema_ids, lanes;
	chunk_holder *holder;
	void *context;
	/* What each rotated file starts with: sealed chunks of names, and packed losses. */
	struct buffer lasting_names, lasting_losses;
	bool repeats_names;
};

static void compress_part(struct store_writer *writer, ZSTD_CCtx *compressor,
			  const struct buffer *part)
{
	if (!part || !part->size)
		return;

	const size_t bound = ZSTD_compressBound(part->size);
	const size_t size = ZSTD_compress2(compressor, buffer_reserve(&writer->stored, bound),
					   bound, part->data, part->size);

	if (!ZSTD_isError(size))
		writer->stored.size += size;
	else if (!writer->output.failure)
		writer->output.failure = -ENOMEM;
}

static void write_chunk(struct store_writer *writer, struct chunk_header header,
			const struct buffer *payload, const struct buffer *noise)
{
	writer->stored.size = 0;
	buffer_put(&writer->stored, &header, sizeof(header));
	compress_part(writer, writer->compressor, payload);
	compress_part(writer, writer->noise_compressor, noise);
	header.raw_bytes = (uint32_t)((payload ? payload->size : 0) + (noise ? noise->size : 0));
	header.stored_bytes = (uint32_t)(writer->stored.size - sizeof(header));
	header.payload_hash =
		chunk_hash_payload(writer->stored.data + sizeof(header), header.stored_bytes);
	chunk_header_seal(&header);
	memcpy(writer->stored.data, &header, sizeof(header));
	if (writer->repeats_names && header.kind == CHUNK_NAMES)
		buffer_put(&writer->lasting_names, writer->stored.data, writer->stored.size);
	if (!writer->holder || !writer->holder(writer->context, &header, &writer->stored))
		store_output_put(&writer->output, writer->stored.data);
}

static void flush_names(struct store_writer *writer)
{
	if (writer->names.size)
		write_chunk(writer, (struct chunk_header){ .kind = CHUNK_NAMES }, &writer->names,
			    NULL);
	writer->names.size = 0;
}

struct buffer *store_writer_names(struct store_writer *writer)
{
	if (writer->names.size > NAMES_CHUNK_BYTES)
		flush_names(writer);
	return &writer->names;
}

void store_writer_chunk(struct store_writer *writer, struct chunk_header header,
			const struct buffer *payload, const struct buffer *noise)
{
	flush_names(writer);
	write_chunk(writer, header, payload, noise);
}

static void free_lane(void *pointer)
{
	struct lane *lane = pointer;

	buffer_free(&lane->bytes);
	free(lane);
}

static void destroy(struct store_writer *writer)
{
	ZSTD_freeCCtx(writer->compressor);
	ZSTD_freeCCtx(writer->noise_compressor);
	buffer_free(&writer->names);
	buffer_free(&writer->stored);
	map_free(&writer->schema_ids, NULL);
	map_free(&writer->lanes, free_lane);
	buffer_free(&writer->lasting_names);
	buffer_free(&writer->lasting_losses);
	store_output_free(&writer->output);
	free(writer);
}

void store_writer_discard(struct store_writer *writer)
{
	if (!writer)
		return;
	store_output_discard(&writer->output);
	destroy(writer);
}

static bool create_compressors(struct store_writer *writer)
{
	writer->compressor = ZSTD_createCCtx();
	writer->noise_compressor = ZSTD_createCCtx();
	if (!writer->compressor || !writer->noise_compressor)
		return false;
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, 1);
	/* Looking for matches in time deltas costs much and finds little: leave it to Huffman. */
	ZSTD_CCtx_setParameter(writer->noise_compressor, ZSTD_c_compressionLevel, 1);
	ZSTD_CCtx_setParameter(writer->noise_compressor, ZSTD_c_targetLength, 4096);
	ZSTD_CCtx_setParameter(writer->noise_compressor, ZSTD_c_minMatch, 7);
	/* ZSTD_c_literalCompressionMode, which a large target length would turn off. */
	ZSTD_CCtx_setParameter(writer->noise_compressor, ZSTD_c_experimentalParam5, 1);
	return true;
}

static int start(struct store_writer *writer, struct store_writer **out, struct error *error)
{
	if (!create_compressors(writer))
		writer->output.failure = -ENOMEM;
	if (writer->output.failure) {
		const int result = error_system(error, -writer->output.failure, "cannot write %s",
						writer->output.path);

		store_writer_discard(writer);
		return result;
	}
	*out = writer;
	return 0;
}

int store_writer_create(const char *path, struct store_writer **out, struct error *error)
{
	if (strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
		return error_set(
			error, EINVAL,
			"will not write a recording to the terminal (pipe it, or name a file)");

	struct store_writer *writer = memory_zeroed(1, sizeof(*writer));

	store_output_open(&writer->output, path);
	return start(writer, out, error);
}

int store_writer_extend(const char *path, const struct store_reader *reader,
			struct store_writer **out, struct error *error)
{
	struct store_writer *writer = memory_zeroed(1, sizeof(*writer));

	store_output_extend(&writer->output, path, reader);
	return start(writer, out, error);
}

void store_writer_hold(struct store_writer *writer, chunk_holder *holder, void *context)
{
	writer->holder = holder;
	writer->context = context;
}

void store_writer_put_held(struct store_writer *writer, const void *chunk)
{
	store_output_put(&writer->output, chunk);
}

void store_writer_spare_time(struct store_writer *writer)
{
	ZSTD_CCtx_reset(writer->noise_compressor, ZSTD_reset_parameters);
	ZSTD_CCtx_setParameter(writer->noise_compressor, ZSTD_c_compressionLevel, ZSTD_minCLevel());
}

static void close_output(struct store_writer *writer)
{
	store_writer_flush(writer);

	const uint64_t index_offset = writer->output.offset;

	for (size_t done = 0; done < writer->output.index.count; done += INDEX_CHUNK_ENTRIES) {
		const size_t count = MIN(writer->output.index.count - done, INDEX_CHUNK_ENTRIES);
		const struct buffer entries = { .data = (uint8_t *)(writer->output.index.items +
								    done),
						.size = count * sizeof(struct index_entry) };

		write_chunk(writer,
			    (struct chunk_header){ .kind = CHUNK_INDEX, .count = (uint32_t)count },
			    &entries, NULL);
	}
	write_chunk(writer, (struct chunk_header){ .kind = CHUNK_END, .first_ns = index_offset },
		    NULL, NULL);
	store_output_close(&writer->output);
}

int store_writer_finish(struct store_writer *writer, struct error *error)
{
	int result = 0;

	close_output(writer);
	if (writer->output.failure)
		result = error_system(error, -writer->output.failure, "cannot write all of %s",
				      writer->output.path);
	destroy(writer);
	return result;
}

bool store_writer_can_rotate(const struct store_writer *writer)
{
	return writer->output.is_ours;
}

void store_writer_repeat_names(struct store_writer *writer, bool repeats)
{
	flush_names(writer);
	writer->repeats_names = repeats;
}

bool store_writer_failed(const struct store_writer *writer)
{
	return writer->output.failure != 0;
}

static uint32_t schema_id(struct store_writer *writer, const struct schema *schema)
{
	uintptr_t id = (uintptr_t)map_get(&writer->schema_ids, (uintptr_t)schema);

	if (!id) {
		id = writer->schema_ids.count + 1;
		map_put(&writer->schema_ids, (uintptr_t)schema, (void *)id);
		names_put_schema(store_writer_names(writer), (uint32_t)id, schema);
	}
	return (uint32_t)id;
}

static void flush_lane(struct store_writer *writer, struct lane *lane)
{
	if (lane->header.count)
		store_writer_chunk(writer, lane->header, &lane->bytes, NULL);
	lane->header.count = 0;
	lane->bytes.size = 0;
}

static void append_event(struct store_writer *writer, const struct event *event)
{
	const uint64_t key = (uint64_t)event->schema->class << 32 | event->tid;
	struct lane *lane = map_ensure(&writer->lanes, key, sizeof(*lane));

	if (lane->header.count++ == 0) {
		lane->header.kind = CHUNK_EVENTS;
		lane->header.class = (uint16_t)event->schema->class;
		lane->header.tid = event->tid;
		lane->previous_ns = lane->header.first_ns = lane->header.last_ns = event->time_ns;
	}
	event_encode(&lane->bytes, event, schema_id(writer, event->schema), lane->previous_ns);
	lane->previous_ns = event->time_ns;
	lane->header.last_ns = MAX(lane->header.last_ns, event->time_ns + event->duration_ns);
	if (lane->bytes.size >= EVENTS_CHUNK_BYTES)
		flush_lane(writer, lane);
}

void store_writer_event(struct store_writer *writer, const struct event *event)
{
	append_event(writer, event);
	/* A loss that cannot be counted, such as an untraced process, may still go on. */
	if (event->schema->class == EVENT_LOSS && writer->repeats_names &&
	    !event->values[LOSS_COUNT].number &&
	    writer->lasting_losses.size < LASTING_LOSSES_BYTES) {
		SCOPED struct buffer packed = { 0 };

		event_pack(&packed, event);
		buffer_put_sized(&writer->lasting_losses, packed.data, packed.size);
	}
}

void store_writer_rotate(struct store_writer *writer, uint32_t keep)
{
	const struct buffer *names = &writer->lasting_names;
	struct cursor losses = { writer->lasting_losses.data,
				 writer->lasting_losses.data + writer->lasting_losses.size };
	struct chunk_header header;
	struct event loss;

	close_output(writer);
	store_output_rotate(&writer->output, keep);
	for (size_t at = 0; at < names->size; at += sizeof(header) + header.stored_bytes) {
		memcpy(&header, names->data + at, sizeof(header));
		store_output_put(&writer->output, names->data + at);
	}
	while (cursor_left(&losses)) {
		event_unpack(&loss, cursor_sized(&losses).at);
		append_event(writer, &loss);
	}
}

void store_writer_flush(struct store_writer *writer)
{
	flush_names(writer);
	MAP_EACH(struct lane, lane, writer->lanes)
		flush_lane(writer, lane);
	map_free(&writer->lanes, free_lane);
}

uint32_t store_writer_schema_count(const struct store_writer *writer)
{
	return (uint32_t)writer->schema_ids.count;
}

uint64_t store_writer_bytes(const struct store_writer *writer)
{
	return writer->output.offset;
}
