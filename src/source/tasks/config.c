#include "source/tasks/config.h"

#include <errno.h>
#include <unistd.h>

#include "base/text.h"
#include "runtime/abi.h"
#include "select/binding.h"
#include "select/bpf_tests.h"

enum {
	SUM_SLOTS = 8192,
	SOCKET_SLOTS = 4096,
	LIMIT_BYTES_PER_SLOT = 64 << 10,
	FEWEST_SLOTS = 256
};

static struct tasks_test moved(struct tasks_test test, size_t first)
{
	for (int i = 0; i < 2; i++)
		test.next[i] = (uint8_t)(test.next[i] + (test.next[i] < TEST_REJECT ? first : 0));
	return test;
}

/* Many syscalls have the same tests, which they then share. Returns the index of the first. */
static int add_tests(struct task_config *config, const struct tasks_test *tests, size_t count)
{
	size_t first = 0, same = 0;

	while (same < count && first + count <= TASKS_TEST_LIMIT) {
		const struct tasks_test test = moved(tests[same], first);
		struct tasks_test *slot = &config->kernel.tests[first + same];

		if (first >= config->test_count)
			*slot = test;
		if (first >= config->test_count ||
		    (first + same < config->test_count && memcmp(slot, &test, sizeof(test)) == 0))
			same++;
		else
			first++, same = 0;
	}
	if (same < count)
		return -1;
	config->test_count = MAX(config->test_count, first + count);
	return (int)first;
}

static int add_filter(struct task_config *config, const struct field_filter *filter,
		      const struct syscall_type *type, const struct tracepoint *tracepoint,
		      struct tasks_rule *rule, struct error *error)
{
	struct bpf_tests tests;
	const int result = bpf_tests_make(filter, type, tracepoint, &tests, error);

	if (result < 0 || !tests.count)
		return result;

	const int first = add_tests(config, tests.items, tests.count);

	/* weft applies a selector's filter again, so the kernel can do without it. */
	if (first < 0 && filter->of_selectors.count)
		return 0;
	if (first < 0)
		return error_set(error, E2BIG,
				 "cannot use the filters: for all their events, they need more "
				 "than %d comparisons (choose fewer events)",
				 TASKS_TEST_LIMIT);
	rule->first_test = (uint8_t)(first + tests.entry + 1);
	config->kernel.has_tests = true;
	return 0;
}

static struct tasks_rule rule_for(struct task_config *config, struct event_rule rule)
{
	const struct trace_choice *choice = config->options->choice;
	size_t cgroup = 0;

	while (rule.cgroup && cgroup < config->cgroups.count &&
	       strcmp(config->cgroups.items[cgroup], rule.cgroup) != 0)
		cgroup++;
	if (rule.cgroup && cgroup == config->cgroups.count)
		ARRAY_PUSH(config->cgroups, rule.cgroup);
	return (struct tasks_rule){ rule.is_shown,
				    rule.switches_on,
				    rule.switches_off,
				    rule.is_shown || rule.switches_on || rule.switches_off,
				    .skips_stack = choice && !choice->max_stack &&
						   !(rule.item && rule.item->max_stack),
				    .cgroup = rule.cgroup ? (uint8_t)(cgroup + 1) : 0 };
}

static bool changes_paths(const char *name)
{
	static const char *const names[] = { "rename",	 "renameat",   "renameat2",  "unlink",
					     "unlinkat", "rmdir",      "mount",	     "umount",
					     "umount2",	 "move_mount", "pivot_root", "mq_unlink",
					     NULL };

	return name && text_is_one_of(name, names);
}

/* Slots are charged to weft's cgroup. */
static uint32_t slots_that_fit(const struct tasks_options *options, uint32_t slots)
{
	while (options->shared_limit_bytes && slots > FEWEST_SLOTS &&
	       slots > options->shared_limit_bytes / LIMIT_BYTES_PER_SLOT)
		slots /= 2;
	return slots;
}

static uint32_t count_sum_slots(const struct tasks_options *options)
{
	return options->skips_syscalls || options->tells_entries || options->tallies ||
			       (options->choice && !options->selection)
		       ? 0
		       : slots_that_fit(options, SUM_SLOTS);
}

static bool may_be_summed(const struct tasks_options *options, struct syscall_table *table,
			  enum tasks_abi abi, uint32_t number)
{
	static const char *const of_lives[] = { "clone", "clone3",     "fork",
						"vfork", "execve",     "execveat",
						"exit",	 "exit_group", NULL };
	const char *name = syscall_name(abi, number);

	if (!name || number == TASKS_SYSCALL_LIMIT - 1 || text_is_one_of(name, of_lives))
		return false;
	if (options->selection)
		ARRAY_EACH(selector, options->selection->list->items)
			if (selector_matches(selector,
					     syscall_table_find(table, abi, number)->schema.name,
					     EVENT_SYSCALL))
				return false;
	return true;
}

static int add_syscalls(struct task_config *config, const struct tasks_options *options,
			struct error *error)
{
	struct syscall_table table = { options->data_bytes };
	int result = 0;

