#include "select/field_filter.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>

#include "base/text.h"
#include "decode/constants.h"

enum {
	COMPARISON_LIMIT = 64,
	NESTING_LIMIT = 32
};

struct parser {
	struct field_filter *filter;
	const char *at;
	const char *problem; /* the first */
};

static bool take(struct parser *parser, const char *token)
{
	parser->at += strspn(parser->at, " \t\r\n");
	if (parser->problem || !text_starts_with(parser->at, token))
		return false;
	parser->at += strlen(token);
	return true;
}

static void fail(struct parser *parser, const char *problem)
{
	parser->problem = parser->problem ? parser->problem : problem;
}

/* Redirects the ends of the comparisons from `first` on. */
static void redirect(struct field_filter *filter, size_t first, uint8_t accept, uint8_t reject)
{
	for (size_t i = first; i < filter->comparisons.count; i++)
		for (uint8_t *next = filter->comparisons.items[i].next, *end = next + 2; next < end;
		     next++)
			*next = *next == TEST_ACCEPT   ? accept
				: *next == TEST_REJECT ? reject
						       : *next;
}

/* A quoted string; or words, which "|" may join. */
static char *parse_value(struct parser *parser)
{
	struct buffer value = { 0 };

	if (take(parser, "\"") || take(parser, "'")) {
		const char *end = strchr(parser->at, parser->at[-1]);

		if (!end)
			fail(parser, "the quote is not closed");
		buffer_put(&value, parser->at, end ? (size_t)(end - parser->at) : 0);
		parser->at = end ? end + 1 : parser->at;
		return buffer_string(&value);
	}
	do {
		take(parser, "");

		const size_t length = strcspn(parser->at, " \t\r\n()&|=<>");

		if (!length)
			fail(parser, "a value is missing");
		buffer_printf(&value, "%s%.*s", value.size ? "|" : "", (int)length, parser->at);
		parser->at += length;
	} while (take(parser, "") && parser->at[0] == '|' && parser->at[1] != '|' &&
		 take(parser, "|"));
	return buffer_string(&value);
}

static void parse_comparison(struct parser *parser)
{
	static const struct {
		const char *text;
		enum tasks_comparison kind;
		bool is_negated;
	} operators[] = { { "==", TEST_EQUAL },		{ "!=", TEST_EQUAL, true },
			  { "<=", TEST_GREATER, true }, { ">=", TEST_LESS, true },
			  { "<", TEST_LESS },		{ ">", TEST_GREATER },
			  { "&", TEST_ANY_BITS },	{ "~", TEST_GLOB } };
	const char *name = parser->at;
	size_t i = 0;

	while (isalnum((unsigned char)*parser->at) || *parser->at == '_')
		parser->at++;

	const int length = (int)(parser->at - name);

	if (!length)
		fail(parser, "a field's name is missing");
	while (i < COUNT_OF(operators) && !take(parser, operators[i].text))
		i++;
	if (i == COUNT_OF(operators))
		fail(parser, "one of == != < <= > >= & ~ is missing");
	if (parser->filter->comparisons.count == COMPARISON_LIMIT)
		fail(parser, "there are more than 64 comparisons");
	if (parser->problem)
		return;

	struct comparison added = { string_format("%.*s", length, name), parse_value(parser),
				    operators[i].kind, .is_negated = operators[i].is_negated };

	added.next[!added.is_negated] = TEST_ACCEPT;
	added.next[added.is_negated] = TEST_REJECT;
	if (strlen(added.value) >= TASKS_PATTERN_BYTES)
		fail(parser, "the value is longer than 127 bytes");
	if (added.kind == TEST_GLOB && strchr(added.value, '['))
		fail(parser, "a pattern can have * and ?, but not [");
	ARRAY_PUSH(parser->filter->comparisons, added);
}

static void parse_any(struct parser *parser, size_t depth);

static void parse_term(struct parser *parser, size_t depth)
{
	const size_t first = parser->filter->comparisons.count;

	if (depth > NESTING_LIMIT) {
		fail(parser, "it is nested more than 32 deep");
	} else if (take(parser, "!")) {
		parse_term(parser, depth + 1);
		redirect(parser->filter, first, TEST_REJECT, TEST_ACCEPT);
	} else if (take(parser, "(")) {
		parse_any(parser, depth + 1);
		if (!take(parser, ")"))
			fail(parser, "a ) is missing");
	} else {
		parse_comparison(parser);
	}
}

static void parse_all(struct parser *parser, size_t depth)
{
	const size_t first = parser->filter->comparisons.count;

	for (parse_term(parser, depth); take(parser, "&&"); parse_term(parser, depth))
		redirect(parser->filter, first, (uint8_t)parser->filter->comparisons.count,
			 TEST_REJECT);
}

static void parse_any(struct parser *parser, size_t depth)
{
	const size_t first = parser->filter->comparisons.count;

	for (parse_all(parser, depth); take(parser, "||"); parse_all(parser, depth))
		redirect(parser->filter, first, TEST_ACCEPT,
			 (uint8_t)parser->filter->comparisons.count);
}

int field_filter_add(struct field_filter *filter, const char *text, struct error *error)
{
	struct parser parser = { filter, text };

	redirect(filter, 0, (uint8_t)filter->comparisons.count, TEST_REJECT);
	parse_any(&parser, 0);
	if (*parser.at)
		fail(&parser, "&& or || is missing");
	if (!parser.problem)
		return 0;
	return error_set(error, EINVAL, "cannot use --filter '%s': %s at %s%.40s%s", text,
			 parser.problem, *parser.at ? "'" : "the end", parser.at,
			 *parser.at ? "'" : "");
}

