#include "cli/options/selector_plan.h"

#include "base/duration.h"
#include "base/text.h"
#include "event/request.h"
#include "pipeline/call_events.h"
#include "select/name_miss.h"
#include "source/tasks/probes.h"

enum {
	STACK_BYTES = 16 << 10
};

/* A glob needs only some of its events to suit it. */
struct verdict {
	size_t matched, suited;
	struct error error;
};

static void judge(struct verdict *verdict, const struct selection *selection,
		  const struct selector *selector, const struct schema *schema)
{
	verdict->matched++;
	verdict->suited += verdict->suited ||
			   selection_check(selection, selector, schema, &verdict->error) == 0;
}

static int conclude(const struct verdict *verdict, struct error *error)
{
	if (!verdict->suited)
		*error = verdict->error;
	return verdict->suited ? 0 : -EINVAL;
}

/* The kernel gets what any of the selectors of an event would pass. */
static void choose(struct selector_plan *plan, const struct schema *schema,
		   const struct tracepoint *tracepoint, const char *pattern)
{
	struct chosen item = { tracepoint ? CHOSEN_TRACEPOINTS : CHOSEN_SYSCALLS, NULL, -1 };

	ARRAY_EACH(selector, plan->selectors->items) {
		if (!selector_matches(selector, schema->name, schema->class))
			continue;
		item.max_stack = MAX(item.max_stack, selector->max_stack);
		ARRAY_PUSH(item.filter.of_selectors, selector->of[ATTRIBUTE_FILTER]);
	}
	if (!item.filter.of_selectors.count)
		return;
	item.pattern = string_copy(pattern);
	ARRAY_PUSH(plan->choice->items, item);
	plan->choice->shows_syscalls |= !tracepoint;
}

static int add_syscalls(struct selector_plan *plan, const struct selection *selection,
			struct syscall_table *table, struct error *error)
{
	ARRAY_EACH(selector, plan->selectors->items) {
		struct verdict verdict = { 0 };
		const char *nearest = NULL;

		if (selector->kind != SELECT_SYSCALL || selector->pull)
			continue;
		for (uint32_t number = 0; number < TASKS_SYSCALL_LIMIT; number++) {
			const struct syscall_type *type =
				syscall_name(TASKS_ABI_64, number)
					? syscall_table_find(table, TASKS_ABI_64, number)
					: NULL;

			if (type && selector_matches(selector, type->schema.name, EVENT_SYSCALL))
				judge(&verdict, selection, selector, &type->schema);
			nearest = type && !verdict.matched ? text_nearer(selector->pattern, nearest,
									 type->schema.name)
							   : nearest;
		}
		if (!verdict.matched)
			return error_set(error, ENOENT, "there is no event %s (the nearest is %s)",
					 selector->pattern, nearest);
		if (conclude(&verdict, error) < 0)
			return -EINVAL;
	}
	for (uint32_t number = 0; number < TASKS_SYSCALL_LIMIT; number++)
		if (syscall_name(TASKS_ABI_64, number))
			choose(plan, &syscall_table_find(table, TASKS_ABI_64, number)->schema, NULL,
			       syscall_name(TASKS_ABI_64, number));
	return 0;
}

/* The task source makes these itself. Returns whether the selector is for them. */
static bool add_own_events(struct selector_plan *plan, const struct selection *selection,
			   const struct selector *selector, struct verdict *verdict)
{
	static const struct {
		const struct schema *schema;
		unsigned faults;
	} own[] = { { &schema_major_fault, FAULTS_MAJOR },
		    { &schema_minor_fault, FAULTS_MINOR },
		    { &schema_schedule },
		    { &schema_preempted },
		    { &schema_task_exit } };

	for (size_t i = 0; i < COUNT_OF(own) && text_starts_with(selector->pattern, "linux:");
	     i++) {
		/* On the whole machine, a task's waits are seen only after some other event. */
		if (!selector_matches(selector, own[i].schema->name, own[i].schema->class) ||
		    (!own[i].faults && !selector->takes_cut))
			continue;
		judge(verdict, selection, selector, own[i].schema);
		plan->choice->faults |= own[i].faults;
		plan->tasks->skips_scheduling &= own[i].faults != 0;
		if (own[i].faults)
			plan->choice->max_stack = MAX(plan->choice->max_stack, selector->max_stack);
	}
	return verdict->matched;
}

static int add_tracepoints(struct selector_plan *plan, const struct selection *selection,
			   const struct selector *selector, struct error *error)
{
	struct tracepoint_set *set = plan->tasks->tracepoints;
	struct verdict verdict = { 0 };

	if (add_own_events(plan, selection, selector, &verdict))
		return conclude(&verdict, error);

	const int result = selector->kind == SELECT_PROBE
				   ? probes_add(set, selector->pattern, error)
				   : tracepoint_set_add(set, selector->pattern, true, error);

	ARRAY_EACH(tracepoint, set->chosen)
		if (result == 0 &&
		    selector_matches(selector, (*tracepoint)->schema.name, EVENT_TRACEPOINT))
			judge(&verdict, selection, selector, &(*tracepoint)->schema);
	return result < 0 || !verdict.matched ? result : conclude(&verdict, error);
}

