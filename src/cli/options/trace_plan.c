#include "cli/options/trace_plan.h"

#include <ctype.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/page.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/options/perf_config.h"
#include "event/stack.h"
#include "source/tasks/tasks.h"

#define RING_LIMIT (UINT64_C(1) << 30)
#define ENDLESS_NS (UINT64_C(1) << 62)

enum {
	SMALLEST_RING_BYTES = 64 << 10,
	RING_BYTES = 16 << 20,
	STACK_RING_BYTES = 64 << 20,
	STACK_BYTES = 16 << 10
};

static int parse_mode(struct trace_plan *plan, const struct arguments *arguments,
		      struct error *error)
{
	static const enum option_id of_view[] = { TRACE_INPUT,	     TRACE_JSON,
						  TRACE_NO_COMM,     TRACE_PRINT_SAMPLE,
						  TRACE_STATS,	     TRACE_FLAME_GRAPH,
						  STRACE_CLOCK,	     STRACE_RELATIVE,
						  STRACE_SEPARATELY, STRACE_COUNTS,
						  OPTION_COUNT },
				    of_source[] = { TRACE_UID,	    TRACE_CGROUP, TRACE_NO_INHERIT,
						    TRACE_MAP_DUMP, TRACE_RING,	  OPTION_STRSIZE,
						    OPTION_TREE,    OPTION_COUNT },
				    of_file[] = { OPTION_FLIGHT, OPTION_ROTATE, OPTION_HOST,
						  OPTION_COUNT };
	const char *const *given = arguments->last;

	plan->records = arguments->operand;
	plan->output = given[TRACE_OUTPUT];
	if (plan->records) {
		plan->output = plan->output	    ? plan->output
			       : given[OPTION_DATA] ? given[OPTION_DATA]
						    : DEFAULT_RECORDING;
		return arguments_refuse(arguments, of_view,
					"when recording (give it to `weft trace -i`)", error);
	}
	plan->input = given[TRACE_INPUT] ? given[TRACE_INPUT] : given[OPTION_DATA];
	if (plan->input && *arguments->rest)
		return error_set(error, EINVAL,
				 "cannot both read %s and run %s (to write a recording, use `weft "
				 "trace record`)",
				 plan->input, *arguments->rest);
	if (arguments_refuse(arguments, of_file, "unless recording (use `weft trace record`)",
			     error) < 0)
		return -EINVAL;
	return plan->input ? arguments_refuse(arguments, of_source, "when reading a file", error)
			   : 0;
}

/* perf compiles or loads these, and weft has what they add already. */
static int add_configured_events(struct trace_choice *choice, char *list, struct error *error)
{
	SCOPED struct buffer kept = { 0 };

	for (char *item; (item = strsep(&list, ","));) {
		item += strspn(item, " \t");
		if (text_ends_with(item, ".o") || text_ends_with(item, ".c"))
			notice("skipping the BPF object %s in trace.add_events: weft has its own "
			       "programs",
			       item);
		else if (item[0])
			buffer_printf(&kept, "%s,", item);
	}

	return kept.size ? trace_choice_add_events(choice, buffer_string(&kept), error) : 0;
}

static int parse_event_option(struct trace_plan *plan, const struct given_option *given,
			      struct error *error)
{
	struct trace_choice *choice = &plan->choice;
	const char *value = given->value;
	const int taken = strace_plan_choice(&plan->habits, choice, given, error);

	if (taken)
		return MIN(taken, 0);
	plan->has_perfs_list |= given->id == TRACE_EVENT || given->id == TRACE_EXPR;
	if (given->id == TRACE_EVENT || given->id == TRACE_EXPR)
		return selector_is_meant(value) && !trace_choice_has_counter_terms(value)
			       ? selector_list_add(&plan->selectors, "-e", value, error)
			       : trace_choice_add_events(choice, value, error);
	if (given->id == TRACE_FILTER)
		return trace_choice_add_filter(choice, value, error);
	if (given->id == TRACE_CGROUP)
		trace_choice_add_cgroups(choice, value);
	if (given->id != TRACE_PAGE_FAULTS)
		return 0;
	if (!text_is_one_of(value, (const char *const[]){ "", "maj", "min", "all", NULL }))
		return error_set(error, EINVAL, "cannot use --pf '%s': it must be maj, min or all",
				 value);
	choice->faults |=
		(strcmp(value, "min") != 0 ? FAULTS_MAJOR : 0) |
		(strcmp(value, "min") == 0 || strcmp(value, "all") == 0 ? FAULTS_MINOR : 0);
	return 0;
}