void field_filter_free(struct field_filter *filter)
{
	ARRAY_EACH(comparison, filter->comparisons) {
		free(comparison->field);
		free(comparison->value);
	}
	free(filter->comparisons.items);
}

static int find_field(const struct schema *schema, const char *name)
{
	if (schema->class == EVENT_SYSCALL && strcmp(name, "ret") == 0)
		name = "result";
	for (uint32_t i = 0; i < schema->field_count; i++)
		if (strcmp(schema->fields[i].name, name) == 0)
			return (int)i;
	if (text_is_one_of(name, (const char *const[]){ "cpu", "CPU", "common_cpu", NULL }))
		return FIELD_OF_CPU;
	return strcmp(name, "common_pid") == 0 ? FIELD_OF_TID : FIELD_MISSING;
}

static bool value_named(const struct field *field, const char *word, uint64_t *value)
{
	const struct field_style style = field_style_of(field);
	const struct constant *constant = style.set ? constant_set_find(style.set, word) : NULL;
	const unsigned code = errno_named(word + (word[0] == '-'));
	const int syscall =
		strcmp(field->name, "id") == 0 ? syscall_number(TASKS_ABI_64, word) : -1;

	if (constant)
		*value = constant->value;
	else if (code)
		*value = word[0] == '-' || style.is_result ? -(uint64_t)code : code;
	else if (syscall >= 0)
		*value = (uint64_t)syscall;
	else if (strcmp(word, "CWD") == 0 || strcmp(word, "AT_FDCWD") == 0)
		*value = (uint64_t)AT_FDCWD;
	else
		return constants_value(word, value);
	return true;
}

static int bind_number(const struct comparison *comparison, const struct schema *schema,
		       const struct tracepoint *tracepoint, struct binding *binding,
		       struct error *error)
{
	char *words = string_copy(comparison->value), *rest = words, *end;
	int result = 0;

	for (const char *word; result == 0 && (word = strsep(&rest, "|"));) {
		uint64_t value = strtoull(word, &end, 0);

		if ((*end || end == word) &&
		    (binding->field < 0 ||
		     !((tracepoint && tracepoint_value_named(tracepoint, (uint32_t)binding->field,
							     word, &value)) ||
		       value_named(&schema->fields[binding->field], word, &value))))
			result = error_set(error, EINVAL,
					   "cannot filter %s: '%s' is not a number, or a name for "
					   "a value of %s",
					   schema->name, word, comparison->field);
		binding->value |= value;
	}
	free(words);
	return result;
}

int field_filter_bind(const struct field_filter *filter, const struct schema *schema,
		      const struct tracepoint *tracepoint, struct binding *bindings,
		      struct error *error)
{
	for (size_t i = 0; i < filter->comparisons.count; i++) {
		const struct comparison *comparison = &filter->comparisons.items[i];
		const int index = find_field(schema, comparison->field);
		const enum field_look look =
			index < 0 ? LOOK_DECIMAL : field_style_of(&schema->fields[index]).look;
		const bool is_text = look >= LOOK_QUOTED;
		const char *problem =
			index >= 0 && field_is_withheld(&schema->fields[index]) ? WITHHELD_REMEDY
			: look == LOOK_BARE || look == LOOK_REFERENT
				? "is neither a number nor a string"
			: is_text && comparison->kind != TEST_EQUAL && comparison->kind != TEST_GLOB
				? "is a string, which takes only ==, != and ~"
			: !is_text && comparison->kind == TEST_GLOB
				? "is a number, which does not take ~"
				: NULL;

		bindings[i] = (struct binding){ index };
		if (index != FIELD_MISSING && problem)
			return error_set(error, EINVAL, "cannot filter %s: %s %s", schema->name,
					 comparison->field, problem);
		if (index != FIELD_MISSING && !is_text &&
		    bind_number(comparison, schema, tracepoint, &bindings[i], error) < 0)
			return -EINVAL;
	}
	return 0;
}

/* As in bpf/filter.h: by bytes, and up to the first zero. */
static bool text_passes(const struct comparison *comparison, const struct field *field,
			struct value value)
{

	if (field_style_of(field).look == LOOK_STRING && field_untag(&value) == STRING_ADDRESS)
		return false;
	value.number = value.number ? strnlen(value.text, value.number) : 0;
	return comparison->kind == TEST_GLOB
		       ? text_matches_glob(value.text, value.number, comparison->value,
					   strlen(comparison->value))
		       : value_is(value, comparison->value);
}

static bool compare(const struct comparison *comparison, struct binding binding,
		    const struct event *event)
{
	if (binding.field == FIELD_MISSING)
		return comparison->is_negated;

	const struct field *field =
		binding.field < 0 ? NULL : &event->schema->fields[binding.field];
	const uint64_t number = field ? event->values[binding.field].number
				: binding.field == FIELD_OF_TID ? event->tid
								: (uint64_t)event->cpu;
	const uint64_t sign = (uint64_t)(field && field->type == FIELD_SIGNED) << 63;

	if (field && field->type == FIELD_TEXT)
		return text_passes(comparison, field, event->values[binding.field]);
	if (comparison->kind == TEST_EQUAL)
		return number == binding.value;
	if (comparison->kind == TEST_ANY_BITS)
		return number & binding.value;
	return comparison->kind == TEST_LESS ? (number ^ sign) < (binding.value ^ sign)
					     : (number ^ sign) > (binding.value ^ sign);
}

bool field_filter_passes(const struct field_filter *filter, const struct binding *bindings,
			 const struct event *event)
{
	size_t at = 0;

	while (at < filter->comparisons.count) {
		const struct comparison *comparison = &filter->comparisons.items[at];

		at = comparison->next[compare(comparison, bindings[at], event)];
	}
	return at != TEST_REJECT;
}
