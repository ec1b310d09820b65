/*
 * Lowering follows each path through the code. A comparison of a field with a constant becomes a
 * test, and forks the path. At anything else, the path accepts the event and leaves it to weft. So
 * BPF never drops an event that would have passed, or that would have reached a printf().
 */
#include "select/bpf_tests.h"

#include <traceevent/event-parse.h>

#include "base/text.h"
#include "select/expression_code.h"

static const struct {
	bool is_known;
	uint8_t kind;
	bool is_opposite;
} comparisons[DO_SKIP + 1] = {
	[DO_EQUAL] = { true, TEST_EQUAL },     [DO_UNEQUAL] = { true, TEST_EQUAL, true },
	[DO_LESS] = { true, TEST_LESS },       [DO_AT_LEAST] = { true, TEST_LESS, true },
	[DO_GREATER] = { true, TEST_GREATER }, [DO_AT_MOST] = { true, TEST_GREATER, true },
	[DO_AND] = { true, TEST_ANY_BITS },    [DO_GLOB] = { true, TEST_GLOB }
};

struct lowering {
	const struct schema *schema;
	const struct syscall_type *type;
	const struct tracepoint *tracepoint;
	struct bpf_tests *tests;
	const struct expression *predicate;
	uint8_t *test_at; /* by instruction: 1 + the index of its test; or 0 */
};

static void place_in_syscall(struct tasks_test *test, const struct syscall_type *type,
			     uint32_t field)
{
	const bool is_signed = type->schema.fields[field].type == FIELD_SIGNED;

	test->place = is_signed ? PLACE_SIGNED : PLACE_UNSIGNED;
	test->offset = offsetof(struct tasks_syscall, result);
	test->size = sizeof(uint64_t);
	for (uint16_t i = 0; i < TASKS_ARG_LIMIT; i++) {
		const struct syscall_argument *argument = &type->arguments[i];

		if (!argument->type || argument->field != field)
			continue;
		test->offset =
			(uint16_t)(offsetof(struct tasks_syscall, args) + i * sizeof(uint64_t));
		test->size = argument->is_narrow ? sizeof(uint32_t) : sizeof(uint64_t);
		if (type->schema.fields[field].type == FIELD_TEXT) {
			test->place = PLACE_PIECE;
			test->offset = i;
		}
	}
}

static void place_in_tracepoint(struct tasks_test *test, const struct tracepoint *tracepoint,
				uint32_t index)
{
	const struct tep_format_field *field = tracepoint->fields[index];
	const enum field_type type = tracepoint->schema.fields[index].type;

	test->offset = (uint16_t)(sizeof(struct tasks_tracepoint) + (size_t)field->offset);
	test->size = tracepoint->sizes[index];
	test->place = type == FIELD_SIGNED		     ? PLACE_SIGNED
		      : type == FIELD_UNSIGNED		     ? PLACE_UNSIGNED
		      : field->flags & TEP_FIELD_IS_RELATIVE ? PLACE_RELATIVE
		      : field->flags & TEP_FIELD_IS_DYNAMIC  ? PLACE_DYNAMIC
							     : PLACE_ARRAY;
}

/* Returns false for what is not in the record. */
static bool place(const struct lowering *lowering, struct instruction load, struct tasks_test *test)
{
	const bool is_cpu = load.operation == DO_CPU;

	if (is_cpu || load.operation == DO_TID) {
		test->place = load.type == TYPE_I64 ? PLACE_SIGNED : PLACE_UNSIGNED;
		test->offset = is_cpu ? offsetof(struct tasks_head, cpu)
				      : offsetof(struct tasks_head, tid);
		test->size = is_cpu ? sizeof(uint16_t) : sizeof(uint32_t);
	} else if (load.operation < DO_FIELD || load.operation > DO_C_STRING_FIELD ||
		   load.operation == DO_DOUBLE_FIELD) {
		return false;
	} else if (lowering->type) {
		place_in_syscall(test, lowering->type, (uint32_t)load.operand);
	} else {
		place_in_tracepoint(test, lowering->tracepoint, (uint32_t)load.operand);
	}
	return true;
}

/* To an expression, a string that could not be read is empty, and data goes on past a zero. */
static bool bpf_can_match(const struct field *field, const char *pattern)
{
	const enum field_look look = field_style_of(field).look;

	return look != LOOK_BARE && look != LOOK_REFERENT &&
	       !text_ends_with(field->format, "data") && pattern[strspn(pattern, "*")] &&
	       !strchr(pattern, '[') && strlen(pattern) < TASKS_PATTERN_BYTES;
}

