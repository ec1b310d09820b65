/* Parses by precedence, and checks types and writes code as it goes. */

#include "base/text.h"
#include "decode/field_text.h"
#include "select/expression_scan.h"

enum {
	NESTING_LIMIT = 64,
	NO_FIELD = -1,
	OR_ELSE = 100,
	AND_THEN
};

struct parser {
	struct scanner scanner;
	const struct schema *schema; /* or NULL */
	struct expression *made;
	size_t nesting, depth;
	comparison_parser *parse_comparison; /* set for a --filter */
	void *context;
};

struct operand {
	enum type type;
	const char *place;
	int field; /* if it is just one that can be assigned to */
};

static const struct binary {
	const char *token, *assignment;
	int precedence, operation;
} binaries[] = {
	{ "||", NULL, 1, OR_ELSE },	 { "&&", NULL, 2, AND_THEN },
	{ "|", "|=", 3, DO_OR },	 { "^", "^=", 4, DO_XOR },
	{ "&", "&=", 5, DO_AND },	 { "==", NULL, 6, DO_EQUAL },
	{ "!=", NULL, 6, DO_UNEQUAL },	 { "~", NULL, 6, DO_GLOB },
	{ "<", NULL, 7, DO_LESS },	 { ">", NULL, 7, DO_GREATER },
	{ "<=", NULL, 7, DO_AT_MOST },	 { ">=", NULL, 7, DO_AT_LEAST },
	{ "<<", "<<=", 8, DO_LEFT },	 { ">>", ">>=", 8, DO_RIGHT },
	{ "+", "+=", 9, DO_ADD },	 { "-", "-=", 9, DO_SUBTRACT },
	{ "*", "*=", 10, DO_MULTIPLY },	 { "/", "/=", 10, DO_DIVIDE },
	{ "%", "%=", 10, DO_REMAINDER },
};

static struct operand parse_list(struct parser *parser);
static struct operand parse_assignment(struct parser *parser);
static struct operand parse_binary(struct parser *parser, int lowest);
static struct operand parse_unary(struct parser *parser);

/* Returns its place in the code. What a jump leaves is taken to be pushed again by the other
 * branch. */
static size_t put(struct parser *parser, struct instruction instruction)
{
	const enum operation operation = instruction.operation;

	parser->depth += operation < DO_STORE || operation == DO_CALL;
	parser->depth -= MIN(parser->depth,
			     operation >= DO_POP || operation == DO_JUMP ? 1 : instruction.count);
	if (parser->depth >= EXPRESSION_STACK_LIMIT)
		scan_fail(&parser->scanner, parser->scanner.at,
			  "it needs more than %d values at once", EXPRESSION_STACK_LIMIT);
	ARRAY_PUSH(parser->made->code, instruction);
	return parser->made->code.count - 1;
}

static size_t put_plain(struct parser *parser, enum operation operation, enum type type,
			uint64_t operand)
{
	return put(parser, (struct instruction){ (uint8_t)operation, (uint8_t)type, 0, operand });
}

static void land(struct parser *parser, size_t jump)
{
	parser->made->code.items[jump].operand = parser->made->code.count;
}

/* Returns its promoted type. */
static enum type need_number(struct parser *parser, struct operand operand)
{
	if (operand.type == TYPE_TEXT || operand.type == TYPE_ARRAY)
		scan_fail(&parser->scanner, operand.place, "this is %s, where a number is needed",
			  operand.type == TYPE_TEXT ? "a string" : "an array");
	return operand.type < TYPE_I32 || operand.type == TYPE_BOOL ? TYPE_I32
								    : MIN(operand.type, TYPE_U64);
}

static void need_text(struct parser *parser, struct operand operand)
{
	if (operand.type < TYPE_TEXT)
		scan_fail(&parser->scanner, operand.place,
			  "this is a number, where a string is needed");
}

static bool is_text(struct operand operand)
{
	return operand.type == TYPE_TEXT || operand.type == TYPE_ARRAY;
}

