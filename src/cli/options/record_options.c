/* Turns the options of record and live into the description of a session. */
#include <errno.h>
#include <signal.h>
#include <strings.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/options/filters.h"
#include "cli/options/language_plan.h"
#include "cli/options/selector_plan.h"
#include "cli/options/trace_plan.h"
#include "libweft/filter.h"
#include "session/launch.h"
#include "source/calls/plan/plan.h"

enum {
	DEFAULT_MAX_STACK = 1024,
	HIGHEST_PRIORITY = 99,
	DEFAULT_OVERHEAD_PERCENT = 10,
	MOST_OVERHEAD_PERCENT = 10000,
	KERNEL_DEPTH_LIMIT = 50
};

/* "SIGUSR1", "usr1", "10" or "SIGRTMIN+2". Returns 0 if it is none. */
static int signal_named(const char *name)
{
	char *end;

	name += strncasecmp(name, "SIG", 3) == 0 ? 3 : 0;
	for (int number = 1; number < NSIG; number++)
		if (sigabbrev_np(number) && strcasecmp(name, sigabbrev_np(number)) == 0)
			return number;

	const int base = strncasecmp(name, "RTMIN", 5) == 0   ? SIGRTMIN
			 : strncasecmp(name, "RTMAX", 5) == 0 ? SIGRTMAX
							      : 0;
	const long number = base + strtol(name + (base ? 5 : 0), &end, 10);

	return !*end && number > 0 && number < NSIG ? (int)number : 0;
}

static int add_signal(struct choice *choice, const char *typed, char *actions, struct error *error)
{
	const char *name = strsep(&actions, "@"), *fault = NULL;
	const int number = signal_named(name);
	struct marks marks = { 0 };

	if (!number || number == SIGKILL || number == SIGSTOP)
		return error_set(
			error, EINVAL,
			"cannot use --signal '%s': '%s' is not a signal that can be caught", typed,
			name);
	if (!actions)
		return error_set(error, EINVAL,
				 "cannot use --signal '%s': it has no action (write SIGNAL@ACTION)",
				 typed);
	for (const char *word; (word = strsep(&actions, ","));)
		if (!action_parse(word, &marks, &fault) || !marks.rules ||
		    (marks.rules & ~(uint32_t)RULES_THAT_SWITCH))
			return error_set(error, EINVAL,
					 "cannot use --signal '%s': '%s' must be trace_on, "
					 "trace_off or finish",
					 typed, word);
	choice->signal_rules[number] = marks.rules;
	return 0;
}

/* weft's own events, by uftrace's names for them. */
static int add_linux_event(struct record_plan *plan, const char *text, struct error *error)
{
	static const struct {
		const char *name;
		enum event_class class;
	} events[] = { { "schedule", EVENT_SCHED },  { "sched-in", EVENT_SCHED },
		       { "sched-out", EVENT_SCHED }, { "task-new", EVENT_TASK },
		       { "task-name", EVENT_TASK },  { "task-exit", EVENT_TASK } };
	struct name_pattern pattern;
	uint32_t classes = 0;
	const int result =
		name_pattern_init(&pattern, strchr(text, ':') + 1, plan->choice.is_glob, error);

	for (size_t i = 0; result == 0 && i < COUNT_OF(events); i++)
		classes |= (uint32_t)name_pattern_matches(&pattern, events[i].name)
			   << events[i].class;
	name_pattern_free(&pattern);
	plan->asked_classes |= classes;
	plan->choice.steps.hidden_classes &= ~classes;
	return result < 0 || classes
		       ? result
		       : error_set(error, EINVAL,
				   "cannot use -E '%s': the linux: events are schedule, task-new, "
				   "task-name and task-exit",
				   text);
}

/* A name is the kernel's if it has such a system of events, unless "sdt:" or "@kernel" settles it.
 */
