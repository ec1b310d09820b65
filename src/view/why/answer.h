/* All that `weft why` has to say about one call, and the two ways to write it. */
#pragma once

#include "view/why/explanation.h"
#include "view/why/source_lines.h"
#include "view/why/suspects.h"

/* A function that the call ran more often than the median one did. */
struct extra_calls {
	const char *function;
	uint64_t count, usual_count;
	bool is_partial; /* the budget dropped it before the call had ended */
};

struct answer {
	const struct labels *labels;
	const struct suspect *suspect;
	struct explanation *own, *usual; /* the second is of the median call; NULL if this is it */
	ARRAY(struct extra_calls) extra;
	ARRAY(char *) doubts;
	uint64_t start_ns; /* of the recording */
	struct source_lines *lines;
};

/* The function whose call it is; 0 for a span that holds no thread. */
static inline uint32_t answer_function(const struct answer *answer)
{
	const uint32_t id = answer->own->innermost;

	return strcmp(labels_function(answer->labels, id)->text, answer->suspect->name->name) == 0
		       ? id
		       : 0;
}

void answer_text(struct buffer *out, const struct answer *answer, bool is_brief);
/* One sentence, from the longest part down its chain of wakers. */
void answer_cause(struct buffer *out, const struct answer *answer);
void answer_json(struct buffer *out, const struct answer *answer);
