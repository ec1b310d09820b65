#include "cli/options/session_plan.h"

#include <ctype.h>
#include <limits.h>
#include <pwd.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/text.h"

#define BLANKS " \t\n"

enum {
	DEFAULT_SAVES = 10,
	DEFAULT_KEPT_FILES = 2,
	MOST_KEPT_FILES = 1000
};

static int parse_ids(const struct given_option *given, struct pid_list *list, struct error *error)
{
	char *end;

	for (const char *at = given->value + strspn(given->value, BLANKS);;
	     at = end + strspn(end, "," BLANKS)) {
		const unsigned long id = strtoul(at, &end, 10);

		if (!isdigit((unsigned char)*at) || id > INT32_MAX || !strchr("," BLANKS, *end))
			return error_set(
				error, EINVAL,
				"cannot use --%s '%s': it must be ids, with commas between them",
				option_table[given->id].name, given->value);
		if (!pid_list_holds(list, (pid_t)id))
			ARRAY_PUSH(list->pids, (pid_t)id);
		if (!end[strspn(end, BLANKS)])
			return 0;
	}
}

static int check_running(const struct pid_list *list, bool are_processes, struct error *error)
{
	const char *kind = are_processes ? "process" : "thread";
	struct proc_task task;

	ARRAY_EACH(id, list->pids) {
		if (proc_task_read(*id, &task) < 0)
			return error_set(error, ESRCH, "cannot trace %s %d: no such %s", kind, *id,
					 kind);
		if (task.pid == getpid())
			return error_set(error, EINVAL, "cannot trace %s %d: it is weft itself",
					 kind, *id);
		if (are_processes && task.pid != *id)
			return error_set(error, EINVAL,
					 "cannot trace process %d: it is a thread (use -t, or give "
					 "its process, %d)",
					 *id, task.pid);
	}
	return 0;
}

static int parse_user(struct trace_targets *targets, const char *name, struct error *error)
{
	const struct passwd *user = getpwnam(name);
	uint64_t number = user ? user->pw_uid : 0;

	if (!user && !text_parse_number(name, 0, UINT32_MAX - 1, &number))
		return error_set(error, EINVAL, "cannot use --uid '%s': there is no such user",
				 name);
	targets->has_uid = true;
	targets->uid = (uint32_t)number;
	return 0;
}

static int parse_cpus(struct trace_targets *targets, const char *list, bool is_live,
		      struct error *error)
{
	const struct cpus online = cpus_online();
	struct cpus named = { 0 };
	int first_absent = -1, present = 0;

	if (!cpus_parse(&named, list))
		return error_set(error, EINVAL,
				 "cannot use --cpu '%s': it must be a list such as 0,2-3", list);
	targets->has_cpus = cpus_parse(&targets->cpus, list);
	for (int cpu = CPU_LIMIT; is_live && cpu-- > 0;) {
		present += cpus_hold(&named, cpu) && cpus_hold(&online, cpu);
		first_absent =
			cpus_hold(&named, cpu) && !cpus_hold(&online, cpu) ? cpu : first_absent;
	}
	if (first_absent >= 0 && !present)
		return error_set(error, EINVAL, "cannot use --cpu '%s': CPU %d is not online", list,
				 first_absent);
	if (first_absent >= 0)
		notice("CPU %d is not online", first_absent);
	return 0;
}

static int parse_one(struct trace_targets *targets, const struct given_option *given, bool is_live,
		     struct error *error)
{
	switch (given->id) {
	case TRACE_PID:
		return parse_ids(given, &targets->processes, error);
	case TRACE_TID:
		return parse_ids(given, &targets->threads, error);
	case TRACE_FILTER_PIDS:
		return parse_ids(given, &targets->left_out, error);
	case TRACE_UID:
		return parse_user(targets, given->value, error);
	case TRACE_CPU:
		return parse_cpus(targets, given->value, is_live, error);
	case TRACE_INHERIT:
	case TRACE_NO_INHERIT:
		targets->skips_children = given->id == TRACE_NO_INHERIT;
		return 0;
	default:
		return 0;
	}
}