/* Takes a load, a constant and an operation. Returns the place of the last, or 0. */
static size_t match_comparison(const struct lowering *lowering, size_t at, struct tasks_test *test)
{
	const struct expression *predicate = lowering->predicate;
	const struct instruction *code = &predicate->code.items[at];
	const size_t left = predicate->code.count - at;
	const bool is_negative =
		left > 3 && code[2].operation == DO_NEGATE && code[2].type != TYPE_U32;
	const size_t last = 2 + is_negative;

	if (last >= left || code[1].operation > DO_TEXT || code[last].type != code->type ||
	    !comparisons[code[last].operation].is_known || !place(lowering, *code, test))
		return 0;
	test->comparison = comparisons[code[last].operation].kind;
	if (code[1].operation == DO_NUMBER) {
		test->value = is_negative ? -code[1].operand : code[1].operand;
		return at + last;
	}

	const char *pattern = predicate->texts.items[code[1].operand];

	memcpy(test->pattern, pattern, strnlen(pattern, sizeof(test->pattern)));
	return code->operation == DO_C_STRING_FIELD ||
			       bpf_can_match(&lowering->schema->fields[code->operand], pattern)
		       ? at + last
		       : 0;
}

static uint8_t lower_comparison(struct lowering *lowering, size_t at);

/* Where a path leads. `top` is the truth of the one value on the stack, or -1 for none. */
static uint8_t follow(struct lowering *lowering, size_t at, int top)
{
	while (at < lowering->predicate->code.count) {
		const struct instruction next = lowering->predicate->code.items[at++];

		if (next.operation == DO_JUMP) {
			at = next.operand;
		} else if (top < 0 && next.operation == DO_NUMBER) {
			top = next.operand != 0;
		} else if (top < 0) {
			return lower_comparison(lowering, at - 1);
		} else if (next.operation == DO_JUMP_IF_ZERO) {
			at = top ? at : next.operand;
			top = -1;
		} else if (next.operation == DO_NOT) {
			top = !top;
		} else if (next.operation != DO_CAST || next.type != TYPE_BOOL) {
			return TEST_ACCEPT;
		}
	}
	/* What this predicate rejects goes on to those that were lowered before it. */
	return top ? TEST_ACCEPT : lowering->tests->entry;
}

static uint8_t lower_comparison(struct lowering *lowering, size_t at)
{
	struct bpf_tests *tests = lowering->tests;
	struct tasks_test *test = &tests->items[tests->count];

	if (lowering->test_at[at])
		return lowering->test_at[at] - 1;
	if (tests->count == TASKS_TEST_LIMIT)
		return TEST_ACCEPT;
	memset(test, 0, sizeof(*test));

	const size_t last = match_comparison(lowering, at, test);
	const bool is_opposite =
		comparisons[lowering->predicate->code.items[last].operation].is_opposite;

	if (!last)
		return TEST_ACCEPT;
	lowering->test_at[at] = (uint8_t)++tests->count;
	for (int passes = 0; passes < 2; passes++)
		test->next[passes] = follow(lowering, last + 1, passes != is_opposite);
	return lowering->test_at[at] - 1;
}

/* The tests then also pass what the predicate does. Takes the predicate, which may be NULL. */
static void add_alternative(struct lowering lowering, struct expression *predicate)
{
	if (!predicate)
		return;
	lowering.predicate = predicate;
	lowering.test_at = memory_zeroed(predicate->code.count, 1);
	lowering.tests->entry = follow(&lowering, 0, -1);
	free(lowering.test_at);
	expression_free(predicate);
}

static int lower(const struct field_filter *filter, const struct syscall_type *type,
		 const struct tracepoint *tracepoint, struct bpf_tests *tests, struct error *error)
{
	const struct schema *schema = type ? &type->schema : &tracepoint->schema;
	const struct lowering lowering = { schema, type, tracepoint, tests };
	struct expression *predicate = NULL;
	const int result =
		filter->text ? field_filter_compile(filter, schema, tracepoint, &predicate, error)
			     : 0;

	tests->count = 0;
	tests->entry = TEST_REJECT;
	add_alternative(lowering, predicate);
	/* A selector that does not compile for a schema passes none of its events. */
	ARRAY_EACH(source, filter->of_selectors) {
		tests->entry = source->text ? tests->entry : TEST_ACCEPT;
		if (tests->entry == TEST_ACCEPT)
			break;
		if (expression_compile(*source, schema, &predicate, &(struct error){ 0 }) < 0)
			predicate = field_filter_try(source->text, schema, tracepoint);
		add_alternative(lowering, predicate);
	}
	tests->count = tests->entry < TEST_REJECT ? tests->count : 0;
	return result;
}

int bpf_tests_make(const struct field_filter *filter, const struct syscall_type *type,
		   const struct tracepoint *tracepoint, struct bpf_tests *tests,
		   struct error *error)
{
	const int result = lower(filter, type, tracepoint, tests, error);
	struct bpf_tests other;

	/* A syscall has one set of tests, but its variants may give a field other types. */
	for (size_t i = 0; type && !filter->text && tests->count && i < type->variants.count; i++)
		if (lower(filter, type->variants.items[i].type, NULL, &other, error) == 0 &&
		    other.entry != TEST_REJECT &&
		    (other.entry != tests->entry || other.count != tests->count ||
		     memcmp(other.items, tests->items, other.count * sizeof(*other.items)) != 0))
			tests->count = 0;
	return result;
}
