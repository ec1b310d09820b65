/* The kernel's trace events: their formats as schemas, and their records as events. */
#pragma once

#include "base/cursor.h"
#include "decode/syscall_table.h"

/* The format of a string that follows a record's fixed part. The size of that part comes after it.
 */
#define DYNAMIC_FORMAT "dynamic@"

enum {
	FIRST_PROBE_ID = 0xf000
};

struct tep_event;
struct tep_format_field;

struct tracepoint {
	struct schema schema; /* its first EVENT_FIELD_LIMIT fields */
	struct schema printed;
	struct tep_event *format;
	const struct tep_format_field *fields[EVENT_FIELD_LIMIT];
	uint16_t sizes[EVENT_FIELD_LIMIT]; /* the bytes of each that count */
	char dynamic_format[16];
	uint32_t id;
	uint16_t fixed_bytes;
	uint16_t last_dynamic; /* the offset of the field that locates the last of the rest; or 0 */
	bool is_relative;      /* that field counts from its own end */
};

struct tracepoints {
	struct tep_handle *parser;
	struct map by_id;
	struct syscall_table syscalls;
	struct buffer texts[EVENT_FIELD_LIMIT];
	bool is_big_endian;
	bool prints; /* set first: an event has one field, with the text of its print format */
};

void tracepoints_init(struct tracepoints *all, bool is_big_endian, unsigned long_bytes);
/* Takes the text of a format file. Returns NULL if it has no fields that can be read. */
const struct tracepoint *tracepoints_add(struct tracepoints *all, const char *system,
					 struct cursor format);
/* Its record has the common fields, and then six arguments or a return value. */
const struct tracepoint *tracepoints_add_probe(struct tracepoints *all, const char *name,
					       bool is_return);
/* The C type of a field. */
const char *tracepoint_type_of(const struct tracepoint *tracepoint, uint32_t field);
/* By the id at the start of a record; or NULL. */
const struct tracepoint *tracepoints_of_record(const struct tracepoints *all, struct cursor record);
uint32_t tracepoints_tid_of_record(const struct tracepoints *all, struct cursor record);
/* Sets the event's schema and values, which last until the next call. */
void tracepoints_decode(struct tracepoints *all, const struct tracepoint *tracepoint,
			struct cursor record, struct event *event);
/* The value of a name that the print format gives to a field's numbers or bits. */
bool tracepoint_value_named(const struct tracepoint *tracepoint, uint32_t field, const char *name,
			    uint64_t *value);
void tracepoints_free(struct tracepoints *all);
