#include "view/calls/report_table.h"

#include "base/histogram.h"
#include "event/syscall_sum.h"
#include "query/async_spans.h"
#include "view/calls/report_estimates.h"

#define FIELD_NAMES                                                                                \
	"total", "total-avg", "total-min", "total-max", "self", "self-avg", "self-min",            \
		"self-max", "call", "size", "p50", "p99"

const char *const report_field_names[] = { FIELD_NAMES, NULL };
const char *const report_key_names[] = { FIELD_NAMES, "func", NULL };
const char *const report_titles[] = { "Total time", "Total avg", "Total min", "Total max",
				      "Self time",  "Self avg",	 "Self min",  "Self max",
				      "Calls",	    "Size",	 "Total p50", "Total p99" };

enum detail {
	DETAIL_SUMS,
	DETAIL_SPREAD,
	DETAIL_PERCENTILES
};

/* What a task has done so far. A frame's own is the difference between its end and its start. */
struct progress {
	uint64_t hooks, events, event_ns;
};

/* An open frame or span. */
struct level {
	struct progress before;
	uint64_t children_ns, child_calls;
};

struct task_walk {
	struct level *levels; /* by depth, plus one */
	uint32_t *groups;     /* by depth */
	size_t depth;
	struct progress progress;
	struct carried_frames carried;
	double hook_ns;
};

/* An average holds its sum until the end. */
static inline void add_sample(uint64_t *values, uint64_t ns, bool is_first)
{
	values[REPORT_TOTAL_AVG] += ns;
	values[REPORT_TOTAL_MIN] = is_first ? ns : MIN(values[REPORT_TOTAL_MIN], ns);
	values[REPORT_TOTAL_MAX] = MAX(values[REPORT_TOTAL_MAX], ns);
}

static inline void add_spread(struct report_row *row, uint64_t total_ns, uint64_t self_ns)
{
	add_sample(row->values + REPORT_TOTAL, total_ns, !row->has_spread);
	add_sample(row->values + REPORT_SELF, self_ns, !row->has_spread);
	row->has_spread = true;
}

static inline uint64_t less_hooks(uint64_t ns, uint64_t hooks, double hook_ns)
{
	const uint64_t cost_ns = (uint64_t)((double)hooks * hook_ns);

	return ns > cost_ns ? ns - cost_ns : ns > 0;
}

static inline void add_call(struct report_row *row, uint64_t total_ns, uint64_t self_ns,
			    enum detail detail)
{
	add_spread(row, total_ns, self_ns);
	if (detail == DETAIL_PERCENTILES) {
		row->totals = row->totals ? row->totals : memory_zeroed(1, sizeof(*row->totals));
		histogram_add(row->totals, total_ns);
	}
}

/* `is_event` says that the batch is of a span, which has no hooks. */
static inline __attribute__((always_inline)) void add_batch(const struct report_table *table,
							    struct task_walk *walk,
							    const struct batch *batch,
							    enum detail detail, bool is_event)
{
	const uint32_t *names = name_groups_for(&table->names, batch);
	struct report_row *const rows = table->rows.items;
	uint32_t *const open = table->open + (names - table->names.by_id);
	struct carried_frames carried = walk->carried;
	struct progress now = walk->progress;
	const struct step *step = batch->steps, *const end = step + batch->count;

	for (; step < end; step++) {
		struct report_row *row = &rows[names[step->function]];
		struct level *level = &walk->levels[step->depth + 1], closed = { now };

		if (step_opens(step)) {
			row->values[REPORT_CALLS] += carried_frames_open(&carried, step);
			now.hooks += !is_event;
			/* A leaf closes at once, and needs no level. */
			if (step + 1 == end || step_opens(step + 1)) {
				*level = closed;
				walk->groups[step->depth] = names[step->function];
				open[step->function]++;
				continue;
			}
			step++;
		} else {
			closed = *level;
			open[step->function]--;
		}

		const uint64_t total_ns = step->time_ns - step->start_ns,
			       self_ns = total_ns - closed.children_ns,
			       hooks = now.hooks - closed.before.hooks,
			       own_hooks = closed.child_calls + !is_event;

		row->values[REPORT_SELF] += self_ns;
		row->self.hooks += own_hooks;
		row->is_seen = true;
		if (!open[step->function]) {
			row->values[REPORT_TOTAL] += total_ns;
			row->total.hooks += hooks;
			row->total.events += now.events - closed.before.events;
			row->event_ns += now.event_ns - closed.before.event_ns;
		}
		level[-1].children_ns += total_ns;
		level[-1].child_calls += !is_event;
		now.hooks += !is_event;
		if (is_event) {
			now.events++;
			now.event_ns = closed.before.event_ns + total_ns;
		}
		if (is_event && step->depth)
			rows[walk->groups[step->depth - 1]].self.events++;

		const enum closed_frame kind = carried_frames_close(&carried, step);

		if (UNLIKELY(kind == CLOSED_LATE_CALL))
			row->values[REPORT_CALLS]++;
		if (detail >= DETAIL_SPREAD && kind != CLOSED_NO_CALL)
			add_call(row, less_hooks(total_ns, hooks, walk->hook_ns),
				 less_hooks(self_ns, own_hooks, walk->hook_ns), detail);
	}
	walk->depth = (size_t)end[-1].depth + step_opens(end - 1);
	walk->progress = now;
	walk->carried = carried;
}

/* In a profile, a sample counts as one call of each function on its stack, however often it is
 * there. */