static struct operand parse_call(struct parser *parser, const char *place, const char *name)
{
	const struct expression_function *function = expression_functions;
	struct scanner *scanner = &parser->scanner;
	char needs[EXPRESSION_ARGUMENT_LIMIT + 1] = { 0 };
	const char *nearest = NULL;
	uint8_t count = 0;

	for (; function->name && strcmp(function->name, name) != 0; function++)
		nearest = text_nearer(name, nearest, function->name);
	if (!function->name)
		scan_fail(scanner, place, "there is no function %s (the nearest is %s)", name,
			  nearest);
	else
		memcpy(needs, function->arguments, strlen(function->arguments));
	for (; needs[count] && !scanner->has_failed; count++) {
		if (count)
			scan_expect(scanner, ",");

		const size_t start = parser->made->code.count;
		const struct operand argument = parse_assignment(parser);
		const struct instruction *last =
			&parser->made->code.items[parser->made->code.count - 1];

		if (needs[count] == 'n')
			need_number(parser, argument);
		else if (needs[count] == 's')
			need_text(parser, argument);
		else if (parser->made->code.count != start + 1 || last->operation != DO_TEXT ||
			 !expression_format_needs(parser->made->texts.items[last->operand],
						  needs + 1))
			scan_fail(scanner, argument.place,
				  "the format must be in quotes, with up to 15 of %%d %%u %%x %%o "
				  "%%c %%p and %%s");
	}
	scan_expect(scanner, ")");
	put(parser,
	    (struct instruction){ DO_CALL, 0, count, (uint64_t)(function - expression_functions) });
	return (struct operand){ function->result, place, NO_FIELD };
}

static struct operand parse_variable(struct parser *parser, const char *place, const char *name)
{
	struct instruction load = { DO_FIELD, TYPE_ANY };
	bool wants_size = false;

	if (parser->schema && !scan_variable(parser->schema, name, &load, &wants_size))
		scan_fail_for_name(&parser->scanner, place, parser->schema, name);
	else if (parser->schema && load.operation == DO_TEXT_FIELD &&
		 field_is_withheld(&parser->schema->fields[load.operand]))
		scan_fail(&parser->scanner, place, "%s " WITHHELD_REMEDY, name);
	put(parser, load);
	if (wants_size)
		put_plain(parser, DO_SIZE, TYPE_U64, 0);
	return (struct operand){ wants_size ? TYPE_U64 : load.type, place,
				 load.operation == DO_FIELD ? (int)load.operand : NO_FIELD };
}

static struct operand parse_primary(struct parser *parser)
{
	struct scanner *scanner = &parser->scanner;
	struct operand result = { TYPE_I32, scan_place(scanner), NO_FIELD };
	struct instruction number = { DO_NUMBER, TYPE_I32 };
	char *text;

	if (scan_take(scanner, "(")) {
		result = parse_list(parser);
		scan_expect(scanner, ")");
	} else if (scan_number(scanner, &number)) {
		result.type = number.type;
		put(parser, number);
	} else if ((text = scan_string(scanner))) {
		put_plain(parser, DO_TEXT, result.type = TYPE_TEXT, parser->made->texts.count);
		ARRAY_PUSH(parser->made->texts, text);
	} else if ((text = scan_name(scanner))) {
		result = scan_take(scanner, "(") ? parse_call(parser, result.place, text)
						 : parse_variable(parser, result.place, text);
		free(text);
	} else {
		scan_fail(scanner, result.place, "a value is missing");
		put(parser, number);
	}
	return result;
}

static struct operand put_store(struct parser *parser, struct operand target)
{
	if (target.field == NO_FIELD)
		scan_fail(&parser->scanner, target.place,
			  "only a field that is a whole number can be assigned to");
	put_plain(parser, DO_STORE, target.type, (uint64_t)MAX(target.field, 0));
	return (struct operand){ target.type, target.place, NO_FIELD };
}

static struct operand put_step(struct parser *parser, struct operand target, int64_t step)
{
	put_plain(parser, DO_NUMBER, TYPE_I64, (uint64_t)step);
	put_plain(parser, DO_ADD, TYPE_I64, 0);
	return put_store(parser, target);
}

