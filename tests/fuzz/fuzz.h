/* What the fuzz targets share. They run in an empty directory, with their output thrown away. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

void fuzz_recording(struct cursor input);
void fuzz_uftrace(struct cursor input);
void fuzz_perf(struct cursor input);
void fuzz_ring(struct cursor input);
void fuzz_recv(struct cursor input);
void fuzz_uftrace_recv(struct cursor input);
void fuzz_pull(struct cursor input);
void fuzz_selector(struct cursor input);
void fuzz_expression(struct cursor input);
void fuzz_filter(struct cursor input);
void fuzz_unwind(struct cursor input);
void fuzz_requests(struct cursor input);
void fuzz_runtimes(struct cursor input);
void fuzz_summaries(struct cursor input);
void fuzz_plans(struct cursor input);
void fuzz_questions(struct cursor input);

/* Runs a command of weft's in this process. Spaces separate its words. */
void fuzz_command(const char *line);
void fuzz_write(const char *path, struct cursor bytes);
/* Removes all that is under a directory. */
void fuzz_empty(const char *directory);
/*
 * A mutation would never get past the checksums and zstd. So unless it starts as a recording does,
 * an input is chunks with plain payloads and no checksums, and this makes a stream of them.
 */
void fuzz_seal(struct cursor input, struct buffer *stream);
/* The input up to its first zero, for the caller to free. */
char *fuzz_text(struct cursor input);
