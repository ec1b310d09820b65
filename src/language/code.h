/* A function of a language whose frames are not the machine's. */
#pragma once

#include "base/buffer.h"
#include "event/catalog.h"

/* As one run of it was found. */
struct language_code {
	char *name, *file; /* the name has the language's prefix */
	uint32_t line;
	uint32_t flags; /* enum function_flags */
	bool is_hidden; /* the runtime has made it for itself */
	uint8_t format; /* of the next */
	struct buffer lines;
};

/* As a recording has it, but for its module. */
struct function language_code_function(const struct language_code *code);
/* The same for each run of one function. */
uint64_t language_code_hash(const struct language_code *code);
void language_code_free(struct language_code *code);
