/* Says what an answer is unsure of, and what would settle it. */
#pragma once

#include "view/why/answer.h"

void doubts_add(struct answer *answer, const struct explainer *explainer);