static bool add_profile_sample(const struct report_table *table, const struct batch *batch)
{
	uint32_t groups[STACK_FRAME_LIMIT];
	const size_t count = name_groups_of_sample(&table->names, batch, groups);

	for (size_t i = 0; i < count; i++)
		table->rows.items[groups[i]].is_in_sample = false;
	for (size_t i = 0; i < count; i++) {
		struct report_row *row = &table->rows.items[groups[i]];
		const uint64_t weight_ns = batch->event->values[SAMPLE_WEIGHT_NS].number;

		if (row->is_in_sample)
			continue;
		row->values[REPORT_CALLS]++;
		row->values[REPORT_TOTAL] += weight_ns;
		row->values[REPORT_SELF] += i ? 0 : weight_ns;
		add_spread(row, weight_ns, i ? 0 : weight_ns);
		row->is_seen = row->shows_zeroes = row->is_in_sample = true;
	}
	return count;
}

/* Their time is within the self time of the functions that made them. */
static bool add_sum(struct report_table *table, const struct event *event)
{
	const struct name_group *group = event->schema->class == EVENT_TALLY
						 ? name_groups_mark_summed(&table->names, event)
						 : NULL;

	if (!group)
		return false;

	struct report_row *row = &table->rows.items[group - table->names.groups.items];

	row->values[REPORT_CALLS] += event->values[SYSCALL_SUM_COUNT].number;
	row->values[REPORT_TOTAL] += event->values[SYSCALL_SUM_TOTAL_NS].number;
	row->values[REPORT_TOTAL_AVG] += event->values[SYSCALL_SUM_TOTAL_NS].number;
	row->values[REPORT_SELF_AVG] += event->values[SYSCALL_SUM_TOTAL_NS].number;
	row->is_seen = row->shows_zeroes = true;
	return true;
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
		add_call(row, total_ns, 0, DETAIL_PERCENTILES);
		row->is_seen = row->shows_zeroes = true;
	}
	async_spans_close(spans);
}

static void add_track(struct report_table *table, struct report_estimates *estimates,
		      struct track *track, struct task_walk walk, enum detail detail)
{
	struct batch batch;

	while (track_next(track, &batch)) {
		if (!batch.event && detail == DETAIL_SUMS)
			add_batch(table, &walk, &batch, DETAIL_SUMS, false);
		else if (!batch.event)
			add_batch(table, &walk, &batch, detail, false);
		else if (name_groups_for(&table->names, &batch) &&
			 !time_model_removes(estimates->model, &batch))
			add_batch(table, &walk, &batch, detail, true);
		if (batch.event && !add_profile_sample(table, &batch) &&
		    !add_sum(table, batch.event))
			report_estimates_take(estimates, &batch, walk.groups, walk.depth);
	}
}

static enum detail detail_for(const struct column_list *list)
{
	enum detail detail = DETAIL_SUMS;

	for (size_t i = 0; i < list->count; i++) {
		if (list->items[i] == REPORT_P50 || list->items[i] == REPORT_P99)
			return DETAIL_PERCENTILES;
		if (list->items[i] < REPORT_CALLS && list->items[i] != REPORT_TOTAL &&
		    list->items[i] != REPORT_SELF)
			detail = DETAIL_SPREAD;
	}
	return detail;
}

static void finish_row(struct report_row *row, const struct name_group *group)
{
	uint64_t *values = row->values;

	row->group = group;
	values[REPORT_SIZE] = group->function ? group->function->size : 0;
	values[REPORT_TOTAL_AVG] /= MAX(values[REPORT_CALLS], 1);
	values[REPORT_SELF_AVG] /= MAX(values[REPORT_CALLS], 1);
	if (!row->has_spread)
		return;
	values[REPORT_TOTAL_MIN] = MIN(values[REPORT_TOTAL_MIN], values[REPORT_TOTAL_MAX]);
	for (enum report_field field = REPORT_P50; row->totals && field <= REPORT_P99; field++)
		values[field] =
			MIN(histogram_percentile(row->totals, field == REPORT_P50 ? 50 : 99),
			    values[REPORT_TOTAL_MAX]);
}

void report_table_build(struct report_table *table, struct reading *reading,
			const struct report_options *options)
{
	const enum detail detail = MAX(detail_for(&options->fields), detail_for(&options->keys));
	const struct task_walk walk = { memory_zeroed(STEP_DEPTH_LIMIT + 2, sizeof(struct level)),
					memory_zeroed(STEP_DEPTH_LIMIT + 1, sizeof(uint32_t)),
					.hook_ns = reading->model.hook_ns };
	struct report_estimates estimates = { &reading->model, &table->names };

	*table = (struct report_table){ 0 };
	name_groups_init(&table->names, &reading->labels);
	estimates.rows = ARRAY_RESERVE(table->rows, table->names.groups.count);
	table->open =
		memory_zeroed(table->names.function_count + reading->labels.catalog->schemas.count,
			      sizeof(*table->open));
	ARRAY_EACH(chunks, reading_tasks(reading)) {
		struct track *track = reading_track(reading, chunks);

		add_track(table, &estimates, track, walk, detail);
		track_close(track);
	}
	report_estimates_finish(&estimates);
	add_async_spans(table, reading);
	for (size_t i = 0; i < table->names.groups.count; i++) {
		finish_row(&table->rows.items[i], &table->names.groups.items[i]);
		if (table->rows.items[i].is_seen)
			table->rows.items[table->rows.count++] = table->rows.items[i];
	}
	free(walk.levels);
	free(walk.groups);
}

void report_table_free(struct report_table *table)
{
	ARRAY_EACH(row, table->rows) {
		if (row->totals)
			histogram_free(row->totals);
		free(row->totals);
	}
	name_groups_free(&table->names);
	free(table->open);
	free(table->rows.items);
}
