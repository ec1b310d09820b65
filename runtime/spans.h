/*
 * What libweft agrees on with the runtime and the recorder. docs/protocol.md describes it. Programs
 * hold their own copy of libweft, so none of this may change without a new SPAN_VERSION.
 */
#pragma once

#include <stdint.h>

#define SPAN_MAGIC 0x74666577
#define SPAN_VERSION 1
#define SPAN_LINK_SECTION "weft_link"
#define SPAN_CODE_SECTION "weft_text"
#define SPAN_LOST_END (UINT64_C(1) << 40) /* lost ends are counted above the rest */

enum {
	/* The number in a note's tag is SPAN_NOTE, these bits, and a site. */
	SPAN_NOTE = 0x200000,
	SPAN_ASYNC = 0x80000, /* its value is a serial; otherwise it is a slot of the stack */
	SPAN_ENDS = 0x40000,
	SPAN_SITE_MASK = 0x3ffff,

	SPAN_LABEL_LIMIT = 12,
	SPAN_STRING_BYTES = 1024,
	SPAN_NAME_BYTES = 255,
	SPAN_FILTER_BYTES = 1024,
	SPAN_SITE_BYTES = 16, /* a site's number is its offset on the board, in these */
	SPAN_BOARD_BYTES = 2 << 20,
	SPAN_BOARD_SHARE = 8, /* of the board that its table takes */
};

/* Each site is described here once. The table follows, and then the descriptions. */
struct span_board {
	uint32_t used, serial;
	uint64_t unplaced; /* records whose site found no room, or whose thread found no ring */
	uint64_t table[];
};

/* Strings with their zeroes follow: the target, name and file, and each label's type and key. */
struct span_description {
	uint16_t bytes;
	uint8_t kind, level;
	uint32_t line;
};

struct span_labels {
	uint32_t count, cell_bytes;
	struct {
		uint64_t word; /* of a string: its length, and in bit 32 whether it was cut */
		const char *text;
	} items[SPAN_LABEL_LIMIT];
};

enum span_outcome {
	SPAN_DROPPED,
	SPAN_WRITTEN,
	SPAN_NOBODY_LISTENS
};

/* While the key is the thread pointer and the head is below the limit, a thread may put a cell
 * stamped with the TSC. */
struct span_writer {
	uint64_t key, head, limit, cells;
};

/* Where a thread can write its next cells itself. */
struct span_lane {
	struct span_writer *writer;
	uint64_t reserved[2]; /* 0 */
	uint32_t shift, epoch;
};

/* What records the spans of one epoch. */
struct span_host {
	/* The labels may be NULL. It fills in the lane if it writes. The tag 0 only asks whether
	 * anybody listens. */
	enum span_outcome (*write)(uint32_t tag, uint64_t value, const struct span_labels *labels,
				   uint32_t epoch, struct span_lane *lane);
	struct span_board *board;
	uint32_t board_bytes, epoch;
	char filter[SPAN_FILTER_BYTES];
};

/* The recorder fills in the host, with an odd epoch. A collector's is even. */
struct span_link {
	uint32_t magic, version;
	uint32_t *epoch; /* weft_epoch, once libweft has started */
	struct span_host host;
};

enum span_message_kind {
	SPAN_HELLO = 1,
	SPAN_REFUSE,
	SPAN_START,
	SPAN_READY,
	SPAN_ALIVE,
	SPAN_STOP
};

/* The shared memory has the board, a struct rt_ring for each ring, and then the rings. */
struct span_layout {
	uint32_t board_bytes, ring_count, ring_shift;
	uint32_t uses_tsc;
};

struct span_message {
	uint32_t magic;
	uint16_t version, kind;
	struct span_layout layout;
	char text[SPAN_FILTER_BYTES]; /* a filter or a reason; it is sent up to its zero */
};

#define SPAN_RING_HEADER_BYTES 1024
#define SPAN_PATIENCE_MS 5000

static inline uint64_t span_ring_offset(const struct span_layout *layout, uint32_t index)
{
	return layout->board_bytes + (uint64_t)layout->ring_count * SPAN_RING_HEADER_BYTES +
	       ((uint64_t)index << layout->ring_shift);
}
