/* The table `functions`, which has the rows of `weft report`. */
#include "view/calls/report_table.h"
#include "view/sql/extensions.h"

struct function_rows {
	struct report_table report;
	size_t next;
	struct task whole;
};

static void open_rows(struct table_cursor *cursor)
{
	struct function_rows *rows = cursor->state = memory_zeroed(1, sizeof(*rows));
	struct reading *reading = cursor->reading;
	const struct loss_totals told = reading->losses;

	reading->losses = (struct loss_totals){ 0 };
	report_table_build(&rows->report, reading,
			   cursor->query.wants_percentiles ? &REPORT_PERCENTILES
							   : &REPORT_DEFAULTS);
	loss_totals_free(&reading->losses);
	reading->losses = told;
	rows->whole.name = "";
	cursor->task = &rows->whole;
	cursor->ts = MAX(store_reader_start_ns(reading->reader), reading->rules.from_ns);
}

static bool next_row(struct table_cursor *cursor)
{
	struct function_rows *rows = cursor->state;

	if (rows->next == rows->report.rows.count)
		return false;

	const struct report_row *row = &rows->report.rows.items[rows->next++];
	const struct host *host = row->group->host;

	cursor->name = row->group->name;
	cursor->dur = row->values[REPORT_TOTAL];
	rows->whole.tid = rows->whole.pid =
		host ? (uint32_t)(host - rows->report.names.catalog->hosts.items) * HOST_ID_STEP
		     : 0;
	return true;
}

enum {
	SELF_DUR,
	CALLS,
	SAMPLED_DUR,
	IS_ESTIMATED,
	DROPPED_TS,
	MIN_DUR,
	P50_DUR,
	P90_DUR,
	P99_DUR,
	MAX_DUR
};

static struct cell cell_of_row(struct table_cursor *cursor, size_t column)
{
	const struct function_rows *rows = cursor->state;
	const struct report_row *row = &rows->report.rows.items[rows->next - 1];
	const uint64_t cells[] = { [SELF_DUR] = row->values[REPORT_SELF],
				   [CALLS] = row->values[REPORT_CALLS],
				   [SAMPLED_DUR] = row->sampled_ns,
				   [IS_ESTIMATED] =
					   (row->group->marks & ~(unsigned)MARK_SUMMED) != 0,
				   [DROPPED_TS] = row->group->dropped_ns,
				   [MIN_DUR] = row->values[REPORT_TOTAL_MIN],
				   [P50_DUR] = row->values[REPORT_P50],
				   [P90_DUR] =
					   column == P90_DUR ? report_row_percentile(row, 90) : 0,
				   [P99_DUR] = row->values[REPORT_P99],
				   [MAX_DUR] = row->values[REPORT_TOTAL_MAX] };

	return cell_of_integer(cells[column], column > DROPPED_TS
						      ? row->totals != NULL
						      : column < DROPPED_TS || cells[column]);
}

static void close_rows(struct table_cursor *cursor)
{
	report_table_free(&((struct function_rows *)cursor->state)->report);
}

const struct table table_functions = {
	"functions",
	"each row of `weft report`, for all threads; dur is its total time",
	(const struct column[]){
		{ "self_dur", COLUMN_INTEGER, "without what it called, and without weft's cost" },
		{ "calls", COLUMN_INTEGER, "those that were traced or summed" },
		{ "sampled_dur", COLUMN_INTEGER, "the part of dur that only samples tell of" },
		{ "is_estimated", COLUMN_INTEGER,
		  "1 where report marks the times so, or as sampled" },
		{ "dropped_ts", COLUMN_INTEGER, "when --overhead stopped tracing the function" },
		{ "min_dur", COLUMN_INTEGER,
		  "of one call, without weft's cost; null if none was timed" },
		{ "p50_dur", COLUMN_INTEGER, "the same, to within 1%" },
		{ "p90_dur", COLUMN_INTEGER, "" },
		{ "p99_dur", COLUMN_INTEGER, "" },
		{ "max_dur", COLUMN_INTEGER, "" },
		{ 0 } },
	open_rows,
	next_row,
	cell_of_row,
	close_rows
};
