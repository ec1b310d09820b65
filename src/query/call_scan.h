/* One task's frames, each whole, in the order in which they end. Chunks that hold none are skipped.
 */
#pragma once

#include "store/reader.h"

enum call_opening {
	OPENING_CALL,
	OPENING_RESUMED,
	OPENING_INHERITED,
	OPENING_FOUND,
	OPENING_EARLIER, /* it was called in a gap of the recording, at a time that is known */
	OPENING_COUNT,
};

struct whole_call {
	uint64_t start_ns, end_ns;
	uint64_t callees_ns;
	uint32_t function, caller; /* 0 if there is none */
	uint16_t depth;
	uint8_t opening, closing; /* an enum call_opening, and an enum step_kind */
	bool is_wanted;
	struct call_values {
		struct buffer arguments, result;
	} * values; /* or NULL */
};

struct call_query {
	const bool *functions;	 /* by id; or NULL for all */
	uint64_t from_ns, to_ns; /* of the start */
	uint32_t openings;	 /* a bit for each */
	bool wants_callees, wants_values;
};

/* Those that are calls. Only a recording with gaps has calls that began in one. */
static inline uint32_t call_openings_in(const struct catalog *catalog)
{
	return 1U << OPENING_CALL | (catalog->windows.count ? 1U << OPENING_EARLIER : 0);
}

struct call_scan;

/* The query must last. */
struct call_scan *call_scan_open(struct store_reader *reader, const struct task_chunks *chunks,
				 enum call_class class, const struct call_query *query);
/* Returns how many it gives, and 0 at the end. They are valid until the next are taken. */
size_t call_scan_next(struct call_scan *scan, const struct whole_call **calls);
/* For a scan that goes on in another thread. */
void call_scan_use_reader(struct call_scan *scan, struct store_reader *reader);
void call_scan_close(struct call_scan *scan);
