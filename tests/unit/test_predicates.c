/* Both syntaxes of a filter, run by weft on an event and by BPF's own code on its record. */
#include <errno.h>
#include <fcntl.h>

#include "base/text.h"
#include "decode/syscall_event.h"
#include "select/bpf_tests.h"
#include "unit.h"

static struct tasks_config config = { .has_tests = true };

#undef run_test /* cmocka has one too */
#define ROUTINE static
#define BOUND(value) (void)(value)
#define bpf_probe_read_kernel(to, size, from) memcpy(to, from, size)
#define bpf_loop(limit, body, context, flags)                                                      \
	for (__u32 turn = 0; turn < (limit) && !body(turn, context); turn++)

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wsign-conversion"
#include "bpf/filter.h"
#pragma GCC diagnostic pop

static const char format[] =
	"name: sample\nID: 9\nformat:\n"
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
	"\tfield:int level;\toffset:8;\tsize:4;\tsigned:1;\n"
	"\tfield:__data_loc char[] path;\toffset:12;\tsize:4;\tsigned:0;\n"
	"\tfield:unsigned long size;\toffset:16;\tsize:8;\tsigned:0;\n"
	"\tfield:char comm[8];\toffset:24;\tsize:8;\tsigned:0;\n\n"
	"print fmt: \"%s\", __print_symbolic(REC->level, { 7, \"HIGH\" })\n";

/* Event N is from thread 100 + N, on CPU N. */
static const struct sample {
	uint64_t common;
	int32_t level;
	uint32_t path_place;
	uint64_t size;
	char comm[8], path[16];
} samples[] = { { 9, -5, 16 << 16 | 32, 0, "sh", "/etc/passwd" },
		{ 9, 0, 16 << 16 | 32, 4096, "bash", "" },
		{ 9, 7, 16 << 16 | 32, UINT64_MAX, "12345678", "/etc/a" },
		{ 9, INT32_MAX, 16 << 16 | 32, 6, "sh", "/dev/null" } };

enum {
	EVENT_COUNT = COUNT_OF(samples)
};

struct call {
	__u64 args[TASKS_ARG_LIMIT];
	__s64 result;
	const char *text; /* what the second argument points to; NULL if it cannot be read */
	size_t text_size;
};

static const struct call opens[EVENT_COUNT] = {
	{ { (uint32_t)AT_FDCWD, 1, O_RDONLY | O_CLOEXEC }, 3, "/etc/passwd", 11 },
	{ { 5, 1, O_WRONLY | O_CREAT, 0644 }, -ENOENT, "/no", 3 },
	{ { (__u64)AT_FDCWD, 0, O_RDONLY }, -EFAULT },
	{ { 5, 1, O_RDONLY }, -ENOENT, "", 0 }
};

/* A syscall and four calls of it; or, with no name, the tracepoint and its samples. */
struct subject {
	const char *name;
	const struct call *calls;
};

static const struct subject sampled, opened = { "openat", opens };
static struct tracepoints formats;
static const struct tracepoint *tracepoint;
static struct syscall_decoder decoder = { { .data_bytes = 64 } };
static struct tasks_draft draft;

static const struct syscall_type *type_of(struct subject subject)
{
	return subject.name
		       ? syscall_table_find(&decoder.table, TASKS_ABI_64,
					    (uint32_t)syscall_number(TASKS_ABI_64, subject.name))
		       : NULL;
}

/* Leaves the record in the draft, and decodes it as the recorder does. */
static struct event make_event(struct subject subject, size_t index)
{
	struct event event = { .tid = 100 + (uint32_t)index, .cpu = (int32_t)index };
	struct pieces pieces = { 0 };

	memset(&draft, 0, offsetof(struct tasks_draft, bytes) + 256);
	draft.head = (struct tasks_head){ .tid = event.tid, .cpu = (__u16)index };
	if (!subject.name) {
		memcpy(draft.bytes + sizeof(draft.tracepoint), &samples[index], sizeof(*samples));
		tracepoints_decode(&formats, tracepoint,
				   cursor_over(&samples[index], sizeof(*samples)), &event);
		return event;
	}

