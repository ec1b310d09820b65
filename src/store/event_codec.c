#include "store/event_codec.h"
#include "store/aliases.h"

enum {
	HAS_STACK = 8
};

void event_encode(struct buffer *out, const struct event *event, uint32_t schema_id,
		  uint64_t previous_ns)
{
	const struct schema *schema = event->schema;

	buffer_put_varint(out, schema_id);
	buffer_put_zigzag(out, (int64_t)(event->time_ns - previous_ns));
	buffer_put_varint(out, event->flags | (event->stack.number ? HAS_STACK : 0));
	buffer_put_zigzag(out, event->cpu);
	if (schema->is_span)
		buffer_put_varint(out, event->duration_ns);
	for (uint32_t i = 0; i < schema->field_count; i++) {
		const struct value *value = &event->values[i];

		if (schema->fields[i].type == FIELD_TEXT)
			buffer_put_sized(out, value->text, value->number);
		else if (schema->fields[i].type == FIELD_SIGNED)
			buffer_put_zigzag(out, (int64_t)value->number);
		else
			buffer_put_varint(out, value->number);
	}
	if (event->stack.number)
		buffer_put_sized(out, event->stack.text, event->stack.number);
}

bool event_decode(struct cursor *chunk, const struct catalog *catalog, struct event *event)
{
	const uint64_t id = cursor_varint(chunk);

	if (id >= catalog->schemas.count || !catalog->schemas.items[id].name)
		return false;

	const struct schema *schema = &catalog->schemas.items[id];

	event->schema = schema;
	event->time_ns += (uint64_t)cursor_zigzag(chunk);
	event->flags = (uint32_t)cursor_varint(chunk);
	event->cpu = (int32_t)cursor_zigzag(chunk);
	event->duration_ns = schema->is_span ? cursor_varint(chunk) : 0;
	for (uint32_t i = 0; i < schema->field_count; i++) {
		struct value *value = &event->values[i];

		if (schema->fields[i].type == FIELD_TEXT) {
			const struct cursor text = cursor_sized(chunk);

			*value = (struct value){ cursor_left(&text), (const char *)text.at };
		} else if (schema->fields[i].type == FIELD_SIGNED) {
			*value = (struct value){ (uint64_t)cursor_zigzag(chunk), NULL };
		} else {
			*value = (struct value){ cursor_varint(chunk), NULL };
		}
	}

	const struct cursor stack =
		event->flags & HAS_STACK ? cursor_sized(chunk) : (struct cursor){ 0 };

	event->stack = (struct value){ cursor_left(&stack), (const char *)stack.at };
	event->flags &= EVENT_UNFINISHED | EVENT_UNSTARTED | EVENT_FOR_WEFT | EVENT_HELD;
	if (catalog->aliases.count)
		aliases_apply(catalog, event);
	return !chunk->failed;
}
