#include "select/expression_scan.h"

#include <ctype.h>
#include <stdio.h>

#include "base/duration.h"
#include "base/text.h"
#include "decode/tracepoint.h"

#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

void scan_fail(struct scanner *scanner, const char *place, const char *format, ...)
{
	char text[sizeof(scanner->error->text)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (!scanner->has_failed && !scanner->source.column)
		error_set(scanner->error, EINVAL, "%s at %s%.40s%s", text, *place ? "'" : "the end",
			  place, *place ? "'" : "");
	else if (!scanner->has_failed)
		error_set(scanner->error, EINVAL, "column %zu (at %s%.12s%s): %s",
			  scanner->source.column + (size_t)(place - scanner->source.text),
			  *place ? "'" : "the end", place, *place ? "'" : "", text);
	scanner->has_failed = true;
}

const char *scan_place(struct scanner *scanner)
{
	return scanner->at +=
	       scanner->has_failed ? strlen(scanner->at) : strspn(scanner->at, " \t\r\n");
}

bool scan_take(struct scanner *scanner, const char *token)
{
	static const char *const longer[] = {
		"<<=", ">>=", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||",
		"++",  "--",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^="
	};
	const char *at = scan_place(scanner);

	if (!text_starts_with(at, token))
		return false;
	for (size_t i = 0; i < COUNT_OF(longer); i++)
		if (strlen(longer[i]) > strlen(token) && text_starts_with(at, longer[i]))
			return false;
	scanner->at += strlen(token);
	return true;
}

void scan_expect(struct scanner *scanner, const char *token)
{
	if (!scan_take(scanner, token))
		scan_fail(scanner, scanner->at, "a %s is missing", token);
}

static char take_letter(struct scanner *scanner)
{
	static const char names[] = "abfnrtv", letters[] = "\a\b\f\n\r\t\v";
	const char first = *scanner->at++;

	if (first != '\\' || !*scanner->at)
		return first;

	const bool is_hex = *scanner->at == 'x';
	const size_t digits =
		MIN(strspn(scanner->at + is_hex, is_hex ? "0123456789abcdefABCDEF" : "01234567"),
		    is_hex ? 2 : 3);
	const char *name = strchr(names, *scanner->at);
	char number[4] = { 0 };

	memcpy(number, scanner->at + is_hex, digits);
	scanner->at += digits ? digits + is_hex : 1;
	return digits ? (char)strtoul(number, NULL, is_hex ? 16 : 8)
	       : name ? letters[name - names]
		      : scanner->at[-1];
}

static uint64_t unit_named(const char *suffix)
{
	static const struct {
		const char *name;
		uint64_t size;
	} units[] = { { "ns", 1 },	 { "us", NS_PER_US },	   { "ms", NS_PER_MS },
		      { "s", NS_PER_S }, { "min", 60 * NS_PER_S }, { "B", 1 } };
	const char *prefixes = "KMG",
		   *prefix = suffix[0] ? strchr(prefixes, toupper((unsigned char)suffix[0])) : NULL;

	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (strcmp(suffix, units[i].name) == 0)
			return units[i].size;
	return prefix && suffix[0] != 'm' &&
			       text_is_one_of(suffix + 1,
					      (const char *const[]){ "", "B", "iB", NULL })
		       ? UINT64_C(1) << 10 * (prefix - prefixes + 1)
		       : 0;
}

/* The first that it fits, of those that C allows for how it is written. */
static enum type type_of_literal(uint64_t value, bool is_decimal, const char *suffix)
{
	const bool is_unsigned = strpbrk(suffix, "uU");

	if (!strpbrk(suffix, "lL") &&
	    value <= (is_decimal && !is_unsigned ? INT32_MAX : UINT32_MAX))
		return is_unsigned || value > INT32_MAX ? TYPE_U32 : TYPE_I32;
	return is_unsigned || value > INT64_MAX ? TYPE_U64 : TYPE_I64;
}

bool scan_number(struct scanner *scanner, struct instruction *number)
{
	const char *start = scan_place(scanner);
	char *end;

	if (*start == '\'' && start[1]) {
		scanner->at++;
		*number = (struct instruction){ DO_NUMBER, TYPE_I32, 0,
						(uint64_t)(int64_t)take_letter(scanner) };
		if (*scanner->at == '\'')
			scanner->at++;
		else
			scan_fail(scanner, start,
				  "single quotes hold one character, and a string needs double "
				  "quotes");
		return true;
	}
	if (!isdigit((unsigned char)*start))
		return false;
	errno = 0;

	const uint64_t whole = strtoull(start, &end, 0);
	const bool is_too_large = errno == ERANGE, has_fraction = *end == '.';
	const long double amount = has_fraction ? strtold(start, &end) : (long double)whole;
	SCOPED char *suffix = string_format("%.*s", (int)strspn(end, WORD_LETTERS), end);
	const long double scaled = amount * (long double)unit_named(suffix) + 0.5L;

	scanner->at = end + strlen(suffix);
	if (is_too_large || scaled > (long double)INT64_MAX)
		scan_fail(scanner, start, "the number is too large");
	else if (unit_named(suffix))
		*number = (struct instruction){ DO_NUMBER, TYPE_I64, 0, (uint64_t)scaled };
	else if (!has_fraction && strlen(suffix) <= 3 && !suffix[strspn(suffix, "uUlL")])
		*number = (struct instruction){
			DO_NUMBER, (uint8_t)type_of_literal(whole, *start != '0', suffix), 0, whole
		};
	else
		scan_fail(scanner, start,
			  "a number is whole, or has one of the units ns, us, ms, s, min, K, M and "
			  "G");
	return true;
}

char *scan_string(struct scanner *scanner)
{
	const char *start = scan_place(scanner);
	struct buffer text = { 0 };

	if (*start != '"')
		return NULL;
	for (scanner->at++; *scanner->at && *scanner->at != '"';)
		buffer_put_byte(&text, (uint8_t)take_letter(scanner));
	if (*scanner->at)
		scanner->at++;
	else
		scan_fail(scanner, start, "the quote is not closed");
	return buffer_string(&text);
}

char *scan_name(struct scanner *scanner)
{
	const char *start = scan_place(scanner);

	scanner->at += strspn(start, WORD_LETTERS);
	return scanner->at > start ? string_format("%.*s", (int)(scanner->at - start), start)
				   : NULL;
}

static bool take_type_word(const char *word, enum type *type, bool *is_unsigned)
{
	static const struct {
		const char *names;
		enum type type;
	} types[] = { { "char s8 int8_t", TYPE_I8 },
		      { "u8 uint8_t", TYPE_U8 },
		      { "short s16 int16_t", TYPE_I16 },
		      { "u16 uint16_t", TYPE_U16 },
		      { "s32 int32_t pid_t", TYPE_I32 },
		      { "u32 uint32_t", TYPE_U32 },
		      { "long s64 int64_t ssize_t", TYPE_I64 },
		      { "u64 uint64_t size_t void", TYPE_U64 },
		      { "bool _Bool", TYPE_BOOL } };
	const char *bare = word + (text_starts_with(word, "__") ? 2 : 0);

	*is_unsigned |= strcmp(word, "unsigned") == 0;
	for (size_t i = 0; i < COUNT_OF(types); i++) {
		if (text_is_word_of(bare, types[i].names)) {
			*type = types[i].type;
			return true;
		}
	}
	return text_is_word_of(bare, "int signed unsigned const");
}

bool scan_type(struct scanner *scanner, enum type *type)
{
	const char *start = scan_place(scanner);
	bool is_unsigned = false, is_type = scan_take(scanner, "(");
	size_t words = 0;

	*type = TYPE_I32;
	for (char *word; is_type && (word = scan_name(scanner)); words++) {
		is_type = take_type_word(word, type, &is_unsigned);
		free(word);
	}
	*type = is_unsigned && *type < TYPE_U64 ? *type | 1 : *type;
	while (is_type && scan_take(scanner, "*"))
		*type = *type <= TYPE_U8 ? TYPE_TEXT : TYPE_U64;
	if (is_type && words && scan_take(scanner, ")"))
		return true;
	scanner->at = start;
	return false;
}

static int find_field(const struct schema *schema, const char *name, size_t length)
{
	const bool is_syscall = schema->class == EVENT_SYSCALL && schema->field_count;
	int argument =
		is_syscall && length == 4 && text_starts_with(name, "arg") ? name[3] - '0' : 0;

	for (uint32_t i = 0; i < schema->field_count; i++)
		if (strncmp(schema->fields[i].name, name, length) == 0 &&
		    !schema->fields[i].name[length])
			return (int)i;
	for (uint32_t i = 0; argument > 0 && i + 1 < schema->field_count; i++)
		if (field_style_of(&schema->fields[i]).look != LOOK_REFERENT && --argument == 0)
			return (int)i;
	return is_syscall && text_is_one_of(name, (const char *const[]){ "retval", "ret", NULL })
		       ? (int)schema->field_count - 1
		       : -1;
}

struct instruction scan_field(const struct schema *schema, int index)
{
	const struct field *field = &schema->fields[index];
	const enum field_look look = field_style_of(field).look;

	if (field->type == FIELD_TEXT)
		return (struct instruction){ look == LOOK_STRING ? DO_TAGGED_FIELD : DO_TEXT_FIELD,
					     look == LOOK_BARE &&
							     schema->class == EVENT_TRACEPOINT &&
							     field->name[0]
						     ? TYPE_ARRAY
						     : TYPE_TEXT,
					     0, (uint64_t)index };
	return (struct instruction){ look == LOOK_DOUBLE ? DO_DOUBLE_FIELD : DO_FIELD,
				     field->type == FIELD_SIGNED || look == LOOK_DOUBLE ? TYPE_I64
											: TYPE_U64,
				     0, (uint64_t)index };
}

static const struct {
	const char *name;
	enum operation operation;
} builtins[] = { { "duration", DO_DURATION },
		 { "common_pid", DO_TID },
		 { "_cpu", DO_CPU },
		 { "_pid", DO_PID },
		 { "_time", DO_TIME } };

bool scan_variable(const struct schema *schema, const char *name, struct instruction *load,
		   bool *wants_size)
{
	const char *last = strrchr(name, '_');
	int index = find_field(schema, name, strlen(name));

	*wants_size = false;
	if (index >= 0) {
		*load = scan_field(schema, index);
		return true;
	}
	for (size_t i = !schema->is_span; i < COUNT_OF(builtins) && schema->name; i++) {
		*load = (struct instruction){ (uint8_t)builtins[i].operation, TYPE_I64 };
		/* perf-prof also writes __cpu and __pid. */
		if (strcmp(name + text_starts_with(name, "__"), builtins[i].name) == 0)
			return true;
	}
	if (!last || (index = find_field(schema, name, (size_t)(last - name))) < 0 ||
	    (*load = scan_field(schema, index)).type != TYPE_TEXT)
		return false;
	if ((*wants_size = strcmp(last, "_len") == 0))
		return true;
	*load = (struct instruction){ DO_OFFSET, TYPE_U64, 0, (uint64_t)index };
	return strcmp(last, "_offset") == 0 &&
	       text_starts_with(schema->fields[index].format, DYNAMIC_FORMAT);
}

void scan_fail_for_name(struct scanner *scanner, const char *place, const struct schema *schema,
			const char *name)
{
	SCOPED struct buffer list = { 0 };
	const char *nearest = NULL;

	for (size_t i = 0; schema->name && i < schema->field_count + COUNT_OF(builtins); i++) {
		const char *known = i < schema->field_count
					    ? schema->fields[i].name
					    : builtins[i - schema->field_count].name;

		if (i == schema->field_count && !schema->is_span)
			continue;
		nearest = text_nearer(name, nearest, known);
		buffer_printf(&list, "%s%s", list.size ? ", " : "", known);
	}
	if (nearest)
		scan_fail(scanner, place, "%s has no field %s (the nearest is %s; it has %s)",
			  schema->name, name, nearest, buffer_string(&list));
	else
		scan_fail(scanner, place, "a number is missing");
}
