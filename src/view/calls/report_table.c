#include "view/calls/report_table.h"

#include <math.h>

#include "query/async_spans.h"
#include "query/summary/gather.h"
#include "view/calls/report_estimates.h"
#include "view/calls/report_singles.h"

#define FIELD_NAMES                                                                                \
	"total", "total-avg", "total-min", "total-max", "self", "self-avg", "self-min",            \
		"self-max", "call", "size", "total-stdv", "self-stdv", "p50", "p99",               \
		"total-min-ts", "total-max-ts", "self-min-ts", "self-max-ts", "cpu-count",         \
		"cpu-list", "cpu-mask"

const char *const report_field_names[] = { FIELD_NAMES, NULL };
const char *const report_key_names[] = { FIELD_NAMES, "func", NULL };
const char *const report_titles[] = { "Total time",  "Total avg",   "Total min",    "Total max",
				      "Self time",   "Self avg",    "Self min",	    "Self max",
				      "Calls",	     "Size",	    "Total stdv",   "Self stdv",
				      "Total p50",   "Total p99",   "Total min ts", "Total max ts",
				      "Self min ts", "Self max ts", "CPU count",    "CPU list",
				      "CPU mask" };

static struct histogram *totals_of(struct report_row *row)
{
	return row->totals = row->totals ? row->totals : memory_zeroed(1, sizeof(*row->totals));
}

/* The time of summed syscalls is within the self time of the functions that made them. */
static void add_figures(struct report_table *table, const struct figures *figures)
{
	const uint32_t group = table->names.by_id[figures->id];
	struct report_row *row = &table->rows.items[group];
	const uint64_t *sums = figures->sums;

	row->values[REPORT_CALLS] += sums[SUM_CALLS] + sums[SUM_SUMMED];
	row->values[REPORT_TOTAL] += sums[SUM_TOTAL_NS] + sums[SUM_SUMMED_NS];
	row->values[REPORT_SELF] += sums[SUM_SELF_NS];
	row->total.hooks += sums[SUM_TOTAL_HOOKS];
	row->total.events += sums[SUM_TOTAL_EVENTS];
	row->self.hooks += sums[SUM_SELF_HOOKS];
	row->self.events += sums[SUM_SELF_EVENTS];
	row->event_ns += sums[SUM_EVENT_NS];
	row->has_nested |= sums[SUM_NESTED] > 0;
	row->has_other_time |= sums[SUM_CARRIED] || sums[SUM_SUMMED];
	row->is_seen |= figures_have_frames(figures) || sums[SUM_SUMMED];
	spread_join(&row->total_spread, &figures->total);
	spread_join(&row->self_spread, &figures->self);
	moments_join(&row->total_moments, &figures->total_moments);
	moments_join(&row->self_moments, &figures->self_moments);
	row->total_spread.sum += sums[SUM_SUMMED_NS];
	row->self_spread.sum += sums[SUM_SUMMED_NS];
	if (figures->totals.count)
		histogram_join(totals_of(row), &figures->totals);
	if (sums[SUM_SUMMED]) {
		row->shows_zeroes = true;
		name_groups_mark(&table->names, group, MARK_SUMMED);
	}
}

/* In a profile, a sample counts as one call of each function on its stack, however often it is
 * there. */
static bool add_profile_sample(const struct report_table *table, const struct sample_sum *sum)
{
	uint32_t groups[STACK_FRAME_LIMIT];
	const size_t count = name_groups_of_sample(&table->names, sum, groups);

	for (size_t i = 0; i < count; i++)
		table->rows.items[groups[i]].is_in_sample = false;
	for (size_t i = 0; i < count; i++) {
		struct report_row *row = &table->rows.items[groups[i]];

		if (row->is_in_sample)
			continue;
		row->values[REPORT_CALLS] += sum->count;
		row->values[REPORT_TOTAL] += sum->weight.sum;
		row->values[REPORT_SELF] += i ? 0 : sum->weight.sum;
		spread_join(&row->total_spread, &sum->weight);
		spread_join(&row->self_spread, i ? &(struct spread){ 0 } : &sum->weight);
		row->is_seen = row->shows_zeroes = row->is_in_sample = true;
	}
	return count;
}

static void add_summary(struct report_table *table, struct report_estimates *estimates,
			const struct summary *summary)
{
	SCOPED uint32_t *open = memory_zeroed(STEP_DEPTH_LIMIT, sizeof(*open));
	const uint32_t *groups = table->names.by_id;

	ARRAY_EACH(figures, summary->figures) {
		add_figures(table, *figures);
		if (table->names.groups.items[groups[(*figures)->id]].is_preemption)
			estimates->preemption = &table->rows.items[groups[(*figures)->id]];
	}
	for (uint32_t i = 1; i < summary->nodes.count; i++) {
		const struct path_node *node = &summary->nodes.items[i];

		if (node->waited_ns || node->preempted_ns)
			report_estimates_take_wait(estimates, node->waited_ns,
						   estimates->preemption ? node->preempted_ns : 0,
						   open, summary_path(summary, i, groups, open));
	}
	ARRAY_EACH(sum, summary->samples)
		if (!add_profile_sample(table, *sum))
			report_estimates_take_samples(
				estimates, *sum, open,
				summary_path(summary, (*sum)->node, groups, open));
}

