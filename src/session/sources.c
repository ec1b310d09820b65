#include "session/sources.h"

#include <inttypes.h>

#include "event/clock.h"
#include "kernel/tracefs_journal.h"
#include "session/signals.h"
#include "source/calls/calls.h"
#include "source/calls/read/trigger_readings.h"
#include "source/languages/languages.h"
#include "source/tasks/options.h"

static int set_filters(struct sources *sources, struct error *error)
{
	struct source_context *context = &sources->context;
	const struct tasks_options *tasks = context->options->tasks;
	const struct choice *filters = context->options->filters;

	sources->trace_gate.room = UINT64_MAX;
	if (tasks && !context->holds_programs) {
		sources->trace_gate = (struct trace_gate){
			.choice = tasks->choice,
			.targets = context->targets,
			.catalog = pipeline_catalog(context->sink.pipeline),
			.follows_kernel = true,
			.keeps_hidden = tasks->tallies,
			.is_off = tasks->choice->switch_on.pattern,
			.room = tasks->max_events ? tasks->max_events : UINT64_MAX,
		};
		context->sink.trace_gate = &sources->trace_gate;
	}
	if (!filters)
		return 0;
	context->sink.hidden_classes = filters->steps.hidden_classes;
	context->sink.hides_preemption = filters->steps.hide_preemption;
	for (int number = 1; number < NSIG; number++)
		if (filters->signal_rules[number] &&
		    !(context->options->calls && context->options->calls->handles_signals))
			signals_add_trigger(number);
	tracefs_journal_repair();
	return trigger_readings_check(filters->filters.readings, error);
}

int sources_open(struct sources *sources, struct error *error)
{
	struct source_context *context = &sources->context;
	struct choice *filters = context->options->filters;
	int result = set_filters(sources, error);

	for (const struct source_type *const *type = source_types; result == 0 && *type; type++) {
		void *state = NULL;

		result = (*type)->open(context, &state, error);
		if (state)
			ARRAY_PUSH(sources->open, (struct open_source){ **type, state });
		if (filters && (context->has_tasks || context->has_kernel_calls)) {
			filters->has_events = true;
			context->sink.gate.rules =
				step_rules_need_filter(&filters->steps) ? &filters->steps : NULL;
		}
	}
	return result;
}

int sources_enter(struct sources *sources, const struct source_process *process,
		  struct error *error)
{
	int result = 0;

	for (size_t i = sources->open.count; result == 0 && i-- > 0;)
		if (sources->open.items[i].type.enter)
			result = sources->open.items[i].type.enter(sources->open.items[i].state,
								   process, error);
	ARRAY_EACH(source, sources->open)
		if (source->type.let_go)
			source->type.let_go(source->state);
	return result;
}

int sources_begin(struct sources *sources, struct error *error)
{
	const struct choice *filters = sources->context.options->filters;
	int result = 0;

	if (filters && filters->steps.switches)
		filters->steps.switches->began_ns = clock_now_ns();
	ARRAY_EACH(source, sources->open)
		if (result == 0 && source->type.begin)
			result = source->type.begin(source->state, error);
	return result;
}

static void take_signals(const struct source_context *context, uint64_t now_ns)
{
	const struct choice *filters = context->options->filters;
	/* SIGUSR2 is otherwise the flight recorder's. */
	const uint64_t wanted = ~((uint64_t)!filters->signal_rules[SIGUSR2] << (SIGUSR2 - 1));

	for (uint64_t signals = signals_take_triggers(wanted); signals; signals &= signals - 1) {
		if (context->sink.catch_up)
			context->sink.catch_up(context->sink.context, now_ns);
		trace_switches_add(filters->steps.switches,
				   filters->signal_rules[__builtin_ctzll(signals) + 1],
				   clock_now_ns());
	}
}

uint64_t sources_drain(struct sources *sources, uint64_t now_ns)
{
	struct source_context *context = &sources->context;
	const struct choice *filters = context->options->filters;
	uint64_t due_ns = UINT64_MAX;

	if (filters)
		take_signals(context, now_ns);
	context->settled_ns = now_ns;
	for (size_t i = sources->open.count; i-- > 0;) {
		const struct open_source *source = &sources->open.items[i];
		const uint64_t own_ns =
			source->type.drain ? source->type.drain(source->state, now_ns) : due_ns;

		due_ns = MIN(due_ns, own_ns);
	}
	if (context->settled_ns && context->sink.gate.rules)
		event_gate_forget(&context->sink.gate, context->settled_ns);
	if (context->settled_ns && filters && filters->steps.switches)
		trace_switches_forget(filters->steps.switches, context->settled_ns);
	return due_ns;
}

void sources_flush(struct sources *sources)
{
	ARRAY_EACH(source, sources->open)
		if (source->type.flush)
			source->type.flush(source->state);
	pipeline_flush(sources->context.sink.pipeline);
}

void sources_wait(struct sources *sources, struct futex_watch extra, uint64_t timeout_ns)
{
	sources->watches.list.count = 0;
	ARRAY_PUSH(sources->watches.list, extra);
	ARRAY_EACH(source, sources->open)
		if (source->type.watch)
			source->type.watch(source->state, &sources->watches);
	futex_wait_any(sources->watches.list.items, sources->watches.list.count, timeout_ns);
}

bool sources_are_needed(const struct sources *sources)
{
	ARRAY_EACH(source, sources->open)
		if (source->type.is_needed && source->type.is_needed(source->state))
			return true;
	return false;
}

bool sources_are_following(const struct sources *sources)
{
	ARRAY_EACH(source, sources->open)
		if (source->type.is_following && source->type.is_following(source->state))
			return true;
	return false;
}

bool sources_are_finished(const struct sources *sources)
{
	const struct choice *filters = sources->context.options->filters;

	return !sources->trace_gate.room ||
	       (filters && filters->steps.switches && filters->steps.switches->finished_ns);
}

const char *sources_give_way(struct sources *sources)
{
	const char *lost = NULL;

	ARRAY_EACH(source, sources->open)
		if (!lost && source->type.give_way)
			lost = source->type.give_way(source->state);
	return lost;
}

void sources_halt(struct sources *sources)
{
	for (size_t i = sources->open.count; i-- > 0;)
		if (sources->open.items[i].type.halt)
			sources->open.items[i].type.halt(sources->open.items[i].state);
}

void sources_note_time_off(struct sources *sources, uint64_t until_ns)
{
	const struct choice *filters = sources->context.options->filters;
	const uint64_t off_ns = filters && filters->steps.switches
					? trace_switches_off_ns(filters->steps.switches, until_ns)
					: 0;

	if (off_ns)
		pipeline_property(sources->context.sink.pipeline, "calls.off_ns", "%" PRIu64,
				  off_ns);
}

/* What has stopped stays on the list, with only its `close` left. */
void sources_stop(struct sources *sources, bool stops_slowly, enum source_ending ending)
{
	ARRAY_EACH(source, sources->open) {
		if (source->type.stops_slowly != stops_slowly)
			continue;
		if (source->type.stop)
			source->type.stop(source->state, ending);
		source->type = (struct source_type){ .close = source->type.close };
	}
}

void sources_close(struct sources *sources)
{
	ARRAY_EACH(source, sources->open)
		if (source->type.close)
			source->type.close(source->state);
	languages_destroy(sources->context.languages);
	goroutine_tracks_free(&sources->context.goroutines);
	event_gate_free(&sources->context.sink.gate);
	trace_gate_free(&sources->trace_gate);
	free(sources->open.items);
	free(sources->watches.list.items);
	*sources = (struct sources){ 0 };
}
