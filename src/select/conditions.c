#include "select/conditions.h"

#include <errno.h>

#include "base/text.h"
#include "select/value_specs.h"

#define FORM "must be like if:arg1==2, with ==, !=, <, <=, > or >= and a whole number"

static char *find_comparison(char *text)
{
	for (char *at = text; (at = strpbrk(at, "=!<>")); at++)
		if (*at != '>' || at == text || at[-1] != '-')
			return at;
	return NULL;
}

static bool is_integer(enum call_value_kind kind)
{
	return kind != VALUE_UNKNOWN && kind != VALUE_FLOAT && kind != VALUE_STD_STRING &&
	       kind != VALUE_STRING && kind < VALUE_STRUCT;
}

const char *condition_parse(char *text, struct condition *condition)
{
	static const char *const comparisons[] = { NULL, "<", "==", "<=", ">", "!=", ">=" };
	char *comparison = find_comparison(text), *end;
	const size_t size = comparison ? strspn(comparison, "=!<>") : 0;

	*condition = (struct condition){ 0 };
	for (size_t i = 1; size && i < COUNT_OF(comparisons); i++)
		if (strlen(comparisons[i]) == size && text_starts_with(comparison, comparisons[i]))
			condition->orderings = (uint8_t)i;
	if (!condition->orderings)
		return FORM;

	const char *number = text_trim(comparison + size, " \t");

	errno = 0;
	condition->is_negative = *number == '-';
	condition->number = condition->is_negative ? strtoll(number, &end, 0)
						   : (int64_t)strtoull(number, &end, 0);
	if (end == number || *end || errno)
		return FORM;
	*comparison = 0;

	const char *fault = value_spec_parse(text_trim(text, " \t"), &condition->spec);

	return fault ? fault
	       : condition->spec.place == PLACE_RESULT || !is_integer(condition->spec.kind)
		       ? "can test only an argument that is an integer or a pointer"
		       : NULL;
}

static bool find_value(const struct condition *condition, uint8_t place, struct cursor values,
		       struct call_value *value)
{
	for (size_t left = place ? place : condition->spec.at; call_value_next(&values, value);)
		if ((place || value->kind != VALUE_FLOAT) && !--left)
			return true;
	return false;
}

static bool holds(const struct condition *condition, struct call_value value)
{
	const struct value_spec *spec = &condition->spec;
	const bool is_text = value.kind == VALUE_STRING || value.kind == VALUE_STD_STRING;

	/* The address of a string that was read is not stored, but it was not NULL. */
	if (is_text && value.text)
		value = (struct call_value){ VALUE_POINTER, 8, UINT32_MAX };
	if (!is_integer(value.kind) && !is_text)
		return false;
	value.kind = spec->kind == VALUE_NUMBER ? value.kind : spec->kind;
	value.size = MIN(value.size, call_value_size_of(spec));

	const bool is_signed = value.kind == VALUE_NUMBER || value.kind == VALUE_SIGNED ||
			       value.kind == VALUE_CHARACTER || value.kind == VALUE_ENUM;
	const __int128 bits = call_value_bits(&value),
		       own = is_signed ? call_value_signed(&value) : bits,
		       other = condition->is_negative ? (__int128)condition->number
						      : (uint64_t)condition->number;

	return condition->orderings & (own == other || bits == other ? ORDERING_EQUAL
				       : own < other		     ? ORDERING_LESS
								     : ORDERING_GREATER);
}

uint16_t conditions_test(const struct conditions *conditions, const struct tested_values *tested,
			 struct cursor values)
{
	struct call_value value;
	uint16_t met = 0;

	for (size_t i = 0; i < conditions->count; i++)
		if ((tested->conditions >> i & 1) &&
		    find_value(&conditions->items[i], tested->places[i], values, &value) &&
		    holds(&conditions->items[i], value))
			met |= (uint16_t)(1U << i);
	return met;
}

void conditions_apply(const struct conditions *conditions, uint16_t met, struct marks *marks)
{
	met &= marks->tested.conditions;
	for (size_t i = 0; met && i < conditions->count; i++)
		if (!(conditions->items[i].group & ~met))
			marks_merge(marks, &conditions->items[i].marks);
}

struct cursor conditions_strip(const struct tested_values *tested, struct cursor values)
{
	struct cursor rest = values;
	struct call_value value;

	for (size_t i = 1; i < tested->kept; i++)
		call_value_next(&rest, &value);
	return tested->kept ? cursor_take(&values, cursor_left(&values) - cursor_left(&rest))
			    : values;
}
