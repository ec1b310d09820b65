/* The patterns of -F, -N, -H and -C. All zeroes is none. */
#pragma once

#include <stdint.h>

#include "base/memory.h"
#include "select/name_pattern.h"

enum function_rule {
	RULE_FILTER = 1,  /* -F: show it and what it calls */
	RULE_NOTRACE = 2, /* -N: show neither */
	RULE_HIDE = 4,	  /* -H: show only what it calls */
	RULE_CALLER = 8,  /* -C: show it and its callers */
};

struct pattern_rule {
	struct name_pattern pattern;
	enum function_rule rule;
	bool has_matched;
};

struct function_rules {
	ARRAY(struct pattern_rule) rules;
	uint8_t given; /* all of their rules together */
};

/* Takes a pattern, or several with semicolons between them. */
int function_rules_add(struct function_rules *rules, const char *text, enum function_rule rule,
		       bool is_glob, struct error *error);

/* The rules that apply to a function. Of -F and -N, the later one wins. `symbol` may be NULL. */
uint8_t function_rules_match(struct function_rules *rules, const char *shown_name,
			     const char *symbol);
void function_rules_warn_unmatched(const struct function_rules *rules);
void function_rules_free(struct function_rules *rules);
