#include "select/function_rules.h"

#include <errno.h>
#include <string.h>

int function_rules_add(struct function_rules *rules, const char *text, enum function_rule rule,
		       bool is_glob, struct error *error)
{
	char *copy = string_copy(text), *rest = copy;
	int result = 0;

	rules->given |= (uint8_t)rule;
	for (const char *part; result == 0 && (part = strsep(&rest, ";"));) {
		struct pattern_rule added = { .rule = rule };

		result = name_pattern_init(&added.pattern, part, is_glob, error);
		ARRAY_PUSH(rules->rules, added);
		if (result == 0 && (!part[0] || strchr(part, '@')))
			result = error_set(error, ENOTSUP, "cannot use the filter '%s': %s", text,
					   part[0] ? "'@' is not supported yet in a filter"
						   : "a pattern is empty");
	}
	free(copy);
	return result;
}

uint8_t function_rules_match(struct function_rules *rules, const char *shown_name,
			     const char *symbol)
{
	const unsigned rivals = RULE_FILTER | RULE_NOTRACE;
	unsigned marks = 0;

	ARRAY_EACH(rule, rules->rules) {
		if (name_pattern_matches(&rule->pattern, shown_name) ||
		    (symbol && strcmp(symbol, rule->pattern.text) == 0)) {
			marks = (rule->rule & rivals ? marks & ~rivals : marks) | rule->rule;
			rule->has_matched = true;
		}
	}
	return (uint8_t)marks;
}

void function_rules_warn_unmatched(const struct function_rules *rules)
{
	ARRAY_EACH(rule, rules->rules)
		if (!rule->has_matched)
			notice("the filter %s matched no traced function", rule->pattern.text);
}

void function_rules_free(struct function_rules *rules)
{
	ARRAY_EACH(rule, rules->rules)
		name_pattern_free(&rule->pattern);
	free(rules->rules.items);
}
