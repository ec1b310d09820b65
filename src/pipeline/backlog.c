#include "pipeline/backlog.h"

#include "base/map.h"
#include "store/call_decoder.h"

#include <sys/param.h>
#include <zstd.h>

struct held {
	struct held *next;
	struct chunk_header header;
	uint8_t stored[];
};

/* One task's calls of one class. */
struct strand {
	uint64_t key;
	struct held *last_dropped; /* since the last save; it knows the frames that stay open */
	uint64_t saved_until_ns;   /* 0 unless the file leaves its frames open */
	uint64_t exit_ns;	   /* or 0 */
	uint64_t held_from_ns;	   /* during a save: the task's earliest event, or 0 */
};

struct backlog {
	struct pipeline *pipeline;
	struct held *oldest, **end;
	struct map strands;
	size_t bytes, most_bytes;
	uint64_t whole_from_ns;
	bool is_writing;
};

static uint64_t key_of(uint32_t class, uint32_t tid)
{
	return (uint64_t) class << 32 | tid;
}

static struct strand *strand_of(struct backlog *backlog, const struct chunk_header *header)
{
	const uint64_t key = key_of(header->class, header->tid);
	struct strand *strand = map_ensure(&backlog->strands, key, sizeof(*strand));

	strand->key = key;
	return strand;
}

static void free_strand(void *pointer)
{
	struct strand *strand = pointer;

	free(strand->last_dropped);
	free(strand);
}

/* A chunk with no steps. A reader makes the task's stack agree with it. */
static void write_frames(struct backlog *backlog, const struct chunk_header *like, uint64_t time_ns,
			 const struct open_frame *frames, size_t count)
{
	SCOPED struct buffer payload = { 0 };

	buffer_put_varint(&payload, count);
	for (size_t i = 0; i < count; i++) {
		buffer_put_varint(&payload, frames[i].function);
		buffer_put_varint(&payload, time_ns - MIN(frames[i].start_ns, time_ns));
	}
	buffer_put_varint(&payload, 0);
	backlog->is_writing = true;
	pipeline_chunk(backlog->pipeline,
		       (struct chunk_header){ .kind = CHUNK_CALLS,
					      .class = like->class,
					      .tid = like->tid,
					      .first_ns = time_ns,
					      .last_ns = time_ns },
		       &payload, NULL);
	backlog->is_writing = false;
}

static struct held *take_oldest(struct backlog *backlog)
{
	struct held *held = backlog->oldest;

	if (!(backlog->oldest = held->next))
		backlog->end = &backlog->oldest;
	backlog->bytes -= sizeof(*held) + held->header.stored_bytes;
	return held;
}

static void drop_oldest(struct backlog *backlog)
{
	struct held *held = take_oldest(backlog);

	backlog->whole_from_ns = MAX(backlog->whole_from_ns, held->header.last_ns);
	if (held->header.kind != CHUNK_CALLS) {
		free(held);
		return;
	}

	struct strand *strand = strand_of(backlog, &held->header);

	/* Or the calls that were open at the end of a window would seem to last until the next. */
	if (strand->saved_until_ns)
		write_frames(backlog, &held->header,
			     MIN(strand->saved_until_ns, held->header.first_ns), NULL, 0);
	strand->saved_until_ns = 0;
	free(strand->last_dropped);
	strand->last_dropped = held;
}

struct backlog *backlog_create(struct pipeline *pipeline, size_t most_bytes)
{
	struct backlog *backlog = memory_zeroed(1, sizeof(*backlog));

	*backlog = (struct backlog){ .pipeline = pipeline,
				     .end = &backlog->oldest,
				     .most_bytes = most_bytes };
	return backlog;
}

bool backlog_hold(struct backlog *backlog, const struct chunk_header *header,
		  const struct buffer *chunk)
{
	if (backlog->is_writing || (header->kind != CHUNK_CALLS &&
				    (header->kind != CHUNK_EVENTS || header->class == EVENT_LOSS)))
		return false;

	struct held *held = memory_zeroed(1, sizeof(*held) + header->stored_bytes);

	held->header = *header;
	memcpy(held->stored, chunk->data + sizeof(*header), header->stored_bytes);
	*backlog->end = held;
	backlog->end = &held->next;
	backlog->bytes += sizeof(*held) + header->stored_bytes;
	if (header->kind == CHUNK_CALLS) {
		struct strand *strand = strand_of(backlog, header);

		if (header->first_ns > strand->exit_ns)
			strand->exit_ns = 0; /* another task has the id now */
	}
	while (backlog->bytes > backlog->most_bytes && backlog->oldest)
		drop_oldest(backlog);
	return true;
}

