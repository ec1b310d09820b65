/* Prints each event, and then how many there were of each kind. */
#include "view/analysers/analysis.h"

struct listing {
	ARRAY(uint64_t) counts; /* by the events' names, in the order in which they first came */
	ARRAY(const char *) names;
};

static void take(struct analysis *analysis, const struct hit *hit)
{
	struct listing *state = analysis->state;
	const char *name = analysis_label(analysis, hit->selected->kind);
	size_t index = 0;

	while (index < state->names.count && state->names.items[index] != name)
		index++;
	if (index == state->names.count) {
		ARRAY_PUSH(state->names, name);
		ARRAY_PUSH(state->counts, 0);
	}
	state->counts.items[index]++;
	analysis_list_event(analysis, hit, "event");
}

static void print(struct analysis *analysis, bool is_last)
{
	struct listing *state = analysis->state;

	(void)is_last;
	for (size_t i = 0; i < state->names.count; i++) {
		const struct cell_of_row cells[] = {
			analysis_count_cell("count", "count", state->counts.items[i]),
			{ "event", "name", CELL_TEXT, 0, state->names.items[i] }
		};

		analysis_begin_row(analysis, "count", cells, COUNT_OF(cells), i == 0);
		analysis_end_row(analysis);
	}
	state->names.count = state->counts.count = 0;
}

static void destroy(struct analysis *analysis)
{
	struct listing *state = analysis->state;

	free(state->counts.items);
	free(state->names.items);
}

const struct analyser listing_analyser = {
	.state_bytes = sizeof(struct listing), .take = take, .print = print, .destroy = destroy
};
