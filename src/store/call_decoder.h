/* Turns one task's chunks of calls into steps. Frames stay balanced across missing chunks. */
#pragma once

#include "base/cursor.h"
#include "event/step.h"
#include "store/reader.h"

enum {
	CALL_DECODER_RUN = 64
};

struct open_frame {
	uint64_t start_ns;
	uint32_t function;
};

struct call_decoder {
	struct store_reader *reader; /* or NULL, if it is given its chunks */
	const struct catalog *catalog;
	const struct index_entry *next_chunk, *end_chunk;
	struct buffer payload;
	struct cursor ops, times;
	uint64_t time_ns;
	ARRAY(struct open_frame) stack;
	/* The stack that the chunk starts with, and how much of it is already in place. */
	ARRAY(struct open_frame) wanted;
	size_t agreed;
	bool reconciling;
	bool keeps_values;
	bool keeps_starts; /* a frame that only a chunk lists gets its true start, and not the
			      chunk's */
	/* Of the steps last read, as in a batch. Empty if they have none. */
	struct buffer values;
	uint32_t value_ends[CALL_DECODER_RUN];
	bool may_have_moved; /* some of those steps, whose stored times then follow */
	uint64_t unmoved_ns[CALL_DECODER_RUN];
};

/*
 * Decodes up to `room` steps that are no later than `until_ns`. A step earlier than `floor_ns` is
 * moved to that time.
 */
size_t call_decoder_read(struct call_decoder *decoder, struct step *steps, size_t room,
			 uint64_t floor_ns, uint64_t until_ns);

/* Loads any chunk in place of the one that it has. Returns false if that is damaged. */
bool call_decoder_load(struct call_decoder *decoder, const struct index_entry *entry);
/* Gives it the next chunk, once it has decoded the last. */
void call_decoder_give(struct call_decoder *decoder, const struct chunk_header *header,
		       const struct buffer *payload, const struct buffer *noise);
/* Closes up to `room` of the frames that are still open. */
size_t call_decoder_finish(struct call_decoder *decoder, struct step *steps, size_t room,
			   uint64_t time_ns);

void call_decoder_free(struct call_decoder *decoder);
