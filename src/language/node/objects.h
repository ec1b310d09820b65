/* Reads V8's objects, by the pointers that V8 has to them. */
#pragma once

#include "language/node/layout.h"
#include "language/reader.h"

struct v8_reader {
	struct language_reader *reader;
	const struct v8_layout *layout;
};

uint64_t v8_field(struct v8_reader v8, uint64_t object, uint64_t offset);
/* Of an array. A weak pointer comes as a strong one. */
uint64_t v8_item(struct v8_reader v8, uint64_t array, uint64_t index);
/* Returns UINT16_MAX for a number. */
uint16_t v8_type(struct v8_reader v8, uint64_t value);
/* Of an array of bytes. They replace what the buffer holds. */
struct cursor v8_bytes(struct v8_reader v8, uint64_t array, struct buffer *buffer);

/* Visits a string's characters in runs. Returns false for anything else, or if it cannot. */
bool v8_each_run(struct v8_reader v8, uint64_t string, uint64_t limit,
		 void (*visit)(void *context, struct cursor characters, size_t width),
		 void *context);
/* In UTF-8, and cut if it is long. It is empty for anything else. The caller frees it. */
char *v8_text(struct v8_reader v8, uint64_t string);