static void choose_defaults(struct trace_plan *plan, const char *const *given)
{
	struct trace_choice *choice = &plan->choice;
	const bool is_plain = !choice->items.count && !choice->faults && !plan->selectors.stages;
	bool drops_signals = false,
	     wants_signals =
		     choice->names_signals || (plan->habits.keeps_signals && !plan->has_perfs_list);

	ARRAY_EACH(item, choice->items)
		*(item->is_negated ? &drops_signals : &wants_signals) |=
			item->kind == CHOSEN_SIGNALS;
	if (given[TRACE_FAILURE])
		choice->hidden_endings |= ENDINGS_ALL & ~(unsigned)ENDING_FAILED;
	choice->shows_switches = given[TRACE_SHOW_SWITCHES];
	choice->shows_syscalls =
		!given[TRACE_NO_SYSCALLS] && (is_plain || drops_signals || given[TRACE_SYSCALLS] ||
					      trace_choice_has(choice, CHOSEN_SYSCALLS));
	choice->shows_signals =
		!drops_signals &&
		(wants_signals || (!choice->items.count && !plan->selectors.stages &&
				   choice->shows_syscalls && trace_choice_shows_entries(choice)));
	choice->shows_rest = is_plain && plan->input && !plan->habits.keeps_signals;
}

static int parse_events(struct trace_plan *plan, const struct arguments *arguments,
			char *configured, struct error *error)
{
	struct trace_choice *choice = &plan->choice;
	const char *const *given = arguments->last;
	int result = 0;

	choice->max_stack = TASKS_FRAME_LIMIT;
	ARRAY_EACH(option, arguments->given)
		if (result == 0)
			result = parse_event_option(plan, option, error);
	if (result < 0 ||
	    (result = trace_choice_parse_switch(&choice->switch_on, given[TRACE_SWITCH_ON],
						error)) < 0 ||
	    (result = trace_choice_parse_switch(&choice->switch_off, given[TRACE_SWITCH_OFF],
						error)) < 0 ||
	    (result = arguments_duration(arguments, TRACE_DURATION, NS_PER_MS, &choice->shortest_ns,
					 error)) < 0 ||
	    (result = arguments_number(arguments, TRACE_MIN_STACK, 0, STACK_FRAME_LIMIT,
				       &choice->min_stack, error)) < 0 ||
	    (result = arguments_number(arguments, TRACE_MAX_STACK, 0, UINT32_MAX,
				       &choice->max_stack, error)) < 0)
		return result;
	choose_defaults(plan, given);

	const size_t own = choice->items.count;

	if (configured && (result = add_configured_events(choice, configured, error)) < 0)
		return result;
	for (size_t i = own; i < choice->items.count; i++)
		choice->shows_syscalls |=
			choice->items.items[i].kind == CHOSEN_SYSCALLS && !given[TRACE_NO_SYSCALLS];
	if (!plan->selectors.stages && !choice->shows_syscalls && !choice->shows_signals &&
	    !choice->shows_rest && !choice->faults &&
	    !trace_choice_has(choice, CHOSEN_TRACEPOINTS) && !given[TRACE_SCHED])
		return error_set(error, EINVAL,
				 "there is nothing to trace with --no-syscalls (add -e or -F)");
	return 0;
}

