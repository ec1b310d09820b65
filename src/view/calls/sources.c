/* The end of a report: a summary of each source that the table of functions does not cover. */
#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

#include "base/duration.h"
#include "base/text.h"
#include "event/stack.h"
#include "query/event_walk.h"
#include "view/views.h"

struct series {
	char *source, *owner, *name, *unit;
	bool is_level, is_total, is_sample, is_mean;
	uint64_t count, first_ns, last_ns;
	double sum, area, most, last;
	double requests, weighted; /* of a latency: how many there were, and their sum */
};

struct branch {
	struct stack_frame from, to;
	uint64_t count, mispredicted;
};

struct summary {
	struct reading *reading;
	struct map series_by_key, branches_by_key;
	ARRAY(struct series *) series;
	ARRAY(struct branch *) branches;
	uint64_t counts[EVENT_CLASS_LIMIT], exits, blocked_ns, runnable_ns;
	double requests; /* by the latest point of iops, which comes before those of its latencies
			  */
};

static bool is_of_process(const struct event *event)
{
	return value_is(event->values[COUNTER_SCOPE], "process");
}

static struct series *new_series(const struct catalog *catalog, const struct task *task,
				 const struct event *event)
{
	const char *name = event->schema->name, *own_name = schema_own_name(event->schema);
	const struct value source = { own_name > name ? (size_t)(own_name - name) - 1 : 0, name },
			   kind = event->values[COUNTER_KIND];
	char *group = value_escaped(event->values[COUNTER_GROUP]),
	     *task_name = text_escaped(task->name);
	char *own = !task_is_machine(task->tid)
			    ? string_format("%s/%" PRIu32 "%s%s", task_name,
					    is_of_process(event) ? task->pid : task->tid,
					    group[0] ? " " : "", group)
			    : string_copy(group),
	     *owner = labels_with_host(catalog, own, task->tid);
	const struct series series = { value_escaped(source),
				       owner,
				       text_escaped(own_name),
				       value_escaped(event->values[COUNTER_UNIT]),
				       .is_level = value_is(kind, "level"),
				       .is_total = value_is(kind, "total"),
				       .is_sample = value_is(kind, "sample"),
				       .is_mean = event->schema->traits & TRAIT_MEAN,
				       .first_ns = event->time_ns,
				       .last_ns = event->time_ns };

	free(own);
	free(group);
	free(task_name);
	return memory_copy(&series, sizeof(series));
}

static void add_counter(struct summary *summary, const struct task *task, const struct event *event)
{
	const struct value *values = event->values;
	const uint64_t ids[] = { event->schema->id, is_of_process(event) ? task->pid : task->tid,
				 values[COUNTER_INSTANCE].number };
	const uint64_t key =
		XXH3_64bits_withSeed(values[COUNTER_GROUP].text, values[COUNTER_GROUP].number,
				     XXH3_64bits(ids, sizeof(ids)));
	const double value = (double)(int64_t)values[COUNTER_VALUE].number / 1000;
	struct series *series = map_get(&summary->series_by_key, key);

	if (!series) {
		map_put(&summary->series_by_key, key,
			series = new_series(summary->reading->labels.catalog, task, event));
		ARRAY_PUSH(summary->series, series);
	}

	const double area = value * (double)(event->time_ns - MIN(series->last_ns, event->time_ns));

	if (strcmp(series->unit, "ops/s") == 0)
		summary->requests = area / (double)NS_PER_S;
	series->requests += summary->requests;
	series->weighted += value * summary->requests;
	series->count++;
	series->sum += value;
	series->area += area;
	series->most = series->count == 1 ? value : MAX(series->most, value);
	series->last = value;
	series->last_ns = event->time_ns;
}

