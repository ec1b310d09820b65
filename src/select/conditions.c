#include "select/conditions.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

#include "base/text.h"
#include "select/value_specs.h"

#define FORM "must be like if:arg1==2, with ==, !=, <, <=, > or >= and a number"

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

static bool is_name(const char *text)
{
	if (!isalpha((unsigned char)*text) && *text != '_')
		return false;
	while (isalnum((unsigned char)*text) || *text == '_')
		text++;
	return !*text;
}

static const char *parse_operand(const char *text, struct condition *condition)
{
	char *end;

	if (is_name(text)) {
		condition->name = text;
		return condition->orderings == ORDERING_EQUAL ||
				       condition->orderings == (ORDERING_LESS | ORDERING_GREATER)
			       ? NULL
			       : "can compare the name of an enum's constant only by == or !=";
	}
	errno = 0;
	condition->number =
		*text == '-' ? (long double)strtoll(text, &end, 0) : strtoull(text, &end, 0);
	if (*end && strchr(".eE", *end))
		condition->number = strtod(text, &end);
	return end == text || *end || errno ? FORM : NULL;
}

const char *condition_parse(char *text, struct condition *condition)
{
	static const char *const comparisons[] = { NULL, "<", "==", "<=", ">", "!=", ">=" };
	char *comparison = find_comparison(text);
	const size_t size = comparison ? strspn(comparison, "=!<>") : 0;

	*condition = (struct condition){ 0 };
	if (strchr(text, '&'))
		return "cannot have & or && (for two conditions that must both hold, write "
		       "if:A,if:B)";
	if (strchr(text, '|'))
		return "cannot have | or || (for either of two conditions, give the option twice)";
	for (size_t i = 1; size && i < COUNT_OF(comparisons); i++)
		if (strlen(comparisons[i]) == size && text_starts_with(comparison, comparisons[i]))
			condition->orderings = (uint8_t)i;
	if (!comparison || !condition->orderings)
		return FORM;

	const char *fault = parse_operand(text_trim(comparison + size, " \t"), condition);
	const struct value_spec *spec = &condition->spec;

	*comparison = 0;
	fault = fault ? fault : value_spec_parse(text_trim(text, " \t"), &condition->spec);
	if (fault)
		return fault;
	if (spec->place == PLACE_RESULT || (!is_integer(spec->kind) && spec->kind != VALUE_FLOAT))
		return "can test only an argument that is a number or a pointer";
	return condition->name && spec->kind != VALUE_NUMBER && spec->kind != VALUE_ENUM
		       ? "can compare only an enum with a name, so it takes no other format"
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

static bool passes(const struct condition *condition, long double own, long double other)
{
	if (isnan(own))
		return condition->orderings == (ORDERING_LESS | ORDERING_GREATER);
	return condition->orderings & (own == other  ? ORDERING_EQUAL
				       : own < other ? ORDERING_LESS
						     : ORDERING_GREATER);
}

/* A value that no constant names was stored as a plain number. */
static bool holds_for_name(const struct condition *condition, const struct call_value *value)
{
	const bool is_named = value->kind == VALUE_ENUM && value->text &&
			      value->text_size == strlen(condition->name) &&
			      memcmp(value->text, condition->name, value->text_size) == 0;

	return is_integer(value->kind) && is_named == (condition->orderings == ORDERING_EQUAL);
}

static bool holds(const struct condition *condition, struct call_value value)
{
	const struct value_spec *spec = &condition->spec;
	const bool is_text = value.kind == VALUE_STRING || value.kind == VALUE_STD_STRING;

	if (condition->name)
		return holds_for_name(condition, &value);
	/* The number is rounded as the program's own constant would be. */
	if (value.kind == VALUE_FLOAT)
		return passes(condition, call_value_real(&value),
			      value.size == sizeof(float) && !value.text ? (float)condition->number
									 : condition->number);
	/* The address of a string that was read is not stored, but it was not NULL. */
	if (is_text && value.text)
		value = (struct call_value){ VALUE_POINTER, 8, UINT32_MAX };
	if (!is_integer(value.kind) && !is_text)
		return false;
	value.kind = spec->kind == VALUE_NUMBER ? value.kind : spec->kind;
	value.size = MIN(value.size, call_value_size_of(spec));
	if (!value.size)
		return false;

	const bool is_signed = value.kind == VALUE_NUMBER || value.kind == VALUE_SIGNED ||
			       value.kind == VALUE_CHARACTER || value.kind == VALUE_ENUM;
	const long double bits = call_value_bits(&value);

	return passes(condition,
		      is_signed && bits != condition->number ? call_value_signed(&value) : bits,
		      condition->number);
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