int trace_plan_parse_stacks(const char *text, uint32_t most_bytes, enum tasks_stacks *stacks,
			    uint32_t *bytes, struct error *error)
{
	static const char *const modes[] = { [STACKS_NONE] = "no", "fp", "dwarf", "lbr" };

	if (!text)
		return 0;

	const size_t length = strcspn(text, ",");
	char *end = NULL;
	const unsigned long number = text[length] ? strtoul(text + length + 1, &end, 10) : 0;

	for (*stacks = 0; *stacks < COUNT_OF(modes); ++*stacks)
		if (strncmp(text, modes[*stacks], length) == 0 && !modes[*stacks][length])
			break;
	if (*stacks == COUNT_OF(modes) || (end && (*end || !number || *stacks != STACKS_DWARF)))
		return error_set(
			error, EINVAL,
			"cannot use --call-graph '%s': it must be fp, dwarf, dwarf,BYTES or lbr",
			text);
	if (number > most_bytes)
		notice("weft copies at most %u bytes of a stack", most_bytes);
	if (number)
		*bytes = (uint32_t)MIN(number, most_bytes);
	return 0;
}

static int parse_stacks(struct trace_plan *plan, const struct arguments *arguments,
			struct error *error)
{
	const char *const *given = arguments->last;
	struct tasks_options *tasks = &plan->tasks;
	bool needs_stacks = given[TRACE_MIN_STACK] || given[TRACE_MAX_STACK] ||
			    given[TRACE_KERNEL_STACKS] || given[STRACE_STACKS];

	ARRAY_EACH(item, plan->choice.items)
		needs_stacks |= item->max_stack > 0;
	tasks->stacks = given[TRACE_FRAME_POINTERS] || (given[TRACE_FLAME_GRAPH] && !needs_stacks)
				? STACKS_FRAME_POINTER
			: needs_stacks ? STACKS_DWARF
				       : STACKS_NONE;
	tasks->stack_bytes = STACK_BYTES;
	tasks->kernel_syscall_stacks = given[TRACE_KERNEL_STACKS];

	const int result = trace_plan_parse_stacks(given[TRACE_CALL_GRAPH], TASKS_PIECES_END,
						   &tasks->stacks, &tasks->stack_bytes, error);

	/* If only an event's own term asks for stacks, the others get none. */
	if (needs_stacks && !given[TRACE_MIN_STACK] && !given[TRACE_MAX_STACK] &&
	    !given[STRACE_STACKS] && !given[TRACE_KERNEL_STACKS] && !given[TRACE_CALL_GRAPH] &&
	    !given[TRACE_FRAME_POINTERS])
		plan->choice.max_stack = 0;
	if (plan->selectors.stages && tasks->stacks == STACKS_NONE)
		plan->choice.max_stack = 0;
	ARRAY_EACH(selector, plan->selectors.items)
		selector->max_stack =
			selector->max_stack ? selector->max_stack : plan->choice.max_stack;
	if (tasks->stacks == STACKS_BRANCHES)
		tasks->stack_bytes = 0;
	return result;
}

int trace_plan_parse_ring(const struct arguments *arguments, enum option_id id,
			  uint64_t *ring_bytes, struct error *error)
{
	const char *text = arguments->last[id];
	uint64_t bytes = *ring_bytes;

	if (arguments_size(arguments, id, &bytes, error) < 0)
		return -EINVAL;
	if (text && isdigit((unsigned char)text[strlen(text) - 1])) {
		bytes = MIN(bytes, RING_LIMIT) * page_bytes();
		/* Other tools have a ring for each CPU, which pages are given to enlarge. */
		if (id == TRACE_RING && bytes <= RING_LIMIT)
			bytes = MAX(MIN(bytes * (uint64_t)get_nprocs(), RING_LIMIT), *ring_bytes);
	}
	if (bytes > RING_LIMIT)
		return error_set(error, EINVAL,
				 "cannot use --mmap-pages '%s': the ring can have at most 1G",
				 text);
	for (*ring_bytes = SMALLEST_RING_BYTES; *ring_bytes < bytes;)
		*ring_bytes *= 2;
	return 0;
}

int trace_plan_parse_strsize(const struct arguments *arguments, uint32_t *data_bytes,
			     struct error *error)
{
	uint64_t bytes = *data_bytes;
	const int result =
		arguments_number(arguments, OPTION_STRSIZE, 0, UINT32_MAX, &bytes, error);

