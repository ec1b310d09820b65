/* How a number is distributed, for each kind of event. */
#include <inttypes.h>

#include "base/histogram.h"
#include "view/analysers/analysis.h"

enum {
	POWERS = 2 * 64,
	BAR_WIDTH = 40
};

struct distribution {
	struct histogram negative, rest; /* the first has magnitudes */
	uint64_t powers[POWERS];	 /* 0 is in the middle */
	uint64_t total;
	uint32_t kind, instance;
};

struct num_dist {
	struct map distributions;
};

static int complete(const struct analysis *analysis, struct selected *selected, struct error *error)
{
	(void)analysis;
	selected_default(selected, ATTRIBUTE_NUM, "duration", NULL, error);
	return selected->of[ATTRIBUTE_NUM]
		       ? 0
		       : error_set(error, EINVAL, "%s has no duration (name its number with num=)",
				   selected->schema->name);
}

static size_t power_of(int64_t value)
{
	return value < 0 ? (size_t)__builtin_clzll(-(uint64_t)value)
			 : POWERS / 2 + (value ? 64 - (size_t)__builtin_clzll((uint64_t)value) : 0);
}

static int64_t least_of(size_t power)
{
	return power == 0	     ? INT64_MIN
	       : power < POWERS / 2  ? 1 - (int64_t)(UINT64_C(1) << (64 - power - 1)) * 2
	       : power == POWERS / 2 ? 0
				     : (int64_t)(UINT64_C(1) << (power - POWERS / 2 - 1));
}

static void take(struct analysis *analysis, const struct hit *hit)
{
	const struct analysis_options *options = analysis->options;
	struct num_dist *state = analysis->state;
	const uint32_t instance = analysis_instance(analysis, hit->event);
	const uint64_t key = (uint64_t)hit->selected->kind << 32 | instance,
		       number = analysis_value(analysis, hit, ATTRIBUTE_NUM).number;
	const int64_t value = (int64_t)number;
	struct distribution *distribution =
		map_ensure(&state->distributions, key, sizeof(*distribution));

	distribution->kind = hit->selected->kind;
	distribution->instance = instance;
	histogram_add(value < 0 ? &distribution->negative : &distribution->rest,
		      value < 0 ? -number : number);
	distribution->powers[power_of(value)]++;
	distribution->total += number;
	analysis_plot(analysis, value);
	if (!options->has_than || value <= options->than)
		return;
	if (options->is_json)
		buffer_printf(&analysis->output->text,
			      "{\"type\":\"outlier\",\"value\":%" PRId64 ",\"event\":", value);
	else
		buffer_printf(&analysis->output->text, "%12" PRId64, value);
	analysis_put_event(analysis, hit->selected, hit->event);
	analysis_end_row(analysis);
}

static int64_t percentile_of(const struct distribution *distribution, unsigned percent)
{
	const uint64_t negatives = distribution->negative.count,
		       rank = MAX(((negatives + distribution->rest.count) * percent + 99) / 100, 1);

	if (rank == 1)
		return (int64_t)(negatives ? -distribution->negative.most
					   : distribution->rest.least);
	if (rank == negatives)
		return (int64_t)-distribution->negative.least;
	return (int64_t)(rank <= negatives
				 ? -histogram_at_rank(&distribution->negative, negatives + 1 - rank)
				 : histogram_at_rank(&distribution->rest, rank - negatives));
}

static void put_histogram(const struct analysis *analysis, const struct distribution *distribution)
{
	struct buffer *out = &analysis->output->text;
	const size_t first = power_of(percentile_of(distribution, 0)),
		     last = power_of(percentile_of(distribution, 100));
	uint64_t most = 1;

	for (size_t i = first; i <= last; i++)
		most = MAX(most, distribution->powers[i]);
	for (size_t i = first; i <= last; i++) {
		const int64_t greatest = i + 1 < POWERS ? least_of(i + 1) - 1 : INT64_MAX;

		if (analysis->options->is_json)
			buffer_printf(out,
				      "%s{\"from\":%" PRId64 ",\"to\":%" PRId64
				      ",\"count\":%" PRIu64 "}%s",
				      i == first ? ",\"histogram\":[" : ",", least_of(i), greatest,
				      distribution->powers[i], i == last ? "]" : "");
		else
			buffer_printf(
				out, " %11" PRId64 " .. %-11" PRId64 " %9" PRIu64 " |%-*.*s|\n%s",
				least_of(i), greatest, distribution->powers[i], BAR_WIDTH,
				(int)((distribution->powers[i] * BAR_WIDTH + most - 1) / most),
				"****************************************", i == last ? "\n" : "");
	}
}

static int by_kind(const void *left, const void *right)
{
	const struct distribution *a = *(struct distribution *const *)left,
				  *b = *(struct distribution *const *)right;

	return a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(a->instance, b->instance);
}

static void free_distribution(void *pointer)
{
	struct distribution *distribution = pointer;

	histogram_free(&distribution->negative);
	histogram_free(&distribution->rest);
	free(distribution);
}

static void print(struct analysis *analysis, bool is_last)
{
	struct num_dist *state = analysis->state;
	SCOPED ARRAY(struct distribution *) distributions = { 0 };

	(void)is_last;
	MAP_EACH(struct distribution, distribution, state->distributions)
		ARRAY_PUSH(distributions, distribution);
	ARRAY_SORT(distributions, by_kind);
	for (size_t i = 0; i < distributions.count; i++) {
		const struct distribution *distribution = distributions.items[i];
		const int64_t calls = (int64_t)(distribution->negative.count +
						distribution->rest.count),
			      total = (int64_t)distribution->total;
		const struct cell_of_row cells[] = {
			analysis_instance_cell(analysis, distribution->instance),
			{ "calls", "calls", CELL_NUMBER, calls },
			{ "total", "total", CELL_NUMBER, total },
			{ "min", "min", CELL_NUMBER, percentile_of(distribution, 0) },
			{ "mean", "mean", CELL_NUMBER, total / calls },
			{ "p50", "p50", CELL_NUMBER, percentile_of(distribution, 50) },
			{ "p99", "p99", CELL_NUMBER, percentile_of(distribution, 99) },
			{ "max", "max", CELL_NUMBER, percentile_of(distribution, 100) },
			{ "event", "event", CELL_TEXT, 0,
			  analysis_label(analysis, distribution->kind) }
		};

		analysis_begin_row(analysis, "distribution", cells, COUNT_OF(cells), true);
		put_histogram(analysis, distribution);
		analysis_end_row(analysis);
	}
	map_free(&state->distributions, free_distribution);
}

static void destroy(struct analysis *analysis)
{
	map_free(&((struct num_dist *)analysis->state)->distributions, free_distribution);
}

const struct analyser num_dist_analyser = {
	sizeof(struct num_dist), complete, take, print, NULL, destroy
};
