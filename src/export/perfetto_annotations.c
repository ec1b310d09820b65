#include "export/perfetto_annotations.h"

#include "base/text.h"
#include "decode/field_text.h"
#include "event/labels.h"
#include "export/perfetto_fields.h"
#include "export/protobuf.h"

void perfetto_put_text(struct buffer *out, uint32_t field, struct value text)
{
	PROTO_MESSAGE(out, field)
		text_escape(out, text.text, text.number);
}

static void put_annotation(struct buffer *out, const struct field *field, const struct value *value)
{
	const struct field_style style = field_style_of(field);
	const bool is_plain =
		(style.look == LOOK_DECIMAL || style.look == LOOK_WORD || style.look == LOOK_FD ||
		 style.look == LOOK_PID || style.look == LOOK_READY) &&
		!(style.is_result && (int64_t)value->number < 0);

	perfetto_put_text(out, ANNOTATION_NAME, value_of_text(field->name));
	if (is_plain) {
		proto_number(out,
			     field->type == FIELD_SIGNED ? ANNOTATION_SIGNED : ANNOTATION_UNSIGNED,
			     value->number);
	} else if (style.look == LOOK_HEX && !style.is_result) {
		proto_number(out, ANNOTATION_POINTER, value->number);
	} else if (style.look == LOOK_BOOLEAN) {
		proto_number(out, ANNOTATION_BOOLEAN, value->number != 0);
	} else if (style.look == LOOK_DOUBLE) {
		proto_fixed(out, ANNOTATION_DOUBLE, value->number);
	} else {
		PROTO_MESSAGE(out, ANNOTATION_STRING)
			field_plain_text(out, field, value);
	}
}

void perfetto_put_field(struct buffer *out, const struct field *field, const struct value *value)
{
	const bool is_text = field->type == FIELD_TEXT;

	if (!is_text && text_starts_with(field->format, "flow"))
		proto_fixed(out,
			    strcmp(field->format, "flow") == 0 ? TRACK_EVENT_FLOW
							       : TRACK_EVENT_FLOW_END,
			    value->number);
	else if (is_text && strcmp(field->format, "target") == 0)
		perfetto_put_text(out, TRACK_EVENT_CATEGORY, *value);
	else
		PROTO_MESSAGE(out, TRACK_EVENT_ANNOTATION)
			put_annotation(out, field, value);
}

void perfetto_annotate(struct buffer *out, const char *name, enum field_type type,
		       struct value value)
{
	perfetto_put_field(out, &(struct field){ name, type, "" }, &value);
}

struct value perfetto_title_of(const struct event *event)
{
	return event->schema->traits & TRAIT_LOG
		       ? event->values[0]
		       : value_of_text(application_name(event->schema->name));
}

const struct value *perfetto_track_of(const struct event *event)
{
	for (uint32_t i = 0; i < event->schema->field_count; i++)
		if (event->schema->fields[i].type == FIELD_TEXT &&
		    strcmp(event->schema->fields[i].format, "track") == 0)
			return &event->values[i];
	return NULL;
}