	if (result == 0 && bytes > TASKS_TEXT_BYTES)
		notice("weft copies at most %d bytes of a syscall's data", TASKS_TEXT_BYTES);
	*data_bytes = (uint32_t)MIN(bytes, TASKS_TEXT_BYTES);
	return result;
}

uint32_t trace_plan_default_data_bytes(const struct trace_plan *plan)
{
	ARRAY_EACH(selector, plan->selectors.items)
		if (selector->push && !selector->pull &&
		    text_matches_glob("syscall", strlen("syscall"), selector->pattern,
				      strcspn(selector->pattern, ":")))
			return 0;
	return plan->records ? 0 : TASKS_DATA_BYTES;
}

static int parse_view(struct trace_plan *plan, const struct arguments *arguments,
		      struct error *error)
{
	const char *const *given = arguments->last;
	const struct trace_targets *targets = &plan->targets;
	struct trace_options *view = &plan->view;

	view->choice = &plan->choice;
	view->targets = targets;
	view->is_json = given[TRACE_JSON];
	view->has_errno_summary = given[TRACE_ERRNO_SUMMARY];
	view->has_runtime = given[TRACE_SCHED];
	view->has_stats = given[TRACE_STATS];
	view->hides_events =
		given[TRACE_SUMMARY] || (given[TRACE_ERRNO_SUMMARY] && !given[TRACE_WITH_SUMMARY]);
	view->has_summary = view->hides_events || given[TRACE_WITH_SUMMARY] || given[TRACE_SCHED];
	view->layout.has_full_time = given[TRACE_TIME];
	view->layout.has_syscalls = plan->choice.shows_syscalls;
	ARRAY_EACH(selector, plan->selectors.items)
		view->layout.has_syscalls |= selector->kind == SELECT_SYSCALL ||
					     selector->kind == SELECT_SPAN ||
					     selector->kind == SELECT_CALL;
	view->layout.is_verbose = given[TRACE_VERBOSE];
	view->layout.prints_samples = given[TRACE_PRINT_SAMPLE];
	view->layout.shows_task = plan->input || !targets->skips_children || targets->is_machine ||
				  targets->processes.pids.count || targets->threads.pids.count > 1;
	ARRAY_EACH(option, arguments->given)
		if (option->id == TRACE_COMM || option->id == TRACE_NO_COMM)
			view->layout.shows_comm = option->id == TRACE_COMM;
	view->max_lines = UINT64_MAX;
	if (strace_plan_view(view, arguments, error) < 0)
		return -EINVAL;
	if (view->file_prefix && plan->uses_feed)
		return error_set(error, EINVAL,
				 "cannot use -ff -o with selectors or --flame-graph");
	if (arguments->last[TRACE_MAX_EVENTS] && view->hides_events && !plan->records)
		return error_set(error, EINVAL,
				 "cannot use --max-events with only a summary, which has no lines "
				 "to count (use -S)");
	return arguments_number(arguments, TRACE_MAX_EVENTS, 1, UINT64_MAX, &view->max_lines,
				error);
}

static int find_tracepoints(struct trace_plan *plan, struct error *error)
{
	const struct trace_choice *choice = &plan->choice;
	struct tracepoint_set *set = &plan->tracepoints;
	SCOPED ARRAY(const struct schema *) schemas = { 0 };
	int result = 0;

	for (size_t i = 0; result == 0 && i < choice->items.count + 2; i++) {
		const struct chosen *item = i == 0   ? &choice->switch_on
					    : i == 1 ? &choice->switch_off
						     : &choice->items.items[i - 2];

		if (item->kind == CHOSEN_TRACEPOINTS && !item->is_counter)
			result = tracepoint_set_add(set, item->pattern, true, error);
	}
	set->formats.prints = plan->prints_tracepoints;
	ARRAY_EACH(tracepoint, set->chosen)
		ARRAY_PUSH(schemas, &(*tracepoint)->schema);
	if (result < 0)
		return result;
	return trace_gate_check(choice, schemas.items, set->chosen.items, schemas.count,
				plan->tasks.data_bytes, error);
}