	const struct call *call = &subject.calls[index];
	const struct tasks_piece piece = { 1, PIECE_WHOLE, (__u16)call->text_size };
	char *place = draft.bytes + sizeof(draft.syscall);

	memcpy(draft.syscall.args, call->args, sizeof(call->args));
	draft.syscall.result = call->result;
	draft.syscall.number = (__u32)syscall_number(TASKS_ABI_64, subject.name);
	if (call->text) {
		draft.starts[1] = sizeof(draft.syscall);
		memcpy(mempcpy(place, &piece, sizeof(piece)), call->text, call->text_size);
		pieces.of[1] = cursor_over(place, sizeof(piece) + call->text_size);
	}
	syscall_decode(&decoder, &draft.syscall, &pieces, NULL, &event);
	return event;
}

/* Verdicts have a character for each event: 1 if it passes, and 0 if not. */
struct verdicts {
	char of[EVENT_COUNT + 1];
};

static struct verdicts in_bpf(struct subject subject, const struct field_filter *filter)
{
	static struct bpf_tests tests;
	struct verdicts verdicts = { 0 };

	assert_int_equal(bpf_tests_make(filter, type_of(subject), subject.name ? NULL : tracepoint,
					&tests, &(struct error){ 0 }),
			 0);
	memcpy(config.tests, tests.items, tests.count * sizeof(*tests.items));
	for (size_t i = 0; i < EVENT_COUNT; i++) {
		make_event(subject, i);
		verdicts.of[i] = "01"[passes_filter(
			&draft, (struct tasks_rule){
					.first_test = (__u8)(tests.count ? tests.entry + 1 : 0) })];
	}
	return verdicts;
}

/* Takes a --filter, or else an expression. */
static struct verdicts in_weft(struct subject subject, const struct field_filter *filter,
			       const char *expression)
{
	struct verdicts verdicts = { 0 };
	struct error error;

	for (size_t i = 0; i < EVENT_COUNT; i++) {
		const struct event event = make_event(subject, i);
		struct expression *predicate;

		if ((filter ? field_filter_compile(filter, event.schema,
						   subject.name ? NULL : tracepoint, &predicate,
						   &error)
			    : expression_compile((struct typed_text){ (char *)expression, 1 },
						 event.schema, &predicate, &error)) < 0)
			fail_msg("%s", error.text);
		verdicts.of[i] = "01"[expression_run(predicate, &event, NULL).number != 0];
		expression_free(predicate);
	}
	return verdicts;
}

static struct verdicts selected_in_bpf(struct subject subject, const char *const *texts,
				       size_t count)
{
	struct field_filter filter = { 0 };

	for (size_t i = 0; i < count; i++)
		ARRAY_PUSH(filter.of_selectors, (struct typed_text){ (char *)texts[i], 1 });

	const struct verdicts verdicts = in_bpf(subject, &filter);

	field_filter_free(&filter);
	return verdicts;
}

static void expect(const char *text, const char *where, struct verdicts found, const char *wanted)
{
	if (strcmp(found.of, wanted) != 0)
		fail_msg("'%s' passes %s in %s, and not %s", text, found.of, where, wanted);
}

static void check_filter(struct subject subject, const char *text, const char *wanted)
{
	struct field_filter filter = { 0 };
	struct error error;

	if (field_filter_add(&filter, text, &error) < 0)
		fail_msg("%s", error.text);
	expect(text, "weft", in_weft(subject, &filter, NULL), wanted);
	expect(text, "BPF", in_bpf(subject, &filter), wanted);
	field_filter_free(&filter);
}

static void check_expression(struct subject subject, const char *text, const char *wanted,
			     const char *wanted_in_bpf)
{
	expect(text, "weft", in_weft(subject, NULL, text), wanted);
	expect(text, "BPF", selected_in_bpf(subject, &text, 1), wanted_in_bpf);
}

