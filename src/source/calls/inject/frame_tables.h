/* Writes the unwind tables of weft's own code in a process, in the format of .eh_frame. */
#pragma once

#include "base/buffer.h"
#include "symbol/elf_file.h"

enum {
	FRAME_TABLE_LIMIT_BYTES = 512, /* without the rows */
	FRAME_ISLAND_BYTES = 56,
	FRAME_PUSHED_BITS = 5,
	FRAME_CODE_LIMIT_BYTES = 1 << (32 - FRAME_PUSHED_BITS)
};

/* From here to the next row, the stubs' code stands for one instruction of the module. */
struct frame_row {
	uint32_t place; /* the offset in the stubs, and below it how many words the stub has pushed
			 */
	uint32_t original; /* from the start of the module's code */
};

struct frame_rows {
	ARRAY(struct frame_row) rows;
};

/* One module's stubs, by their addresses in the process. */
struct stub_frames {
	struct elf_range stubs;
	uint64_t module_start, rows_address, row_count;
};

/* A thread on an island is about to run its window. Both are addresses in the process. */
struct island_frame {
	uint64_t island, window;
};

struct island_frames {
	ARRAY(struct island_frame) islands;
};

void frame_rows_add(struct frame_rows *rows, size_t offset, uint64_t original, unsigned pushed);

/* Each appends a struct rt_frame_index and its tables, for a buffer whose end will lie at
 * `address`. */
void frame_tables_put_runtime(struct buffer *out, uint64_t address, uint64_t runtime_base);
/* The rows follow the tables. */
void frame_tables_put_stubs(struct buffer *out, struct elf_range stubs, uint64_t module_start,
			    const struct frame_rows *rows);
/* Sorts them. */
void frame_tables_put_islands(struct buffer *out, uint64_t address, struct island_frames *frames);
