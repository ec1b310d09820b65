/*
 * Reads a runtime's structures while its process runs. They may change or move at any time, so
 * every read is bounded, and one that fails gives zeroes and marks the reader, as with a cursor.
 */
#pragma once

#include <sys/types.h>

#include "base/cursor.h"
#include "base/map.h"
#include "language/code.h"

struct language_frame {
	const struct language_code *code; /* it lasts as long as the reader */
	uint32_t line;			  /* or 0 */
};

/* All zeroes is ready. */
struct language_reader {
	pid_t pid;
	struct reader_cache *cache; /* or NULL */
	bool has_failed;
	ARRAY(struct language_frame) frames; /* of the place in hand */
	/* What has been read before, by language_reader_key(). Each note is one block of memory. */
	struct map codes, notes;
};

/* From then on, it reads each small block of the process once. */
void language_reader_begin(struct language_reader *reader, pid_t pid);
/* So that it sees whether something has changed. */
void language_reader_refresh(const struct language_reader *reader);
/* One that only reads, and whose failures do not mark the other. */
struct language_reader language_reader_trial(const struct language_reader *reader);
void language_reader_copy(struct language_reader *reader, uint64_t address, void *to, size_t size);
/* Of up to eight bytes. */
uint64_t language_reader_number(struct language_reader *reader, uint64_t address, size_t size);
uint64_t language_reader_word(struct language_reader *reader, uint64_t address);
/* The bytes replace what the buffer holds. It fails for more than `limit` of them. */
struct cursor language_reader_bytes(struct language_reader *reader, struct buffer *buffer,
				    uint64_t address, uint64_t size, size_t limit);
/* For a thing of this process that these words identify. */
uint64_t language_reader_key(const struct language_reader *reader, const uint64_t *words,
			     size_t count);
/* Takes the code. Returns NULL if a read has failed. */
const struct language_code *language_reader_keep(struct language_reader *reader, uint64_t key,
						 struct language_code code);
void language_reader_free(struct language_reader *reader);