static int add_event(struct record_plan *plan, char *text, struct error *error)
{
	static const char kernel[] = "@kernel", sdt[] = "sdt:";
	const bool is_kernel = text_ends_with(text, kernel);

	if (is_kernel)
		text[strlen(text) - strlen(kernel)] = 0;
	if (strchr(text, '@'))
		return error_set(error, EINVAL,
				 "cannot use -E '%s': only @kernel may follow an event", text);
	if (text_starts_with(text, sdt) && !is_kernel)
		return choice_add_probe(&plan->choice, text + strlen(sdt), error);
	if (text_starts_with(text, "linux:"))
		return add_linux_event(plan, text, error);
	if (is_kernel || tracepoint_set_has_system(&plan->tracepoints, text))
		return tracepoint_set_add(&plan->tracepoints, text, plan->choice.is_glob, error);
	return choice_add_probe(&plan->choice, text, error);
}

static int add_patch(struct record_plan *plan, bool is_patch, const char *text, struct error *error)
{
	return text_ends_with(text, "@kernel")
		       ? function_rules_add(&plan->kernel_patches, is_patch ? 'P' : 'U', text,
					    plan->choice.is_glob, error)
		       : choice_add_rule(&plan->choice, text, is_patch, error);
}

static int add_listed(struct record_plan *plan, const struct given_option *given,
		      struct error *error)
{
	char *copy = string_copy(given->value), *rest = copy;
	int result = 0;

	for (char *part; result == 0 && (part = strsep(&rest, ";"));)
		result = given->id == OPTION_SIGNAL
				 ? add_signal(&plan->choice, given->value, part, error)
			 : given->id == OPTION_WATCH ? choice_add_watch(&plan->choice, part, error)
			 : given->id == OPTION_EVENT
				 ? add_event(plan, part, error)
				 : add_patch(plan, given->id == OPTION_PATCH, part, error);
	free(copy);
	return result;
}

static int take_repeated(struct record_plan *plan, const struct given_option *given,
			 struct error *error)
{
	struct buffer *specs = given->id == OPTION_ARGUMENT ? &plan->arguments : &plan->results;

	if (given->id == OPTION_ARGUMENT || given->id == OPTION_RETVAL)
		buffer_printf(specs, "%s%s", specs->size ? ";" : "", given->value);
	if (given->id == OPTION_SAVE_ON) {
		const int result = selector_list_add(&plan->saving_selectors, "--save-on",
						     given->value, error);

		return result < 0 ? result
				  : selector_list_add(&plan->selectors, "--save-on", given->value,
						      error);
	}
	if (given->id == OPTION_EVENT && !strstr(given->value, "@kernel") &&
	    (selector_is_meant(given->value) || strpbrk(given->value, ",/") ||
	     text_starts_with(given->value, "syscall:")))
		return selector_list_add(&plan->selectors, "-E", given->value, error);
	return given->id == OPTION_SIGNAL || given->id == OPTION_EVENT ||
			       given->id == OPTION_WATCH || given->id == OPTION_PATCH ||
			       given->id == OPTION_UNPATCH
		       ? add_listed(plan, given, error)
		       : 0;
}

/* What is hidden for its own sake is not patched, so that needs no filter. */
static void drop_needless_rules(struct choice *choice)
{
	choice->smallest_bytes = choice->steps.smallest_bytes;
	choice->steps.given &= ~(uint32_t)(RULE_BACKTRACE | RULE_KERNEL_FILTER);
	if (choice->awaits_changes)
		return;
	choice->steps.smallest_bytes = 0;
	choice->steps.given &= ~(uint32_t)(RULE_HIDE | RULE_LOCATION);
	if (step_rules_need_filter(&choice->steps))
		choice->steps.smallest_bytes = choice->smallest_bytes;
}

static int make_choice(struct record_plan *plan, const struct arguments *arguments,
		       struct error *error)
{
	const char *const *given = arguments->last;
	struct choice *choice = &plan->choice;
	int result;

