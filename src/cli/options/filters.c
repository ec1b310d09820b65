#include "cli/options/filters.h"

#include <errno.h>
#include <inttypes.h>

#include "base/duration.h"
#include "base/text.h"
#include "cli/options/recorded_values.h"
#include "select/name_miss.h"
#include "store/chunk_range.h"

bool filters_parse_moment(const char *text, size_t size, const struct reading *reading,
			  uint64_t *ns)
{
	const uint64_t start_ns = reading->reader ? store_reader_start_ns(reading->reader) : 0;

	if (size && duration_parse(text, size, 0, ns))
		return !__builtin_add_overflow(*ns, start_ns, ns);
	if (size && !duration_parse(text, size, NS_PER_S, ns))
		return false;

	*ns = size ? (uint64_t)MAX((int64_t)shown_clock_stored_ns(&reading->clock, *ns), 1) : 0;
	return true;
}

static int parse_range(const char *text, struct reading *reading, struct error *error)
{
	const char *tilde = text ? strchr(text, '~') : NULL;
	struct step_rules *rules = &reading->rules;

	if (text &&
	    (!tilde ||
	     !filters_parse_moment(text, (size_t)(tilde - text), reading, &rules->from_ns) ||
	     !filters_parse_moment(tilde + 1, strlen(tilde + 1), reading, &rules->to_ns)))
		return error_set(error, EINVAL,
				 "cannot use --time-range '%s': write FROM~TO, such as 10ms~20ms, "
				 "1s~ or ~500us",
				 text);
	if (text && reading->reader && tilde[1] && rules->to_ns <= rules->from_ns)
		return error_set(error, EINVAL,
				 "cannot use --time-range '%s': it ends before it starts", text);
	return 0;
}

/* In the order in which uftrace lists a function's values. */
static int parse_patterns(const struct arguments *arguments, struct function_rules *rules,
			  struct error *error)
{
	bool is_glob = false;
	int result = arguments_either(arguments, OPTION_MATCH, "regex", "glob", &is_glob, error);

	for (const char *const *letters = (const char *const[]){ "FNHCLT", "AR", NULL }; *letters;
	     letters++)
		ARRAY_EACH(given, arguments->given) {
			const struct option *option = &option_table[given->id];

			if (result == 0 && (option->commands & EVERY_FILE) && option->letter &&
			    strchr(*letters, option->letter))
				result = function_rules_add(rules, option->letter, given->value,
							    is_glob, error);
		}
	return result;
}

int filters_parse_switch(const struct arguments *arguments, uint32_t *rule, struct error *error)
{
	bool is_off = false;
	const int result = arguments_either(arguments, OPTION_TRACE, "on", "off", &is_off, error);

	*rule = 0;
	ARRAY_EACH(given, arguments->given)
		if (given->id == OPTION_TRACE || given->id == OPTION_DISABLE)
			*rule = is_off || given->id == OPTION_DISABLE ? RULE_TRACE_OFF
								      : RULE_TRACE_ON;
	return result;
}

int filters_parse(const struct arguments *arguments, struct function_rules *patterns,
		  struct step_rules *rules, enum name_style *style, struct error *error)
{
	static const char *const styles[] = {
		[NAME_SIMPLE] = "simple", [NAME_FULL] = "full", [NAME_MANGLED] = "no", NULL
	};
	uint64_t depth = 0, smallest_bytes = 0;
	size_t style_index = NAME_SIMPLE;
	uint32_t start;
	int result;

