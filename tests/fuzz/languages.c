/* What users type: selectors, expressions and the several kinds of filter. */
#include "fuzz.h"
#include "libweft/filter.h"
#include "select/binding.h"
#include "select/bpf_tests.h"
#include "select/collect_config.h"
#include "select/function_rules.h"
#include "select/trace_choice.h"

static const struct schema schema = { 1,
				      "sched:sched_wakeup",
				      EVENT_TRACEPOINT,
				      true,
				      5,
				      { { "pid", FIELD_SIGNED, "pid" },
					{ "size", FIELD_UNSIGNED, "hex" },
					{ "comm", FIELD_TEXT, "dynamic@16" },
					{ "path", FIELD_TEXT, "path" },
					{ "flags", FIELD_UNSIGNED, "open" } } };
static const struct event event = {
	&schema,
	1000,
	50,
	7,
	1,
	0,
	{ { (uint64_t)-3 }, { UINT64_MAX }, { 4, "weft" }, { 5, "\1/etc" }, { 2 } }
};

static const char *name_symbol(void *context, uint64_t address)
{
	(void)context, (void)address;
	return "symbol";
}

static void run(const struct expression *expression, const char *source)
{
	struct buffer out = { 0 };
	struct catalog catalog;

	catalog_init(&catalog);
	/* That function would hand the fuzzer a shell. */
	if (expression && !strstr(source, "system")) {
		const struct value value = expression_run(
			expression, &event,
			&(struct expression_world){ &catalog, name_symbol, NULL, &out });

		if (expression_is_text(expression))
			buffer_put(&out, value.text, value.number);
	}
	catalog_free(&catalog);
	buffer_free(&out);
}

static void lower(const struct field_filter *filter)
{
	struct bpf_tests tests;

	bpf_tests_make(filter, &(struct syscall_type){ schema }, NULL, &tests,
		       &(struct error){ 0 });
}

void fuzz_expression(struct cursor input)
{
	char *text = fuzz_text(input);
	struct expression *expression = NULL;
	struct error error;

	if (expression_compile((struct typed_text){ text, 1 }, &schema, &expression, &error) == 0)
		run(expression, text);
	expression_free(expression);
	expression_constant(text, &(int64_t){ 0 }, &error);
	free(text);
}

void fuzz_selector(struct cursor input)
{
	char *text = fuzz_text(input);
	struct selector_list list = { 0 };
	struct selection selection = { &list };
	struct error error;

	selector_is_meant(text);
	if (selector_list_add(&list, "-e", text, &error) == 0) {
		for (const struct selected *at = selection_for(&selection, &schema); at;
		     at = at->next) {
			lower(&(struct field_filter){
				.of_selectors = {
					(struct typed_text[]){ at->selector->of[ATTRIBUTE_FILTER] },
					1 } });
			for (size_t i = 0; i < ATTRIBUTE_COUNT; i++)
				run(at->of[i], text);
		}
	}
	selection_free(&selection);
	selector_list_free(&list);
	free(text);
}

static void try_field_filter(const char *text)
{
	struct field_filter filter = { 0 };
	struct error error;
	struct expression *predicate = NULL;

	if (field_filter_add(&filter, text, &error) == 0 &&
	    field_filter_compile(&filter, &schema, NULL, &predicate, &error) == 0) {
		expression_run(predicate, &event, NULL);
		lower(&filter);
	}
	expression_free(predicate);
	field_filter_free(&filter);
}

/* As globs, since a regex would only fuzz libc. */
static void try_function_rules(char option, const char *text)
{
	const struct function function = { "leaf", 1, 1, 0, 8, "", "tree.c", 3 };
	struct function_rules rules = { 0 };
	struct signature signature = { 0 };
	struct error error;

	if (function_rules_add(&rules, option, text, true, &error) == 0)
		function_rules_match(&rules, &(struct candidate){ &function, "leaf", "/bin/tree" },
				     &signature);
	free(signature.arguments.items);
	function_rules_free(&rules);
}

/* The first byte is the option. Any other is a filter of libweft's. */
void fuzz_filter(struct cursor input)
{
	const char option = (char)cursor_byte(&input);
	char *text = fuzz_text(input);
	struct trace_choice choice = { 0 };
	struct collect_config config = { 0 };
	struct error error;

	if (option == 'f') {
		try_field_filter(text);
	} else if (option == 'e') {
		trace_choice_add_events(&choice, text, &error);
	} else if (option == 'c') {
		fuzz_write("config", input);
		collect_config_read(&config, "config", &error);
	} else if (option && strchr("FNHCLTAR", option)) {
		try_function_rules(option, text);
	} else if (!log_filter_check(text)) {
		log_filter_admits(text, 2, "db::pool", "get connection");
	}
	collect_config_free(&config);
	trace_choice_free(&choice);
	free(text);
}
