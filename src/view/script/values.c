#include "view/script/values.h"

#include "decode/field_text.h"
#include "decode/value_text.h"
#include "event/labels.h"

/* Returns false if the value is a number. */
static bool put_text(struct buffer *text, const struct call_value *value, struct cursor *rest)
{
	const bool is_string = value->kind == VALUE_STRING || value->kind == VALUE_STD_STRING;
	struct field field;
	struct value label;

	if (is_string && value->text) {
		buffer_put(text, value->text, value->text_size);
	} else if (value->kind == VALUE_CHARACTER) {
		buffer_put(text, &(char){ (char)value->number }, (char)value->number != 0);
	} else if (value->kind == VALUE_STRUCT) {
		buffer_put_text(text, "struct: ");
		buffer_put(text, value->text, value->text_size);
		buffer_put_text(text, "{}");
	} else if (label_take(rest, value, &field, &label)) {
		buffer_printf(text, "%s=", field.name);
		field_plain_text(text, &field, &label);
	} else if (is_string || value->kind == VALUE_UNKNOWN || value->kind >= VALUE_KEY) {
		value_text(text, value, false);
	} else {
		return false;
	}
	return true;
}

static struct script_value number_of(const struct call_value *value)
{
	if (value->kind == VALUE_FLOAT)
		return (struct script_value){ SCRIPT_REAL, .real = (double)call_value_real(value) };
	if (value->size == sizeof(uint64_t))
		return (struct script_value){ SCRIPT_WORD, value->number };
	return (struct script_value){ SCRIPT_INTEGER, value->kind == VALUE_UNSIGNED
							      ? (int64_t)call_value_bits(value)
							      : value->number };
}

void script_values_read(struct script_values *values, struct cursor stored)
{
	values->list.count = values->texts.size = 0;
	for (struct call_value value; call_value_next(&stored, &value);) {
		const size_t start = values->texts.size;

		if (value.kind == VALUE_CALLER || value.kind == VALUE_CALL_SITE)
			continue;
		if (put_text(&values->texts, &value, &stored))
			ARRAY_PUSH(values->list,
				   (struct script_value){
					   SCRIPT_TEXT, .text_size = values->texts.size - start });
		else
			ARRAY_PUSH(values->list, number_of(&value));
	}

	const char *text = values->list.count ? buffer_string(&values->texts) : "";

	ARRAY_EACH(value, values->list) {
		value->text = text;
		text += value->text_size;
	}
}

void script_values_free(struct script_values *values)
{
	free(values->list.items);
	buffer_free(&values->texts);
}
