/* The kernel's trace events: their formats as schemas, and their records as events. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/map.h"
#include "event/event.h"

struct tep_event;
struct tep_format_field;

struct tracepoint {
	struct schema schema; /* its first EVENT_FIELD_LIMIT fields */
	struct tep_event *format;
	const struct tep_format_field *fields[EVENT_FIELD_LIMIT];
	uint32_t id;
	uint16_t fixed_bytes;
	uint16_t last_dynamic; /* the offset of the field that locates the last of the rest; or 0 */
	bool is_relative;      /* that field counts from its own end */
};

struct tracepoints {
	struct tep_handle *parser;
	struct map by_id;
	struct buffer texts[EVENT_FIELD_LIMIT];
	bool is_big_endian;
};

void tracepoints_init(struct tracepoints *all, bool is_big_endian, unsigned long_bytes);
/* Takes the text of a format file. Returns NULL if it has no fields that can be read. */
const struct tracepoint *tracepoints_add(struct tracepoints *all, const char *system,
					 struct cursor format);
/* By the id at the start of a record; or NULL. */
const struct tracepoint *tracepoints_of_record(const struct tracepoints *all, struct cursor record);
uint32_t tracepoints_tid_of_record(const struct tracepoints *all, struct cursor record);
/* Sets the event's schema and values, which last until the next call. */
void tracepoints_decode(struct tracepoints *all, const struct tracepoint *tracepoint,
			struct cursor record, struct event *event);
void tracepoints_free(struct tracepoints *all);
