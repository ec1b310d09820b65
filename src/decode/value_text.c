#include "decode/value_text.h"

#include <inttypes.h>

#include "base/color.h"
#include "base/text.h"
#include "decode/field_text.h"
#include "event/labels.h"
#include "symbol/demangle.h"

enum {
	DECIMAL_LIMIT = 100000
};

static void put_number(struct buffer *out, const struct call_value *value)
{
	const uint64_t bits = call_value_bits(value);
	const int64_t number = call_value_signed(value);

	if (value->kind == VALUE_SIGNED)
		buffer_printf(out, "%" PRId64, value->number);
	else if (value->kind == VALUE_OCTAL)
		buffer_printf(out, "%#" PRIo64, bits);
	else if (value->kind == VALUE_UNSIGNED && bits <= DECIMAL_LIMIT)
		buffer_printf(out, "%" PRIu64, bits);
	else if (value->kind == VALUE_NUMBER && number >= -DECIMAL_LIMIT && number <= DECIMAL_LIMIT)
		buffer_printf(out, "%" PRId64, number);
	else
		buffer_printf(out, "%#" PRIx64, bits);
}

static void put_float(struct buffer *out, const struct call_value *value)
{
	const long double wide = call_value_real(value);

	buffer_printf(out, wide > 1e30L || wide < -1e30L ? "%Le" : "%Lf", wide);
}

static void put_character(struct buffer *out, char character)
{
	buffer_put_text(out, character == '\'' || character == '\\' ? "'\\" : "'");
	if (character)
		text_escape(out, &character, 1);
	else
		buffer_put_text(out, "\\0");
	buffer_put_byte(out, '\'');
}

static void put_string(struct buffer *out, const struct call_value *value)
{
	if (value->text)
		text_quote(out, value->text, value->text_size);
	else if (value->number)
		buffer_printf(out, "<%#" PRIx64 ">", (uint64_t)value->number);
	else
		buffer_put_text(out, "NULL");
	buffer_put_text(out, value->text && value->kind == VALUE_STD_STRING ? "s" : "");
}

static void put_pointee(struct buffer *out, const struct call_value *value)
{
	SCOPED char *symbol = string_format("%.*s", (int)value->text_size, value->text);
	SCOPED char *name = demangle_function(symbol, "", 0, NAME_SIMPLE);

	buffer_put_byte(out, '&');
	text_escape(out, name, strlen(name));
}

void value_text(struct buffer *out, const struct call_value *value, bool has_color)
{
	const enum call_value_kind kind = value->kind;
	const bool is_string = kind == VALUE_STRING || kind == VALUE_STD_STRING;
	const enum color color = !has_color				? COLOR_NONE
				 : is_string || kind == VALUE_CHARACTER ? COLOR_MAGENTA
				 : !value->text || kind == VALUE_FLOAT	? COLOR_NONE
				 : kind == VALUE_ENUM			? COLOR_BLUE
									: COLOR_CYAN;

	color_begin(out, color);
	if (kind == VALUE_UNKNOWN || (kind >= VALUE_CALLER && kind != VALUE_CALL_SITE))
		buffer_put_byte(out, '?');
	else if (is_string)
		put_string(out, value);
	else if (kind == VALUE_FLOAT)
		put_float(out, value);
	else if (kind == VALUE_CHARACTER)
		put_character(out, (char)value->number);
	else if (value->text && kind == VALUE_POINTER)
		put_pointee(out, value);
	else if (value->text)
		text_escape(out, value->text, value->text_size);
	else
		put_number(out, value);
	color_end(out, color);
	buffer_put_text(out, kind == VALUE_STRUCT ? "{...}" : "");
}

size_t values_text(struct buffer *out, struct cursor values, bool has_color)
{
	struct call_value value;
	struct field field;
	struct value label;
	size_t count = 0;

	while (call_value_next(&values, &value)) {
		if (value.kind == VALUE_CALLER || value.kind == VALUE_CALL_SITE)
			continue;
		buffer_put_text(out, count++ ? ", " : "");
		if (label_take(&values, &value, &field, &label)) {
			text_escape(out, field.name, strlen(field.name));
			buffer_put_byte(out, '=');
			field_text(out, &field, &label);
		} else {
			value_text(out, &value, has_color);
		}
	}
	return count;
}
