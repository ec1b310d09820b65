#include "select/value_specs.h"

#include <ctype.h>
#include <strings.h>

#include "arch/machine.h"
#include "base/text.h"
#include "decode/constants.h"

enum {
	INDEX_LIMIT = 100,
	STACK_LIMIT_WORDS = 4096
};

bool value_spec_is_meant(const char *word)
{
	return text_starts_with(word, "arg") || text_starts_with(word, "fparg") ||
	       text_starts_with(word, "retval");
}

static bool parse_number(const char *text, unsigned long lowest, unsigned long highest,
			 uint16_t *number)
{
	uint64_t value;
	const bool is_valid = text_parse_number(text, lowest, highest, &value);

	*number = (uint16_t)value;
	return is_valid;
}

static const char *parse_size(const char *text, struct value_spec *spec)
{
	const bool is_float = spec->kind == VALUE_FLOAT;
	uint16_t bits;

	if (!*text)
		return NULL;
	if (!parse_number(text, is_float ? 32 : 8, is_float ? 8 * LONG_DOUBLE_BYTES : 64, &bits) ||
	    (bits != 8 * EXTENDED_FLOAT_BYTES && (bits & (bits - 1))))
		return is_float ? "needs a size of " MACHINE_FLOAT_BITS
				: "needs a size of 8, 16, 32 or 64";
	spec->size = bits / 8;
	return NULL;
}

static const char *parse_format(char *text, struct value_spec *spec)
{
	static const char letters[] = "?diuxcfpsSoet";
	const char *letter = *text ? strchr(letters + 1, *text) : NULL;

	if (spec->kind == VALUE_FLOAT)
		return *text ? parse_size(text + (*text == 'f'), spec)
			     : "needs a size after the slash";
	if (!letter)
		return "needs a format: d, i, u, x, o, s, c, f, S or p";
	spec->kind = (enum call_value_kind)(letter - letters);
	spec->size = spec->kind == VALUE_CHARACTER ? 1 : spec->kind == VALUE_FLOAT ? 8 : 0;
	if (spec->kind == VALUE_FLOAT && spec->place == PLACE_ARGUMENT)
		spec->place = PLACE_FLOAT_ARGUMENT;
	if (spec->kind != VALUE_ENUM && spec->kind != VALUE_STRUCT)
		return parse_size(text + 1, spec);

	const char *size = strsep(&text, ":") + 1;

	spec->type_name = text;
	if (spec->kind == VALUE_STRUCT)
		return parse_number(size, 0, UINT16_MAX, &spec->size)
			       ? NULL
			       : "needs a size in bytes, as in t16:NAME";
	spec->names = text ? constants_find(constants_own_name(text)) : NULL;
	return text && *text ? parse_size(size, spec) : "needs the enum's name, as in e:NAME";
}

static const char *parse_place(char *text, struct value_spec *spec)
{
	static const char *const registers[] = { MACHINE_ARGUMENT_NAMES };

	if (spec->place == PLACE_RESULT)
		return "cannot have a place, since it is a return value";
	if (strncasecmp(text, "stack", 5) == 0) {
		spec->place = PLACE_STACK;
		return parse_number(text + 5 + (text[5] == '+'), 1, STACK_LIMIT_WORDS, &spec->at)
			       ? NULL
			       : "needs a stack offset from 1 to 4096, as in %stack+1";
	}
	/* A struct lists all of its registers. */
	if (spec->kind == VALUE_STRUCT)
		text[strcspn(text, "+")] = 0;
	spec->place = PLACE_REGISTER;
	for (spec->at = 0; spec->at < COUNT_OF(registers); spec->at++)
		if (strcasecmp(text, registers[spec->at]) == 0)
			return NULL;
	spec->place = PLACE_VECTOR;
	return strncasecmp(text, MACHINE_VECTOR_PREFIX, strlen(MACHINE_VECTOR_PREFIX)) == 0 &&
			       parse_number(text + strlen(MACHINE_VECTOR_PREFIX), 0,
					    VALUE_VECTORS - 1, &spec->at)
		       ? NULL
		       : "needs a place: " MACHINE_PLACES ", or stack+N";
}

static const char *check_member(const struct value_spec *spec, bool has_place)
{
	if (spec->place != PLACE_ARGUMENT || has_place)
		return "can name a member only of argN, with no place";
	for (const char *at = spec->member; *at;) {
		const size_t mark = *at == '.'			 ? 1
				    : text_starts_with(at, "->") ? 2
								 : 0,
			     size = mark ? strcspn(at + mark, ".-") : 0;

		if (!size)
			return "needs a member's name after each . or ->";
		at += mark + size;
	}
	return NULL;
}

const char *value_spec_parse(char *word, struct value_spec *spec)
{
	char *place = word, *format = strsep(&place, "%");
	const char *whole = strsep(&format, "/"), *member = strpbrk(whole, ".-"), *fault = NULL;
	SCOPED char *name = string_format("%.*s", (int)strcspn(whole, ".-"), whole);
	const bool is_float = text_starts_with(name, "fparg");

	*spec = is_float ? (struct value_spec){ VALUE_FLOAT, PLACE_FLOAT_ARGUMENT, .size = 8 }
			 : (struct value_spec){ VALUE_NUMBER, PLACE_ARGUMENT };
	if (strchr(whole, '['))
		return "cannot index an array or a pointer (weft takes only members, by . and ->)";
	if (strcmp(name, "retval") == 0)
		spec->place = PLACE_RESULT;
	else if (!(is_float || text_starts_with(name, "arg")) ||
		 !parse_number(name + (is_float ? 5 : 3), 1, INDEX_LIMIT, &spec->at))
		return "must start with argN, fpargN or retval, with N from 1 to 100";
	spec->member = member;
	spec->wants_declared_type = member && !format;
	if (member)
		fault = check_member(spec, place);
	if (format && !fault)
		fault = parse_format(format, spec);
	/* A member's format does not change which argument it is in. */
	spec->place = member ? PLACE_ARGUMENT : spec->place;
	return fault || !place ? fault : parse_place(place, spec);
}

bool value_specs_are_of_one(const struct value_spec *a, const struct value_spec *b)
{
	return a->place == b->place && a->at == b->at &&
	       strcmp(a->member ? a->member : "", b->member ? b->member : "") == 0;
}

void signature_add(struct signature *signature, const struct value_spec *spec, bool overrides)
{
	if (spec->place == PLACE_RESULT) {
		if (overrides || !signature->has_result)
			signature->result = *spec;
		signature->has_result = true;
		return;
	}
	ARRAY_EACH(old, signature->arguments) {
		if (value_specs_are_of_one(old, spec)) {
			if (overrides)
				*old = *spec;
			return;
		}
	}
	ARRAY_PUSH(signature->arguments, *spec);
}