static void add_branches(struct summary *summary, const struct event *event)
{
	const struct catalog *catalog = summary->reading->labels.catalog;
	struct cursor stack = stack_of(event);
	struct stack_frame from, to;

	for (unsigned i = 0;
	     stack_next_frame(&stack, catalog, &from) && stack_next_frame(&stack, catalog, &to);
	     i++) {
		const uint64_t ends[] = { from.function, from.offset, to.function, to.offset },
			       key = XXH3_64bits(ends, sizeof(ends));
		struct branch *branch = map_get(&summary->branches_by_key, key);

		if (!branch) {
			map_put(&summary->branches_by_key, key,
				branch =
					memory_copy(&(struct branch){ from, to }, sizeof(*branch)));
			ARRAY_PUSH(summary->branches, branch);
		}
		branch->count++;
		branch->mispredicted += event->values[0].number >> i % 64 & 1;
	}
}

static void visit(void *context, const struct task *task, const struct event *event)
{
	struct summary *summary = context;

	summary->counts[event->schema->class % EVENT_CLASS_LIMIT] += !event_is_wait_for_weft(event);
	summary->exits += (event->schema->traits & TRAIT_TASK_EXIT) != 0;
	if (event_is(event, &schema_counter)) {
		add_counter(summary, task, event);
	} else if (event_is(event, &schema_branches)) {
		add_branches(summary, event);
	} else if (event_is(event, &schema_schedule) && !event_is_wait_for_weft(event)) {
		const uint64_t woken_ns = event->values[SCHED_WOKEN_NS].number;
		const uint64_t blocked_ns =
			event->values[SCHED_STATE].number == SCHED_STATE_RUNNABLE ? 0
			: woken_ns ? MIN(woken_ns, event->duration_ns)
				   : event->duration_ns;

		summary->blocked_ns += blocked_ns;
		summary->runnable_ns += event->duration_ns - blocked_ns;
	}
}

static int by_names(const void *left, const void *right)
{
	const struct series *a = *(struct series *const *)left, *b = *(struct series *const *)right;
	const int order = strcmp(a->source, b->source) ? strcmp(a->source, b->source)
						       : strverscmp(a->owner, b->owner);

	return order ? order : strverscmp(a->name, b->name);
}

/* A level is of the interval before it. Percentiles have no mean. */
static double mean_of(const struct series *series)
{
	if (series->is_total)
		return NAN;
	if (strcmp(series->unit, "us") == 0)
		return series->is_mean && series->requests > 0 ? series->weighted / series->requests
							       : NAN;
	return series->is_level && series->last_ns > series->first_ns
		       ? series->area / (double)(series->last_ns - series->first_ns)
		       : series->sum / (double)series->count;
}

static double total_of(const struct series *series)
{
	if (series->is_level && text_ends_with(series->unit, "/s"))
		return series->area / (double)NS_PER_S;
	if (series->is_level || series->is_sample)
		return NAN;
	return series->is_total ? series->last : series->sum;
}

static void put_figure(struct buffer *out, double figure, int decimals)
{
	if (isnan(figure))
		buffer_printf(out, "  %14s", "");
	else
		buffer_printf(out, "  %14.*f", decimals, figure);
}

static void put_series(struct buffer *out, const struct series *series)
{
	put_figure(out, mean_of(series), 2);
	put_figure(out, series->is_total ? NAN : series->most, 2);
	put_figure(out, total_of(series), 0);
	buffer_printf(out, "  %-8s  %s: %s\n", series->unit, series->owner, series->name);
}

static void put_counters(const struct summary *summary, const char *source)
{
	struct buffer *out = &summary->reading->output->text;
	bool has_titles = false;

	buffer_printf(out, "\n# %s\n", source);
	ARRAY_EACH(series, summary->series) {
		if (strcmp((*series)->source, source) != 0 ||
		    ((*series)->most == 0 && (*series)->sum == 0))
			continue;
		if (!has_titles)
			buffer_printf(out, "  %14s  %14s  %14s  %-8s  Counter\n", "Mean", "Max",
				      "Total", "Unit");
		has_titles = true;
		put_series(out, *series);
		output_step(summary->reading->output);
	}
	buffer_put_text(out, has_titles ? "" : "  nothing was counted\n");
}

