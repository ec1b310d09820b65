/* Parses the comparisons. The parser of expressions takes what joins them. */
#include "select/field_filter.h"

#include <fcntl.h>

#include "base/text.h"
#include "bpf/tasks.h"
#include "decode/constants.h"
#include "decode/recorded_machine.h"
#include "select/expression_scan.h"

enum {
	COMPARISON_LIMIT = 64
};

/* What a filter is compiled for. */
struct subject {
	const struct schema *schema;
	const struct tracepoint *tracepoint;
};

/* A quoted string; or words, which "|" may join. */
static char *scan_value(struct scanner *scanner)
{
	struct buffer value = { 0 };

	if (scan_take(scanner, "\"") || scan_take(scanner, "'")) {
		const char *end = strchr(scanner->at, scanner->at[-1]);

		if (!end)
			scan_fail(scanner, scanner->at, "the quote is not closed");
		buffer_put(&value, scanner->at, end ? (size_t)(end - scanner->at) : 0);
		scanner->at = end ? end + 1 : scanner->at;
		return buffer_string(&value);
	}
	do {
		const size_t length = strcspn(scan_place(scanner), " \t\r\n()&|=<>");

		if (!length)
			scan_fail(scanner, scanner->at, "a value is missing");
		buffer_printf(&value, "%s%.*s", value.size ? "|" : "", (int)length, scanner->at);
		scanner->at += length;
	} while (scan_take(scanner, "|"));
	return buffer_string(&value);
}

static enum operation scan_operator(struct scanner *scanner)
{
	static const char *const tokens[] = {
		[DO_AND] = "&",	      [DO_LESS] = "<",	 [DO_GREATER] = ">",  [DO_AT_MOST] = "<=",
		[DO_AT_LEAST] = ">=", [DO_EQUAL] = "==", [DO_UNEQUAL] = "!=", [DO_GLOB] = "~"
	};

	for (enum operation i = 0; i < COUNT_OF(tokens); i++)
		if (tokens[i] && scan_take(scanner, tokens[i]))
			return i;
	scan_fail(scanner, scanner->at, "one of == != < <= > >= & ~ is missing");
	return DO_EQUAL;
}

static void check_comparison(void *context, struct scanner *scanner, struct expression *made)
{
	struct field_filter *filter = context;
	char *name = scan_name(scanner);

	if (!name)
		scan_fail(scanner, scanner->at, "a field's name is missing");

	const enum operation operation = scan_operator(scanner);

	if (filter->fields.count == COMPARISON_LIMIT)
		scan_fail(scanner, scanner->at, "there are more than 64 comparisons");
	ARRAY_PUSH(filter->fields, name);

	char *value = scan_value(scanner);

	if (strlen(value) >= TASKS_PATTERN_BYTES)
		scan_fail(scanner, scanner->at, "the value is longer than 127 bytes");
	if (operation == DO_GLOB && strchr(value, '['))
		scan_fail(scanner, scanner->at, "a pattern can have * and ?, but not [");
	ARRAY_PUSH(made->texts, value);
}

int field_filter_add(struct field_filter *filter, const char *text, struct error *error)
{
	char *earlier = filter->text;
	struct expression *unused;
	struct error cause;

	if (expression_compile_logic(text, check_comparison, filter, &unused, &cause) < 0)
		return error_set(error, EINVAL, "cannot use --filter '%s': %s", text, cause.text);
	filter->text =
		earlier ? string_format("%s && (%s)", earlier, text) : string_format("(%s)", text);
	free(earlier);
	expression_free(unused);
	return 0;
}

void field_filter_free(struct field_filter *filter)
{
	ARRAY_EACH(field, filter->fields)
		free(*field);
	free(filter->fields.items);
	free(filter->of_selectors.items);
	free(filter->text);
}

/* Returns false if the schema lacks the field. */
static bool find_load(const struct schema *schema, const char *name, struct instruction *load)
{
	const bool is_cpu =
		text_is_one_of(name, (const char *const[]){ "cpu", "CPU", "common_cpu", NULL });

	if (schema->class == EVENT_SYSCALL && strcmp(name, "ret") == 0)
		name = "result";
	for (uint32_t i = 0; i < schema->field_count; i++) {
		*load = scan_field(schema, (int)i);
		load->operation = load->type == TYPE_TEXT ? DO_C_STRING_FIELD : load->operation;
		if (strcmp(schema->fields[i].name, name) == 0)
			return true;
	}
	*load = (struct instruction){ is_cpu ? DO_CPU : DO_TID, TYPE_U64 };
	return is_cpu || strcmp(name, "common_pid") == 0;
}