	*rules = (struct step_rules){ .hidden_classes = arguments->last[OPTION_NO_SCHED]
								? 1U << EVENT_SCHED
								: 0,
				      .hide_preemption = arguments->last[OPTION_NO_SCHED_PREEMPT] };
	if ((result = parse_patterns(arguments, patterns, error)) < 0 ||
	    (result = filters_parse_switch(arguments, &start, error)) < 0 ||
	    (result = arguments_number(arguments, OPTION_DEPTH, 1, STEP_DEPTH_LIMIT, &depth,
				       error)) < 0 ||
	    (result = arguments_number(arguments, OPTION_SIZE_FILTER, 0, INT32_MAX, &smallest_bytes,
				       error)) < 0 ||
	    (result = arguments_duration(arguments, OPTION_TIME_FILTER, 1, &rules->shortest_ns,
					 error)) < 0 ||
	    (result = arguments_directory(arguments, OPTION_WITH_SYMS, error)) < 0 ||
	    (result = arguments_choice(arguments, OPTION_DEMANGLE, styles, &style_index, error)) <
		    0)
		return result;
	*style = (enum name_style)style_index;
	rules->depth = (uint32_t)depth;
	rules->smallest_bytes = (uint32_t)smallest_bytes;
	rules->given = patterns->given | (patterns->conditions.count ? RULE_CONDITION : 0);
	if (patterns->conditions.count)
		rules->conditions = memory_copy(&patterns->conditions, sizeof(*rules->conditions));
	if ((rules->given & RULES_THAT_SWITCH) || start == RULE_TRACE_OFF ||
	    arguments->last[OPTION_SIGNAL])
		rules->switches = memory_copy(
			&(struct trace_switches){ .starts_off = start == RULE_TRACE_OFF },
			sizeof(*rules->switches));
	rules->adds_switches = rules->switches;
	return 0;
}

static int make_rules(const struct arguments *arguments, struct reading *reading,
		      struct function_rules *patterns, enum name_style *style, bool was_filtered,
		      struct error *error)
{
	struct step_rules *rules = &reading->rules;
	uint64_t max_stack = 0;
	int result = filters_parse(arguments, patterns, rules, style, error);

	if (was_filtered) {
		step_rules_free(rules);
		*rules = (struct step_rules){ .given = rules->given &
						       (RULE_COLOR | RULE_BACKTRACE) };
	} else if (arguments->last[OPTION_NO_EVENT]) {
		rules->hidden_classes = EVENT_CLASSES_HIDEABLE;
	}
	if (arguments->last[OPTION_KERNEL_ONLY])
		rules->hidden_classes |= EVENT_CLASSES_HIDEABLE & ~(1U << EVENT_TRACEPOINT);
	rules->hide_calls = arguments->last[OPTION_NO_CALLS] && !was_filtered;
	rules->hides_values = arguments->last[OPTION_NO_ARGS];
	rules->keeps_values = !rules->hides_values || rules->conditions;
	rules->shows_all_of_kernel = arguments->last[OPTION_KERNEL_FULL] ||
				     arguments->last[OPTION_KERNEL_ONLY] ||
				     arguments->last[OPTION_NO_CALLS];
	if (result == 0)
		result = arguments_number(arguments, OPTION_MAX_STACK, 1, STEP_DEPTH_LIMIT,
					  &max_stack, error);
	if (max_stack && (!rules->depth || max_stack < rules->depth))
		rules->depth = (uint32_t)max_stack;
	return result < 0 ? result
			  : parse_range(arguments->last[OPTION_TIME_RANGE], reading, error);
}

static char *explain_miss(const void *catalog, const struct name_pattern *pattern)
{
	return name_miss_explain(catalog, pattern);
}

/* Its samples name the kernel's functions too. */
static bool has_kernel_calls(const struct reading *reading)
{
	ARRAY_EACH(task, reading_tasks(reading)) {
		const struct chunk_range chunks =
			chunk_range_of(task, CHUNK_CALLS, CALLS_OF_KERNEL);

		if (chunks.first < chunks.end)
			return true;
	}
	return false;
}

static int mark_functions(const struct arguments *arguments, struct reading *reading,
			  struct function_rules *patterns, bool was_filtered, struct error *error)
{
	const struct catalog *catalog = reading->labels.catalog;
	const uint32_t kept = was_filtered ? RULE_COLOR | RULE_BACKTRACE | RULE_KERNEL : UINT32_MAX;
	struct marks *marks = memory_zeroed(catalog->functions.count, sizeof(*marks));
	struct recorded_values values = { 0 };
	bool keeps_spans = false;

	if (reading->rules.conditions)
		recorded_values_init(&values, catalog);
	ARRAY_EACH(function, catalog->functions)
		keeps_spans |= reading->rules.hide_calls && (function->flags & FUNCTION_SPAN);
	reading->rules.hide_calls &= !keeps_spans;