	if ((result = arguments_either(arguments, OPTION_MATCH, "regex", "glob", &choice->is_glob,
				       error)) < 0 ||
	    (result = filters_parse(arguments, &choice->filters, &choice->steps, &choice->style,
				    error)) < 0)
		return result;
	choice->awaits_changes = given[OPTION_AGENT];
	drop_needless_rules(choice);
	ARRAY_EACH(rule, choice->filters.rules)
		if (rule->option != 'A' &&
		    (rule->specs.count || (rule->marks.rules & RULE_ARGUMENTS)))
			buffer_printf(&plan->triggers, "%s;", rule->typed);
	if (given[OPTION_NO_EVENT])
		choice->steps.hidden_classes |= 1U << EVENT_TASK;
	choice->nests_imports = given[OPTION_NEST_LIBCALL];
	choice->is_forced = given[OPTION_FORCE] || choice->nests_imports;
	choice->skips_imports = given[OPTION_NO_LIBCALL];
	choice->skips_all = given[OPTION_NOP] || given[OPTION_NO_CALLS];
	choice->log_filter = given[OPTION_LOG_FILTER];
	if (choice->log_filter && log_filter_check(choice->log_filter))
		return error_set(error, EINVAL, "cannot use --log-filter '%s': %s",
				 choice->log_filter, log_filter_check(choice->log_filter));
	choice->wants_all_values = given[OPTION_AUTO_ARGS];
	choice->wants_source = given[OPTION_SRCLINE] || choice->filters.has_locations ||
			       choice_wants_values(choice);
	choice->estimates_returns = given[OPTION_ESTIMATE_RETURN];
	ARRAY_EACH(option, arguments->given)
		if (result == 0)
			result = take_repeated(plan, option, error);
	return result;
}

/* Spans come through the runtime, so a program that has them gets it even with --no-calls. */
static bool has_spans(const struct record_plan *plan, const struct arguments *arguments)
{
	struct launch launch = { 0 };
	struct error ignored;
	bool found = arguments->last[OPTION_LOG_FILTER] ||
		     (plan->targets.program &&
		      launch_init(&launch, plan->targets.program, &ignored) == 0 &&
		      plan_links_libweft(launch.path));

	if (launch.path)
		launch_free(&launch);
	ARRAY_EACH(pid, plan->targets.processes.pids) {
		char *running = string_format("/proc/%d/exe", *pid);

		found = found || plan_links_libweft(running);
		free(running);
	}
	return found;
}

static int make_sources(struct record_plan *plan, const struct arguments *arguments,
			struct error *error)
{
	const char *const *given = arguments->last;
	struct source_options *sources = &plan->session.sources;
	uint64_t max_stack = DEFAULT_MAX_STACK,
		 kernel_depth = given[OPTION_KERNEL] || given[OPTION_KERNEL_ONLY] ||
				given[OPTION_KERNEL_FULL] || plan->kernel_patches.rules.count;
	int result;