/* Each means the same in both syntaxes. */
static const struct {
	const char *text, *verdicts;
} comparisons[] = {
	{ "level == -5", "1000" },	{ "level != 0", "1011" },
	{ "level < 0", "1000" },	{ "level <= 0", "1100" },
	{ "level > -5", "0111" },	{ "level >= 7", "0011" },
	{ "level & 2", "1011" },	{ "size > 4096", "0010" },
	{ "size < -1", "1101" },	{ "size == 0xffffffffffffffff", "0010" },
	{ "size & 0x1000", "0110" },	{ "comm == \"sh\"", "1001" },
	{ "comm != \"bash\"", "1011" }, { "comm == \"12345678\"", "0010" },
	{ "comm ~ \"*sh\"", "1101" },	{ "path ~ \"/etc/?\"", "0010" },
	{ "path ~ \"/*/*l\"", "0001" }, { "common_pid >= 102", "0011" },
};

TEST(a_comparison_gives_one_verdict_everywhere)
{
	for (size_t i = 0; i < COUNT_OF(comparisons); i++) {
		check_filter(sampled, comparisons[i].text, comparisons[i].verdicts);
		check_expression(sampled, comparisons[i].text, comparisons[i].verdicts,
				 comparisons[i].verdicts);
	}
}

/* Writes a random filter, and works out its verdicts. With `is_mixed`, BPF cannot run all of it. */
static struct verdicts write_filter(struct buffer *text, uint64_t *seed, int depth, bool is_mixed)
{
	const uint64_t shape = depth ? next_random(seed) % 4 : 0, pick = next_random(seed);
	struct verdicts first, second = { 0 };

	if (shape == 0) {
		const bool is_opaque = is_mixed && next_random(seed) % 4 == 0;

		buffer_printf(text, is_opaque ? "(%s) * 2 > 0" : "%s",
			      comparisons[pick % COUNT_OF(comparisons)].text);
		memcpy(first.of, comparisons[pick % COUNT_OF(comparisons)].verdicts,
		       sizeof(first.of));
		return first;
	}
	buffer_put_text(text, shape == 1 ? "!(" : "(");
	first = write_filter(text, seed, depth - 1, is_mixed);
	if (shape != 1) {
		buffer_put_text(text, shape == 2 ? " && " : " || ");
		second = write_filter(text, seed, depth - 1, is_mixed);
	}
	buffer_put_text(text, ")");
	for (size_t i = 0; i < EVENT_COUNT; i++) {
		const bool a = first.of[i] == '1', b = second.of[i] == '1';

		first.of[i] = "01"[shape == 1 ? !a : shape == 2 ? a && b : a || b];
	}
	return first;
}

TEST(joined_comparisons_give_one_verdict_everywhere)
{
	for (uint64_t seed = 1, round = 0; round < 2000; round++) {
		struct buffer text = { 0 };
		const struct verdicts wanted = write_filter(&text, &seed, 5, false);

		check_filter(sampled, buffer_string(&text), wanted.of);
		check_expression(sampled, buffer_string(&text), wanted.of, wanted.of);
		buffer_free(&text);
	}
}

TEST(bpf_keeps_all_that_an_expression_passes)
{
	for (uint64_t seed = 2, round = 0; round < 2000; round++) {
		struct buffer buffer = { 0 };
		const struct verdicts wanted = write_filter(&buffer, &seed, 5, true);
		const char *text = buffer_string(&buffer);
		const struct verdicts kept = selected_in_bpf(sampled, &text, 1);

		expect(text, "weft", in_weft(sampled, NULL, text), wanted.of);
		for (size_t i = 0; i < EVENT_COUNT; i++)
			if (kept.of[i] < wanted.of[i])
				fail_msg("BPF drops event %zu, which '%s' passes", i, text);
		buffer_free(&buffer);
	}
}