	for (uint32_t id = 0; id < catalog->functions.count; id++) {
		const struct function *function = &catalog->functions.items[id];
		const struct candidate candidate = {
			function,
			patterns->rules.count ? labels_function(&reading->labels, id)->text : "",
			catalog_module(catalog, function->module)->path, reading->labels.style
		};

		marks[id] = function_rules_match(patterns, &candidate, NULL);
		marks[id].rules &= kept;
		if (marks[id].tested.conditions && reading->rules.conditions)
			recorded_values_place(&values, &patterns->conditions, &candidate,
					      &marks[id].tested);
		if ((keeps_spans && !(function->flags & FUNCTION_SPAN)) ||
		    (arguments->last[OPTION_NO_LIBCALL] && (function->flags & FUNCTION_IMPORT)) ||
		    (arguments->last[OPTION_KERNEL_ONLY] && !(function->flags & FUNCTION_KERNEL)))
			marks[id].rules |= RULE_HIDE;
		reading->rules.given |= marks[id].rules & (RULE_HIDE | RULE_KERNEL);
	}
	reading->rules.functions = marks;
	if (catalog_property(catalog, "samples.role") && !has_kernel_calls(reading))
		reading->rules.given &= ~(uint32_t)RULE_KERNEL;
	reading->rules.joins_samples = catalog_property(catalog, "calls.clock") &&
				       catalog_property(catalog, "samples.role");
	if ((!catalog_property(catalog, "calls.clock") || reading->rules.joins_samples) &&
	    (patterns->rules.count || reading->rules.depth))
		reading->rules.catalog = catalog;
	if (was_filtered)
		return 0;
	function_rules_warn_unmatched(patterns, explain_miss, catalog);
	if (patterns->given & (RULE_READ | RULES_FOR_VALUES))
		notice("readings, values and call sites are taken when recording, so those "
		       "triggers "
		       "do nothing here");
	return recorded_values_finish(&values, patterns, error);
}

