/* Turns the options that cut a recording down into rules. */
#pragma once

#include "cli/options.h"
#include "store/reading.h"

/* Free the rules even if this fails. */
int filters_parse_patterns(const struct arguments *arguments, struct function_rules *rules,
			   struct error *error);

/* Checks the options without a recording. */
int filters_check(const struct arguments *arguments, struct error *error);

/* Makes the reading's labels and rules, and chooses its tasks. Free the rules with filters_free().
 */
int filters_apply(const struct arguments *arguments, struct reading *reading, struct error *error);
void filters_free(struct reading *reading);
