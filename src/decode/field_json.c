/* The values of fields as JSON. */
#include "base/text.h"
#include "decode/field_text.h"

void field_json(struct buffer *out, struct field_style style, struct value value)
{
	SCOPED struct buffer text = { 0 };

	style.is_terse = false;
	if (style.look == LOOK_DECIMAL || style.look == LOOK_WORD || style.look == LOOK_FD ||
	    style.look == LOOK_DIRFD || style.look == LOOK_PID) {
		style.look = LOOK_DECIMAL;
		style.is_result = false;
		field_style_text(out, &style, &value);
		return;
	}
	if (style.look < LOOK_QUOTED) {
		field_style_text(&text, &style, &value);
	} else {
		const bool is_cut = style.look == LOOK_STRING && field_untag(&value) == STRING_CUT;

		buffer_put(&text, value.text, value.number);
		buffer_put_text(&text, is_cut ? "..." : "");
	}

	const bool is_bare = style.look == LOOK_BOOLEAN || style.look == LOOK_THOUSANDTHS ||
			     (style.look == LOOK_DOUBLE && !strchr(buffer_string(&text), 'n'));

	if (is_bare)
		buffer_put(out, text.data, text.size);
	else
		text_json(out, (const char *)text.data, text.size);
}

void fields_json(struct buffer *out, const struct event *event, uint32_t first, uint32_t end)
{
	const char *separator = "";

	buffer_put_byte(out, '{');
	for (uint32_t i = first; i < end; i++) {
		const struct field *field = &event->schema->fields[i];
		const struct field_style style = field_style_of(field);
		const char *name = field->name[0] ? field->name : "text";

		if (style.look == LOOK_REFERENT && !event->values[i].number)
			continue;
		text_json_after(out, separator, name);
		buffer_put_byte(out, ':');
		field_json(out, style, event->values[i]);
		separator = ",";
	}
	buffer_put_byte(out, '}');
}
