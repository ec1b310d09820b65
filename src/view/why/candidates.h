/* The suspects that `weft why` may tell of. Each is explained only once that is needed. */
#pragma once

#include "view/why/answering.h"
#include "view/why/suspects.h"

struct inquiry {
	struct buffer *out;
	const struct why_options *options;
	struct explainer explainer;
	struct source_lines lines;
	size_t told;
	bool has_told_run;
};

/* A suspect, and its explanation once that has been needed. */
struct candidate {
	const struct suspect *suspect;
	struct explanation *own;
	bool is_told;
};

struct candidates {
	ARRAY(struct candidate) list;
};

struct candidates candidates_of(const struct suspects *suspects);
void candidates_free(struct candidates *candidates);
struct explanation *candidate_explanation(const struct inquiry *inquiry,
					  struct candidate *candidate);
/* Whether its time says nothing of the program: it waited for work or for weft, or was not
 * recorded. */
bool candidate_is_idle(const struct inquiry *inquiry, struct candidate *candidate);
void candidate_tell(struct inquiry *inquiry, struct candidate *candidate);
bool inquiry_wants_more(const struct inquiry *inquiry);
