#include "language/code.h"

#include <xxhash.h>

struct function language_code_function(const struct language_code *code)
{
	return (struct function){ code->name, code->line, .flags = code->flags, .file = code->file,
				  code->line };
}

uint64_t language_code_hash(const struct language_code *code)
{
	return XXH3_64bits_withSeed(
		code->name, strlen(code->name),
		XXH3_64bits_withSeed(code->file, strlen(code->file), code->line));
}

void language_code_free(struct language_code *code)
{
	free(code->name);
	free(code->file);
	buffer_free(&code->lines);
}
