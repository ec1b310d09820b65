/* `weft top`, `kmemleak`, `num-dist` and `multi-trace`, and the profilers that are built on them.
 */
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/text.h"
#include "cli/commands/selected_run.h"
#include "cli/options/session_plan.h"
#include "cli/profilers/preset.h"
#include "event/clock.h"
#include "session/launch.h"
#include "source/heap/heap.h"

enum {
	RING_BYTES = 64 << 20
};

static const enum option_id export_options[LEAK_EXPORT_COUNT] = { [LEAKS_FOLDED] =
									  ANALYSE_FLAME_GRAPH,
								  [LEAKS_SVG] = ANALYSE_SVG,
								  [LEAKS_PPROF] = ANALYSE_PPROF };

static int parse_amount(const struct arguments *arguments, enum option_id id, int64_t *amount,
			bool *is_given, struct error *error)
{
	struct error cause;

	*is_given |= arguments->last[id] != NULL;
	if (arguments->last[id] && expression_constant(arguments->last[id], amount, &cause) < 0)
		return error_set(error, EINVAL, "cannot use --%s '%s': %s", option_table[id].name,
				 arguments->last[id], cause.text);
	return 0;
}

static int parse_detail(struct detail_options *detail, const char *text, struct error *error)
{
	static const char *const relations[] = { "samecpu", "samepid", "sametid", "samekey" };

	detail->is_on = text;
	for (size_t length; text && *(text += strspn(text, ", ")); text += length) {
		const size_t skipped = text_starts_with(text, "hide<")
					       ? strlen("hide<")
					       : *text == '-' || *text == '+';
		uint64_t *ns = *text == '-'   ? &detail->before_ns
			       : *text == '+' ? &detail->after_ns
					      : &detail->hidden_gap_ns;
		size_t i = 0;

		length = strcspn(text, ", ");
		while (i < COUNT_OF(relations) &&
		       (length != strlen(relations[i]) || strncmp(text, relations[i], length) != 0))
			i++;
		if (i < COUNT_OF(relations))
			detail->relations |= 1U << i;
		else if (length == 1 && (*text == '1' || *text == '2'))
			detail->only_end = (unsigned)(*text - '0');
		else if (!skipped || !duration_parse(text + skipped, length - skipped, 1, ns))
			return error_set(error, EINVAL,
					 "cannot use '%.*s' in --detail: it takes -TIME, +TIME, "
					 "samecpu, samepid, sametid, samekey, 1, 2 and hide<TIME",
					 (int)length, text);
	}
	return 0;
}

static int parse_options(struct analysis_options *made, const struct arguments *arguments,
			 struct error *error)
{
	static const char *const pairings[] = { "delay", "pair",       "kmemprof", "syscalls",
						"call",	 "call-delay", NULL };
	const char *const *given = arguments->last;
	size_t pairing = made->pairing;

	made->key = given[ANALYSE_KEY];
	made->is_json = given[TRACE_JSON];
	made->per_instance = given[ANALYSE_PER_INSTANCE];
	made->only_comm = given[ANALYSE_ONLY_COMM];
	made->cycles = given[ANALYSE_CYCLE];
	made->hides_quiet = given[ANALYSE_ONLY_THAN];
	made->max_events = UINT64_MAX;
	made->hides_user_frames = given[ANALYSE_NO_USER_FRAMES];
	made->hides_kernel_frames = given[ANALYSE_NO_KERNEL_FRAMES];
	if (arguments_duration(arguments, ANALYSE_INTERVAL, NS_PER_MS, &made->interval_ns, error) <
		    0 ||
	    arguments_number(arguments, ANALYSE_COUNT, 1, UINT64_MAX, &made->max_events, error) <
		    0 ||
	    arguments_choice(arguments, ANALYSE_PAIRING, pairings, &pairing, error) < 0 ||
	    parse_amount(arguments, ANALYSE_THAN, &made->than, &made->has_than, error) < 0 ||
	    parse_amount(arguments, ANALYSE_ONLY_THAN, &made->than, &made->has_than, error) < 0 ||
	    parse_amount(arguments, ANALYSE_LOWER, &made->lower, &made->has_lower, error) < 0 ||
	    parse_detail(&made->detail, given[ANALYSE_DETAIL], error) < 0)
		return -EINVAL;
	made->pairing = (enum pairing)pairing;
	return made->detail.is_on && !made->has_than && !made->has_lower
		       ? error_set(error, EINVAL, "--detail needs --than, --only-than or --lower")
		       : 0;
}