	if (!given[OPTION_NO_CALLS] || plan->choice.probes.count || has_spans(plan, arguments))
		sources->calls = &plan->calls;
	plan->calls = (struct calls_options){ .choice = &plan->choice,
					      .symbol_directory = given[OPTION_WITH_SYMS],
					      .avoids_tsc = given[OPTION_NO_TSC],
					      .drops_when_full = !plan->targets.program,
					      .handles_signals = plan->targets.program,
					      .takes_changes = true };
	plan->tasks = (struct tasks_options){
		.skips_syscalls = given[OPTION_NO_EVENT],
		.skips_scheduling = (given[OPTION_NO_EVENT] || given[OPTION_NO_SCHED]) &&
				    !(plan->asked_classes >> EVENT_SCHED & 1),
		.tracepoints = &plan->tracepoints
	};
	plan->ftrace = (struct kernel_graph_options){ .shortest_ns = plan->choice.steps.shortest_ns,
						      .rules = &plan->choice.filters,
						      .patches = &plan->kernel_patches };
	if ((result = arguments_number(arguments, OPTION_MAX_STACK, 1, STEP_DEPTH_LIMIT, &max_stack,
				       error)) < 0 ||
	    (result = arguments_either(arguments, OPTION_ON_FULL, "wait", "drop",
				       &plan->calls.drops_when_full, error)) < 0 ||
	    (result = arguments_number(arguments, OPTION_KERNEL_DEPTH, 1, KERNEL_DEPTH_LIMIT,
				       &kernel_depth, error)) < 0 ||
	    (result = trace_plan_parse_strsize(arguments, &plan->tasks.data_bytes, error)) < 0 ||
	    (result = arguments_size(arguments, OPTION_BUFFER, &(uint64_t){ 0 }, error)) < 0)
		return result;
	if (given[OPTION_CONFIG] &&
	    (result = collect_config_read(sources->collector = &plan->config, given[OPTION_CONFIG],
					  error)) < 0)
		return result;
	plan->tasks.skips_scheduling |= plan->config.modules[MODULE_SCHED].is_on;
	plan->tasks.maps_timeout_ns = MAPS_TIMEOUT_NS;
	plan->tasks.tells_peers = plan->tasks.tells_causes = plan->tasks.tells_requests =
		!given[OPTION_NO_EVENT];
	plan->tasks.tells_disks =
		!given[OPTION_NO_EVENT] &&
		!(plan->config.modules[MODULE_BLOCK].is_on && plan->config.block.timeline);
	plan->calls.max_depth = (uint32_t)max_stack;
	plan->ftrace.depth = (uint32_t)kernel_depth;
	sources->ftrace = kernel_depth ? &plan->ftrace : NULL;
	result = arguments_size(arguments, OPTION_KERNEL_BUFFER, &plan->ftrace.buffer_bytes, error);
	plan->tasks.least_ring_bytes = plan->ftrace.buffer_bytes;
	return result;
}

/* Without the default sources, a selector still gets its own. */
static int add_selected(struct record_plan *plan, const struct arguments *arguments,
			struct error *error)
{
	static const struct trace_targets no_targets;
	bool needs_kernel = false;
	int result = selector_list_check_local(&plan->selectors, error);

	if (result == 0)
		result = selector_plan_calls(&plan->selectors, plan, error);
	if (arguments->last[OPTION_NO_CALLS] && selectors_need_frames(&plan->selectors)) {
		plan->session.sources.calls = &plan->calls;
		plan->choice.skips_all = false;
		plan->choice.takes_only_named = true;
	}
	ARRAY_EACH(selector, plan->selectors.items)
		needs_kernel |= !selector_needs_frames(selector);
	if (result < 0 || !needs_kernel)
		return result;
	plan->selection = (struct selection){ &plan->selectors, &plan->tracepoints.formats };
	plan->selected = memory_copy(
		&(struct selector_plan){ &plan->selectors, &plan->chosen, &plan->tasks },
		sizeof(*plan->selected));
	plan->chosen = (struct trace_choice){ .shows_signals = !plan->tasks.skips_syscalls,
					      .shows_rest = true };
	/* The session enters the processes itself. */
	plan->tasks.targets = &no_targets;
	plan->tasks.selection = &plan->selection;
	if ((result = selector_plan_kernel(plan->selected, &plan->selection, error)) < 0 ||
	    arguments->last[OPTION_NO_EVENT])
		return result;
	ARRAY_EACH(item, plan->chosen.items) {
		if (item->kind == CHOSEN_SYSCALLS) {
			field_filter_free(&item->filter);
			item->filter = (struct field_filter){ 0 };
		}
	}
	ARRAY_PUSH(plan->chosen.items, (struct chosen){ 0 });
	memmove(plan->chosen.items.items + 1, plan->chosen.items.items,
		(plan->chosen.items.count - 1) * sizeof(struct chosen));
	plan->chosen.items.items[0] = (struct chosen){ CHOSEN_SYSCALLS, string_copy("*"), -1 };
	plan->chosen.shows_syscalls = true;
	return 0;
}

