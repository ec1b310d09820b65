/* Who ran on each CPU; or, with targets, where each thread ran. */
#include <inttypes.h>
#include <xxhash.h>

#include "base/duration.h"
#include "view/analysers/state_spans.h"

/* One task, or all tasks of one name, on one CPU. */
struct share {
	uint32_t tid; /* or 0 */
	int32_t cpu;
	const char *name;
	uint64_t total_ns, runs, longest_ns;
};

struct oncpu {
	struct state_spans spans;
	struct map shares;
	uint64_t printed_ns; /* the time up to here has been shown */
};

/* A filter judges a run by its two ends, so then a run counts whole, when it has ended. */
static void take_span(struct analysis *analysis, const struct state_span *span)
{
	const struct analysis_options *options = analysis->options;
	struct oncpu *state = analysis->state;
	const uint64_t from_ns = options->has_switch_filter
					 ? span->start_ns
					 : MAX(span->start_ns, state->printed_ns);

	if (span->state != STATE_RUNNING || span->is_left_out || span->end_ns <= from_ns ||
	    (span->is_open && options->has_switch_filter) ||
	    (options->priorities && !cpus_hold(options->priorities, span->priority)))
		return;

	const uint64_t key =
		options->only_comm
			? XXH3_64bits_withSeed(span->name, strlen(span->name), (uint64_t)span->cpu)
			: (uint64_t)span->tid << 32 | (uint32_t)span->cpu;

	if (!map_get(&state->shares, key) &&
	    !analysis_has_room(analysis, state->shares.count, "rows"))
		return;

	struct share *share = map_ensure(&state->shares, key, sizeof(*share));

	*share = (struct share){ .tid = options->only_comm ? 0 : span->tid,
				 .cpu = span->cpu,
				 .name = span->name,
				 .total_ns = share->total_ns + span->end_ns - from_ns,
				 .runs = share->runs + 1,
				 .longest_ns =
					 MAX(share->longest_ns, span->end_ns - span->start_ns) };
}

static void take(struct analysis *analysis, const struct hit *hit)
{
	state_spans_take(&((struct oncpu *)analysis->state)->spans, analysis, hit, take_span);
}

static void lose(struct analysis *analysis, const struct event *loss)
{
	state_spans_lose(&((struct oncpu *)analysis->state)->spans, loss);
}

static int compare_lines(const struct share *a, const struct share *b, bool is_by_cpu)
{
	return is_by_cpu ? COMPARE(a->cpu, b->cpu)
	       : a->tid	 ? COMPARE(a->tid, b->tid)
			 : strcmp(a->name, b->name);
}

static int in_order(const void *left, const void *right, void *is_by_cpu)
{
	const struct share *a = left, *b = right;
	const int order = compare_lines(a, b, *(bool *)is_by_cpu);

	return order			    ? order
	       : a->total_ns != b->total_ns ? COMPARE(b->total_ns, a->total_ns)
					    : compare_lines(a, b, !*(bool *)is_by_cpu);
}

static void put_object(struct analysis *analysis, const struct share *share)
{
	const struct cell_of_row cells[] = { { "", "cpu", CELL_NUMBER, share->cpu },
					     analysis_count_cell("", share->tid ? "tid" : NULL,
								 share->tid),
					     { "", "comm", CELL_TEXT, 0, share->name },
					     analysis_count_cell("", "total_ns", share->total_ns),
					     analysis_count_cell("", "runs", share->runs),
					     analysis_count_cell("", "max_ns", share->longest_ns) };

	analysis_begin_row(analysis, "run", cells, COUNT_OF(cells), false);
	analysis_end_row(analysis);
}

static void put_share(const struct analysis_options *options, struct buffer *list,
		      const struct share *share)
{
	buffer_put_text(list, list->size ? " " : "");
	if (!options->is_by_cpu)
		buffer_printf(list, "%d", share->cpu);
	else if (share->tid)
		buffer_printf(list, "%s:%" PRIu32, share->name, share->tid);
	else
		buffer_put_text(list, share->name);
	buffer_printf(list, "(%.1f", (double)share->total_ns / (double)NS_PER_MS);
	if (options->is_detailed)
		buffer_printf(list, "/%" PRIu64 "/%.1f", share->runs,
			      (double)share->longest_ns / (double)NS_PER_MS);
	buffer_put_byte(list, ')');
}

/* Returns the first share of the next line. */
static const struct share *put_line(struct analysis *analysis, const struct share *first,
				    const struct share *end, bool is_first)
{
	const struct analysis_options *options = analysis->options;
	const bool is_by_cpu = options->is_by_cpu;
	const struct share *share = first;
	SCOPED struct buffer list = { 0 };
	SCOPED char *title = string_format("%s(ms%s)",
					   !is_by_cpu	? "cpu"
					   : first->tid ? "comm:tid"
							: "comm",
					   options->is_detailed ? "/runs/longest" : "");
	uint64_t total_ns = 0;

	for (; share < end && compare_lines(share, first, is_by_cpu) == 0; share++) {
		put_share(options, &list, share);
		total_ns += share->total_ns;
	}

	const struct cell_of_row cells[] = {
		{ "cpu", is_by_cpu ? "cpu" : NULL, CELL_NUMBER, first->cpu },
		analysis_count_cell("tid", !is_by_cpu && first->tid ? "tid" : NULL, first->tid),
		{ "comm", is_by_cpu ? NULL : "comm", CELL_TEXT, 0, first->name },
		analysis_count_cell("total(ms)", "total", (total_ns + NS_PER_MS / 2) / NS_PER_MS),
		{ title, "shares", CELL_TEXT, 0, buffer_string(&list) }
	};

	analysis_begin_row(analysis, "line", cells, COUNT_OF(cells), is_first);
	analysis_end_row(analysis);
	return share;
}

static void print(struct analysis *analysis, bool is_last)
{
	struct oncpu *state = analysis->state;
	bool is_by_cpu = analysis->options->is_by_cpu;
	SCOPED ARRAY(struct share) shares = { 0 };

	state_spans_list_open(&state->spans, analysis, is_last, take_span);
	state->printed_ns = analysis->now_ns;
	MAP_EACH(const struct share, share, state->shares)
		ARRAY_PUSH(shares, *share);
	map_free(&state->shares, free);
	if (!shares.count)
		return;
	qsort_r(shares.items, shares.count, sizeof(*shares.items), in_order, &is_by_cpu);
	for (const struct share *share = shares.items, *end = share + shares.count; share < end;)
		if (analysis->options->is_json)
			put_object(analysis, share++);
		else
			share = put_line(analysis, share, end, share == shares.items);
}

static void destroy(struct analysis *analysis)
{
	struct oncpu *state = analysis->state;

	state_spans_free(&state->spans);
	map_free(&state->shares, free);
}

const struct analyser oncpu_analyser = { .state_bytes = sizeof(struct oncpu),
					 .take = take,
					 .print = print,
					 .lose = lose,
					 .destroy = destroy,
					 .prints_without_events = true };
