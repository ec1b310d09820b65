/* What the page asks of a recording. Each answer is JSON, in which times count from its start. */
#pragma once

#include "query/reading.h"
#include "query/summary/outline.h"

struct question {
	const char *text;	    /* a name, or a query */
	uint64_t from_ns, to_ns;    /* a range of time, as the recording has it; or 0 */
	uint64_t least_ns, most_ns; /* a range of durations */
	uint64_t columns;
	struct map tids;
};

typedef int question_answerer(struct reading *reading, const struct question *question,
			      struct error *error);

/* The program, its tasks and the losses. */
question_answerer answer_overview;
/* The rows of some tasks in a range of time. */
question_answerer answer_timeline;
/* These two are of a range of time, or of the whole recording. */
question_answerer answer_functions, answer_flames;
/* The histogram of a name, with its slowest; and some of those that are in a range of durations. */
question_answerer answer_durations, answer_instances;
/* A line for each answer: of the worst, of a name, or of that name at `from_ns` in a task. */
question_answerer answer_causes;
/* As tab-separated text. */
question_answerer answer_query;

static inline int64_t since_start(const struct reading *reading, uint64_t time_ns)
{
	return (int64_t)(time_ns - reading->labels.catalog->origin_ns);
}
