/* How long tasks stay in each state. */
#include <inttypes.h>

#include "base/duration.h"
#include "base/text.h"
#include "view/analysers/pair_rows.h"
#include "view/analysers/state_spans.h"

static const char *const letters[] = {
	[STATE_RUNNING] = "R", [STATE_SLEEPING] = "S", [STATE_UNINTERRUPTIBLE] = "D",
	[STATE_STOPPED] = "T", [STATE_TRACED] = "t",   [STATE_IDLE] = "I",
	[STATE_READY] = "RD"
};

struct row {
	uint64_t key; /* the thread, if each has its own rows, and then the state */
	struct histogram times;
	uint64_t total_ns;
	const char *name;
};

struct task_states {
	struct state_spans spans;
	struct map rows;
	uint64_t unwoken;
};

static bool is_wanted(const struct analysis_options *options, const struct state_span *span)
{
	const char *globs = options->task_names;

	if (options->hidden_states >> span->state & 1)
		return false;
	for (size_t size; globs && *globs; globs += size + (globs[size] != 0))
		if (text_matches_glob(span->name, strlen(span->name), globs,
				      size = strcspn(globs, ",")))
			return true;
	return !options->task_names;
}

static bool is_long(const struct analysis_options *options, const struct state_span *span)
{
	return options->has_than && (int64_t)(span->end_ns - span->start_ns) > options->than;
}

static void put_outlier(struct analysis *analysis, const struct state_span *span)
{
	struct buffer *out = &analysis->output->text;
	const uint64_t ns = span->end_ns - span->start_ns;

	if (analysis->options->is_json) {
		buffer_printf(out,
			      "{\"type\":\"outlier\",\"delay_ns\":%" PRIu64 ",\"start_ns\":%" PRIu64
			      ",\"state\":\"%s\",\"has_ended\":%s,\"cpu\":%d,\"tid\":%" PRIu32,
			      ns, span->start_ns, letters[span->state],
			      span->is_open ? "false" : "true", span->cpu, span->tid);
		text_json_after(out, ",\"comm\":", span->name);
	} else {
		buffer_printf(out, "%12.3f us in %-2s [%03d] %.3f ", (double)ns / (double)NS_PER_US,
			      letters[span->state], span->cpu,
			      (double)span->start_ns / (double)NS_PER_MS);
		text_escape(out, span->name, strlen(span->name));
		buffer_printf(out, "/%" PRIu32 "%s\n", span->tid,
			      span->is_open ? ", and not over" : "");
	}
	analysis_put_stack(analysis, span->stack);
	analysis_end_row(analysis);
}

static void take_span(struct analysis *analysis, const struct state_span *span)
{
	const struct analysis_options *options = analysis->options;
	struct task_states *state = analysis->state;
	const uint64_t ns = span->end_ns - span->start_ns,
		       key = (uint64_t)(options->per_instance ? span->tid : 0) << 32 | span->state;

	if (!is_wanted(options, span))
		return;
	state->unwoken += span->lacks_wakeup;
	if (is_long(options, span))
		put_outlier(analysis, span);
	if (span->state != STATE_RUNNING && (!options->has_than || is_long(options, span)))
		analysis_fold(analysis,
			      (struct folded_stack){ span->name, span->stack, letters[span->state],
						     (ns + NS_PER_US / 2) / NS_PER_US });
	if (!map_get(&state->rows, key) && !analysis_has_room(analysis, state->rows.count, "rows"))
		return;

	struct row *row = map_ensure(&state->rows, key, sizeof(*row));

	row->key = key;
	row->name = span->name;
	row->total_ns += ns;
	histogram_add(&row->times, ns);
}

/* Most tasks are asleep at any moment, but one that is stuck would otherwise never be shown. */
static void take_stuck(struct analysis *analysis, const struct state_span *span)
{
	if ((span->state == STATE_UNINTERRUPTIBLE || span->state == STATE_READY) &&
	    is_wanted(analysis->options, span) && is_long(analysis->options, span))
		put_outlier(analysis, span);
}

static void take(struct analysis *analysis, const struct hit *hit)
{
	state_spans_take(&((struct task_states *)analysis->state)->spans, analysis, hit, take_span);
}

static void lose(struct analysis *analysis, const struct event *loss)
{
	state_spans_lose(&((struct task_states *)analysis->state)->spans, loss);
}

static int by_key(const void *a, const void *b)
{
	return COMPARE((*(struct row *const *)a)->key, (*(struct row *const *)b)->key);
}

static void free_row(void *row)
{
	histogram_free(&((struct row *)row)->times);
	free(row);
}

static void print(struct analysis *analysis, bool is_last)
{
	struct task_states *state = analysis->state;
	SCOPED ARRAY(struct row *) rows = { 0 };

	if (is_last)
		state_spans_list_open(&state->spans, analysis, true, take_stuck);
	if (is_last && state->unwoken)
		notice("%" PRIu64 " of the sleeps had no wake-up that weft saw, so they include "
		       "any wait for a CPU",
		       state->unwoken);
	MAP_EACH(struct row, row, state->rows)
		ARRAY_PUSH(rows, row);
	ARRAY_SORT(rows, by_key);
	for (size_t i = 0; i < rows.count; i++) {
		const struct row *row = rows.items[i];
		struct cell_of_row cells[DELAY_CELLS + 3] = {
			analysis_instance_cell(analysis, (uint32_t)(row->key >> 32)),
			[DELAY_CELLS + 1] = { "comm",
					      analysis->options->per_instance ? "comm" : NULL,
					      CELL_TEXT, 0, row->name },
			{ "state", "state", CELL_TEXT, 0, letters[(uint32_t)row->key] }
		};

		pair_delay_cells(cells + 1, &row->times, row->total_ns);
		analysis_begin_row(analysis, "state", cells, COUNT_OF(cells), i == 0);
		analysis_end_row(analysis);
	}
	map_free(&state->rows, free_row);
}

static void destroy(struct analysis *analysis)
{
	struct task_states *state = analysis->state;

	state_spans_free(&state->spans);
	map_free(&state->rows, free_row);
}

const struct analyser task_state_analyser = { .state_bytes = sizeof(struct task_states),
					      .take = take,
					      .print = print,
					      .lose = lose,
					      .destroy = destroy };
