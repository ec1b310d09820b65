#include "event/call_value.h"

#include <math.h>

void call_value_put_bits(struct buffer *out, const struct value_spec *spec, uint64_t bits)
{
	struct call_value value = { spec->kind, call_value_size_of(spec), (int64_t)bits };
	struct buffer name = { 0 };

	if (LIKELY(spec->kind < VALUE_ENUM)) {
		call_value_put(out, &value);
		return;
	}
	if (spec->kind == VALUE_STRUCT) {
		value.number = 0;
		buffer_put_text(&name, spec->type_name ? spec->type_name : "");
	} else if (!spec->names || !constant_set_text(&name, spec->names, call_value_bits(&value),
						      CONSTANTS_HIGHEST_FIRST)) {
		value.kind = VALUE_NUMBER;
	}
	value.text = value.kind == VALUE_NUMBER ? NULL : buffer_string(&name);
	value.text_size = name.size;
	call_value_put(out, &value);
	buffer_free(&name);
}

void call_value_put_string(struct buffer *out, enum call_value_kind kind, const char *text,
			   size_t size)
{
	char cut[CALL_STRING_LIMIT];

	if (size > sizeof(cut)) {
		memset(mempcpy(cut, text, sizeof(cut) - 3), '.', 3);
		text = cut;
	}
	call_value_put(out, &(struct call_value){ kind, 8, 0, text, MIN(size, sizeof(cut)) });
}

/* Both formats end with a sign and 15 bits of exponent. The short one spells out the bit before the
 * point.
 */
static long double wide_real_of(struct cursor bytes)
{
	const int top_exponent = 0x7fff, bias = top_exponent / 2;
	const bool is_quad = cursor_left(&bytes) == QUAD_FLOAT_BYTES;
	const uint64_t low = cursor_unsigned(&bytes, is_quad ? 8 : 0),
		       high = cursor_unsigned(&bytes, is_quad ? 6 : 8),
		       top = cursor_unsigned(&bytes, 2);
	const int exponent = (int)top & top_exponent;
	const long double digits = is_quad ? (exponent != 0) + ldexpl(high, -48) + ldexpl(low, -112)
					   : ldexpl(high, -63);
	const long double size = exponent != top_exponent ? ldexpl(digits, MAX(exponent, 1) - bias)
				 : low || high << 1	  ? (long double)NAN
							  : HUGE_VALL;

	return top >> 15 ? -size : size;
}

long double call_value_real(const struct call_value *value)
{
	double middle;
	float narrow;

	if (value->text)
		return wide_real_of(cursor_over(value->text, value->text_size));
	memcpy(&middle, &value->number, sizeof(middle));
	memcpy(&narrow, &value->number, sizeof(narrow));
	return value->size == sizeof(narrow) ? narrow : middle;
}

bool call_value_next(struct cursor *values, struct call_value *value)
{
	if (!cursor_left(values))
		return false;

	const uint8_t tag = cursor_byte(values);

	*value = (struct call_value){ tag & 0x1f, (uint8_t)(1 << (tag >> 5 & 3)),
				      cursor_zigzag(values) };
	if (tag & 0x80) {
		const struct cursor text = cursor_sized(values);

		value->text = (const char *)text.at;
		value->text_size = cursor_left(&text);
	}
	return !values->failed;
}