int trace_targets_parse(struct trace_targets *targets, const struct arguments *arguments,
			bool is_live, struct error *error)
{
	const char *const *given = arguments->last;
	const bool has_ids = given[TRACE_PID] || given[TRACE_TID],
		   is_wide = given[TRACE_ALL] || given[TRACE_UID];
	int result =
		arguments_duration(arguments, TRACE_DELAY, NS_PER_MS, &targets->delay_ns, error);

	ARRAY_EACH(option, arguments->given)
		if (result == 0)
			result = parse_one(targets, option, is_live, error);
	targets->program = *arguments->rest ? arguments->rest : NULL;
	targets->cgroup = given[OPTION_CGROUP];
	targets->takes_tree = given[OPTION_TREE];
	if (result == 0 && targets->takes_tree && !given[TRACE_PID] &&
	    !trace_targets_are_launched(targets))
		return error_set(error, EINVAL, "--tree needs -p, with the processes at its top");
	if (result == 0 && targets->takes_tree && given[TRACE_NO_INHERIT])
		return error_set(error, EINVAL, "give --tree or --no-inherit, but not both");
	if (result == 0 && targets->cgroup && has_ids)
		return error_set(error, EINVAL, "cannot use %s with -G: give one kind of target",
				 given[TRACE_PID] ? "-p" : "-t");
	if (result < 0 || !is_live)
		return result;
	targets->skips_children &= !targets->takes_tree;
	if (has_ids && is_wide)
		return error_set(error, EINVAL, "cannot use %s with %s: give one kind of target",
				 given[TRACE_PID] ? "-p" : "-t", given[TRACE_ALL] ? "-a" : "-u");
	targets->is_machine = !targets->cgroup && (is_wide || (!has_ids && !targets->program));
	if (given[TRACE_CGROUP] && !targets->is_machine)
		return error_set(error, EINVAL,
				 "cannot use -G for a command or a process: cgroup monitoring is "
				 "only available in system-wide mode (add -a)");
	result = check_running(&targets->processes, true, error);
	return result < 0 ? result : check_running(&targets->threads, false, error);
}

void trace_targets_free(struct trace_targets *targets)
{
	free(targets->processes.pids.items);
	free(targets->threads.pids.items);
	free(targets->left_out.pids.items);
}

static const char *find_conflict(const struct session_options *session,
				 const struct arguments *arguments)
{
	const char *const *given = arguments->last;
	const bool flies = given[OPTION_FLIGHT], rotates = given[OPTION_ROTATE];

	if ((given[OPTION_DURATION] || given[COLLECT_DURATION]) && !session->duration_ns)
		return "cannot use a --duration of 0: leave it out to run until the end";
	if (!flies && (given[OPTION_SAVE_ON] || given[OPTION_MAX_SAVES]))
		return "--save-on and --max-saves need --flight, as in --flight 2s";
	if (!rotates && given[OPTION_KEEP])
		return "--keep needs --rotate, as in --rotate 100M";
	if (flies && rotates)
		return "give --flight or --rotate, not both";
	if (flies && !session->destination.flight.window_ns)
		return "--flight needs a time above 0";
	if (rotates && !session->destination.rotate_bytes)
		return "--rotate needs a size above 0";
	if (!given[OPTION_HOST] &&
	    (given[OPTION_TOKEN_FILE] || (given[OPTION_PORT] && !(arguments->command & RECORDERS))))
		return "--port and --token-file need --host"; /* uftrace ignores a lone --port */
	return given[OPTION_HOST] && rotates ? "give --host or --rotate, not both" : NULL;
}

int session_plan_parse(struct session_options *session, const struct arguments *arguments,
		       struct error *error)
{
	struct destination_options *destination = &session->destination;
	uint64_t keep = DEFAULT_KEPT_FILES;

	session->sources.shows_interpreters = arguments->last[OPTION_INTERPRETER_FRAMES];
	destination->command_line = arguments->all;
	destination->flight.most_saves = DEFAULT_SAVES;
	if (arguments_duration(arguments,
			       arguments->last[COLLECT_DURATION] ? COLLECT_DURATION
								 : OPTION_DURATION,
			       NS_PER_S, &session->duration_ns, error) < 0 ||
	    arguments_duration(arguments, OPTION_FLIGHT, NS_PER_S, &destination->flight.window_ns,
			       error) < 0 ||
	    arguments_number(arguments, OPTION_MAX_SAVES, 1, INT_MAX,
			     &destination->flight.most_saves, error) < 0 ||
	    arguments_size(arguments, OPTION_ROTATE, &destination->rotate_bytes, error) < 0 ||
	    arguments_number(arguments, OPTION_KEEP, 1, MOST_KEPT_FILES, &keep, error) < 0)
		return -EINVAL;
	destination->kept_files = (uint32_t)keep;

	const char *conflict = find_conflict(session, arguments);

	return conflict ? error_set(error, EINVAL, "%s", conflict) : 0;
}

int session_plan_parse_all(struct session_options *session, struct trace_targets *targets,
			   const struct arguments *arguments, struct error *error)
{
	const char *const *given = arguments->last;
	const int result = trace_targets_parse(targets, arguments, true, error);

	session->targets = targets;
	/* As in perf stat and perf record, a command then only sets the length of the run. */
	targets->is_machine |=
		given[TRACE_CPU] && !given[TRACE_PID] && !given[TRACE_TID] && !targets->cgroup;
	return result < 0 ? result : session_plan_parse(session, arguments, error);
}
