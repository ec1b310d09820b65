/* Turns the options that filter a timeline into rules. */
#pragma once

#include "cli/options/options.h"
#include "query/reading.h"
#include "select/function_rules.h"

/* What recording and reading share. Even if this fails, free the patterns and the rules. */
int filters_parse(const struct arguments *arguments, struct function_rules *patterns,
		  struct step_rules *rules, enum name_style *style, struct error *error);
/* Sets RULE_TRACE_ON or RULE_TRACE_OFF by --trace or --disable; or 0. */
int filters_parse_switch(const struct arguments *arguments, uint32_t *rule, struct error *error);
/* Checks the options without a recording. */
int filters_check(const struct arguments *arguments, struct error *error);
/*
 * Makes the reading's labels and rules, and chooses its tasks. With `was_filtered`, the recorder
 * has had the same options. Free the rules with filters_free().
 */
int filters_apply(const struct arguments *arguments, struct reading *reading, bool was_filtered,
		  struct error *error);
void filters_free(struct reading *reading);
/* As in uftrace: a time with a unit counts from the start, and a bare number is a timestamp. */
bool filters_parse_moment(const char *text, size_t size, const struct reading *reading,
			  uint64_t *ns);
/* Adds the ids of --tid as keys. With no reader, does not check that they are known. */
int filters_parse_tids(const struct arguments *arguments, enum option_id id,
		       struct store_reader *reader, struct map *chosen, struct error *error);
