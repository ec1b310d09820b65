#include "cli/filters.h"

#include <errno.h>
#include <inttypes.h>

#include "base/duration.h"
/* As in uftrace: a time with a unit counts from the start, and a bare number is a timestamp. */
static bool parse_moment(const char *text, size_t size, uint64_t start_ns, uint64_t *ns)
{
	if (size && duration_parse(text, size, 0, ns))
		return !__builtin_add_overflow(*ns, start_ns, ns);
	return !size || duration_parse(text, size, NS_PER_S, ns);
}

static int parse_range(const char *text, uint64_t start_ns, struct step_rules *rules,
		       struct error *error)
{
	const char *tilde = strchr(text, '~');

	if (!tilde || !parse_moment(text, (size_t)(tilde - text), start_ns, &rules->from_ns) ||
	    !parse_moment(tilde + 1, strlen(tilde + 1), start_ns, &rules->to_ns))
		return error_set(error, EINVAL,
				 "cannot use --time-range '%s': write FROM~TO, such as 10ms~20ms, "
				 "1s~ or ~500us",
				 text);
	if (start_ns && tilde[1] && rules->to_ns <= rules->from_ns)
		return error_set(error, EINVAL,
				 "cannot use --time-range '%s': it ends before it starts", text);
	return 0;
}

static int make_rules(const struct arguments *arguments, uint64_t start_ns,
		      struct step_rules *rules, struct error *error)
{
	uint64_t depth = UINT64_MAX, max_stack = UINT64_MAX;
	int result;

	*rules = (struct step_rules){
		.hide_events = arguments->last[OPTION_NO_EVENT],
		.hide_sched = arguments->last[OPTION_NO_SCHED],
		.hide_calls = arguments->last[OPTION_NO_CALLS],
	};
	if ((result = arguments_number(arguments, OPTION_DEPTH, 1, STEP_DEPTH_LIMIT, &depth,
				       error)) == 0 &&
	    (result = arguments_number(arguments, OPTION_MAX_STACK, 1, STEP_DEPTH_LIMIT, &max_stack,
				       error)) == 0 &&
	    (result = arguments_duration(arguments, OPTION_TIME_FILTER, 1, &rules->shortest_ns,
					 error)) == 0 &&
	    (result = arguments_directory(arguments, OPTION_WITH_SYMS, error)) == 0 &&
	    arguments->last[OPTION_TIME_RANGE])
		result = parse_range(arguments->last[OPTION_TIME_RANGE], start_ns, rules, error);
	depth = MIN(depth, max_stack);
	rules->depth = depth == UINT64_MAX ? 0 : (uint32_t)depth;
	return result;
}

static int parse_style(const struct arguments *arguments, enum name_style *style,
		       struct error *error)
{
	static const char *const names[] = {
		[NAME_SIMPLE] = "simple", [NAME_FULL] = "full", [NAME_MANGLED] = "no"
	};
	const char *text = arguments->last[OPTION_DEMANGLE];

	for (*style = NAME_SIMPLE; *style < COUNT_OF(names); ++*style)
		if (!text || strcmp(text, names[*style]) == 0)
			return 0;
	return error_set(error, EINVAL, "cannot use --demangle '%s': it must be simple, full or no",
			 text);
}

static enum function_rule rule_of(enum option_id id)
{
	return id == OPTION_FILTER	    ? RULE_FILTER
	       : id == OPTION_NOTRACE	    ? RULE_NOTRACE
	       : id == OPTION_HIDE	    ? RULE_HIDE
	       : id == OPTION_CALLER_FILTER ? RULE_CALLER
					    : 0;
}

int filters_parse_patterns(const struct arguments *arguments, struct function_rules *rules,
			   struct error *error)
{
	bool is_glob = false;
	int result = arguments_either(arguments, OPTION_MATCH, "regex", "glob", &is_glob, error);

	ARRAY_EACH(given, arguments->given)
		if (result == 0 && rule_of(given->id))
			result = function_rules_add(rules, given->value, rule_of(given->id),
						    is_glob, error);
	return result;
}

static int mark_functions(const struct arguments *arguments, struct reading *reading,
			  struct error *error)
{
	const struct catalog *catalog = reading->labels.catalog;
	const uint8_t import_marks = arguments->last[OPTION_NO_LIBCALL] ? RULE_HIDE : 0;
	uint8_t *marks = memory_zeroed(catalog->functions.count, 1);
	struct function_rules rules = { 0 };
	const int result = filters_parse_patterns(arguments, &rules, error);

	for (uint32_t id = 1; id < catalog->functions.count; id++) {
		const struct function *function = &catalog->functions.items[id];

		marks[id] = function->flags & FUNCTION_IMPORT ? import_marks : 0;
		if (rules.given)
			marks[id] |= function_rules_match(
				&rules, labels_function(&reading->labels, id)->text,
				function->name);
	}
	reading->rules.functions = marks;
	reading->rules.given = rules.given | import_marks;
	function_rules_warn_unmatched(&rules);
	function_rules_free(&rules);
	return result;
}

static int parse_tids(const char *text, struct store_reader *reader, struct map *chosen,
		      struct error *error)
{
	char *end;

	for (const char *at = text;; at = end + 1) {
		const unsigned long tid = strtoul(at, &end, 10);

		if (end == at || !strchr(",;", *end) || tid > INT32_MAX)
			return error_set(
				error, EINVAL,
				"cannot use --tid '%s': it must be thread ids, with commas between",
				text);
		if (reader && !map_get(&store_reader_catalog(reader)->tasks_by_tid, tid))
			notice("the recording has no task %lu (`weft info` lists them)", tid);
		map_put(chosen, tid, chosen);
		if (!*end)
			return 0;
	}
}

/* With no reader, only checks the ids. */
static int choose_tasks(const struct arguments *arguments, struct store_reader *reader,
			struct error *error)
{
	struct map chosen = { 0 };
	int result = 0;

	ARRAY_EACH(given, arguments->given) {
		if (given->id == OPTION_TID && result == 0)
			result = parse_tids(given->value, reader, &chosen, error);
	}
	if (reader && chosen.count)
		store_reader_keep_tasks(reader, &chosen);
	map_free(&chosen, NULL);
	return result;
}

int filters_check(const struct arguments *arguments, struct error *error)
{
	struct step_rules rules;
	struct function_rules patterns = { 0 };
	enum name_style style;
	int result;

	if ((result = make_rules(arguments, 0, &rules, error)) == 0 &&
	    (result = parse_style(arguments, &style, error)) == 0 &&
	    (result = choose_tasks(arguments, NULL, error)) == 0)
		result = filters_parse_patterns(arguments, &patterns, error);
	function_rules_free(&patterns);
	return result;
}

int filters_apply(const struct arguments *arguments, struct reading *reading, struct error *error)
{
	struct catalog *catalog = store_reader_catalog(reading->reader);
	enum name_style style;
	int result;

	if ((result = make_rules(arguments, store_reader_start_ns(reading->reader), &reading->rules,
				 error)) < 0 ||
	    (result = parse_style(arguments, &style, error)) < 0 ||
	    (result = choose_tasks(arguments, reading->reader, error)) < 0)
		return result;
	labels_init(&reading->labels, catalog, arguments->last[OPTION_WITH_SYMS], style);
	return mark_functions(arguments, reading, error);
}

void filters_free(struct reading *reading)
{
	free((void *)reading->rules.functions);
	labels_free(&reading->labels);
}