bool backlog_is_writing(const struct backlog *backlog)
{
	return backlog->is_writing;
}

void backlog_note_exit(struct backlog *backlog, uint32_t tid, uint64_t time_ns)
{
	struct strand *kernel = map_get(&backlog->strands, key_of(CALLS_OF_KERNEL, tid));

	/* Its first chunk may be yet to come. */
	strand_of(backlog, &(struct chunk_header){ .class = CALLS_OF_PROGRAM, .tid = tid })
		->exit_ns = time_ns;
	if (kernel)
		kernel->exit_ns = time_ns;
}

void backlog_forget(struct backlog *backlog, uint64_t time_ns)
{
	SCOPED ARRAY(uint64_t) ended = { 0 };

	while (backlog->oldest && backlog->oldest->header.last_ns < time_ns)
		drop_oldest(backlog);
	MAP_EACH(const struct strand, strand, backlog->strands)
		if (strand->exit_ns && strand->exit_ns < time_ns)
			ARRAY_PUSH(ended, strand->key);
	/* Chunks are held in the order of their writing, so some of these may have one left. */
	for (const struct held *held = backlog->oldest; held && ended.count; held = held->next)
		if (held->header.kind == CHUNK_CALLS && held->header.last_ns < time_ns)
			ended.count = 0;
	for (size_t i = 0; i < ended.count; i++)
		free_strand(map_remove(&backlog->strands, ended.items[i]));
}

/* Writes the frames that the strand's last dropped chunk left open. */
static void reopen(struct backlog *backlog, struct strand *strand, uint64_t time_ns)
{
	const struct chunk_header *header = &strand->last_dropped->header;
	struct call_decoder decoder = { .catalog = pipeline_catalog(backlog->pipeline),
					.keeps_starts = true };
	struct step steps[CALL_DECODER_RUN];
	SCOPED struct buffer raw = { 0 };

	if (strand->held_from_ns)
		time_ns = MIN(time_ns, strand->held_from_ns);
	strand->held_from_ns = 0;
	raw.size = ZSTD_decompress(buffer_reserve(&raw, header->raw_bytes), header->raw_bytes,
				   strand->last_dropped->stored, header->stored_bytes);
	if (raw.size == header->raw_bytes) {
		call_decoder_give(&decoder, header, &raw, &(struct buffer){ 0 });
		while (call_decoder_read(&decoder, steps, CALL_DECODER_RUN, 0, UINT64_MAX))
			continue;
		if (decoder.stack.count)
			write_frames(backlog, header, MAX(time_ns, header->last_ns),
				     decoder.stack.items, decoder.stack.count);
	}
	call_decoder_free(&decoder);
	free(strand->last_dropped);
	strand->last_dropped = NULL;
}

struct kept_span backlog_save(struct backlog *backlog, uint64_t from_ns, uint64_t now_ns)
{
	backlog_forget(backlog, from_ns);
	from_ns = MAX(from_ns, backlog->whole_from_ns);
	for (const struct held *held = backlog->oldest; held; held = held->next)
		now_ns = MAX(now_ns, held->header.last_ns);
	/* A wait that began before the window belongs inside its callers. */
	for (const struct held *held = backlog->oldest; held; held = held->next) {
		struct strand *strand =
			map_get(&backlog->strands, key_of(CALLS_OF_PROGRAM, held->header.tid));

		if (strand && strand->last_dropped &&
		    (!strand->held_from_ns || held->header.first_ns < strand->held_from_ns))
			strand->held_from_ns = held->header.first_ns;
	}
	while (backlog->oldest) {
		SCOPED struct held *held = take_oldest(backlog);

		if (held->header.kind == CHUNK_CALLS) {
			struct strand *strand = strand_of(backlog, &held->header);

			if (strand->last_dropped)
				reopen(backlog, strand, MIN(from_ns, held->header.first_ns));
			strand->saved_until_ns = now_ns;
		}
		store_writer_put_held(pipeline_file(backlog->pipeline), &held->header);
	}
	/* A task that has waited since before the window still shows where. */
	MAP_EACH(struct strand, strand, backlog->strands) {
		if (strand->last_dropped && (!strand->exit_ns || strand->exit_ns > from_ns)) {
			reopen(backlog, strand, from_ns);
			strand->saved_until_ns = now_ns;
		} else if (strand->saved_until_ns) {
			strand->saved_until_ns = now_ns;
		}
	}
	return (struct kept_span){ from_ns, now_ns };
}

void backlog_destroy(struct backlog *backlog)
{
	while (backlog->oldest)
		drop_oldest(backlog);
	map_free(&backlog->strands, free_strand);
	free(backlog);
}
