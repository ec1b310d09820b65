/* Total time, self time and calls of each function, in uftrace's layout. Tasks need no merging. */
#include <inttypes.h>

#include "base/duration.h"
#include "base/text.h"
#include "view/views.h"

struct row {
	char *name;
	uint64_t total_ns, self_ns, calls;
	uint32_t open; /* frames of it on the stack; only the outermost counts towards the total */
	bool is_seen;
};

struct report {
	/* Functions first, then event schemas. Those that share a name share a row. */
	struct row **rows_by_id;
	ARRAY(struct row *) rows;
	size_t function_count;
	uint64_t *children_ns; /* by depth */
};

struct named_id {
	char *name;
	size_t id;
};

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct named_id *)a)->name, ((const struct named_id *)b)->name);
}

static void make_rows(struct report *report, const struct catalog *catalog)
{
	const size_t count = catalog->functions.count + catalog->schemas.count;
	struct named_id *ids = memory_zeroed(count, sizeof(*ids));
	struct row *row = NULL;

	report->function_count = catalog->functions.count;
	report->rows_by_id = memory_zeroed(count, sizeof(struct row *));
	for (size_t id = 0; id < count; id++) {
		const char *event =
			id < report->function_count
				? NULL
				: catalog->schemas.items[id - report->function_count].name;

		ids[id] =
			(struct named_id){ id < report->function_count
						   ? labels_describe(catalog,
								     &catalog->functions.items[id])
						   : text_escaped(event ? event : ""),
					   id };
	}
	qsort(ids, count, sizeof(*ids), by_name);
	for (size_t i = 0; i < count; i++) {
		if (row && strcmp(row->name, ids[i].name) == 0) {
			free(ids[i].name);
		} else {
			row = memory_copy(&(struct row){ .name = ids[i].name }, sizeof(*row));
			ARRAY_PUSH(report->rows, row);
		}
		report->rows_by_id[ids[i].id] = row;
	}
	free(ids);
}

static inline void open_row(struct row *row, bool is_call)
{
	row->calls += is_call;
	row->open++;
}

static inline void close_row(struct row *row, const struct step *step, uint64_t *children_ns)
{
	const uint64_t duration_ns = step->time_ns - step->start_ns;

	row->is_seen = true;
	row->total_ns += --row->open ? 0 : duration_ns;
	row->self_ns += duration_ns - children_ns[step->depth + 1];
	children_ns[step->depth + 1] = 0;
	children_ns[step->depth] += duration_ns;
}

static void add_batch(const struct report *report, const struct batch *batch)
{
	struct row *const *rows = report->rows_by_id + (batch->event ? report->function_count : 0);
	uint64_t *children_ns = report->children_ns;

	if (batch->event && batch->event->schema->class == EVENT_SCHED &&
	    (batch->event->flags & EVENT_UNSTARTED))
		return;
	for (const struct step *step = batch->steps; step < batch->steps + batch->count; step++) {
		if (step_opens_frame(step) || step->kind == STEP_BEGIN)
			open_row(rows[step->function],
				 step->kind == STEP_ENTER || step->kind == STEP_BEGIN);
		else if (step->kind != STEP_INSTANT)
			close_row(rows[step->function], step, children_ns);
	}
}

static int by_total(const void *left, const void *right)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;

	return a->total_ns != b->total_ns ? COMPARE(b->total_ns, a->total_ns)
					  : strcmp(a->name, b->name);
}

static void put_duration(struct buffer *text, uint64_t ns)
{
	buffer_put_text(text, "  ");
	buffer_commit(text, duration_write(buffer_reserve(text, DURATION_WIDTH), ns));
}

static void put_rows(struct report *report, struct output *output)
{
	ARRAY_SORT(report->rows, by_total);
	buffer_put_text(&output->text,
			"  Total time   Self time       Calls  Function\n"
			"  ==========  ==========  ==========  ====================\n");
	ARRAY_EACH(row, report->rows) {
		if (!(*row)->is_seen)
			continue;
		put_duration(&output->text, (*row)->total_ns);
		put_duration(&output->text, (*row)->self_ns);
		buffer_printf(&output->text, "  %10" PRIu64 "  %s\n", (*row)->calls, (*row)->name);
		output_step(output);
	}
}

void view_report(struct reading *reading)
{
	struct report report = { .children_ns =
					 memory_zeroed(STEP_DEPTH_LIMIT + 2, sizeof(uint64_t)) };
	size_t count;
	const struct task_chunks *tasks = store_reader_tasks(reading->reader, &count);
	struct batch batch;

	make_rows(&report, store_reader_catalog(reading->reader));
	for (size_t i = 0; i < count; i++) {
		struct track *track = reading_track(reading, &tasks[i]);

		while (track_next(track, &batch))
			add_batch(&report, &batch);
		track_close(track);
	}
	put_rows(&report, reading->output);
	ARRAY_EACH(row, report.rows) {
		free((*row)->name);
		free(*row);
	}
	free(report.rows.items);
	free(report.rows_by_id);
	free(report.children_ns);
}