/* All of one of these options are one stage. */
static int add_stage(struct selector_list *list, const struct arguments *arguments,
		     enum option_id id, const char *typed, struct error *error)
{
	const uint32_t stage = list->stages;
	int result =
		arguments->last[id]
			? 0
			: error_set(error, EINVAL,
				    "give the events, with %s (`weft list` shows them)", typed);

	ARRAY_EACH(given, arguments->given) {
		list->stages = given->id == id ? stage : list->stages;
		if (result == 0 && given->id == id)
			result = selector_list_add(list, typed, given->value, error);
	}
	return result;
}

static int add_stages(struct analyser_run *run, const struct arguments *arguments,
		      struct error *error)
{
	struct selector_list *list = &run->plan.selectors;
	const enum pairing pairing = run->options.pairing;
	int result = 0;

	ARRAY_EACH(given, arguments->given)
		if (result == 0 && given->id == ANALYSE_EVENT)
			result = selector_list_add(list, "-e", given->value, error);
	if (result == 0 && !list->stages && pairing == PAIRING_SYSCALLS)
		result = selector_list_add(list, "-e", "syscall:*", error);
	/* A stage that has only context is no stage. */
	for (uint32_t stage = list->stages; stage-- > 0;) {
		bool is_traced = false;

		ARRAY_EACH(selector, list->items)
			is_traced |= selector->stage == stage && !selector->is_untraced;
		ARRAY_EACH(selector, list->items)
			selector->stage -=
				!is_traced && selector->stage && selector->stage >= stage;
		list->stages -= !is_traced;
	}
	if (result == 0 && !list->stages && run->preset->prepare)
		return 0;
	if (result == 0 &&
	    list->stages < (run->options.cycles || pairing >= PAIRING_SYSCALLS ? 1 : 2))
		return error_set(
			error, EINVAL,
			"give two stages or more, each with its own -e; or one, with --cycle");
	return result;
}

/* Every allocation has its whole stack, so -g and --call-graph add nothing. */
static int follow_heap(struct analyser_run *run, const struct arguments *arguments,
		       struct error *error)
{
	static const enum option_id of_events[] = { OPTION_DATA,	 ANALYSE_COUNT,
						    TRACE_RING,		 OPTION_STRSIZE,
						    OPTION_CLOCK_OFFSET, ANALYSE_NO_USER_FRAMES,
						    OPTION_COUNT };
	const struct pid_list *processes = &run->plan.targets.processes;

	if (arguments_refuse(arguments, of_events,
			     "unless you give the events, with --alloc and --free", error) < 0)
		return -EINVAL;
	run->options.heap = heap_create(
		&(struct heap_options){ .pid = processes->pids.count ? processes->pids.items[0] : 0,
					.keeps_threads_apart = run->options.per_instance });
	return 0;
}

static int parse_selectors(struct analyser_run *run, const struct arguments *arguments,
			   struct error *error)
{
	const struct preset *preset = run->preset;
	const struct analyser *analyser = preset->analyser;
	struct selector_list *list = &run->plan.selectors;
	const bool is_of_memory =
		analyser == &kmemleak_analyser || run->options.pairing == PAIRING_KMEMPROF;
	int result = analyser == &multi_trace_analyser ? add_stages(run, arguments, error)
		     : analyser == &kmemleak_analyser
			     ? add_stage(list, arguments, ANALYSE_ALLOC, "--alloc", error)
		     : preset->prepare && !arguments->last[ANALYSE_EVENT]
			     ? 0
			     : add_stage(list, arguments, ANALYSE_EVENT, "-e", error);

	run->takes_stacks = arguments->last[TRACE_FRAME_POINTERS] ||
			    arguments->last[TRACE_CALL_GRAPH] ||
			    arguments->last[ANALYSE_FLAME_GRAPH] || arguments->last[ANALYSE_SVG] ||
			    arguments->last[ANALYSE_PPROF];
	if (result == 0 && preset->prepare)
		result = preset->prepare(run, arguments, error);

