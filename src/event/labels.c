#include "event/labels.h"

#include <weft.h>

#include "base/text.h"

static const struct {
	enum field_type type;
	enum call_value_kind kind;
	const char *format;
} types[] = {
	{ FIELD_UNSIGNED, VALUE_HEX, "hex" },
	[WEFT_TYPE_INT] = { FIELD_SIGNED, VALUE_SIGNED, "" },
	[WEFT_TYPE_UINT] = { FIELD_UNSIGNED, VALUE_UNSIGNED, "" },
	[WEFT_TYPE_FLOAT] = { FIELD_UNSIGNED, VALUE_FLOAT, "double" },
	[WEFT_TYPE_BOOL] = { FIELD_UNSIGNED, VALUE_UNSIGNED, "boolean" },
	[WEFT_TYPE_STRING] = { FIELD_TEXT, VALUE_STRING, "" },
	[WEFT_TYPE_TRACK] = { FIELD_TEXT, VALUE_STRING, "track" },
	[WEFT_TYPE_FLOW] = { FIELD_UNSIGNED, VALUE_UNSIGNED, "flow" },
	[WEFT_TYPE_FLOW_END] = { FIELD_UNSIGNED, VALUE_UNSIGNED, "flow_end" },
};

struct field label_field(const char *key, uint64_t type)
{
	type = type < COUNT_OF(types) ? type : 0;
	return (struct field){ key, types[type].type, types[type].format };
}

void label_put(struct buffer *values, const char *key, uint64_t type, struct value value)
{
	const enum call_value_kind kind = types[type < COUNT_OF(types) ? type : 0].kind;

	call_value_put(values,
		       &(struct call_value){ VALUE_KEY, 1, (int64_t)type, key, strlen(key) + 1 });
	call_value_put(values,
		       kind == VALUE_STRING
			       ? &(struct call_value){ kind, 8, 0, value.number ? value.text : "",
						       value.number }
			       : &(struct call_value){ kind, 8, (int64_t)value.number });
}

bool label_take(struct cursor *values, const struct call_value *key, struct field *field,
		struct value *value)
{
	struct call_value own;

	if (key->kind != VALUE_KEY || !key->text_size || key->text[key->text_size - 1] ||
	    !call_value_next(values, &own))
		return false;
	*field = label_field(key->text, (uint64_t)key->number);
	*value = field->type == FIELD_TEXT
			 ? (struct value){ own.text_size, own.text ? own.text : "" }
			 : (struct value){ (uint64_t)own.number };
	return true;
}

bool label_next(struct cursor *values, struct field *field, struct value *value)
{
	for (struct call_value key; call_value_next(values, &key);)
		if (label_take(values, &key, field, value))
			return true;
	return false;
}

const char *level_name(uint64_t level)
{
	static const char *const names[] = { "", "error", "warn", "info", "debug", "trace" };

	return names[level < COUNT_OF(names) ? level : 0];
}

const char *application_name(const char *name)
{
	return text_starts_with(name, SPAN_PREFIX) || text_starts_with(name, INSTANT_PREFIX)
		       ? strchr(name, ':') + 1
		       : name;
}
