/* Shows the samples of each CPU's timer whose period, with its events, meets a condition. */
#include "view/analysers/timer.h"

#include "view/analysers/analysis.h"

struct occurrence {
	uint64_t time_ns;
	size_t selector;
};

struct timed_cpu {
	/* A sample can reach weft later than the events that follow it. */
	ARRAY(struct occurrence) uncounted;
	uint64_t periods, shown, longest_ns;
};

struct timer {
	ARRAY(struct timed_cpu) cpus;
	uint64_t trusted_ns; /* a loss reaches up to here */
	bool has_titles;
};

int timer_condition_compile(struct timer_condition *condition,
			    const struct selector_list *selectors, const char *text,
			    struct error *error)
{
	struct schema *schema = &condition->schema;
	struct error cause;

	*schema = (struct schema){ .name = "the timer" };
	if (selectors->items.count > EVENT_FIELD_LIMIT)
		return error_set(error, EINVAL, "cannot count more than %d events",
				 EVENT_FIELD_LIMIT - 1);
	ARRAY_EACH(selector, selectors->items) {
		const char *name = selector->kind == SELECT_PROFILE ? "period"
				   : selector->alias		    ? selector->alias
								    : selector_name(selector);

		schema->fields[schema->field_count++] =
			(struct field){ string_format("%.*s", (int)strcspn(name, "@"), name),
					FIELD_SIGNED, "" };
	}
	if (expression_compile((struct typed_text){ (char *)text, 1 }, schema,
			       &condition->expression, &cause) < 0)
		return error_set(error, EINVAL, "cannot use '%.200s': %s", text, cause.text);
	return expression_is_text(condition->expression)
		       ? error_set(error, EINVAL,
				   "cannot use '%.200s': it is a string, and not a condition", text)
		       : 0;
}

void timer_condition_free(struct timer_condition *condition)
{
	for (uint32_t i = 0; i < condition->schema.field_count; i++)
		free((char *)condition->schema.fields[i].name);
	expression_free(condition->expression);
}

static void put_sample(struct analysis *analysis, const struct event *counted)
{
	struct timer *state = analysis->state;
	const uint32_t last = counted->schema->field_count - 1;
	struct cell_of_row
		cells[EVENT_FIELD_LIMIT + 4] = { { "cpu", "cpu", CELL_NUMBER, counted->cpu },
						 { "time(us)", "time_ns", CELL_MICROSECONDS,
						   (int64_t)counted->time_ns },
						 { "period(us)", "period_ns", CELL_MICROSECONDS,
						   (int64_t)counted->values[last].number } },
					  *end = cells + 3;

	for (uint32_t i = 0; i < last; i++)
		*end++ = analysis_count_cell(counted->schema->fields[i].name,
					     counted->schema->fields[i].name,
					     counted->values[i].number);
	*end++ = analysis_count_cell("tid", "tid", counted->tid);
	*end++ = (struct cell_of_row){ "comm", "comm", CELL_TEXT, 0,
				       analysis_task_name(analysis, counted->tid) };
	analysis->number_width = 14;
	analysis_begin_row(analysis, "sample", cells, (size_t)(end - cells), !state->has_titles);
	analysis->number_width = 0;
	analysis_put_stack(analysis, counted->stack);
	analysis_end_row(analysis);
	state->has_titles = true;
}

static void take_sample(struct analysis *analysis, struct timed_cpu *cpu,
			const struct event *sample)
{
	const struct timer_condition *condition = analysis->options->condition;
	const uint64_t period_ns = sample->values[SAMPLE_WEIGHT_NS].number,
		       start_ns = sample->time_ns - period_ns;
	const uint32_t last = condition->schema.field_count - 1;
	struct event counted = { .schema = &condition->schema,
				 .time_ns = sample->time_ns,
				 .tid = sample->tid,
				 .cpu = sample->cpu,
				 .stack = sample->stack };
	size_t taken = 0;

	ARRAY_EACH(occurrence, cpu->uncounted) {
		if (occurrence->time_ns > sample->time_ns)
			break;
		counted.values[occurrence->selector].number += occurrence->time_ns > start_ns;
		taken++;
	}
	ARRAY_REMOVE(cpu->uncounted, 0, taken);
	if (!period_ns || (last && start_ns < ((struct timer *)analysis->state)->trusted_ns) ||
	    !analysis_wants_task(analysis, sample->tid))
		return;
	counted.values[last].number = period_ns;
	cpu->periods++;
	cpu->longest_ns = MAX(cpu->longest_ns, period_ns);
	if (!expression_run(condition->expression, &counted, feed_world(analysis->feed)).number)
		return;
	cpu->shown++;
	put_sample(analysis, &counted);
}

static void take(struct analysis *analysis, const struct hit *hit)
{
	struct timer *state = analysis->state;
	const struct selector *selector = hit->selected->selector;
	const int32_t number = hit->event->cpu;

	if (number < 0 || number >= CPU_LIMIT ||
	    (analysis->stopped_ns && hit->time_ns > analysis->stopped_ns))
		return;
	state->cpus.count = MAX(state->cpus.count, (size_t)number + 1);

	struct timed_cpu *cpu = &ARRAY_RESERVE(state->cpus, state->cpus.count)[number];

	if (selector->kind == SELECT_PROFILE)
		take_sample(analysis, cpu, hit->event);
	else if (analysis_has_room(analysis, cpu->uncounted.count, "a period's events"))
		ARRAY_PUSH(
			cpu->uncounted,
			(struct occurrence){
				hit->time_ns,
				(size_t)(selector - analysis->options->selectors->items.items) });
}

static void lose(struct analysis *analysis, const struct event *loss)
{
	struct timer *state = analysis->state;

	state->trusted_ns = MAX(state->trusted_ns, analysis_end_of_loss(loss));
}

static void print(struct analysis *analysis, bool is_last)
{
	struct timer *state = analysis->state;
	bool is_first = true;

	(void)is_last;
	ARRAY_EACH(cpu, state->cpus) {
		const struct cell_of_row cells[] = {
			{ "cpu", "cpu", CELL_NUMBER, cpu - state->cpus.items },
			analysis_count_cell("periods", "periods", cpu->periods),
			analysis_count_cell("shown", "shown", cpu->shown),
			{ "longest(us)", "max_ns", CELL_MICROSECONDS, (int64_t)cpu->longest_ns }
		};

		if (!cpu->periods)
			continue;
		analysis_begin_row(analysis, "timer", cells, COUNT_OF(cells), is_first);
		analysis_end_row(analysis);
		cpu->periods = cpu->shown = cpu->longest_ns = 0;
		is_first = state->has_titles = false;
	}
}

static void destroy(struct analysis *analysis)
{
	struct timer *state = analysis->state;

	ARRAY_EACH(cpu, state->cpus)
		free(cpu->uncounted.items);
	free(state->cpus.items);
}

const struct analyser timer_analyser = { .state_bytes = sizeof(struct timer),
					 .take = take,
					 .print = print,
					 .lose = lose,
					 .destroy = destroy };