/* They hold no thread, so they have no self time. */
static void add_async_spans(const struct report_table *table, struct reading *reading)
{
	struct async_spans *spans = async_spans_open(reading);

	for (const struct async_span *span; (span = async_spans_next(spans));) {
		struct report_row *row =
			&table->rows.items[table->names.by_id[table->names.function_count +
							      span->begin->schema->id]];
		const uint64_t total_ns = span->end_ns - span->begin->time_ns;

		row->values[REPORT_CALLS]++;
		row->values[REPORT_TOTAL] += total_ns;
		row->values[REPORT_TOTAL_AVG] += total_ns;
		spread_add(&row->total_spread, total_ns);
		spread_add(&row->self_spread, 0);
		moments_add(&row->total_moments, total_ns, 1);
		histogram_add(totals_of(row), total_ns);
		row->is_seen = row->shows_zeroes = true;
	}
	async_spans_close(spans);
}

static unsigned topics_for(const struct column_list *list)
{
	unsigned topics = TOPIC_SUMS | TOPIC_PATHS;

	for (size_t i = 0; i < list->count; i++) {
		if (list->items[i] == REPORT_P50 || list->items[i] == REPORT_P99)
			topics |= TOPIC_SPREAD | TOPIC_PERCENTILES;
		if (report_field_is_percent(list->items[i]))
			topics |= TOPIC_SPREAD | TOPIC_MOMENTS;
		if (list->items[i] < REPORT_CALLS && list->items[i] != REPORT_TOTAL &&
		    list->items[i] != REPORT_SELF)
			topics |= TOPIC_SPREAD;
	}
	return topics;
}

/* `values` start at the total or at the self time. The average holds its sum until now. */
static void put_spread(uint64_t *values, struct spread spread, uint64_t calls, uint64_t waited_ns)
{
	spread = spread_fit(spread, calls, values[REPORT_TOTAL_AVG], waited_ns);
	values[REPORT_TOTAL_AVG] /= MAX(calls, 1);
	if (spread_is_empty(&spread))
		return;
	values[REPORT_TOTAL_MIN] = spread.least;
	values[REPORT_TOTAL_MAX] = spread.most;
}

uint64_t report_row_percentile(const struct report_row *row, unsigned percent)
{
	const uint64_t ns = row->totals ? histogram_percentile(row->totals, percent) : 0;

	return MIN(MAX(ns, row->totals ? row->values[REPORT_TOTAL_MIN] : 0),
		   row->values[REPORT_TOTAL_MAX]);
}

/* As in uftrace and perf stat, it is the deviation of the mean, as a part of the mean. */
static uint64_t deviation_of(const struct moments *moments)
{
	const double part =
		moments->sum > 0 ? sqrt(moments_variance(moments) * moments->count) / moments->sum
				 : 0;

	return part > 0 && part <= 1 ? (uint64_t)(part * 10000 + 0.5) : 0;
}

static void finish_row(struct report_row *row, const struct name_group *group)
{
	uint64_t *values = row->values;

	row->group = group;
	values[REPORT_SIZE] = group->function ? group->function->size : 0;
	put_spread(values + REPORT_TOTAL, row->total_spread, values[REPORT_CALLS],
		   row->total_waited_ns);
	put_spread(values + REPORT_SELF, row->self_spread, values[REPORT_CALLS],
		   row->self_waited_ns);
	values[REPORT_TOTAL_STDV] = deviation_of(&row->total_moments);
	values[REPORT_SELF_STDV] = deviation_of(&row->self_moments);
	values[REPORT_P50] = report_row_percentile(row, 50);
	values[REPORT_P99] = report_row_percentile(row, 99);
}

void report_table_build(struct report_table *table, struct reading *reading,
			const struct report_options *options)
{
	const unsigned topics = topics_for(&options->fields) | topics_for(&options->keys);
	struct report_estimates estimates = { &reading->model, &table->names };
	struct summary summary;

	*table = (struct report_table){ 0 };
	name_groups_init(&table->names, &reading->labels);
	estimates.rows = ARRAY_RESERVE(table->rows, table->names.groups.count);
	for (size_t i = 0; i < table->names.groups.count; i++)
		table->rows.items[i].total_spread = table->rows.items[i].self_spread = SPREAD_EMPTY;
	summary_gather(&summary, reading, &(struct gather_options){ topics });
	add_summary(table, &estimates, &summary);
	summary_free(&summary);
	for (size_t i = 0; i < table->names.groups.count; i++) {
		struct report_row *row = &table->rows.items[i];

		row->values[REPORT_TOTAL_AVG] = row->total_spread.sum;
		row->values[REPORT_SELF_AVG] = row->self_spread.sum;
	}
	report_estimates_finish(&estimates);
	add_async_spans(table, reading);
	report_singles_add(table->rows.items, &table->names, reading, options);
	for (size_t i = 0; i < table->names.groups.count; i++) {
		finish_row(&table->rows.items[i], &table->names.groups.items[i]);
		if (table->rows.items[i].is_seen)
			table->rows.items[table->rows.count++] = table->rows.items[i];
	}
}

void report_table_free(struct report_table *table)
{
	ARRAY_EACH(row, table->rows) {
		if (row->totals)
			histogram_free(row->totals);
		free(row->totals);
		free(row->cpus);
	}
	name_groups_free(&table->names);
	free(table->rows.items);
}
