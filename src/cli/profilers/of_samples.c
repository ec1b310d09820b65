/* The presets of irq-off, hrtimer and breakpoint, which show single samples. */
#include <inttypes.h>

#include "base/duration.h"
#include "base/text.h"
#include "cli/profilers/preset.h"
#include "source/sampler/data_watch.h"
#include "source/sampler/singles.h"

#define DEFAULT_PERIOD_NS (10 * NS_PER_MS)
/* For each CPU, unless the samples may have copies of stacks. */
#define SMALL_RING "2M"
#define SMALL_RING_PAGES 512
/* The kernel stretches a shorter one. */
#define SHORTEST_PERIOD_NS (10 * NS_PER_US)

/* `words` are options of `weft profile`, which may hold a slash. */
static struct selector *add_sampler(struct analyser_run *run, const struct arguments *arguments,
				    struct buffer *words, struct error *error)
{
	const char *const *given = arguments->last;
	struct selector_list *list = &run->plan.selectors;
	uint64_t pages;
	const char *ring = given[TRACE_RING] && text_parse_number(given[TRACE_RING], 0,
								  SMALL_RING_PAGES, &pages)
				   ? NULL
				   : given[TRACE_RING];

	if (run->takes_stacks)
		buffer_printf(words, " --call-graph %s",
			      given[TRACE_CALL_GRAPH] ? given[TRACE_CALL_GRAPH] : "fp");
	if (ring || !given[TRACE_CALL_GRAPH])
		buffer_printf(words, " -m %s", ring ? ring : SMALL_RING);
	preset_add_stage(run, "", error, "profile");

	struct selector *selector = &list->items.items[list->items.count - 1];

	selector->command = string_copy(buffer_string(words));
	selector->sample_detail =
		given[PROFILER_REGISTERS] ? SAMPLES_WITH_REGISTERS : SAMPLES_SINGLE;
	return selector;
}

static int parse_period(const struct arguments *arguments, uint64_t *period_ns, struct error *error)
{
	uint64_t frequency = 0;

	*period_ns = DEFAULT_PERIOD_NS;
	if (arguments->last[PROFILER_PERIOD] && arguments->last[PROFILER_FREQUENCY])
		return error_set(error, EINVAL, "give --period or -F, but not both");
	if (arguments_duration(arguments, PROFILER_PERIOD, 1, period_ns, error) < 0 ||
	    arguments_number(arguments, PROFILER_FREQUENCY, 1, NS_PER_S / SHORTEST_PERIOD_NS,
			     &frequency, error) < 0)
		return -EINVAL;
	*period_ns = frequency ? NS_PER_S / frequency : *period_ns;
	return *period_ns < SHORTEST_PERIOD_NS
		       ? error_set(error, EINVAL,
				   "cannot use --period '%s': it must be 10us or more",
				   arguments->last[PROFILER_PERIOD])
		       : 0;
}

static int add_timer(struct analyser_run *run, const struct arguments *arguments,
		     uint64_t period_ns, const char *condition, struct error *error)
{
	SCOPED struct buffer words = { 0 };

	ARRAY_EACH(selector, run->plan.selectors.items)
		if (selector->kind == SELECT_PROFILE || selector->kind >= SELECT_REQUEST)
			return error_set(error, EINVAL,
					 "cannot count %s: only tracepoints, probes and syscalls "
					 "happen on a CPU",
					 selector->kind == SELECT_PROFILE ? "profile"
									  : selector->pattern);
	buffer_printf(&words, "-e cpu-clock -c %" PRIu64, period_ns);
	add_sampler(run, arguments, &words, error);
	run->options.condition = &run->condition;
	return timer_condition_compile(&run->condition, &run->plan.selectors, condition, error);
}

int prepare_irq_off(struct analyser_run *run, const struct arguments *arguments,
		    struct error *error)
{
	uint64_t period_ns;

	if (parse_period(arguments, &period_ns, error) < 0)
		return -EINVAL;

	const int64_t than_ns =
		run->options.has_than ? run->options.than : (int64_t)(2 * period_ns);
	SCOPED char *condition = string_format("period > %" PRId64, than_ns);

	if (than_ns <= (int64_t)period_ns)
		return error_set(error, EINVAL,
				 "cannot use --than '%s': it must be longer than the period, which "
				 "is %" PRIu64 "us",
				 arguments->last[ANALYSE_THAN], period_ns / NS_PER_US);
	return add_timer(run, arguments, period_ns, condition, error);
}

int prepare_hrtimer(struct analyser_run *run, const struct arguments *arguments,
		    struct error *error)
{
	uint64_t period_ns;

	if (parse_period(arguments, &period_ns, error) < 0)
		return -EINVAL;
	return add_timer(run, arguments, period_ns,
			 arguments->operands.count ? arguments->operands.items[0] : "1", error);
}

/* perf-prof's default is a write of one byte. */
static char *event_for(const char *operand)
{
	const int size = (int)strcspn(operand, ":");
	const char *kind = operand[size] ? operand + size : ":w";

	return string_format("mem:%.*s%s%s", size, operand,
			     strchr(operand, '/') || strcmp(kind, ":x") == 0 ? "" : "/1", kind);
}

static int check_breakpoint(const char *event, const char *filter, struct error *error)
{
	struct perf_specs specs = { 0 };
	struct expression *compiled = NULL;
	struct error cause;
	int result = perf_specs_add(&specs, event, error);
	const struct schema schema = singles_access_schema(
		result == 0 && data_watch_applies(&specs.events.items[0].attributes), false);

	if (result == 0 && filter &&
	    expression_compile((struct typed_text){ (char *)filter, 1 }, &schema, &compiled,
			       &cause) < 0)
		result = error_set(error, EINVAL, "cannot use --filter '%s' for %s: %s", filter,
				   event, cause.text);
	expression_free(compiled);
	perf_specs_free(&specs);
	return result;
}

int prepare_breakpoint(struct analyser_run *run, const struct arguments *arguments,
		       struct error *error)
{
	const char *const *given = arguments->last;
	SCOPED struct buffer words = { 0 };

	if (!arguments->operands.count)
		return error_set(
			error, EINVAL,
			"give an address to watch, as ADDRESS[/BYTES][:r|w|rw|x] (weft takes no "
			"symbol, since the address is needed before the program is loaded; nm "
			"and /proc/kallsyms list them)");
	buffer_printf(&words, "-c 1%s%s", given[PERF_EXCLUDE_USER] ? " --exclude-user" : "",
		      given[PERF_EXCLUDE_KERNEL] ? " --exclude-kernel" : "");
	ARRAY_EACH(operand, arguments->operands) {
		SCOPED char *event = event_for(*operand);

		if (check_breakpoint(event, given[PROFILER_FILTER], error) < 0)
			return -EINVAL;
		buffer_printf(&words, " -e %s", event);
	}

	struct selector *selector = add_sampler(run, arguments, &words, error);

	if (given[PROFILER_FILTER])
		selector_restrict(selector, given[PROFILER_FILTER]);
	return 0;
}