static int take_step(struct scanner *scanner)
{
	return scan_take(scanner, "++") ? 1 : scan_take(scanner, "--") ? -1 : 0;
}

static struct operand parse_postfix(struct parser *parser)
{
	struct operand result = parse_primary(parser);

	for (int step;;) {
		if (scan_take(&parser->scanner, "[")) {
			need_text(parser, result);
			need_number(parser, parse_list(parser));
			scan_expect(&parser->scanner, "]");
			put_plain(parser, DO_INDEX, result.type, 0);
			result = (struct operand){ result.type == TYPE_TEXT ? TYPE_I8 : TYPE_U64,
						   result.place, NO_FIELD };
		} else if ((step = take_step(&parser->scanner))) {
			result = put_step(parser, result, step);
			put_plain(parser, DO_NUMBER, TYPE_I64, (uint64_t)step);
			put_plain(parser, DO_SUBTRACT, TYPE_I64, 0);
		} else {
			return result;
		}
	}
}

/* Only a string's is not known beforehand. */
static enum type parse_size(struct parser *parser)
{
	const size_t start = parser->made->code.count, depth = parser->depth;
	enum type type;

	if (scan_type(&parser->scanner, &type)) {
		type = type == TYPE_TEXT ? TYPE_U64 : type;
	} else if ((type = parse_unary(parser).type) >= TYPE_TEXT) {
		put_plain(parser, DO_SIZE, TYPE_U64, 0);
		return TYPE_U64;
	}
	parser->made->code.count = start;
	parser->depth = depth;
	put_plain(parser, DO_NUMBER, TYPE_U64, type == TYPE_BOOL ? 1 : 1U << type / 2);
	return TYPE_U64;
}

static enum type parse_cast(struct parser *parser, enum type type)
{
	const struct operand operand = parse_unary(parser);

	if (type == TYPE_TEXT) {
		need_text(parser, operand);
		return type;
	}
	need_number(parser, operand);
	put_plain(parser, DO_CAST, type, 0);
	return type;
}

static struct operand parse_prefixed(struct parser *parser)
{
	static const struct {
		const char *token;
		enum operation operation;
	} prefixes[] = {
		{ "-", DO_NEGATE }, { "+", DO_CAST }, { "~", DO_COMPLEMENT }, { "!", DO_NOT }
	};
	struct scanner *scanner = &parser->scanner;
	struct operand result = { TYPE_I32, scan_place(scanner), NO_FIELD };
	const int step = take_step(scanner);

	if (step)
		return put_step(parser, parse_unary(parser), step);
	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		if (scan_take(scanner, prefixes[i].token)) {
			const enum type type = need_number(parser, parse_unary(parser));

			put_plain(parser, prefixes[i].operation,
				  result.type = prefixes[i].operation == DO_NOT ? TYPE_I32 : type,
				  0);
			return result;
		}
	}
	if (scan_take(scanner, "&")) {
		result.type = parse_cast(parser, TYPE_TEXT);
	} else if (scan_type(scanner, &result.type)) {
		parse_cast(parser, result.type);
	} else if (text_starts_with(scanner->at, "sizeof") &&
		   strchr("( ", scanner->at[strlen("sizeof")])) {
		scanner->at += strlen("sizeof");
		result.type = parse_size(parser);
	} else {
		result = parse_postfix(parser);
	}
	return result;
}

static struct operand nested(struct parser *parser, struct operand (*parse)(struct parser *))
{
	struct operand result = { TYPE_I32, parser->scanner.at, NO_FIELD };

	if (parser->nesting++ <= NESTING_LIMIT) {
		result = parse(parser);
	} else {
		scan_fail(&parser->scanner, result.place, "it is nested more than %d deep",
			  NESTING_LIMIT);
		put_plain(parser, DO_NUMBER, TYPE_I32, 0);
	}
	parser->nesting--;
	return result;
}