/* A switch holds for all tasks, and views read one task after another. So all are found first. */
static void find_switches(struct reading *reading)
{
	struct step_rules rules = reading->rules;

	reading->model.off_ns =
		(uint64_t)catalog_number(reading->labels.catalog, "calls.off_ns", 0);
	if (!rules.switches)
		return;
	rules.hidden_classes = UINT32_MAX;
	reading_pass_over(reading, &rules);
	trace_switches_sort(rules.switches);
	reading->rules.adds_switches = false;
	rules.switches->began_ns = store_reader_start_ns(reading->reader);

	uint64_t end_ns = 0;

	ARRAY_EACH(chunks, reading_tasks(reading))
		end_ns = MAX(end_ns, chunks->last_ns);
	reading->model.off_ns =
		MAX(reading->model.off_ns, trace_switches_off_ns(rules.switches, end_ns));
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

int filters_parse_tids(const struct arguments *arguments, enum option_id id,
		       struct store_reader *reader, struct map *chosen, struct error *error)
{
	int result = 0;

	ARRAY_EACH(given, arguments->given) {
		if (given->id == id && result == 0)
			result = parse_tids(given->value, reader, chosen, error);
	}
	return result;
}

static int choose_tasks(const struct arguments *arguments, struct store_reader *reader,
			struct error *error)
{
	struct map chosen = { 0 };
	const int result = filters_parse_tids(arguments, OPTION_TID, reader, &chosen, error);

	if (reader && chosen.count)
		store_reader_keep_tasks(reader, &chosen);
	map_free(&chosen, NULL);
	return result;
}

int filters_check(const struct arguments *arguments, struct error *error)
{
	struct reading reading = { 0 };
	struct function_rules patterns = { 0 };
	enum name_style style;
	const int result = make_rules(arguments, &reading, &patterns, &style, false, error);

	function_rules_free(&patterns);
	filters_free(&reading);
	return result < 0 ? result : choose_tasks(arguments, NULL, error);
}

static struct shown_clock clock_of(const struct catalog *catalog)
{
	const int64_t start_ns = catalog_number(catalog, "start_ns", 0),
		      offset_ns = catalog_number(catalog, "clock.shown_offset_ns", 0);
	const char *name = catalog_property(catalog, "clock.shown");
	const clock_steps steps =
		name && strcmp(name, "boot") == 0 ? catalog->suspends : (clock_steps){ 0 };
	/* A recording that was cut has no offset of its end, and so no drift. */
	const uint64_t gain_ns = catalog_property(catalog, "clock.shown_end_offset_ns")
					 ? clock_steps_gain_ns(&steps, UINT64_MAX)
					 : 0;

	return (struct shown_clock){
		(uint64_t)start_ns,
		(uint64_t)catalog_number(catalog, "end_ns", start_ns) - (uint64_t)start_ns,
		offset_ns,
		(int64_t)((uint64_t)catalog_number(catalog, "clock.shown_end_offset_ns",
						   offset_ns) -
			  (uint64_t)offset_ns - gain_ns),
		steps
	};
}

static bool has_line(const char *lines, const char *wanted)
{
	const size_t length = strlen(wanted);

	for (const char *at = lines; *at; at += strcspn(at, "\n"), at += *at == '\n')
		if (strncmp(at, wanted, length) == 0 && at[length] == '\n')
			return true;
	return false;
}

/* The samples of different events do not add up. */
static int choose_samples(const char *wanted, struct labels *labels, struct error *error)
{
	const struct catalog *catalog = labels->catalog;
	const char *aside = catalog_property(catalog, "samples.aside");
	struct buffer known = { 0 };
	bool is_found = !wanted;

	labels->hides_samples = memory_zeroed(catalog->schemas.count, sizeof(bool));
	ARRAY_EACH(schema, catalog->schemas) {
		if (!schema->name || schema->class != EVENT_SAMPLE)
			continue;

		const bool is_hidden = wanted ? strcmp(schema->name, wanted) != 0
					      : aside && has_line(aside, schema->name);

		labels->hides_samples[schema - catalog->schemas.items] = is_hidden;
		is_found |= !is_hidden;
		buffer_put_text(&known, known.size ? ", " : "");
		text_escape(&known, schema->name, strlen(schema->name));
	}

	const int result = is_found ? 0
				    : error_set(error, EINVAL,
						"cannot use --sampled '%s': the recording has %s%s",
						wanted, known.size ? "samples of " : "no samples",
						buffer_string(&known));

	buffer_free(&known);
	return result;
}

/* -F and a range of time choose whole calls, and the others hide calls inside those. */
static void choose_model(const struct arguments *arguments, struct reading *reading)
{
	const struct step_rules *rules = &reading->rules;
	const bool hides_inside =
		(rules->given & (RULE_NOTRACE | RULE_HIDE | RULE_CALLER | RULE_DEPTH | RULE_TIME |
				 RULE_SIZE | RULE_LOCATION)) ||
		rules->depth || rules->shortest_ns || rules->smallest_bytes || rules->hide_calls;

	if (!arguments->last[OPTION_RAW_TIMES])
		reading->model = time_model_of(reading->labels.catalog, rules->hidden_classes,
					       hides_inside && rules->joins_samples);
}

int filters_apply(const struct arguments *arguments, struct reading *reading, bool was_filtered,
		  struct error *error)
{
	struct catalog *catalog = store_reader_catalog(reading->reader);
	struct function_rules patterns = { 0 };
	enum name_style style = NAME_SIMPLE;

	reading->clock = clock_of(catalog);

	int result = make_rules(arguments, reading, &patterns, &style, was_filtered, error);

	if (result == 0) {
		labels_init(&reading->labels, catalog, arguments->last[OPTION_WITH_SYMS], style);
		result = mark_functions(arguments, reading, &patterns, was_filtered, error);
	}
	if (result == 0) {
		choose_model(arguments, reading);
		find_switches(reading);
		result = choose_tasks(arguments, reading->reader, error);
	}
	if (result == 0)
		result = choose_samples(arguments->last[OPTION_SAMPLED], &reading->labels, error);
	function_rules_free(&patterns);
	return result;
}

void filters_free(struct reading *reading)
{
	step_rules_free(&reading->rules);
	free((void *)reading->rules.functions);
	labels_free(&reading->labels);
}