	if (result == 0 && analyser == &kmemleak_analyser)
		result = add_stage(list, arguments, ANALYSE_FREE, "--free", error);
	ARRAY_EACH(selector, list->items) {
		if (run->takes_stacks && !preset->places_stacks && !selector->max_stack &&
		    !(is_of_memory && selector->stage))
			selector->max_stack = TASKS_FRAME_LIMIT;
		if (run->options.key && !selector->of[ATTRIBUTE_KEY].text)
			selector_note_values(selector, run->options.key);
	}
	return result;
}

static int parse_targets(struct analyser_run *run, const struct arguments *arguments,
			 struct error *error)
{
	static const enum option_id of_live[] = { OPTION_STRSIZE, OPTION_TREE, OPTION_CGROUP,
						  OPTION_DURATION, OPTION_COUNT };
	struct trace_plan *plan = &run->plan;

	plan->input = arguments->last[OPTION_DATA];
	if (plan->input && *arguments->rest)
		return error_set(
			error, EINVAL,
			"cannot both read %s and run %s (to record events, use `weft record -E`)",
			plan->input, *arguments->rest);
	if (plan->input && arguments_refuse(arguments, of_live, "when reading a file", error) < 0)
		return -EINVAL;

	if (session_plan_parse(&plan->session, arguments, error) < 0)
		return -EINVAL;

	const int result = trace_targets_parse(&plan->targets, arguments, !plan->input, error);

	run->options.is_by_cpu =
		plan->targets.is_machine || (plan->targets.has_cpus && plan->input);
	/* A perf.data does not say so itself. */
	run->options.sees_machine = run->preset->reach && arguments->last[TRACE_ALL];
	return result < 0 ? result
			  : wide_targets_open(&run->wide, run->preset->reach, plan, &run->options,
					      error);
}

static int parse_sources(struct analyser_run *run, const struct arguments *arguments,
			 struct error *error)
{
	struct trace_plan *plan = &run->plan;
	struct tasks_options *tasks = &plan->tasks;

	*tasks = (struct tasks_options){ .skips_syscalls = true,
					 .skips_scheduling = true,
					 .tracepoints = &plan->tracepoints,
					 .choice = &plan->choice,
					 .targets = &plan->targets,
					 .ring_bytes = RING_BYTES,
					 .data_bytes = trace_plan_default_data_bytes(plan) };

	int result = trace_plan_parse_strsize(arguments, &tasks->data_bytes, error);

	if (result == 0)
		result =
			trace_plan_parse_stacks(arguments->last[TRACE_CALL_GRAPH], TASKS_PIECES_END,
						&tasks->stacks, &tasks->stack_bytes, error);
	return result < 0 ? result
			  : trace_plan_parse_ring(arguments, TRACE_RING, &tasks->ring_bytes, error);
}

static void begin(void *context, const struct catalog *catalog)
{
	struct analyser_run *run = context;
	const struct trace_targets *targets = &run->plan.targets;

	run->options.sees_machine |= catalog_property(catalog, "is_machine") != NULL;
	wide_targets_check_file(run->preset->reach, &run->options, catalog);
	run->options.is_by_cpu |= run->options.sees_machine && !run->options.subjects &&
				  !targets->processes.pids.count && !targets->threads.pids.count;
}

static bool is_over(void *context)
{
	return wide_targets_have_ended(&((struct analyser_run *)context)->wide);
}

static void advance(void *context, uint64_t now_ns, bool is_last)
{
	struct analyser_run *run = context;
	struct heap *heap = run->options.heap;

	/* The feed's time stands still while the rings are busy, since no event passes through it.
	 */
	if (heap) {
		(is_last ? heap_finish : heap_settle)(heap);
		now_ns = clock_now_ns();
		analysis_note_news(&run->analysis, now_ns);
	}
	/* A recording's end is some time after its tracepoints were switched off. */
	if (run->options.reads_file && run->options.sees_machine)
		now_ns = run->analysis.now_ns;
	(is_last ? analysis_finish : analysis_advance)(&run->analysis, now_ns);
}

