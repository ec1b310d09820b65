/* The table of the profilers that are some selectors and an analyser. */
#include <stdarg.h>
#include <unistd.h>

#include "arch/machine.h"
#include "base/duration.h"
#include "cli/profilers/preset.h"
#include "cli/profilers/profilers.h"

int preset_add_stage(struct analyser_run *run, const char *option, struct error *error,
		     const char *format, ...)
{
	va_list values;
	char *text;

	va_start(values, format);
	if (vasprintf(&text, format, values) < 0)
		abort();
	va_end(values);
	ARRAY_PUSH(run->texts, text);
	return selector_list_add(&run->plan.selectors, option, text, error);
}

int preset_add_filtered(struct analyser_run *run, const struct arguments *arguments,
			const char *event, const char *attributes, struct error *error)
{
	const char *filter = arguments->last[PROFILER_FILTER];

	return preset_add_stage(run, "--filter in", error, filter ? "%s/(%s)/%s" : "%s/%s/%s",
				event, filter ? filter : "", attributes);
}

static int prepare_syscalls(struct analyser_run *run, const struct arguments *arguments,
			    struct error *error)
{
	if (run->options.key && strcmp(run->options.key, "common_pid") != 0)
		return error_set(error, EINVAL,
				 "cannot use -k '%s': a syscall's key is always common_pid",
				 run->options.key);
	run->options.key_is_task = true;
	ARRAY_EACH(selector, run->plan.selectors.items)
		if (arguments->last[ANALYSE_PER_INSTANCE])
			selector_default(selector, ATTRIBUTE_COMM, "comm_get(common_pid)");
	return 0;
}

static int prepare_nested_trace(struct analyser_run *run, const struct arguments *arguments,
				struct error *error)
{
	static const char *const kinds[] = { "call-delay", "call", "delay", NULL };
	size_t kind = 0;

	if (!run->plan.selectors.stages)
		return error_set(error, EINVAL,
				 "give the events, with an -e ENTRY,EXIT for each level");
	if (arguments_choice(arguments, ANALYSE_NESTING, kinds, &kind, error) < 0)
		return -EINVAL;
	run->options.pairing = kind == 1 ? PAIRING_CALL : PAIRING_CALL_DELAY;
	return 0;
}

static int prepare_page_faults(struct analyser_run *run, const struct arguments *arguments,
			       struct error *error)
{
	const char *const *given = arguments->last;

	if (given[PERF_EXCLUDE_USER] && given[PERF_EXCLUDE_KERNEL])
		return error_set(error, EINVAL,
				 "give --exclude-user or --exclude-kernel, but not both");
	return preset_add_stage(run, "", error, "linux:*-fault/%s/",
				given[PERF_EXCLUDE_USER]     ? "ip >> 63"
				: given[PERF_EXCLUDE_KERNEL] ? "!(ip >> 63)"
							     : "");
}

static int prepare_kvm_exit(struct analyser_run *run, const struct arguments *arguments,
			    struct error *error)
{
	if (!run->plan.input && access("/sys/module/kvm", F_OK) < 0)
		return error_set(
			error, ENOTSUP,
			"cannot trace the exits of virtual machines: the module kvm is not "
			"loaded (run weft on their host)");
	run->options.name_title = "exit reason";

	const int result = preset_add_filtered(
		run, arguments, "kvm:kvm_exit",
		"key=common_pid/comm=exit_reason_str(" MACHINE_KVM_EXIT_FIELDS ")/", error);

	return result < 0 ? result
			  : preset_add_stage(run, "", error, "kvm:kvm_entry//key=common_pid/");
}

static const struct preset presets[] = {
	{ FOR_TASK_STATE, &task_state_analyser, prepare_task_state, .reach = REACH_STATES,
	  .places_stacks = true },
	{ FOR_ONCPU, &oncpu_analyser, prepare_oncpu, .reach = REACH_RUNS, .interval_ns = NS_PER_S },
	{ FOR_RUNDELAY, &multi_trace_analyser, prepare_rundelay, .reach = REACH_MACHINE },
	{ FOR_SYSCALLS, &multi_trace_analyser, prepare_syscalls, .pairing = PAIRING_SYSCALLS },
	{ FOR_NESTED_TRACE, &multi_trace_analyser, prepare_nested_trace,
	  .pairing = PAIRING_CALL_DELAY },
	{ FOR_BLKTRACE, &multi_trace_analyser, prepare_blktrace, .reach = REACH_MACHINE,
	  .interval_ns = NS_PER_S },
	{ FOR_IRQ_OFF, &timer_analyser, prepare_irq_off, .reach = REACH_CPUS,
	  .places_stacks = true },
	{ FOR_PAGE_FAULTS, &listing_analyser, prepare_page_faults },
	{ FOR_SCHED_MIGRATE, &migrations_analyser, prepare_sched_migrate, .reach = REACH_MACHINE,
	  .interval_ns = NS_PER_S },
	{ FOR_HRTIMER, &timer_analyser, prepare_hrtimer, .reach = REACH_CPUS,
	  .places_stacks = true },
	{ FOR_BREAKPOINT, &listing_analyser, prepare_breakpoint, .places_stacks = true },
	{ FOR_KVM_EXIT, &multi_trace_analyser, prepare_kvm_exit, .interval_ns = NS_PER_S },
};

int profiler_run(struct invocation *invocation, command_set command)
{
	const struct preset *preset = presets;

	while (preset->command != command)
		preset++;
	return analyse(invocation, preset);
}
