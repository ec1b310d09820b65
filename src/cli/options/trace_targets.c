/* The options that say whose events a command takes. */
#include <ctype.h>
#include <errno.h>
#include <pwd.h>
#include <unistd.h>

#include "base/duration.h"
#include "cli/options/option_table.h"
#include "cli/options/session_plan.h"

static int parse_ids(const struct given_option *given, struct pid_list *list, struct error *error)
{
	char *end;

	for (const char *at = given->value;; at = end + 1) {
		at += strspn(at, " ");

		const unsigned long id = strtoul(at, &end, 10);

		end += strspn(end, " ");
		if (!isdigit((unsigned char)*at) || id > INT32_MAX || (*end && *end != ','))
			return error_set(
				error, EINVAL,
				"cannot use --%s '%s': it must be ids, with commas between them",
				options[given->id].name, given->value);
		if (!pid_list_holds(list, (pid_t)id))
			ARRAY_PUSH(list->pids, (pid_t)id);
		if (!*end)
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
	char *end;
	const unsigned long number = strtoul(name, &end, 10);

	targets->has_uid = true;
	targets->uid = user ? user->pw_uid : (uint32_t)number;
	if (!user && (!isdigit((unsigned char)name[0]) || *end || number >= UINT32_MAX))
		return error_set(error, EINVAL, "cannot use --uid '%s': there is no such user",
				 name);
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
