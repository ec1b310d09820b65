/* The patterns of -F, -N, -H, -C, -L, -T, -A and -R, each with what it asks. All zeroes is none. */
#pragma once

#include "select/conditions.h"
#include "select/function_names.h"

struct pattern_rule {
	struct name_pattern pattern;
	char *typed, *words;
	struct name_pattern
		overloads;  /* a symbol stands for every function of its name; or zeroes */
	const char *module; /* the start of its name, "plt" or "kernel"; or NULL */
	struct marks marks;
	ARRAY(struct value_spec) specs;
	char option; /* its letter */
	bool has_matched;
};

struct function_rules {
	ARRAY(struct pattern_rule) rules;
	uint32_t given; /* all of their rules together */
	struct conditions conditions;
	uint8_t readings;
	bool has_locations;
	bool is_of_uftrace; /* which knows one name for a function, and no clones in C */
};

/* A function, and its name as it is shown if that is known. Its strings may be NULL. */
struct candidate {
	const struct function *function;
	const char *shown_name, *module_path;
	enum name_style style;
};

/* Takes the value of an option: PATTERN[@WORD,...], or several with semicolons between them. */
int function_rules_add(struct function_rules *rules, char option, const char *text, bool is_glob,
		       struct error *error);
/* With a signature, also adds the specs to it. They point into the rules. */
struct marks function_rules_match(struct function_rules *rules, const struct candidate *candidate,
				  struct signature *signature);
bool pattern_rule_is_for_kernel(const struct pattern_rule *rule);
/* `explain` gives the reason for a pattern, as name_miss_finish() does. */
void function_rules_warn_unmatched(const struct function_rules *rules,
				   char *(*explain)(const void *context,
						    const struct name_pattern *pattern),
				   const void *context);
void function_rules_free(struct function_rules *rules);
