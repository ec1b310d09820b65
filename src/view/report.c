/* Total time, self time and calls of each function, in uftrace's layout. Tasks need no merging. */
#include <inttypes.h>

#include "base/duration.h"
#include "store/name_groups.h"
#include "view/views.h"

#define FIELD_NAMES                                                                                \
	"total", "total-avg", "total-min", "total-max", "self", "self-avg", "self-min",            \
		"self-max", "call", "size"

const char *const report_field_names[] = { FIELD_NAMES, NULL };
const char *const report_key_names[] = { FIELD_NAMES, "func", NULL };

static const char *const titles[] = { "Total time", "Total avg", "Total min", "Total max",
				      "Self time",  "Self avg",	 "Self min",  "Self max",
				      "Calls",	    "Size" };

struct row {
	uint64_t values[REPORT_NAME];
	uint64_t open; /* frames of it on the stack; only the outermost counts towards the total */
	const char *name;
	bool is_seen;
};

struct report {
	struct name_groups names;
	struct row *rows;
	uint64_t *children_ns; /* by depth */
};

/* An average holds its sum until the end. */
static inline void add_sample(uint64_t *values, uint64_t ns, bool is_first)
{
	values[REPORT_TOTAL_AVG] += ns;
	values[REPORT_TOTAL_MIN] = is_first ? ns : MIN(values[REPORT_TOTAL_MIN], ns);
	values[REPORT_TOTAL_MAX] = MAX(values[REPORT_TOTAL_MAX], ns);
}

static inline __attribute__((always_inline)) void
add_batch(const struct report *report, const struct batch *batch, bool wants_spread)
{
	const uint32_t *names = name_groups_for(&report->names, batch);
	uint64_t *const children_ns = report->children_ns;
	struct row *const rows = report->rows;

	if (!names)
		return;
	for (const struct step *step = batch->steps, *end = step + batch->count; step < end;
	     step++) {
		struct row *row = &rows[names[step->function]];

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
		if (wants_spread) {
			add_sample(row->values + REPORT_TOTAL, total_ns, !row->is_seen);
			add_sample(row->values + REPORT_SELF, self_ns, !row->is_seen);
		}
		row->is_seen = true;
	}
}

static bool needs_spread(const struct column_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i] < REPORT_CALLS && list->items[i] != REPORT_TOTAL &&
		    list->items[i] != REPORT_SELF)
			return true;
	return false;
}

static int by_keys(const void *left, const void *right, void *context)
{
	const struct row *a = left, *b = right;
	const struct column_list *keys = context;

	for (size_t i = 0; i < keys->count && keys->items[i] != REPORT_NAME; i++)
		if (a->values[keys->items[i]] != b->values[keys->items[i]])
			return COMPARE(b->values[keys->items[i]], a->values[keys->items[i]]);
	return strcmp(a->name, b->name);
}

static void put_titles(struct buffer *text, const struct column_list *fields)
{
	if (!fields->count)
		return;
	for (size_t i = 0; i < fields->count; i++)
		buffer_printf(text, "  %10s", titles[fields->items[i]]);
	buffer_put_text(text, "  Function\n");
	for (size_t i = 0; i < fields->count; i++)
		buffer_put_text(text, "  ==========");
	buffer_put_text(text, "  ====================\n");
}

static void put_row(struct buffer *text, const struct row *row, const struct column_list *fields)
{
	for (size_t i = 0; i < fields->count; i++) {
		const uint64_t value = row->values[fields->items[i]];

		buffer_put_text(text, "  ");
		if (fields->items[i] < REPORT_CALLS)
			buffer_commit(text,
				      duration_write(buffer_reserve(text, DURATION_WIDTH), value));
		else
			buffer_printf(text, "%10" PRIu64, value);
	}
	buffer_printf(text, "  %s\n", row->name);
}

static void put_rows(const struct report *report, const struct report_options *options,
		     struct output *output)
{
	const size_t count = report->names.groups.count;
	struct column_list keys = options->keys;

	for (size_t i = 0; i < count; i++) {
		const struct name_group *group = &report->names.groups.items[i];
		uint64_t *values = report->rows[i].values;

		report->rows[i].name = group->name;
		values[REPORT_SIZE] = group->function ? group->function->size : 0;
		values[REPORT_TOTAL_AVG] /= MAX(values[REPORT_CALLS], 1);
		values[REPORT_SELF_AVG] /= MAX(values[REPORT_CALLS], 1);
	}
	qsort_r(report->rows, count, sizeof(*report->rows), by_keys, &keys);
	put_titles(&output->text, &options->fields);
	for (size_t i = 0; i < count; i++) {
		if (report->rows[i].is_seen)
			put_row(&output->text, &report->rows[i], &options->fields);
		output_step(output);
	}
}

void view_report(struct reading *reading, const void *view_options)
{
	const struct report_options *options = view_options;
	const bool wants_spread = needs_spread(&options->fields) || needs_spread(&options->keys);
	struct report report = { .children_ns =
					 memory_zeroed(STEP_DEPTH_LIMIT + 2, sizeof(uint64_t)) };
	size_t count;
	const struct task_chunks *tasks = store_reader_tasks(reading->reader, &count);
	struct batch batch;

	name_groups_init(&report.names, &reading->labels);
	report.rows = memory_zeroed(report.names.groups.count, sizeof(*report.rows));
	for (size_t i = 0; i < count; i++) {
		struct track *track = reading_track(reading, &tasks[i]);

		while (track_next(track, &batch))
			if (wants_spread)
				add_batch(&report, &batch, true);
			else
				add_batch(&report, &batch, false);
		track_close(track);
	}
	put_rows(&report, options, reading->output);
	name_groups_free(&report.names);
	free(report.rows);
	free(report.children_ns);
}