TEST(bpf_runs_an_expression_as_far_as_it_can)
{
	check_expression(sampled, "level > 0 && size % 2", "0010", "0011");
	check_expression(sampled, "size >= 4K && _cpu > -1", "0110", "0110");
	check_expression(sampled, "(level = 7) && level == 7", "1111", "1111");
	check_expression(sampled, "(u8)(size & 4096) == 0", "1111", "1111");
	check_expression(sampled, "!(u8)(size & 4096)", "1111", "1111");
	check_expression(sampled, "level > 7UL", "1001", "1111");
	check_expression(sampled, "level < -1U", "1111", "1111");
	check_expression(sampled, "comm ~ \"[bs]*h\"", "1101", "1111");
	check_expression(sampled, "level == 7 && 0", "0000", "0000");
	expect("printf", "BPF",
	       selected_in_bpf(sampled, &(const char *){ "level < 7 && printf(\"x\") && 0" }, 1),
	       "1100");
}

TEST(an_expression_may_have_more_comparisons_than_bpf)
{
	struct buffer text = { 0 };

	for (int i = 0; i < 2 * TASKS_TEST_LIMIT; i++)
		buffer_printf(&text, "level != %d && ", i);
	buffer_put_text(&text, "level < 0");
	check_expression(sampled, buffer_string(&text), "1000", "1001");
	buffer_free(&text);
}

TEST(bpf_keeps_what_any_selector_passes)
{
	const char *const texts[] = { "level < 0", "level == HIGH", "absent == 1", NULL,
				      "size == 6" };

	expect("two", "BPF", selected_in_bpf(sampled, texts, 2), "1010");
	expect("one for other events", "BPF", selected_in_bpf(sampled, texts, 3), "1010");
	expect("one with no filter", "BPF", selected_in_bpf(sampled, texts, 5), "1111");
}

TEST(a_filter_has_its_own_names_and_precedence)
{
	check_filter(sampled, "level == HIGH || cpu == 0", "1010");
	check_filter(sampled, "!level == 7 && comm ~ s?", "1001");
	check_filter(sampled, "level == 0 || level == 7 && size == 0", "0100");
	check_filter(sampled, "path == ''", "0100");
	check_filter(opened, "dfd == CWD", "1010");
	check_filter(opened, "flags & CREAT | O_CLOEXEC", "1100");
	check_filter(opened, "ret == -ENOENT", "0101");
}

TEST(a_comparison_of_a_missing_field_is_false)
{
	check_filter(sampled, "absent == 1", "0000");
	check_filter(sampled, "absent != 1", "0000");
	check_filter(sampled, "!(absent ~ x*)", "1111");
	check_filter(sampled, "absent >= 0 || level == 0", "0100");
}

TEST(an_unread_string_is_empty_only_to_an_expression)
{
	check_filter(opened, "filename ~ *", "1101");
	check_filter(opened, "filename == ''", "0001");
	check_filter(opened, "filename != /no", "1011");
	check_expression(opened, "filename == \"\"", "0011", "1111");
	check_expression(opened, "filename != \"/no\"", "1011", "1011");
}

TEST(data_ends_at_a_zero_only_for_a_filter)
{
	const struct call writes[EVENT_COUNT] = { { { 1, 1, 2 }, 2, "ab", 2 },
						  { { 1, 1, 4 }, 4, "ab\0c", 4 },
						  { { 1, 1, 1 }, 1, "c", 1 } };

	check_filter((struct subject){ "write", writes }, "buf == ab", "1100");
	check_expression((struct subject){ "write", writes }, "buf ~ \"*c\"", "0110", "1111");
}

/* F_SETFL's argument has 32 bits, and that of an unknown command 64. */
TEST(bpf_leaves_a_field_that_variants_read_differently)
{
	const struct call calls[EVENT_COUNT] = { { { 3, F_SETFL, 1ULL << 32 | 2 } },
						 { { 3, 9999, 2 } },
						 { { 4, F_SETFL, 1 } },
						 { { 4, 9999, 1ULL << 32 | 2 } } };

	check_expression((struct subject){ "fcntl", calls }, "arg3 == 2", "1100", "1111");
	check_expression((struct subject){ "fcntl", calls }, "arg1 == 4", "0011", "0011");
}