static int open_outputs(struct analyser_run *run, const struct arguments *arguments,
			struct error *error)
{
	const char *path = arguments->last[ANALYSE_OUTPUT],
		   *picture = arguments->last[ANALYSE_HEATMAP],
		   *input = run->plan.input ? run->plan.input : "";
	struct winsize size;

	run->output.fd = path && strcmp(path, "-") != 0 ? read_open_output(path, input, error)
							: STDOUT_FILENO;
	run->picture.fd =
		picture && run->output.fd >= 0 ? read_open_output(picture, input, error) : 0;
	run->options.picture = picture ? &run->picture : NULL;
	if (!run->options.is_json && !run->plan.input &&
	    ioctl(run->output.fd, TIOCGWINSZ, &size) == 0)
		run->options.terminal_rows = size.ws_row;

	int result = MIN(0, MIN(run->output.fd, run->picture.fd));

	for (size_t i = 0; result == 0 && i < LEAK_EXPORT_COUNT; i++) {
		if (!arguments->last[export_options[i]])
			continue;
		run->options.exports[i] = &run->exports[i];
		run->exports[i].fd =
			read_open_output(arguments->last[export_options[i]], input, error);
		result = MIN(0, run->exports[i].fd);
	}
	return result;
}

int analyse(struct invocation *invocation, const struct preset *preset)
{
	const struct analyser *analyser = preset->analyser;
	const struct arguments *arguments = &invocation->arguments;
	struct analyser_run run = {
		.preset = preset,
		.options = { &run.plan.selectors, &run.plan.tracepoints.formats, &run.plan.targets,
			     .interval_ns = preset->interval_ns, .pairing = preset->pairing }
	};
	const bool follows_heap = analyser == &kmemleak_analyser &&
				  !arguments->last[ANALYSE_ALLOC] && !arguments->last[ANALYSE_FREE];
	struct error *error = &invocation->error;
	int result = parse_options(&run.options, arguments, error);

	if (result == 0)
		result = parse_targets(&run, arguments, error);
	if (result == 0 && !follows_heap)
		result = parse_selectors(&run, arguments, error);
	if (result == 0)
		result = parse_sources(&run, arguments, error);
	if (result == 0 && follows_heap)
		result = follow_heap(&run, arguments, error);
	invocation->is_usage_error = result == -EINVAL;
	if (result == 0)
		result = launch_find_program(run.plan.targets.program, error);
	analysis_init(&run.analysis,
		      run.options.pairing >= PAIRING_CALL ? &nesting_analyser : analyser,
		      &run.options, &run.output);
	if (result == 0 && (result = open_outputs(&run, arguments, error)) == 0)
		result = selected_run(&(struct selected_run){ &run.plan, &run.analysis.selection,
							      run.analysis.feed, &run.output, begin,
							      advance, &run, run.options.heap,
							      is_over, &run.analysis.stopped_ns },
				      invocation);
	result = read_close_output(&run.output, arguments->last[ANALYSE_OUTPUT], result, error);
	result = read_close_output(&run.picture, arguments->last[ANALYSE_HEATMAP], result, error);
	for (size_t i = 0; i < LEAK_EXPORT_COUNT; i++)
		result = read_close_output(&run.exports[i], arguments->last[export_options[i]],
					   result, error);
	analysis_free(&run.analysis);
	heap_destroy(run.options.heap);
	trace_plan_free(&run.plan);
	wide_targets_free(&run.wide);
	timer_condition_free(&run.condition);
	ARRAY_EACH(text, run.texts)
		free(*text);
	free(run.texts.items);
	return result;
}

int command_top(struct invocation *invocation)
{
	return analyse(invocation,
		       &(struct preset){ .analyser = &top_analyser, .interval_ns = NS_PER_S });
}

int command_kmemleak(struct invocation *invocation)
{
	return analyse(invocation, &(struct preset){ .analyser = &kmemleak_analyser });
}

int command_num_dist(struct invocation *invocation)
{
	return analyse(invocation, &(struct preset){ .analyser = &num_dist_analyser });
}

int command_multi_trace(struct invocation *invocation)
{
	return analyse(invocation, &(struct preset){ .analyser = &multi_trace_analyser });
}
