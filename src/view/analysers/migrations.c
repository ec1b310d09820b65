/* Counts the moves of tasks between CPUs, by the nearest cache that the two CPUs share. */
#include "base/file.h"
#include "decode/event_subjects.h"
#include "view/analysers/analysis.h"

#define CACHE_FILE "/sys/devices/system/cpu/cpu%d/cache/index%d/"

enum distance {
	SHARES_L2,
	SHARES_LAST_LEVEL,
	SHARES_NOTHING,
	DISTANCE_COUNT
};

/* The CPUs that share each with one CPU. */
struct caches {
	struct cpus second_level, last_level;
};

struct migrations {
	struct map caches, matchers;
	uint64_t counts[DISTANCE_COUNT];
};

static const struct caches *caches_of(struct migrations *state, int cpu)
{
	struct caches *caches = map_get(&state->caches, (uint64_t)cpu);
	SCOPED struct buffer text = { 0 };
	unsigned long highest = 0;

	if (caches)
		return caches;
	caches = map_ensure(&state->caches, (uint64_t)cpu, sizeof(*caches));
	for (int index = 0; file_load(&text, CACHE_FILE "level", cpu, index) == 0; index++) {
		const unsigned long level = strtoul(buffer_string(&text), NULL, 10);
		struct cpus sharers = { 0 };

		if (file_load(&text, CACHE_FILE "shared_cpu_list", cpu, index) < 0)
			continue;
		text.size = strcspn(buffer_string(&text), "\n");
		cpus_parse(&sharers, buffer_string(&text));
		if (level == 2)
			caches->second_level = sharers;
		if (level >= highest)
			caches->last_level = sharers;
		highest = MAX(highest, level);
	}
	if (!highest)
		notice("the kernel does not describe the caches of CPU %d, so moves from it count "
		       "as sharing none",
		       cpu);
	return caches;
}

static void take(struct analysis *analysis, const struct hit *hit)
{
	struct migrations *state = analysis->state;
	const struct event_subjects move = event_subjects_of(&state->matchers, hit->event);
	const int64_t from = move.cpus[2], to = move.cpus[1];

	if (from < 0 || from >= CPU_LIMIT || from == to ||
	    !analysis_wants_task(analysis, (uint32_t)move.tasks[1]) ||
	    !(analysis_wants_cpu(analysis, from) || analysis_wants_cpu(analysis, to)))
		return;

	const struct caches *caches = caches_of(state, (int)from);
	const enum distance distance = cpus_hold(&caches->second_level, to) ? SHARES_L2
				       : cpus_hold(&caches->last_level, to) ? SHARES_LAST_LEVEL
									    : SHARES_NOTHING;

	state->counts[distance]++;
	if (analysis->options->is_detailed || hit->selected->selector->max_stack)
		analysis_list_event(analysis, hit, "migration");
}

static void print(struct analysis *analysis, bool is_last)
{
	uint64_t *counts = ((struct migrations *)analysis->state)->counts;
	const struct cell_of_row cells[] = {
		analysis_count_cell("migrations", "migrations",
				    counts[SHARES_L2] + counts[SHARES_LAST_LEVEL] +
					    counts[SHARES_NOTHING]),
		analysis_count_cell("same L2", "same_l2", counts[SHARES_L2]),
		analysis_count_cell("same LLC", "same_llc", counts[SHARES_LAST_LEVEL]),
		analysis_count_cell("other LLC", "other_llc", counts[SHARES_NOTHING])
	};

	(void)is_last;
	analysis_begin_row(analysis, "migrations", cells, COUNT_OF(cells), true);
	analysis_end_row(analysis);
	memset(counts, 0, DISTANCE_COUNT * sizeof(*counts));
}

static void destroy(struct analysis *analysis)
{
	struct migrations *state = analysis->state;

	map_free(&state->caches, free);
	map_free(&state->matchers, free);
}

const struct analyser migrations_analyser = {
	.state_bytes = sizeof(struct migrations), .take = take, .print = print, .destroy = destroy
};
