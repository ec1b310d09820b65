#include "view/report_table.h"

#include "base/histogram.h"
#include "store/event_walk.h"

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

/* `children_ns` is by depth. */
static inline __attribute__((always_inline)) void add_batch(const struct report_table *table,
							    uint64_t *children_ns,
							    const struct batch *batch,
							    enum detail detail)
{
	const uint32_t *names = name_groups_for(&table->names, batch);
	struct report_row *const rows = table->rows.items;

	if (!names)
		return;
	for (const struct step *step = batch->steps, *end = step + batch->count; step < end;
	     step++) {
		struct report_row *row = &rows[names[step->function]];

		if (step_opens(step)) {
			row->values[REPORT_CALLS] += step_is_call(step);
			row->open++;
			continue;
		}

		const size_t depth = step->depth;
		const uint64_t total_ns = step->time_ns - step->start_ns,
			       self_ns = total_ns - children_ns[depth + 1];

		row->values[REPORT_TOTAL] += --row->open ? 0 : total_ns;
		row->values[REPORT_SELF] += self_ns;
		children_ns[depth + 1] = 0;
		children_ns[depth] += total_ns;
		if (detail >= DETAIL_SPREAD) {
			add_sample(row->values + REPORT_TOTAL, total_ns, !row->is_seen);
			add_sample(row->values + REPORT_SELF, self_ns, !row->is_seen);
		}
		if (detail == DETAIL_PERCENTILES) {
			row->totals =
				row->totals ? row->totals : memory_zeroed(1, sizeof(*row->totals));
			histogram_add(row->totals, total_ns);
		}
		row->is_seen = true;
	}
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
		add_sample(row->values + REPORT_TOTAL, weight_ns, !row->is_seen);
		add_sample(row->values + REPORT_SELF, i ? 0 : weight_ns, !row->is_seen);
		row->is_seen = row->is_in_sample = true;
	}
}

struct async_walk {
	const struct report_table *table;
	struct map open;
	uint64_t end_ns;
};

struct open_span {
	struct report_row *row;
	uint64_t start_ns;
};

/* Takes the span. It holds no thread, so it has no self time. */
static void add_async(struct open_span *span, uint64_t end_ns)
{
	struct report_row *row = span->row;
	const uint64_t total_ns = end_ns - MIN(end_ns, span->start_ns);

	row->values[REPORT_CALLS]++;
	row->values[REPORT_TOTAL] += total_ns;
	add_sample(row->values + REPORT_TOTAL, total_ns, !row->is_seen);
	row->totals = row->totals ? row->totals : memory_zeroed(1, sizeof(*row->totals));
	histogram_add(row->totals, total_ns);
	row->is_seen = true;
	free(span);
}

static void take_async(void *context, const struct task *task, const struct event *event)
{
	struct async_walk *walk = context;
	const struct name_groups *names = &walk->table->names;
	struct open_span *span = event_is(event, &schema_async_end)
					 ? map_remove(&walk->open, event->values[0].number)
					 : NULL;

	(void)task;
	walk->end_ns = event->time_ns;
	if (span)
		add_async(span, event->time_ns);
	if (event_is(event, &schema_async_end) && !event_ends_async(event))
		map_put(&walk->open, event->values[0].number,
			memory_copy(
				&(struct open_span){
					&walk->table->rows
						 .items[names->by_id[names->function_count +
								     event->schema->id]],
					event->time_ns },
				sizeof(*span)));
}

static void add_async_spans(const struct report_table *table, struct reading *reading)
{
	struct async_walk walk = { table };
	struct open_span *span;

	event_walk(reading, 1U << EVENT_ASYNC, take_async, &walk);
	for (size_t at = 0; (span = map_next(&walk.open, &at));)
		add_async(span, reading->rules.to_ns
					? reading->rules.to_ns
					: (uint64_t)catalog_number(table->names.catalog, "end_ns",
								   (int64_t)walk.end_ns));
	map_free(&walk.open, NULL);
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
		histogram_free(row->totals);
		free(row->totals);
	}
}

void report_table_build(struct report_table *table, struct reading *reading,
			const struct report_options *options)
{
	const enum detail detail = MAX(detail_for(&options->fields), detail_for(&options->keys));
	uint64_t *children_ns = memory_zeroed(STEP_DEPTH_LIMIT + 2, sizeof(uint64_t));
	size_t count;
	const struct task_chunks *tasks = store_reader_tasks(reading->reader, &count);
	struct batch batch;

	*table = (struct report_table){ 0 };
	name_groups_init(&table->names, &reading->labels);
	ARRAY_RESERVE(table->rows, table->names.groups.count);
	for (size_t i = 0; i < count; i++) {
		struct track *track = reading_track(reading, &tasks[i]);

		while (track_next(track, &batch))
			if (batch.event && batch.event->schema->class == EVENT_SAMPLE)
				add_stack_sample(table, &batch);
			else if (detail == DETAIL_SUMS)
				add_batch(table, children_ns, &batch, DETAIL_SUMS);
			else
				add_batch(table, children_ns, &batch, detail);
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
	name_groups_free(&table->names);
	free(table->rows.items);
}
