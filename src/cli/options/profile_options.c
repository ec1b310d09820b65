/* The options of `weft profile` that say what to sample. A profile/.../ selector takes them too. */

#include "cli/commands.h"
#include "cli/options/trace_plan.h"

enum {
	FREQUENCY = 999,
	RING_BYTES = 32 << 20,
	RECORD_STACK_BYTES = 32 << 10,
	RECORD_RING_BYTES = 2 << 20
};

static int parse_events(struct sampler_options *options, const struct arguments *arguments,
			struct error *error)
{
	const char *const *given = arguments->last;
	int result = 0;

	ARRAY_EACH(option, arguments->given) {
		if (result == 0 && option->id == PERF_EVENT)
			result = perf_specs_add(options->specs, option->value, error);
		if (result == 0 &&
		    (option->id == PERF_BRANCHES || option->id == PERF_BRANCH_FILTER))
			result = perf_branch_filter_parse(
				option->id == PERF_BRANCHES ? "any" : option->value,
				&options->branch_filter, error);
	}
	if (result == 0 && options->stacks == STACKS_BRANCHES && options->branch_filter)
		return error_set(
			error, EINVAL,
			"cannot use --call-graph lbr with -b or -j: they need the same hardware");
	if (options->stacks == STACKS_BRANCHES)
		options->branch_filter = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
					 PERF_SAMPLE_BRANCH_NO_FLAGS |
					 PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_HW_INDEX;
	if (result == 0 && !given[PERF_EVENT] &&
	    (!options->off_cpu || given[PERF_FREQUENCY] || given[PERF_PERIOD] ||
	     options->branch_filter))
		result = perf_specs_add(options->specs,
					options->branch_filter ? "cycles" : "cpu-clock", error);
	ARRAY_EACH(spec, options->specs->events) {
		spec->has_levels |= given[PERF_EXCLUDE_USER] || given[PERF_EXCLUDE_KERNEL];
		spec->attributes.exclude_user =
			spec->attributes.exclude_user || given[PERF_EXCLUDE_USER];
		spec->attributes.exclude_kernel =
			spec->attributes.exclude_kernel || given[PERF_EXCLUDE_KERNEL];
		spec->attributes.exclude_guest =
			spec->attributes.exclude_guest || given[PERF_EXCLUDE_GUEST];
	}
	return result;
}

int profile_options_for_record(struct sampler_options *options, struct perf_specs *specs,
			       struct error *error)
{
	*options = (struct sampler_options){ specs,
					     FREQUENCY,
					     .clock = CLOCK_MONOTONIC,
					     .stacks = STACKS_DWARF,
					     .stack_bytes = RECORD_STACK_BYTES,
					     .ring_bytes = RECORD_RING_BYTES,
					     .reads_jit_maps = true,
					     .is_default = true };
	return perf_specs_add(specs, "cpu-clock", error);
}

int profile_options_parse(struct sampler_options *options, struct perf_specs *specs,
			  const struct arguments *arguments, struct error *error)
{
	const char *const *given = arguments->last;
	uint64_t ring_bytes = RING_BYTES;

	*options = (struct sampler_options){ specs,
					     given[PERF_PERIOD] ? 0 : FREQUENCY,
					     .clock = CLOCK_MONOTONIC,
					     .stacks = STACKS_DWARF,
					     .stack_bytes = SAMPLER_STACK_LIMIT,
					     .off_cpu = given[PERF_OFF_CPU],
					     .is_verbose = given[PERF_VERBOSE],
					     .reads_jit_maps = true,
					     .has_given_rate =
						     given[PERF_FREQUENCY] || given[PERF_PERIOD] };
	if (given[PERF_FREQUENCY] && given[PERF_PERIOD])
		return error_set(error, EINVAL, "give -F or -c, but not both");
	if (given[PERF_EXCLUDE_USER] && given[PERF_EXCLUDE_KERNEL])
		return error_set(error, EINVAL,
				 "give --exclude-user or --exclude-kernel, but not both");

	if (arguments_number(arguments, PERF_FREQUENCY, 1, INT32_MAX, &options->frequency, error) <
		    0 ||
	    arguments_number(arguments, PERF_PERIOD, 1, INT64_MAX, &options->period, error) < 0 ||
	    trace_plan_parse_ring(arguments, PERF_RING, &ring_bytes, error) < 0 ||
	    (given[PERF_CLOCK] &&
	     perf_clock_parse(given[PERF_CLOCK], &options->clock, error) < 0) ||
	    trace_plan_parse_stacks(given[PERF_CALL_GRAPH], SAMPLER_STACK_LIMIT, &options->stacks,
				    &options->stack_bytes, error) < 0)
		return -EINVAL;
	options->ring_bytes = ring_bytes;
	return parse_events(options, arguments, error);
}