static int add_profile(struct selector_plan *plan, struct selector *selector, struct error *error)
{
	struct arguments arguments = { 0 };
	SCOPED ARRAY(char *) words = { 0 };
	SCOPED char *copy = string_copy(selector->command ? selector->command : "");

	for (char *rest = copy, *word; (word = strsep(&rest, " "));)
		if (word[0])
			ARRAY_PUSH(words, word);
	ARRAY_PUSH(words, NULL);

	int result =
		plan->tasks->sampler
			? error_set(error, EINVAL, "there can be only one profile among the events")
			: arguments_parse(&arguments, words.items, "profile", FOR_PROFILE, error);

	ARRAY_EACH(given, arguments.given)
		if (result == 0 &&
		    (given->id < PERF_EVENT || given->id >= PERF_VERBOSE || *arguments.rest))
			result = error_set(error, EINVAL,
					   "cannot use profile/%s/: it takes only the options that "
					   "say what to sample",
					   selector->command);
	if (result == 0)
		result = profile_options_parse(&plan->sampler, &plan->sampled, &arguments, error);
	if (arguments.last[PERF_STACKS] || arguments.last[PERF_CALL_GRAPH] ||
	    arguments.last[PERF_OFF_CPU])
		selector->max_stack = selector->max_stack ? selector->max_stack : TASKS_FRAME_LIMIT;
	if (!selector->max_stack)
		plan->sampler.stacks = STACKS_NONE;
	selector->max_stack = MAX(selector->max_stack, 1);
	plan->sampler.takes_singles = selector->sample_detail >= SAMPLES_SINGLE;
	plan->sampler.takes_registers = selector->sample_detail == SAMPLES_WITH_REGISTERS;
	plan->tasks->sampler = &plan->sampler;
	arguments_free(&arguments);
	return result;
}

int selector_plan_kernel(struct selector_plan *plan, const struct selection *selection,
			 struct error *error)
{
	struct tasks_options *tasks = plan->tasks;
	struct syscall_table table = { tasks->data_bytes };
	int result = add_syscalls(plan, selection, &table, error);

	ARRAY_EACH(selector, plan->selectors->items) {
		if (selector->pull)
			continue;
		if (result == 0 &&
		    (selector->kind == SELECT_EVENT || selector->kind == SELECT_PROBE))
			result = add_tracepoints(plan, selection, selector, error);
		else if (result == 0 && selector->kind == SELECT_PROFILE)
			result = add_profile(plan, selector, error);
		else if (result == 0 && selector->kind == SELECT_REQUEST)
			result = selection_check(selection, selector, &schema_request, error);
		tasks->tells_requests |= selector->kind == SELECT_REQUEST;
		if (selector->kind <= SELECT_PROBE && selector->max_stack &&
		    tasks->stacks == STACKS_NONE)
			tasks->stacks = STACKS_FRAME_POINTER;
	}
	ARRAY_EACH(tracepoint, tasks->tracepoints->chosen)
		if (result == 0)
			choose(plan, &(*tracepoint)->schema, *tracepoint,
			       (*tracepoint)->schema.name);
	syscall_table_free(&table);
	tasks->choice = plan->choice;
	tasks->skips_syscalls &= !plan->choice->shows_syscalls;
	tasks->stack_bytes = tasks->stack_bytes ? tasks->stack_bytes : STACK_BYTES;
	tasks->maps_timeout_ns = tasks->maps_timeout_ns ? tasks->maps_timeout_ns : MAPS_TIMEOUT_NS;
	return result;
}

void selector_plan_free(struct selector_plan *plan)
{
	perf_specs_free(&plan->sampled);
}

/* The same names, for -A and -R, which take a regex unless --match says otherwise. */
static char *pattern_for(const char *glob, bool is_glob)
{
	struct buffer regex = { 0 };

	if (is_glob || !strpbrk(glob, "*?[.+()|^$"))
		return string_copy(glob);
	buffer_put_byte(&regex, '^');
	for (; *glob; glob++) {
		buffer_put_text(&regex, *glob == '*' ? "." : strchr(".+()|^$", *glob) ? "\\" : "");
		buffer_put_byte(&regex, (uint8_t)(*glob == '?' ? '.' : *glob));
	}
	buffer_put_byte(&regex, '$');
	return buffer_string(&regex);
}

static int add_value(struct record_plan *plan, const struct selector *selector, unsigned number,
		     struct error *error)
{
	struct buffer *specs = number ? &plan->arguments : &plan->results;
	SCOPED char *pattern = pattern_for(selector_name(selector), plan->choice.is_glob),
		    *name = number ? string_format("arg%u", number) : string_copy("retval");
	SCOPED char *spec = string_format("%s@%s%s", pattern, name,
					  selector->strings >> number & 1 ? "/s" : "");
	const int result = function_rules_add(&plan->choice.filters, number ? 'A' : 'R', spec,
					      plan->choice.is_glob, error);

