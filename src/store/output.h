/* The file of a recording that is being written, and the index of its chunks. */
#pragma once

#include "base/memory.h"
#include "store/reader.h"

struct store_output {
	char *path;
	int fd;
	int failure; /* the first; nothing is written after it */
	bool is_ours, replaced_old;
	uint64_t offset;
	uint64_t
		kept_bytes; /* of a file that is extended: what it is cut back to after a failure */
	ARRAY(struct index_entry) index;
};

/* A file that is already at `path` moves to `path`.old. The path "-" is standard output. */
void store_output_open(struct store_output *output, const char *path);
/* Goes on after the end of the finished recording that is being read. */
void store_output_extend(struct store_output *output, const char *path,
			 const struct store_reader *reader);
/* Appends a sealed chunk: its header, and then its stored bytes. */
void store_output_put(struct store_output *output, const void *chunk);
void store_output_close(struct store_output *output);
/* Moves the closed file to PATH.1, that one to PATH.2, and so on, until `keep` are left with the
 * new one that it opens. */
void store_output_rotate(struct store_output *output, uint32_t keep);
/* Removes the file, and puts back the one that it replaced. */
void store_output_discard(struct store_output *output);
void store_output_free(struct store_output *output);
