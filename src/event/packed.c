#include "event/packed.h"

static size_t fixed_bytes(const struct schema *schema)
{
	return offsetof(struct event, values) + schema->field_count * sizeof(struct value);
}

void event_pack(struct buffer *out, const struct event *event)
{
	buffer_put(out, event, fixed_bytes(event->schema));
	buffer_put(out, &event->stack.number, sizeof(event->stack.number));
	buffer_put(out, event->stack.text, event->stack.number);
	for (uint32_t i = 0; i < event->schema->field_count; i++)
		if (event->schema->fields[i].type == FIELD_TEXT)
			buffer_put(out, event->values[i].text, event->values[i].number);
}

void event_unpack(struct event *event, const uint8_t *bytes)
{
	memcpy(event, bytes, offsetof(struct event, values));
	memcpy(event, bytes, fixed_bytes(event->schema));
	bytes += fixed_bytes(event->schema);
	memcpy(&event->stack.number, bytes, sizeof(event->stack.number));
	event->stack.text = (const char *)bytes + sizeof(event->stack.number);

	const char *text = event->stack.text + event->stack.number;

	for (uint32_t i = 0; i < event->schema->field_count; i++) {
		if (event->schema->fields[i].type == FIELD_TEXT) {
			event->values[i].text = text;
			text += event->values[i].number;
		}
	}
}

struct event *event_copy(const struct event *event)
{
	struct buffer bytes = { 0 };

	buffer_commit(&bytes, buffer_reserve(&bytes, sizeof(*event)) + sizeof(*event));
	event_pack(&bytes, event);
	event_unpack((struct event *)bytes.data, bytes.data + sizeof(*event));
	return (struct event *)bytes.data;
}