	for (uint32_t i = 0; result == 0 && i < TASKS_ABI_COUNT * TASKS_SYSCALL_LIMIT; i++) {
		const uint32_t abi = i / TASKS_SYSCALL_LIMIT, number = i % TASKS_SYSCALL_LIMIT;
		const struct event_rule chosen =
			options->choice ? trace_choice_of_syscall(options->choice, abi, number)
					: (struct event_rule){ !options->skips_syscalls };
		struct tasks_rule *rule = &config->kernel.rules[abi][number];

		*rule = rule_for(config, chosen);
		rule->changes_paths = changes_paths(syscall_name(abi, number));
		rule->may_be_summed =
			config->kernel.sum_slots && may_be_summed(options, &table, abi, number);
		config->kernel.plans[abi][number] = syscall_plan(abi, number, options->data_bytes);
		if (options->names_results && syscall_returns_fd(abi, number))
			config->kernel.plans[abi][number].copies =
				config->kernel.plans[abi][number].names_result = true;
		if (config->kernel.plans[abi][number].is_exec)
			rule->is_watched = true;
		if (chosen.item)
			result = add_filter(config, &chosen.item->filter,
					    syscall_table_find(&table, abi, number), NULL, rule,
					    error);
	}
	syscall_table_free(&table);
	return result;
}

static int add_tracepoints(struct task_config *config, const struct tasks_options *options,
			   struct error *error)
{
	for (size_t i = 0; options->tracepoints && i < options->tracepoints->chosen.count; i++) {
		const struct tracepoint *tracepoint = options->tracepoints->chosen.items[i];
		const struct event_rule chosen =
			options->choice ? trace_choice_of(options->choice, &tracepoint->schema)
					: (struct event_rule){ true };
		struct tasks_rule rule = rule_for(config, chosen);

		if (chosen.item &&
		    add_filter(config, &chosen.item->filter, NULL, tracepoint, &rule, error) < 0)
			return -EINVAL;
		ARRAY_PUSH(config->tracepoint_rules, rule);
	}
	return 0;
}

static void add_trace_options(struct task_config *config, const struct tasks_options *options)
{
	const struct trace_choice *choice = options->choice;
	const struct trace_targets *targets = options->targets;
	struct tasks_config *kernel = &config->kernel;

	kernel->follows_all = targets->is_machine;
	kernel->follows_children = !targets->skips_children;
	kernel->has_uid = targets->has_uid;
	kernel->uid = targets->uid;
	kernel->has_cpus = targets->has_cpus;
	memcpy(kernel->cpus, targets->cpus.bits, sizeof(kernel->cpus));
	kernel->has_left_out = targets->left_out.pids.count > 0;
	kernel->has_switches = choice->switch_on.pattern || choice->switch_off.pattern;
	kernel->shows_switches = choice->shows_switches;
	/* Only weft can apply -P, so then it makes the sums, and needs every syscall for them. */
	if (!options->tallies || !choice->paths.paths.count) {
		kernel->hidden_endings = (uint8_t)choice->hidden_endings;
		kernel->shortest_ns = choice->shortest_ns;
		kernel->tallies = options->tallies || options->accrues_runtime;
		kernel->only_tallies = options->only_tallies;
	}
	kernel->tells_entries = options->tells_entries;
	kernel->stacks = (uint8_t)options->stacks;
	kernel->stack_bytes = options->stack_bytes;
	kernel->kernel_syscall_stacks = options->kernel_syscall_stacks;
	kernel->faults =
		rule_for(config, (struct event_rule){ choice->faults, .cgroup = choice->cgroup });
	kernel->signals = rule_for(
		config, (struct event_rule){ choice->shows_signals, .cgroup = choice->cgroup });
	for (size_t i = 0; options->counters && i < options->counters->count; i++)
		kernel->counters[i] = rule_for(
			config, trace_choice_of(choice, &options->counters->items[i].schema));
}

int task_config_make(const struct tasks_options *options, struct task_config **out,
		     struct error *error)
{
	struct task_config *config = *out = memory_zeroed(1, sizeof(*config));
	int result;

	config->options = options;
	config->kernel.hidden_mark = RT_SYSCALL_MARK;
	config->kernel.recorder_tid = (uint32_t)getpid();
	config->kernel.pid_namespace = proc_own_pid_namespace();
	config->kernel.tells_off_cpu = !options->skips_scheduling;
	config->kernel.tells_peers = options->tells_peers;
	config->kernel.tells_causes = options->tells_causes && !options->skips_scheduling;
	config->kernel.socket_slots =
		options->tells_requests ? slots_that_fit(options, SOCKET_SLOTS) : 0;
	config->kernel.follows_children = true;
	config->kernel.sum_slots = count_sum_slots(options);
	config->kernel.signals.is_shown = !options->skips_syscalls;
	if (options->choice)
		add_trace_options(config, options);
	if ((result = add_syscalls(config, options, error)) < 0 ||
	    (result = add_tracepoints(config, options, error)) < 0)
		return result;
	config->kernel.has_cgroups = config->cgroups.count > 0;
	if (config->cgroups.count > TASKS_CGROUP_LIMIT)
		return error_set(error, E2BIG, "cannot use more than %d cgroups",
				 TASKS_CGROUP_LIMIT);
	return 0;
}

void task_config_free(struct task_config *config)
{
	if (!config)
		return;
	free(config->tracepoint_rules.items);
	free(config->cgroups.items);
	free(config);
}