/* In a --filter, ! applies to a whole comparison. */
static struct operand parse_condition(struct parser *parser)
{
	if (scan_take(&parser->scanner, "!")) {
		parse_unary(parser);
		put_plain(parser, DO_NOT, TYPE_I32, 0);
	} else if (scan_take(&parser->scanner, "(")) {
		parse_binary(parser, 1);
		scan_expect(&parser->scanner, ")");
	} else if (!parser->scanner.has_failed) {
		parser->parse_comparison(parser->context, &parser->scanner, parser->made);
	}
	return (struct operand){ TYPE_I32, parser->scanner.at, NO_FIELD };
}

static struct operand parse_unary(struct parser *parser)
{
	return nested(parser, parser->parse_comparison ? parse_condition : parse_prefixed);
}

static enum type put_binary(struct parser *parser, enum operation operation, struct operand left,
			    struct operand right)
{
	const bool compares = operation >= DO_LESS;

	if (operation == DO_GLOB || ((operation == DO_EQUAL || operation == DO_UNEQUAL) &&
				     (is_text(left) || is_text(right)))) {
		need_text(parser, left);
		need_text(parser, right);
		put_plain(parser, operation, TYPE_TEXT, 0);
		return TYPE_I32;
	}
	if (operation == DO_ADD && left.type == TYPE_TEXT) {
		need_number(parser, right);
		put_plain(parser, DO_SKIP, TYPE_TEXT, 0);
		return TYPE_TEXT;
	}

	const enum type first = need_number(parser, left), second = need_number(parser, right);
	const enum type type =
		operation == DO_LEFT || operation == DO_RIGHT ? first : MAX(first, second);

	put_plain(parser, operation, type, 0);
	return compares ? TYPE_I32 : left.type == TYPE_ANY ? TYPE_ANY : type;
}

/* "a || b" is "!a ? !!b : 1", and "a && b" is "a ? !!b : 0". */
static void parse_logical(struct parser *parser, const struct binary *binary, struct operand left)
{
	need_number(parser, left);
	if (binary->operation == OR_ELSE)
		put_plain(parser, DO_NOT, TYPE_I32, 0);

	const size_t decided = put_plain(parser, DO_JUMP_IF_ZERO, 0, 0);

	need_number(parser, parse_binary(parser, binary->precedence + 1));
	put_plain(parser, DO_CAST, TYPE_BOOL, 0);

	const size_t done = put_plain(parser, DO_JUMP, 0, 0);

	land(parser, decided);
	put_plain(parser, DO_NUMBER, TYPE_I32, binary->operation == OR_ELSE);
	land(parser, done);
}

static struct operand parse_binary(struct parser *parser, int lowest)
{
	struct operand left = parse_unary(parser);

	for (size_t i = 0; i < COUNT_OF(binaries);) {
		const struct binary *binary = &binaries[i++];

		if (binary->precedence < lowest ||
		    (parser->parse_comparison && binary->operation < OR_ELSE) ||
		    !scan_take(&parser->scanner, binary->token))
			continue;
		if (binary->operation >= OR_ELSE)
			parse_logical(parser, binary, left);
		left.type = binary->operation >= OR_ELSE
				    ? TYPE_I32
				    : put_binary(parser, (enum operation)binary->operation, left,
						 parse_binary(parser, binary->precedence + 1));
		left.field = NO_FIELD;
		i = 0;
	}
	return left;
}

static struct operand parse_choice(struct parser *parser)
{
	const struct operand condition = parse_binary(parser, 1);

	if (!scan_take(&parser->scanner, "?"))
		return condition;
	need_number(parser, condition);

	const size_t otherwise = put_plain(parser, DO_JUMP_IF_ZERO, 0, 0);
	const struct operand first = nested(parser, parse_list);
	const size_t done = put_plain(parser, DO_JUMP, 0, 0);

	scan_expect(&parser->scanner, ":");
	land(parser, otherwise);

	const struct operand second = nested(parser, parse_choice);
	struct operand result = { first.type == TYPE_ANY && second.type == TYPE_ANY ? TYPE_ANY
										    : TYPE_TEXT,
				  condition.place, NO_FIELD };