static const char *find_conflict(const struct record_plan *plan, const struct arguments *arguments)
{
	const struct session_options *session = &plan->session;
	const char *const *given = arguments->last;
	const bool attaches = given[TRACE_PID] || given[OPTION_CGROUP];

	if (attaches == !!plan->targets.program)
		return !attaches ? "give a program to run, or -p PID to attach to one (see `weft "
				   "--help`)"
		       : given[TRACE_PID] ? "give a program to run or -p PID, but not both"
					  : "give a program to run or -G, but not both";
	if (attaches && session->fixes_addresses)
		return "cannot use --no-randomize-addr with -p: the process has its addresses "
		       "already";
	if ((attaches || session->keeps_pid) && given[OPTION_TIME])
		return "cannot use --time with -p or --keep-pid: only a process's parent learns "
		       "its times";
	if (attaches && session->keeps_pid)
		return "cannot use --keep-pid with -p: the process has its pid already";
	if (!session->sources.calls && !session->sources.tasks && !session->sources.collector &&
	    !session->sources.ftrace)
		return "--no-calls and --no-event together leave nothing to record";
	if (given[OPTION_FLIGHT] && plan->choice.signal_rules[SIGUSR2])
		return "--flight saves at SIGUSR2, so give --signal another signal";
	if (given[OPTION_ESTIMATE_RETURN] && given[OPTION_RETVAL])
		return "cannot use -R with -e, which sees no returns";
	if (given[OPTION_NEST_LIBCALL] && given[OPTION_NO_LIBCALL])
		return "give -l or --no-libcall, but not both";
	ARRAY_EACH(rule, plan->choice.filters.rules) {
		if (pattern_rule_is_for_kernel(rule) && !session->sources.ftrace)
			return "a filter with @kernel needs -k";
		if (pattern_rule_is_for_kernel(rule) &&
		    (rule->marks.rules & (RULES_THAT_SWITCH | RULE_CALLER)))
			return "-C, trace_on, trace_off and finish work on the kernel's functions "
			       "only when reading";
	}
	return NULL;
}

static int plan_overhead(struct record_plan *plan, const struct arguments *arguments,
			 struct error *error)
{
	const struct choice *choice = &plan->choice;
	const char *text = arguments->last[OPTION_OVERHEAD];
	bool wants_all = choice->awaits_changes || (choice->filters.given & RULE_FILTER);
	char *end;

	ARRAY_EACH(rule, choice->rules)
		wants_all |= rule->is_patch;
	plan->calls.is_overhead_given = text;
	plan->calls.is_asked_for = wants_all || choice_names_functions(choice) ||
				   choice->probes.count || choice->skips_all ||
				   arguments->last[OPTION_SIGNAL] || choice->log_filter ||
				   choice->variables.count;
	plan->calls.overhead = text || wants_all ? 0 : DEFAULT_OVERHEAD_PERCENT / 100.0;
	if (!text || strcasecmp(text, "none") == 0)
		return 0;

	const double percent = strtod(text, &end);

	end += strspn(end, " ");
	if (!(percent > 0 && percent <= MOST_OVERHEAD_PERCENT) ||
	    strcmp(end + (*end == '%'), "") != 0)
		return error_set(error, EINVAL,
				 "--overhead takes a percentage above 0, such as 5%%, or none, not "
				 "\"%s\"",
				 text);
	plan->calls.overhead = percent / 100;
	return 0;
}

/* What a filter has left out must not come back as samples, so those then only measure weft. */
static int plan_samples(struct record_plan *plan, const struct arguments *arguments,
			struct error *error)
{
	const struct choice *choice = &plan->choice;
	const bool is_filtered = step_rules_need_filter(&choice->steps) || choice->smallest_bytes ||
				 (choice->filters.given & (RULE_HIDE | RULE_LOCATION));

	if (arguments->last[OPTION_NO_EVENT] || plan->config.modules[MODULE_PROFILER].is_on)
		return 0;
	plan->session.sources.sampler = &plan->sampler;
	plan->calls.has_own_samples = true;
	plan->properties[4] =
		(struct property){ "samples.role", is_filtered ? "overhead" : "time" };
	return profile_options_for_record(&plan->sampler, &plan->sampled, error);
}