static int parse_source(struct trace_plan *plan, const struct arguments *arguments,
			struct error *error)
{
	const struct trace_choice *choice = &plan->choice;
	struct tasks_options *tasks = &plan->tasks;
	const bool switches_at_syscall =
		(choice->switch_on.pattern && choice->switch_on.kind == CHOSEN_SYSCALLS) ||
		(choice->switch_off.pattern && choice->switch_off.kind == CHOSEN_SYSCALLS);
	size_t map = 0;

	tasks->choice = choice;
	tasks->targets = &plan->targets;
	tasks->tracepoints = &plan->tracepoints;
	tasks->skips_syscalls = !choice->shows_syscalls && !switches_at_syscall;
	tasks->skips_scheduling = true;
	tasks->tallies = plan->view.has_summary;
	tasks->only_tallies = plan->view.hides_events;
	tasks->accrues_runtime = plan->view.has_runtime;
	tasks->tells_entries = !plan->uses_feed && !plan->records && !plan->view.is_json &&
			       !plan->view.hides_events && !plan->view.file_prefix &&
			       trace_choice_shows_entries(choice);
	tasks->names_results = plan->habits.names_results && !plan->records && !plan->uses_feed;
	tasks->tells_peers = plan->habits.tells_peers;
	tasks->ring_bytes = tasks->stacks == STACKS_DWARF			? STACK_RING_BYTES
			    : tasks->only_tallies && !choice->paths.paths.count ? RING_BYTES / 4
										: RING_BYTES;
	tasks->sorts =
		!plan->uses_feed && (arguments->last[TRACE_SORT] || arguments->last[ANALYSE_ORDER]);
	tasks->maps_timeout_ns = MAPS_TIMEOUT_NS;
	tasks->max_events = plan->records ? plan->view.max_lines : 0;
	tasks->map_name = arguments->last[TRACE_MAP_DUMP];
	tasks->data_bytes = trace_plan_default_data_bytes(plan);
	if (trace_plan_parse_strsize(arguments, &tasks->data_bytes, error) < 0 ||
	    arguments_duration(arguments, TRACE_MAP_TIMEOUT, NS_PER_MS, &tasks->maps_timeout_ns,
			       error) < 0 ||
	    arguments_choice(arguments, TRACE_MAP_DUMP, tasks_map_names, &map, error) < 0 ||
	    trace_plan_parse_ring(arguments, TRACE_RING, &tasks->ring_bytes, error) < 0)
		return -EINVAL;

	const int result = overflows_find(&plan->counters, choice, error);

	tasks->counters = plan->counters.count ? &plan->counters : NULL;
	return result < 0 ? result : find_tracepoints(plan, error);
}

static int check_feed(struct trace_plan *plan, const struct arguments *arguments,
		      struct error *error)
{
	static const enum option_id of_kernel[] = {
		TRACE_SUMMARY,	 TRACE_WITH_SUMMARY, TRACE_ERRNO_SUMMARY, TRACE_SCHED,
		TRACE_SWITCH_ON, TRACE_SWITCH_OFF,   TRACE_PRINT_FORMAT,  TRACE_MIN_STACK,
		STRACE_COUNTS,	 STRACE_PATH,	     OPTION_COUNT
	};

	plan->uses_feed = plan->selectors.stages || arguments->last[TRACE_FLAME_GRAPH];
	if (plan->uses_feed)
		plan->prints_tracepoints = false;
	if (plan->records && selector_list_check_local(&plan->selectors, error) < 0)
		return -EINVAL;
	if (!plan->selectors.stages && arguments->last[OPTION_CLOCK_OFFSET])
		return error_set(error, EINVAL, "--clock-offset applies only to events with pull=");
	if (plan->records && selectors_need_frames(&plan->selectors))
		return error_set(error, EINVAL,
				 "to record func: and span: events, use `weft record -E`");
	/* Every syscall stays chosen, though a selector then names some. */
	if (plan->selectors.stages && plan->choice.shows_syscalls &&
	    !trace_choice_has(&plan->choice, CHOSEN_SYSCALLS))
		trace_choice_add_events(&plan->choice, "all", error);
	return plan->uses_feed ? arguments_refuse(arguments, of_kernel,
						  "with selectors or --flame-graph", error)
			       : 0;
}