	land(parser, done);
	if (is_text(first) || is_text(second)) {
		need_text(parser, first);
		need_text(parser, second);
	} else if (result.type != TYPE_ANY) {
		const enum type one = need_number(parser, first),
				other = need_number(parser, second);

		put_plain(parser, DO_CAST, result.type = MAX(one, other), 0);
	}
	return result;
}

static struct operand parse_assignment(struct parser *parser)
{
	const struct operand target = parse_choice(parser);

	if (scan_take(&parser->scanner, "=")) {
		put_plain(parser, DO_POP, 0, 0);
		need_number(parser, nested(parser, parse_assignment));
		return put_store(parser, target);
	}
	for (const struct binary *binary = binaries; binary < binaries + COUNT_OF(binaries);
	     binary++) {
		if (binary->assignment && scan_take(&parser->scanner, binary->assignment)) {
			put_binary(parser, (enum operation)binary->operation, target,
				   nested(parser, parse_assignment));
			return put_store(parser, target);
		}
	}
	return target;
}

static struct operand parse_list(struct parser *parser)
{
	struct operand result = parse_assignment(parser);

	while (scan_take(&parser->scanner, ",")) {
		put_plain(parser, DO_POP, 0, 0);
		result = parse_assignment(parser);
		result.field = NO_FIELD;
	}
	return result;
}

static int compile(struct parser parser, struct expression **out)
{
	parser.scanner.at = parser.scanner.source.text;
	parser.made = memory_zeroed(1, sizeof(*parser.made));
	parser.made->type =
		(parser.parse_comparison ? parse_binary(&parser, 1) : parse_list(&parser)).type;
	if (*scan_place(&parser.scanner))
		scan_fail(&parser.scanner, parser.scanner.at, "%s is missing",
			  parser.parse_comparison ? "&& or ||" : "an operator");
	if (parser.scanner.has_failed)
		expression_free(parser.made);
	*out = parser.scanner.has_failed ? NULL : parser.made;
	return *out ? 0 : -EINVAL;
}

int expression_compile(struct typed_text source, const struct schema *schema,
		       struct expression **out, struct error *error)
{
	return compile((struct parser){ { source, .error = error }, schema }, out);
}

int expression_compile_logic(const char *text, comparison_parser *parse, void *context,
			     struct expression **out, struct error *error)
{
	return compile((struct parser){ { { (char *)text }, .error = error },
					.parse_comparison = parse,
					.context = context },
		       out);
}

bool expression_is_text(const struct expression *expression)
{
	return expression->type == TYPE_TEXT || expression->type == TYPE_ARRAY;
}

bool expression_is_signed(const struct expression *expression)
{
	return expression->type != TYPE_U64;
}

bool expression_needs_reader(const struct expression *expression)
{
	for (size_t i = 0; expression && i < expression->code.count; i++)
		if (expression->code.items[i].operation == DO_CALL &&
		    text_is_one_of(expression_functions[expression->code.items[i].operand].name,
				   (const char *const[]){ "printf", "system", "ksymbol", NULL }))
			return true;
	return false;
}

void expression_free(struct expression *expression)
{
	if (!expression)
		return;
	ARRAY_EACH(text, expression->texts)
		free(*text);
	free(expression->texts.items);
	free(expression->code.items);
	free(expression);
}

int expression_constant(const char *text, int64_t *value, struct error *error)
{
	static const struct schema nothing;
	struct expression *expression;
	const int result = expression_compile((struct typed_text){ (char *)text, 1 }, &nothing,
					      &expression, error);
	bool is_number = result == 0 && !expression_is_text(expression);

	for (size_t i = 0; is_number && i < expression->code.count; i++)
		is_number = expression->code.items[i].operation != DO_CALL;
	if (is_number)
		*value = (int64_t)expression_run(expression, &(struct event){ &nothing }, NULL)
				 .number;
	expression_free(expression);
	return result < 0 || is_number ? result : error_set(error, EINVAL, "it must be a number");
}