static void put_source(const struct summary *summary, const char *source)
{
	const struct catalog *catalog = summary->reading->labels.catalog;
	struct buffer *out = &summary->reading->output->text;
	size_t processes = 0, threads = 0;

	ARRAY_EACH(task, catalog->tasks) {
		threads += !task_is_machine((*task)->tid);
		processes += !task_is_machine((*task)->tid) && (*task)->tid == (*task)->pid;
	}
	if (strcmp(source, "thread_tracker") == 0)
		buffer_printf(out, "\n# %s\n  processes: %zu, threads: %zu, ended: %" PRIu64 "\n",
			      source, processes, threads, summary->exits);
	else if (strcmp(source, "profiler") == 0)
		buffer_printf(out, "\n# %s\n  %" PRIu64 " samples\n", source,
			      summary->counts[EVENT_SAMPLE]);
	else if (strcmp(source, "schedtrace") == 0)
		buffer_printf(out,
			      "\n# %s\n  %" PRIu64 " waits: %.3f s blocked, and %.3f s runnable\n",
			      source, summary->counts[EVENT_SCHED],
			      (double)summary->blocked_ns / (double)NS_PER_S,
			      (double)summary->runnable_ns / (double)NS_PER_S);
	else
		put_counters(summary, source);
	if (strcmp(source, "block_io") == 0 && summary->counts[EVENT_DISK])
		buffer_printf(out, "  %" PRIu64 " requests on the timeline\n",
			      summary->counts[EVENT_DISK]);
}

static int by_count(const void *left, const void *right)
{
	const struct branch *a = *(struct branch *const *)left, *b = *(struct branch *const *)right;

	return a->count != b->count		      ? COMPARE(b->count, a->count)
	       : a->from.function != b->from.function ? COMPARE(a->from.function, b->from.function)
						      : COMPARE(a->from.offset, b->from.offset);
}

static void put_branches(struct summary *summary)
{
	struct reading *reading = summary->reading;

	ARRAY_SORT(summary->branches, by_count);
	if (summary->branches.count)
		buffer_printf(&reading->output->text, "\n# branches\n  %10s  %12s  From -> To\n",
			      "Count", "Mispredicted");
	ARRAY_EACH(item, summary->branches) {
		const struct branch *branch = *item;

		buffer_printf(&reading->output->text,
			      "  %10" PRIu64 "  %12" PRIu64 "  %s+0x%" PRIx64 " -> %s+0x%" PRIx64
			      "\n",
			      branch->count, branch->mispredicted,
			      labels_function(&reading->labels, branch->from.function)->text,
			      branch->from.offset,
			      labels_function(&reading->labels, branch->to.function)->text,
			      branch->to.offset);
		output_step(reading->output);
	}
}

static void free_series(void *pointer)
{
	struct series *series = pointer;

	free(series->source);
	free(series->owner);
	free(series->name);
	free(series->unit);
	free(series);
}

void view_sources(struct reading *reading, const void *options)
{
	const char *modules = catalog_property(reading->labels.catalog, "collect.modules");
	struct summary summary = { reading };
	char *list = text_escaped(modules ? modules : ""), *rest = list;

	(void)options;
	event_walk(reading,
		   modules ? EVENT_CLASSES_HIDEABLE & ~(1U << EVENT_SYSCALL)
			   : 1U << EVENT_COUNTER | 1U << EVENT_BRANCHES,
		   visit, &summary);
	ARRAY_SORT(summary.series, by_names);
	for (const char *source; (source = strsep(&rest, ",")) && source[0];)
		put_source(&summary, source);
	ARRAY_EACH(series, summary.series)
		if (!(modules && strstr(modules, (*series)->source)) &&
		    (series == summary.series.items ||
		     strcmp(series[-1]->source, (*series)->source) != 0))
			put_counters(&summary, (*series)->source);
	put_branches(&summary);
	map_free(&summary.series_by_key, free_series);
	map_free(&summary.branches_by_key, free);
	free(summary.series.items);
	free(summary.branches.items);
	free(list);
}
