#include "decode/tracepoint.h"

#include <inttypes.h>
#include <traceevent/event-parse.h>

enum {
	ID_BYTES = 2,
	TID_OFFSET = 4,
	TID_BYTES = 4
};

void tracepoints_init(struct tracepoints *all, bool is_big_endian, unsigned long_bytes)
{
	*all = (struct tracepoints){ tep_alloc(), .is_big_endian = is_big_endian };
	if (!all->parser)
		abort();
	/* Some print formats of new kernels do not parse, and only their fields are needed. */
	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_long_size(all->parser, (int)long_bytes);
	tep_set_file_bigendian(all->parser, is_big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
}

static bool is_number(const struct tep_format_field *field)
{
	return !(field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC)) && field->size > 0 &&
	       field->size <= 8;
}

static struct field field_of(const struct tep_format_field *field)
{
	const bool is_address = (field->flags & TEP_FIELD_IS_POINTER) ||
				strstr(field->name, "addr") || strstr(field->name, "flags") ||
				strcmp(field->name, "ip") == 0 ||
				strcmp(field->name, "call_site") == 0;

	if (!is_number(field))
		return (struct field){ field->name, FIELD_TEXT,
				       field->flags & TEP_FIELD_IS_STRING ? "" : "bare" };
	if (is_address)
		return (struct field){ field->name, FIELD_UNSIGNED, "hex" };
	return (struct field){ field->name,
			       field->flags & TEP_FIELD_IS_SIGNED ? FIELD_SIGNED : FIELD_UNSIGNED,
			       "" };
}

const struct tracepoint *tracepoints_add(struct tracepoints *all, const char *system,
					 struct cursor format)
{
	struct tep_event *parsed = NULL;
	char *text = string_format("%.*s", (int)cursor_left(&format),
				   format.at ? (const char *)format.at : "");
	const bool is_parsed =
		tep_parse_format(all->parser, &parsed, text, strlen(text), system) == 0 && parsed;

	free(text);
	if (!is_parsed || map_get(&all->by_id, (uint32_t)parsed->id))
		return is_parsed ? map_get(&all->by_id, (uint32_t)parsed->id) : NULL;

	struct tracepoint *added = memory_zeroed(1, sizeof(*added));

	*added = (struct tracepoint){ { .name = string_format("%s:%s", system, parsed->name),
					.class = EVENT_TRACEPOINT },
				      parsed,
				      .id = (uint32_t)parsed->id,
				      .fixed_bytes = TID_OFFSET + TID_BYTES };
	for (const struct tep_format_field *field = parsed->format.fields; field;
	     field = field->next) {
		added->fixed_bytes = (uint16_t)MAX(added->fixed_bytes, field->offset + field->size);
		if (field->flags & TEP_FIELD_IS_DYNAMIC) {
			added->last_dynamic = (uint16_t)field->offset;
			added->is_relative = field->flags & TEP_FIELD_IS_RELATIVE;
		}
		if (added->schema.field_count < EVENT_FIELD_LIMIT) {
			added->fields[added->schema.field_count] = field;
			added->schema.fields[added->schema.field_count++] = field_of(field);
		}
	}
	map_put(&all->by_id, added->id, added);
	return added;
}

static uint64_t number_at(const struct tracepoints *all, struct cursor record, uint64_t offset,
			  size_t size)
{
	cursor_take(&record, offset);
	return cursor_ordered(&record, size, all->is_big_endian);
}

const struct tracepoint *tracepoints_of_record(const struct tracepoints *all, struct cursor record)
{
	return map_get(&all->by_id, number_at(all, record, 0, ID_BYTES));
}

uint32_t tracepoints_tid_of_record(const struct tracepoints *all, struct cursor record)
{
	return (uint32_t)number_at(all, record, TID_OFFSET, TID_BYTES);
}

static struct cursor bytes_of(const struct tracepoints *all, const struct tep_format_field *field,
			      struct cursor record)
{
	uint64_t offset = (uint64_t)field->offset, size = (uint64_t)field->size;

	if (field->flags & TEP_FIELD_IS_DYNAMIC) {
		const uint64_t place = number_at(all, record, offset, sizeof(uint32_t));

		offset = (place & UINT16_MAX) +
			 (field->flags & TEP_FIELD_IS_RELATIVE ? offset + size : 0);
		size = place >> 16;
	}
	cursor_take(&record, offset);
	return cursor_take(&record, size	  ? MIN(size, cursor_left(&record))
				    : field->size ? 0
						  : cursor_left(&record));
}

static struct value array_of(const struct tracepoints *all, const struct tep_format_field *field,
			     struct cursor bytes, struct buffer *text)
{
	const size_t size = field->elementsize - 1 < 8 ? field->elementsize : 1;

	text->size = 0;
	buffer_put_byte(text, '[');
	while (cursor_left(&bytes) >= size)
		buffer_printf(text, "%s%#" PRIx64, text->size > 1 ? ", " : "",
			      cursor_ordered(&bytes, size, all->is_big_endian));
	buffer_put_byte(text, ']');
	return (struct value){ text->size, buffer_string(text) };
}

void tracepoints_decode(struct tracepoints *all, const struct tracepoint *tracepoint,
			struct cursor record, struct event *event)
{
	event->schema = &tracepoint->schema;
	for (uint32_t i = 0; i < tracepoint->schema.field_count; i++) {
		const struct tep_format_field *field = tracepoint->fields[i];
		struct cursor bytes = bytes_of(all, field, record);

		if (is_number(field)) {
			const unsigned spare = tracepoint->schema.fields[i].type == FIELD_SIGNED
						       ? 64 - 8 * (unsigned)field->size
						       : 0;
			const uint64_t bits =
				cursor_ordered(&bytes, (size_t)field->size, all->is_big_endian);

			event->values[i] =
				(struct value){ (uint64_t)((int64_t)(bits << spare) >> spare) };
		} else if (field->flags & TEP_FIELD_IS_STRING) {
			event->values[i] = (struct value){ strnlen((const char *)bytes.at,
								   cursor_left(&bytes)),
							   (const char *)bytes.at };
		} else {
			event->values[i] = array_of(all, field, bytes, &all->texts[i]);
		}
	}
}

static void free_tracepoint(void *tracepoint)
{
	free((void *)((struct tracepoint *)tracepoint)->schema.name);
	free(tracepoint);
}

void tracepoints_free(struct tracepoints *all)
{
	map_free(&all->by_id, free_tracepoint);
	for (size_t i = 0; i < EVENT_FIELD_LIMIT; i++)
		buffer_free(&all->texts[i]);
	tep_free(all->parser);
}
