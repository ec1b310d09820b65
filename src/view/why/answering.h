/* Makes the answer about one suspect. */
#pragma once

#include "view/why/answer.h"

/* The explanation of one instance, without its wakers. */
struct explanation *answer_explain(const struct explainer *explainer, enum suspect_kind kind,
				   const struct instance *instance);
/* Explains the longest waits by what their wakers did, and so on. */
void answer_follow_wakers(const struct explainer *explainer, struct explanation *explanation);
/* Takes the explanation, whose wakers have been followed. A brief answer has only the cause. */
void answer_write(struct buffer *out, const struct explainer *explainer, struct source_lines *lines,
		  const struct suspect *suspect, struct explanation *own,
		  const struct why_options *options, bool is_brief);
