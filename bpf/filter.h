/*
 * Runs the tests of a filter on the record in a draft. The includer gives it `config`, ROUTINE,
 * BOUND and BPF's helpers, so that a unit test can run it too.
 */
#pragma once

#include "tasks.h"

#define GLOB_STEP_LIMIT (1 << 16)

/* After a mismatch, the last star takes one more character. */
struct glob_state {
	__u64 test, at, end, pattern_at, star_at, star_pattern_at, matches;
};

struct filter_context {
	struct tasks_draft *draft;
	struct glob_state glob;
	__u64 next;
};

static __always_inline const volatile struct tasks_test *test_at(__u64 index)
{
	BOUND(index);
	if (index >= TASKS_TEST_LIMIT)
		return NULL;
	BOUND(index);
	return &config.tests[index];
}

/* Returns whether to go on. */
ROUTINE int glob_step(struct tasks_draft *draft, struct glob_state *glob)
{
	const volatile struct tasks_test *test = draft && glob ? test_at(glob->test) : NULL;
	__u64 at = test ? glob->at : 0;

	BOUND(at);
	if (!test || at >= sizeof(draft->bytes))
		return 0;

	const char wanted = test->pattern[glob->pattern_at % TASKS_PATTERN_BYTES];
	const char found = at < glob->end ? draft->bytes[at] : 0;
	const int is_glob = test->comparison == TEST_GLOB;

	if (is_glob && wanted == '*') {
		glob->star_pattern_at = ++glob->pattern_at;
		glob->star_at = at;
		return 1;
	}
	if (!found) {
		glob->matches = !wanted;
		return 0;
	}
	if (wanted == found || (is_glob && wanted == '?')) {
		glob->pattern_at++;
		glob->at++;
		return 1;
	}
	glob->pattern_at = glob->star_pattern_at;
	glob->at = ++glob->star_at;
	return glob->star_pattern_at != 0;
}

static long glob_loop(__u32 index, struct filter_context *context)
{
	(void)index;
	return !glob_step(context->draft, &context->glob);
}

ROUTINE __u64 number_at(struct tasks_draft *draft, __u64 offset, __u64 size, __u32 is_signed)
{
	const __u64 spare = 64 - 8 * size;
	__u64 bits = 0;

	BOUND(offset);
	if (draft && offset <= sizeof(draft->bytes) - sizeof(bits))
		bpf_probe_read_kernel(&bits, sizeof(bits), draft->bytes + offset);
	return is_signed ? (__u64)((__s64)(bits << spare) >> spare) : bits << spare >> spare;
}

static __always_inline int text_passes(struct tasks_draft *draft, __u64 index,
				       const volatile struct tasks_test *test)
{
	__u64 start = test->offset, size = test->size;

	if (test->place == PLACE_PIECE) {
		BOUND(start);
		if (start >= TASKS_ARG_LIMIT || !(start = draft->starts[start]))
			return 0;
		size = number_at(draft, start + offsetof(struct tasks_piece, size), sizeof(__u16),
				 0);
		start += sizeof(struct tasks_piece);
	} else if (test->place != PLACE_ARRAY) {
		const __u64 place = number_at(draft, start, sizeof(__u32), 0);

		start = (place & 0xffff) + (test->place == PLACE_RELATIVE
						    ? start + sizeof(__u32)
						    : sizeof(struct tasks_tracepoint));
		size = place >> 16;
	}

	struct filter_context context = { draft, { index, start, start + size } };

	bpf_loop(GLOB_STEP_LIMIT, glob_loop, &context, 0);
	return context.glob.matches != 0;
}

/* Returns the next. */
ROUTINE __u64 run_test(struct tasks_draft *draft, __u64 index)
{
	const volatile struct tasks_test *test = test_at(index);

	if (!draft || !test)
		return TEST_REJECT;
	if (test->place > PLACE_SIGNED)
		return text_passes(draft, index, test) ? test->next[1] : test->next[0];

	const __u64 sign = (__u64)(test->place == PLACE_SIGNED) << 63, value = test->value;
	const __u64 number =
		number_at(draft, test->offset, test->size, test->place == PLACE_SIGNED);
	const int passes = test->comparison == TEST_EQUAL     ? number == value
			   : test->comparison == TEST_LESS    ? (number ^ sign) < (value ^ sign)
			   : test->comparison == TEST_GREATER ? (number ^ sign) > (value ^ sign)
							      : (number & value) != 0;

	return passes ? test->next[1] : test->next[0];
}

static long filter_loop(__u32 index, struct filter_context *context)
{
	(void)index;
	context->next = run_test(context->draft, context->next);
	return context->next >= TEST_REJECT;
}

ROUTINE int run_filter(struct tasks_draft *draft, __u64 first)
{
	struct filter_context context = { draft, .next = first };

	if (!config.has_tests || !draft)
		return 1;
	bpf_loop(TASKS_TEST_LIMIT, filter_loop, &context, 0);
	return context.next == TEST_ACCEPT;
}

static __always_inline int passes_filter(struct tasks_draft *draft, struct tasks_rule rule)
{
	return !config.has_tests || !rule.first_test || run_filter(draft, rule.first_test - 1);
}
