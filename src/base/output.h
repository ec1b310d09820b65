/* Buffered output to a descriptor. Writers append to `text` and call output_step() per record. */
#pragma once

#include "base/buffer.h"

enum {
	OUTPUT_FLUSH_BYTES = 128 * 1024
};

struct output {
	struct buffer text;
	int fd;
	int failure; /* the first negative errno; later writes are dropped */
	uint64_t written_bytes;
	bool has_color; /* views may use it */
	bool is_html;
	bool is_csv; /* a view that has tables may write them so */
};

/* Writes the start of a page. The text that follows, with its colours, becomes HTML. */
void output_begin_html(struct output *output);
void output_flush(struct output *output);

/* Flushes, frees the buffer and returns the failure, if any. The descriptor stays open. */
int output_finish(struct output *output);

static inline void output_step(struct output *output)
{
	if (UNLIKELY(output->text.size >= OUTPUT_FLUSH_BYTES))
		output_flush(output);
}
