#include "view/calls/report_table.h"

#include "base/histogram.h"
#include "query/async_spans.h"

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

/* `children_ns` is by depth. */
static inline __attribute__((always_inline)) void
add_batch(const struct report_table *table, uint64_t *children_ns,
	  struct carried_frames *task_carried, const struct batch *batch, enum detail detail)
{
	const uint32_t *names = name_groups_for(&table->names, batch);
	struct report_row *const rows = table->rows.items;
	struct carried_frames carried = *task_carried;

	if (!names)
		return;

	uint32_t *const open = table->open + (names - table->names.by_id);

	for (const struct step *step = batch->steps, *end = step + batch->count; step < end;
	     step++) {
		struct report_row *row = &rows[names[step->function]];

		if (step_opens(step)) {
			row->values[REPORT_CALLS] += carried_frames_open(&carried, step);
			open[step->function]++;
			continue;
		}

		const size_t depth = step->depth;
		const uint64_t total_ns = step->time_ns - step->start_ns,
			       self_ns = total_ns - children_ns[depth + 1];

		row->values[REPORT_TOTAL] += --open[step->function] ? 0 : total_ns;
		row->values[REPORT_SELF] += self_ns;
		children_ns[depth + 1] = 0;
		children_ns[depth] += total_ns;
		row->is_seen = true;

		const enum closed_frame closed = carried_frames_close(&carried, step);

		if (UNLIKELY(closed == CLOSED_NO_CALL))
			continue;
		if (UNLIKELY(closed == CLOSED_LATE_CALL))
			row->values[REPORT_CALLS]++;
		if (detail >= DETAIL_SPREAD)
			add_spread(row, total_ns, self_ns);
		if (detail == DETAIL_PERCENTILES) {
			row->totals =
				row->totals ? row->totals : memory_zeroed(1, sizeof(*row->totals));
			histogram_add(row->totals, total_ns);
		}
	}
	*task_carried = carried;
}

/* A sample counts as one call of each function on its stack, however often it is there. */
static void add_stack_sample(const struct report_table *table, const struct batch *batch)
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
		add_spread(row, total_ns, 0);
		row->totals = row->totals ? row->totals : memory_zeroed(1, sizeof(*row->totals));
		histogram_add(row->totals, total_ns);
		row->is_seen = row->shows_zeroes = true;
	}
	async_spans_close(spans);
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
	if (row->totals) {
		values[REPORT_P50] = histogram_percentile(row->totals, 50);
		values[REPORT_P99] = histogram_percentile(row->totals, 99);
	}
}

void report_table_build(struct report_table *table, struct reading *reading,
			const struct report_options *options)
{
	const enum detail detail = MAX(detail_for(&options->fields), detail_for(&options->keys));
	uint64_t *children_ns = memory_zeroed(STEP_DEPTH_LIMIT + 2, sizeof(uint64_t));
	struct batch batch;

	*table = (struct report_table){ 0 };
	name_groups_init(&table->names, &reading->labels);
	ARRAY_RESERVE(table->rows, table->names.groups.count);
	table->open =
		memory_zeroed(table->names.function_count + reading->labels.catalog->schemas.count,
			      sizeof(*table->open));
	ARRAY_EACH(chunks, reading_tasks(reading)) {
		struct track *track = reading_track(reading, chunks);
		struct carried_frames carried = { 0 };

		while (track_next(track, &batch))
			if (batch.event && batch.event->schema->class == EVENT_SAMPLE)
				add_stack_sample(table, &batch);
			else if (detail == DETAIL_SUMS)
				add_batch(table, children_ns, &carried, &batch, DETAIL_SUMS);
			else
				add_batch(table, children_ns, &carried, &batch, detail);
		track_close(track);
	}
	add_async_spans(table, reading);
	for (size_t i = 0; i < table->names.groups.count; i++) {
		finish_row(&table->rows.items[i], &table->names.groups.items[i]);
		if (table->rows.items[i].is_seen)
			table->rows.items[table->rows.count++] = table->rows.items[i];
	}
	free(children_ns);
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