	if (result == 0) {
		struct pattern_rule *rule =
			&plan->choice.filters.rules.items[plan->choice.filters.rules.count - 1];

		rule->has_matched = plan->choice.wants_source = true;
		ARRAY_EACH(added, rule->specs)
			added->wants_declared_type = true;
	}
	buffer_printf(specs, "%s%s", specs->size ? ";" : "", spec);
	return result;
}

int selector_plan_calls(const struct selector_list *selectors, struct record_plan *plan,
			struct error *error)
{
	int result = 0;

	ARRAY_EACH(selector, selectors->items) {
		if (selector->kind < SELECT_CALL || selector->pull)
			continue;
		ARRAY_PUSH(plan->choice.named, (struct named_function){ name_pattern_of_glob(
						       selector_name(selector)) });
		for (unsigned number = 0; result == 0 && number <= SELECTOR_ARGUMENT_LIMIT;
		     number++)
			if (selector->values >> number & 1)
				result = add_value(plan, selector, number, error);
	}
	return result;
}

static bool names_frame(const struct selector *selector, const struct catalog *catalog,
			const struct function *function)
{
	const bool is_span = function->flags & FUNCTION_SPAN;

	if (!selector_needs_frames(selector) || is_span != (selector->kind == SELECT_SPAN))
		return false;
	if (is_span)
		return selector_matches(selector, function->name, EVENT_CALL);

	struct name_pattern pattern = name_pattern_of_glob(selector_name(selector));
	const bool is_named = function_is_named(catalog, function, &pattern);

	name_pattern_free(&pattern);
	return is_named;
}

static int tell_no_event(const struct selector *selector, const struct reading *reading,
			 struct error *error)
{
	const struct catalog *catalog = reading->labels.catalog;
	const char *nearest = NULL;

	ARRAY_EACH(function, catalog->functions)
		if (function->flags & FUNCTION_SPAN)
			nearest = text_nearer(selector->pattern, nearest, function->name);
	ARRAY_EACH(schema, catalog->schemas)
		nearest = text_nearer(selector->pattern, nearest, schema->name);

	SCOPED char *reason =
		selector->kind >= SELECT_CALL
			? name_miss_explain_name(catalog, selector_name(selector))
			: string_format("the nearest is %s", nearest ? nearest : "none");

	return error_set(error, ENOENT, "%s has no event %s (%s; see `weft list -d`)",
			 reading->path, selector->pattern, reason);
}

static int check_in_file(const struct selection *selection, const struct selector *selector,
			 const struct reading *reading, struct error *error)
{
	const struct catalog *catalog = reading->labels.catalog;
	struct verdict verdict = { 0 };
	bool is_there = false;

	ARRAY_EACH(function, catalog->functions)
		is_there = is_there || names_frame(selector, catalog, function);
	ARRAY_EACH(schema, catalog->schemas) {
		if (schema->name && schema->class == EVENT_ASYNC)
			is_there |= selector_matches(selector, schema->name, schema->class);
		else if (schema->name && selector_matches(selector, schema->name, schema->class))
			judge(&verdict, selection, selector, schema);
	}

	/* What the recording listened for is known to it, though it never happened. */
	const bool has_calls = selector_needs_frames(selector);
	const char *listened =
		catalog_property(catalog, has_calls ? "calls.listened" : "events.listened");

	for (size_t length; !verdict.matched && listened && *listened;
	     listened += length + (listened[length] != 0)) {
		SCOPED char *name =
			string_format("%.*s", (int)(length = strcspn(listened, "\n")), listened);

		is_there |= has_calls ? strcmp(name, selector_name(selector)) == 0
				      : selector_matches(selector, name, EVENT_TRACEPOINT);
	}

	if (is_there)
		return 0;
	return verdict.matched ? conclude(&verdict, error)
			       : tell_no_event(selector, reading, error);
}

static void warn_if_incomplete(const struct selector_list *selectors, const struct catalog *catalog)
{
	if (catalog_property(catalog, "calls.filtered"))
		notice("the recording was made with filters, so some events may be missing");
	ARRAY_EACH(function, catalog->functions) {
		SCOPED char *name =
			function->dropped_ns ? call_event_name(catalog, function) : NULL;
		bool is_selected = false;

		ARRAY_EACH(selector, selectors->items)
			is_selected |= name && names_frame(selector, catalog, function);
		if (is_selected)
			notice("--overhead dropped %s while recording, so its later calls are "
			       "missing",
			       name);
	}
}

int selectors_check_file(const struct selection *selection, const struct reading *reading,
			 struct error *error)
{
	int result = 0;

	ARRAY_EACH(selector, selection->list->items)
		if (result == 0 && !selector->pull && !selector->is_optional)
			result = check_in_file(selection, selector, reading, error);
	if (result == 0)
		warn_if_incomplete(selection->list, reading->labels.catalog);
	return result;
}