/* As in perf, a delay of -1 starts with the events off. Only --switch-on can turn them on. */
static int parse_targets(struct trace_plan *plan, const struct arguments *arguments,
			 struct error *error)
{
	struct arguments others = *arguments;
	const bool starts_off =
		others.last[TRACE_DELAY] && strcmp(others.last[TRACE_DELAY], "-1") == 0;

	if (starts_off)
		others.last[TRACE_DELAY] = NULL;
	if (starts_off && !others.last[TRACE_SWITCH_ON]) {
		notice("-D -1 starts with the events off, and there is no --switch-on to turn them "
		       "on");
		plan->targets.delay_ns = ENDLESS_NS;
	}
	return trace_targets_parse(&plan->targets, &others, !plan->input, error);
}

/* -f is strace's, and follows only the children that are yet to come. */
static void tell_of_children(const struct trace_targets *targets)
{
	SCOPED struct pid_list children = { 0 };

	ARRAY_EACH(pid, targets->processes.pids) {
		children.pids.count = 0;
		proc_list_children(*pid, &children);
		ARRAY_EACH(child, children.pids) {
			if (*child == getpid() || pid_list_holds(&targets->processes, *child))
				continue;
			notice("process %d has children already, which -f does not trace (add "
			       "--tree)",
			       *pid);
			return;
		}
	}
}

static void tell_of_omissions(const struct trace_plan *plan, const struct arguments *arguments)
{
	const char *const *given = arguments->last;

	if (given[STRACE_COUNTS] && !plan->choice.shows_syscalls)
		notice("-c counts only syscalls, and none is selected (`weft stat -e` counts other "
		       "events)");
	if ((given[TRACE_FORCE] || given[STRACE_SEPARATELY]) && !plan->input &&
	    !plan->targets.takes_tree && !plan->habits.is_quiet)
		tell_of_children(&plan->targets);
}

int trace_plan_make(struct trace_plan *plan, const struct arguments *arguments, struct error *error)
{
	struct perf_config config;
	int result = perf_config_read(&config, error);

	*plan = (struct trace_plan){ .session = { &plan->targets, .sources.tasks = &plan->tasks },
				     .view.layout = config.layout,
				     .targets.skips_children = config.skips_children,
				     .prints_tracepoints = config.prints_tracepoints ||
							   arguments->last[TRACE_PRINT_FORMAT] };
	if (result == 0 && (result = parse_mode(plan, arguments, error)) == 0 &&
	    (result = parse_targets(plan, arguments, error)) == 0 &&
	    (result = session_plan_parse(&plan->session, arguments, error)) == 0 &&
	    (result = parse_events(plan, arguments, config.events, error)) == 0 &&
	    (result = check_feed(plan, arguments, error)) == 0 &&
	    (result = parse_stacks(plan, arguments, error)) == 0 &&
	    (result = parse_view(plan, arguments, error)) == 0 && !plan->input)
		result = parse_source(plan, arguments, error);
	if (result == 0)
		tell_of_omissions(plan, arguments);
	plan->targets.is_quiet = plan->habits.is_quiet;
	free(config.events);
	return result;
}

bool trace_plan_only_pulls(const struct trace_plan *plan)
{
	ARRAY_EACH(selector, plan->selectors.items)
		if (!selector->pull)
			return false;
	return plan->selectors.items.count && !plan->choice.items.count && !plan->choice.faults &&
	       !plan->choice.shows_syscalls;
}

void trace_plan_free(struct trace_plan *plan)
{
	trace_choice_free(&plan->choice);
	tracepoint_set_free(&plan->tracepoints);
	trace_targets_free(&plan->targets);
	selector_list_free(&plan->selectors);
}
