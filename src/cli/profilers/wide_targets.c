#include "cli/profilers/wide_targets.h"

#include "base/duration.h"
#include "event/clock.h"

#define SEARCH_NS (100 * NS_PER_MS)

static bool names_tasks(const struct trace_targets *targets)
{
	return targets->processes.pids.count || targets->threads.pids.count || targets->cgroup ||
	       trace_targets_are_launched(targets);
}

static int set_tasks_aside(struct wide_targets *wide, struct trace_plan *plan, struct error *error)
{
	struct trace_targets *targets = &plan->targets;
	int result = 0;

	wide->asked = *targets;
	*targets = (struct trace_targets){ .program = targets->program,
					   .is_machine = !plan->input,
					   .has_cpus = targets->has_cpus,
					   .cpus = targets->cpus };
	if (!plan->input && !trace_targets_are_launched(&wide->asked))
		result = targets_open(&wide->finder, &wide->asked, error);
	subjects_init(&wide->subjects, &wide->asked, !plan->input);
	return result;
}

int wide_targets_open(struct wide_targets *wide, enum reach reach, struct trace_plan *plan,
		      struct analysis_options *options, struct error *error)
{
	struct trace_targets *targets = &plan->targets;
	int result = 0;

	if (reach == REACH_AS_ASKED)
		return 0;
	options->reads_file = plan->input;
	wide->cpus = targets->cpus;
	options->cpus = targets->has_cpus ? &wide->cpus : NULL;
	targets->has_cpus &= !plan->input && (reach == REACH_RUNS || reach == REACH_CPUS);
	if (names_tasks(targets) && (plan->input || reach >= REACH_CPUS)) {
		options->subjects = &wide->subjects;
		result = set_tasks_aside(wide, plan, error);
	}
	options->sees_machine |= targets->is_machine;
	if (result == 0 && targets->is_machine && proc_own_pid_namespace())
		return error_set(error, ENOTSUP,
				 "cannot see the whole machine from inside a pid namespace (%s)",
				 reach >= REACH_CPUS ? "run weft on the host"
						     : "run weft on the host, or give a target");
	return result;
}

void wide_targets_check_file(enum reach reach, const struct analysis_options *options,
			     const struct catalog *catalog)
{
	bool is_enough = options->sees_machine || reach == REACH_AS_ASKED;

	ARRAY_EACH(schema, catalog->schemas)
		is_enough |= schema->name && schema->class == EVENT_SCHED && reach <= REACH_STATES;
	if (!is_enough)
		notice("the result may lack events, unless the recording is of the whole machine "
		       "(if so, add -a)");
}

bool wide_targets_have_ended(struct wide_targets *wide)
{
	SCOPED struct pid_list found = { 0 };

	if (!wide->finder.given || clock_now_ns() < wide->next_search_ns)
		return false;
	if (wide->asked.cgroup)
		targets_find_new(&wide->finder, &found);
	ARRAY_EACH(pid, found.pids)
		subjects_add_process(&wide->subjects, *pid);
	wide->next_search_ns = clock_now_ns() + SEARCH_NS;
	return !wide->asked.program && targets_have_ended(&wide->finder);
}

void wide_targets_free(struct wide_targets *wide)
{
	targets_free(&wide->finder);
	trace_targets_free(&wide->asked);
	subjects_free(&wide->subjects);
}
