/* All that `weft why` has to say about one thing, and the two ways to write it. */
#pragma once

#include "view/why/explainer.h"
#include "view/why/explanation.h"
#include "view/why/source_lines.h"
#include "view/why/suspect.h"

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
	const struct name_groups *names;
	char *name, *title; /* for programs, and for people */
	char *next;	    /* the command that looks deeper */
};

/* The function whose call it is; or 0. */
static inline uint32_t answer_function(const struct answer *answer)
{
	const uint32_t id = answer->own->innermost;

	return answer->suspect->kind == SUSPECT_CALL &&
			       strcmp(labels_function(answer->labels, id)->text, answer->name) == 0
		       ? id
		       : 0;
}

void answer_text(struct buffer *out, const struct answer *answer, bool is_brief);
/* `text` may be NULL. */
void answer_json(struct buffer *out, const struct answer *answer, const char *text);