TEST(every_filter_that_is_added_must_hold)
{
	struct field_filter filter = { 0 };

	assert_int_equal(
		field_filter_add(&filter, "level == 0 || level == 7", &(struct error){ 0 }), 0);
	assert_int_equal(
		field_filter_add(&filter, "size > 4096 || size == 0", &(struct error){ 0 }), 0);
	expect("both", "weft", in_weft(sampled, &filter, NULL), "0010");
	expect("both", "BPF", in_bpf(sampled, &filter), "0010");
	field_filter_free(&filter);
}

static void check_error(const char *text, const char *ending)
{
	struct field_filter filter = { 0 };
	struct expression *predicate = NULL;
	struct error error = { 0 };

	if (field_filter_add(&filter, text, &error) == 0)
		assert_int_equal(field_filter_compile(&filter, &tracepoint->schema, tracepoint,
						      &predicate, &error),
				 -EINVAL);
	if (!strstr(error.text, ending))
		fail_msg("'%s' gives: %s", text, error.text);
	field_filter_free(&filter);
}

TEST(an_error_names_its_cause_and_place)
{
	check_error(
		"level",
		"cannot use --filter 'level': one of == != < <= > >= & ~ is missing at the end");
	check_error("== 1", "a field's name is missing at '== 1'");
	check_error("level == && size == 1", "a value is missing at '&& size == 1'");
	check_error("(level == 1", "a ) is missing at the end");
	check_error("level == 1 + 2", "&& or || is missing at '+ 2'");
	check_error("level == 1) || (size == 1", "&& or || is missing at ') || (size == 1'");
	check_error("comm == 'sh", "the quote is not closed at 'sh'");
	check_error("comm ~ [a]", "a pattern can have * and ?, but not [ at the end");
	check_error("comm > a",
		    "cannot filter test:sample: comm is a string, which takes only ==, != and ~");
	check_error("level ~ 1", "level is a number, which does not take ~");
	check_error("level == 1|LOW", "'LOW' is not a number, or a name for a value of level");
}

TEST(a_filter_has_64_comparisons_and_values_of_127_bytes)
{
	struct buffer many = { 0 }, wide = { 0 };

	for (int i = 0; i < 64; i++)
		buffer_printf(&many, "%slevel == %d", i ? " || " : "", 63 - i);
	check_filter(sampled, buffer_string(&many), "0110");
	buffer_put_text(&many, " || level == 64");
	check_error(buffer_string(&many), "there are more than 64 comparisons");
	buffer_put_text(&wide, "comm ~ b");
	for (int i = 1; i < 127; i++)
		buffer_put_byte(&wide, '*');
	check_filter(sampled, buffer_string(&wide), "0100");
	buffer_put_byte(&wide, '*');
	check_error(buffer_string(&wide), "the value is longer than 127 bytes");
	buffer_free(&many);
	buffer_free(&wide);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_comparison_gives_one_verdict_everywhere),
		cmocka_unit_test(joined_comparisons_give_one_verdict_everywhere),
		cmocka_unit_test(bpf_keeps_all_that_an_expression_passes),
		cmocka_unit_test(bpf_runs_an_expression_as_far_as_it_can),
		cmocka_unit_test(an_expression_may_have_more_comparisons_than_bpf),
		cmocka_unit_test(bpf_keeps_what_any_selector_passes),
		cmocka_unit_test(a_filter_has_its_own_names_and_precedence),
		cmocka_unit_test(a_comparison_of_a_missing_field_is_false),
		cmocka_unit_test(an_unread_string_is_empty_only_to_an_expression),
		cmocka_unit_test(data_ends_at_a_zero_only_for_a_filter),
		cmocka_unit_test(bpf_leaves_a_field_that_variants_read_differently),
		cmocka_unit_test(every_filter_that_is_added_must_hold),
		cmocka_unit_test(an_error_names_its_cause_and_place),
		cmocka_unit_test(a_filter_has_64_comparisons_and_values_of_127_bytes),
	};

	tracepoints_init(&formats, false, sizeof(long));
	tracepoint = tracepoints_add(&formats, "test", cursor_over(format, strlen(format)));

	const int failures = cmocka_run_group_tests(tests, NULL, NULL);

	tracepoints_free(&formats);
	syscall_decoder_free(&decoder);
	return failures;
}