/* The kernel's events are a default, which may be missing if something else is left to record. */
static void choose_tasks(struct record_plan *plan)
{
	struct source_options *sources = &plan->session.sources;
	const bool is_asked_for =
		plan->asked_classes || plan->tracepoints.chosen.count || plan->tasks.choice;

	plan->tasks.is_optional =
		!is_asked_for && (sources->calls || sources->ftrace || sources->collector);
	sources->tasks = is_asked_for || !plan->tasks.skips_syscalls ? &plan->tasks : NULL;
}

int record_plan_make(struct record_plan *plan, const struct arguments *arguments,
		     struct error *error)
{
	static const char *const clock_names[] = { "mono", "mono_raw", "boot", NULL };
	static const clockid_t clocks[] = { CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_BOOTTIME };
	struct session_options *session = &plan->session;
	uint64_t priority = 0;
	size_t clock = 0;
	int result;

	*plan = (struct record_plan){
		.session = { &plan->targets, .sources.filters = &plan->choice,
			     .destination.properties = plan->properties, .holds_programs = true,
			     .fixes_addresses = arguments->last[OPTION_NO_RANDOMIZE_ADDR],
			     .keeps_pid = arguments->last[OPTION_KEEP_PID] },
		.save_on = { &plan->saving_selectors, &plan->tracepoints.formats },
	};
	if ((result = trace_targets_parse(&plan->targets, arguments, false, error)) < 0 ||
	    (result = session_plan_parse(session, arguments, error)) < 0 ||
	    (result = arguments_number(arguments, OPTION_RT_PRIO, 1, HIGHEST_PRIORITY, &priority,
				       error)) < 0 ||
	    (result = arguments_choice(arguments, OPTION_CLOCK, clock_names, &clock, error)) < 0 ||
	    (result = make_choice(plan, arguments, error)) < 0 ||
	    (result = make_sources(plan, arguments, error)) < 0 ||
	    (result = add_selected(plan, arguments, error)) < 0 ||
	    (result = plan_overhead(plan, arguments, error)) < 0 ||
	    (result = plan_samples(plan, arguments, error)) < 0)
		return result;
	language_plan_make(plan, arguments);
	choose_tasks(plan);
	session->realtime_priority = (int)priority;
	session->destination.clock_name = clock ? clock_names[clock] : NULL;
	session->destination.shown_clock = clocks[clock];
	session->destination.flight.save_on =
		arguments->last[OPTION_SAVE_ON] ? &plan->save_on : NULL;
	plan->properties[0] =
		(struct property){ "values.arguments", buffer_string(&plan->arguments) };
	plan->properties[1] = (struct property){ "values.results", buffer_string(&plan->results) };
	plan->properties[2] =
		(struct property){ "values.all", plan->choice.wants_all_values ? "true" : NULL };
	plan->properties[3] =
		(struct property){ "values.triggers",
				   plan->triggers.size ? buffer_string(&plan->triggers) : NULL };

	const char *conflict = find_conflict(plan, arguments);

	return conflict ? error_set(error, EINVAL, "%s", conflict) : 0;
}

void record_plan_free(struct record_plan *plan)
{
	trace_targets_free(&plan->targets);
	choice_free(&plan->choice);
	collect_config_free(&plan->config);
	perf_specs_free(&plan->sampled);
	tracepoint_set_free(&plan->tracepoints);
	buffer_free(&plan->arguments);
	buffer_free(&plan->results);
	buffer_free(&plan->triggers);
	function_rules_free(&plan->kernel_patches);
	if (plan->selected)
		selector_plan_free(plan->selected);
	free(plan->selected);
	selection_free(&plan->selection);
	trace_choice_free(&plan->chosen);
	selector_list_free(&plan->selectors);
	selection_free(&plan->save_on);
	selector_list_free(&plan->saving_selectors);
}
