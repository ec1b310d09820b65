/* Keeps the frames at each place in a JIT's code, which are read as soon as a walk has met it. */
#pragma once

#include "bpf/walk_records.h"
#include "language/language.h"

struct place_frame {
	struct language_frame frame;
	uint32_t function_id; /* for the user of this module */
};

struct known_place {
	ARRAY(struct place_frame) frames; /* innermost first */
	struct buffer record;		  /* until it has been read */
	uint8_t tries;
};

/* All zeroes is empty. */
struct places {
	struct language_reader reader;
	struct map by_key;
};

void places_take(struct places *places, const struct walk_code_head *head, size_t size);
/* Returns NULL if it could not be read. */
struct known_place *places_find(struct places *places, uint64_t key);
void places_free(struct places *places);