uint64_t field_filter_missing(const struct field_filter *filter, const struct schema *schema)
{
	struct instruction load;
	uint64_t missing = 0;

	for (size_t i = 0; i < filter->fields.count; i++)
		missing |= (uint64_t)!find_load(schema, filter->fields.items[i], &load) << i;
	return missing;
}

static bool value_named(const struct field *field, const char *word, uint64_t *value)
{
	const struct field_style style = field_style_of(field);
	const struct constant *constant = style.set ? constant_set_find(style.set, word) : NULL;
	const unsigned code = errno_named(word + (word[0] == '-'));
	const char *machine = recorded_machine_of(field);
	const int syscall = machine ? syscall_number_on(machine, word) : -1;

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

/* Returns the first word that has no value, or NULL. The thread and the CPU have no field. */
static const char *add_words(const struct subject *subject, const struct field *field, char *words,
			     uint64_t *number)
{
	char *end;

	for (const char *word; (word = strsep(&words, "|"));) {
		uint64_t value = strtoull(word, &end, 0);

		if ((*end || end == word) &&
		    (!field ||
		     !((subject->tracepoint &&
			tracepoint_value_named(subject->tracepoint,
					       (uint32_t)(field - subject->schema->fields), word,
					       &value)) ||
		       value_named(field, word, &value))))
			return word;
		*number |= value;
	}
	return NULL;
}

static const char *find_problem(const struct field *field, enum operation operation)
{
	const enum field_look look = field ? field_style_of(field).look : LOOK_DECIMAL;

	if (field && field_is_withheld(field))
		return WITHHELD_REMEDY;
	if (look == LOOK_BARE || look == LOOK_REFERENT)
		return "is neither a number nor a string";
	if (look >= LOOK_QUOTED && operation < DO_EQUAL)
		return "is a string, which takes only ==, != and ~";
	return look < LOOK_QUOTED && operation == DO_GLOB ? "is a number, which does not take ~"
							  : NULL;
}

static void put_comparison(void *context, struct scanner *scanner, struct expression *made)
{
	const struct subject *subject = context;
	const struct schema *schema = subject->schema;
	SCOPED char *name = scan_name(scanner);
	const enum operation operation = scan_operator(scanner);
	char *text = scan_value(scanner);
	struct instruction load, value = { DO_NUMBER };
	const bool is_there = find_load(schema, name, &load);
	const struct field *field =
		is_there && load.operation < DO_OFFSET ? &schema->fields[load.operand] : NULL;
	const char *problem = is_there ? find_problem(field, operation) : NULL;

	if (problem)
		error_set(scanner->error, EINVAL, "cannot filter %s: %s %s", schema->name, name,
			  problem);
	else if (is_there && load.type == TYPE_TEXT)
		value = (struct instruction){ DO_TEXT, TYPE_TEXT, 0, made->texts.count };
	else if (is_there && (problem = add_words(subject, field, text, &value.operand)))
		error_set(scanner->error, EINVAL,
			  "cannot filter %s: '%s' is not a number, or a name for a value of %s",
			  schema->name, problem, name);
	scanner->has_failed |= problem != NULL;
	ARRAY_PUSH(made->texts, text);
	ARRAY_PUSH(made->code, load);
	ARRAY_PUSH(made->code, value);
	/* For a missing field, this makes "common_pid & 0". */
	ARRAY_PUSH(made->code,
		   (struct instruction){ is_there ? (uint8_t)operation : DO_AND, load.type });
}

int field_filter_compile(const struct field_filter *filter, const struct schema *schema,
			 const struct tracepoint *tracepoint, struct expression **predicate,
			 struct error *error)
{
	return expression_compile_logic(filter->text, put_comparison,
					&(struct subject){ schema, tracepoint }, predicate, error);
}

struct expression *field_filter_try(const char *text, const struct schema *schema,
				    const struct tracepoint *tracepoint)
{
	struct field_filter filter = { 0 };
	struct expression *predicate = NULL;
	struct error ignored;

	if (field_filter_add(&filter, text, &ignored) == 0 &&
	    !field_filter_missing(&filter, schema))
		field_filter_compile(&filter, schema, tracepoint, &predicate, &ignored);
	field_filter_free(&filter);
	return predicate;
}
