/* The presets of task-state, oncpu, rundelay and sched-migrate. */
#include "base/text.h"
#include "cli/profilers/preset.h"
#include "view/analysers/state_spans.h"

#define SWITCH "sched:sched_switch"
/* The second is for a task that was pre-empted. */
#define LEAVES_READY "(prev_state == 0 || prev_state == 256) && prev_pid > 0"

enum {
	/* A task that runs on is charged at each tick. This leaves out most other charges. */
	SHORTEST_TICK_NS = 500000
};

/* view/analysers/state_spans.h says what the attributes mean. A recording may have any of these. */
static int add_state_events(struct analyser_run *run, bool needs_wakeups, const char *filter,
			    struct error *error)
{
	struct selector_list *list = &run->plan.selectors;
	const bool is_of_file = run->plan.input, sees_machine = run->options.sees_machine;
	int result = preset_add_stage(
		run, "--filter in", error,
		SWITCH "//%s%s%snum=prev_state/size=prev_prio/ptr=next_prio/comm=next_comm/%s",
		filter ? "role=!!(" : "", filter ? filter : "", filter ? ")/" : "",
		run->takes_stacks ? "stack" : "");

	if (result == 0 && needs_wakeups && (sees_machine || is_of_file))
		result = preset_add_stage(run, "", error, "sched:sched_wakeup*//comm=comm/");
	if (result == 0 && (!sees_machine || is_of_file))
		result = preset_add_stage(run, "", error,
					  "linux:schedule*,sched:sched_process_exec,"
					  "linux:task-exit//num=16/");
	ARRAY_EACH(selector, list->items)
		selector->is_optional = selector->takes_cut = true;
	return result;
}

static int check_names(const char *names, struct error *error)
{
	return names && (!names[strspn(names, ",")] || strpbrk(names, "\"\\"))
		       ? error_set(error, EINVAL,
				   "cannot use --filter '%s': it must be the names of tasks, with "
				   "commas between them",
				   names)
		       : 0;
}

int prepare_task_state(struct analyser_run *run, const struct arguments *arguments,
		       struct error *error)
{
	const char *const *given = arguments->last;
	struct analysis_options *options = &run->options;
	const unsigned chosen = (given[PROFILER_SLEEPING] ? 1U << STATE_SLEEPING : 0) |
				(given[PROFILER_UNINTERRUPTIBLE] ? 1U << STATE_UNINTERRUPTIBLE : 0);

	if (given[PROFILER_SLEEPING] && given[PROFILER_NO_SLEEPING])
		return error_set(error, EINVAL, "give -S or --no-interruptible, but not both");
	options->hidden_states =
		(chosen ? ~chosen : 0) | (given[PROFILER_NO_SLEEPING] ? 1U << STATE_SLEEPING : 0);
	options->task_names = given[PROFILER_NAMES];
	options->key_is_task = true;
	return check_names(options->task_names, error) < 0
		       ? -EINVAL
		       : add_state_events(run, true, NULL, error);
}

int prepare_oncpu(struct analyser_run *run, const struct arguments *arguments, struct error *error)
{
	const char *const *given = arguments->last;
	struct selector_list *list = &run->plan.selectors;

	if (given[PROFILER_PRIORITIES] && !cpus_parse(&run->priorities, given[PROFILER_PRIORITIES]))
		return error_set(error, EINVAL,
				 "cannot use --prio '%s': it must be a list such as 0-99,120",
				 given[PROFILER_PRIORITIES]);
	run->options.priorities = given[PROFILER_PRIORITIES] ? &run->priorities : NULL;
	run->options.has_switch_filter = given[PROFILER_SWITCH_FILTER];
	run->options.is_detailed = given[PROFILER_RUNS];

	int result = add_state_events(run, false, given[PROFILER_SWITCH_FILTER], error);

	if (result == 0)
		result = preset_add_stage(run, "", error, "sched:sched_stat_runtime/runtime > %d/",
					  SHORTEST_TICK_NS);
	list->items.items[list->items.count - 1].is_optional = true;
	return result;
}

static void restrict_to_names(struct selector *selector, const char *field, const char *names)
{
	SCOPED struct buffer condition = { 0 };

	for (size_t size; names && *(names += strspn(names, ",")); names += size)
		buffer_printf(&condition, "%s%s ~ \"%.*s\"", condition.size ? " || " : "", field,
			      (int)(size = strcspn(names, ",")), names);
	if (condition.size)
		selector_restrict(selector, buffer_string(&condition));
}

/* The switches of the second stage stay unfiltered, since they tell who is running already. */
int prepare_rundelay(struct analyser_run *run, const struct arguments *arguments,
		     struct error *error)
{
	struct selector_list *list = &run->plan.selectors;
	const char *names = arguments->last[PROFILER_NAMES];

	if (check_names(names, error) < 0)
		return -EINVAL;
	if (run->options.key && strcmp(run->options.key, "pid") != 0)
		return error_set(
			error, EINVAL,
			"cannot use -k '%s': the key is always the pid of the task that waits",
			run->options.key);
	if (!list->stages) {
		preset_add_stage(run, "", error, "sched:sched_wakeup*," SWITCH);
		preset_add_stage(run, "", error, SWITCH);
	}
	ARRAY_EACH(selector, list->items) {
		const bool is_switch = strcmp(selector->pattern, SWITCH) == 0;

		if (selector->is_untraced)
			continue;
		if (list->stages != 2 ||
		    !(is_switch ||
		      (!selector->stage && text_starts_with(selector->pattern, "sched:sched_wak"))))
			return error_set(error, EINVAL,
					 "cannot use %s there: give -e 'sched:sched_wakeup*," SWITCH
					 "' -e " SWITCH ", and mark other events as untraced",
					 selector->pattern);
		selector_default(selector, ATTRIBUTE_KEY,
				 selector->stage ? "next_pid"
				 : is_switch	 ? "prev_pid"
						 : "pid");
		if (selector->stage)
			continue;
		if (is_switch)
			selector_restrict(selector, LEAVES_READY);
		restrict_to_names(selector, is_switch ? "prev_comm" : "comm", names);
		if (run->options.per_instance)
			selector_default(selector, ATTRIBUTE_COMM,
					 is_switch ? "prev_comm" : "comm");
	}
	run->options.is_by_cpu = run->options.key_is_task = true;
	return 0;
}

int prepare_sched_migrate(struct analyser_run *run, const struct arguments *arguments,
			  struct error *error)
{
	run->options.is_detailed = arguments->last[PROFILER_MIGRATIONS];
	return preset_add_filtered(run, arguments, "sched:sched_migrate_task", "", error);
}
