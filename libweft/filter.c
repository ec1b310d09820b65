#include "filter.h"

#include <stddef.h>

#include "../runtime/spans.h"
#include "pattern.h"

enum {
	NO_LEVEL = -1,
	ALL_LEVELS = 5
};

struct span {
	const char *start, *end;
};

struct rule {
	struct span target;
	int level;
};

static struct span trimmed(const char *start, const char *end)
{
	while (start < end && *start <= ' ' && *start > 0)
		start++;
	while (start < end && end[-1] <= ' ' && end[-1] > 0)
		end--;
	return (struct span){ start, end };
}

static bool is_prefix(struct span prefix, const char *text, int case_bit)
{
	for (; prefix.start < prefix.end; prefix.start++)
		if ((*prefix.start | case_bit) != *text++)
			return false;
	return true;
}

static int level_of(struct span word)
{
	static const char names[][6] = { "off", "error", "warn", "info", "debug", "trace" };

	for (int level = 0; level <= ALL_LEVELS; level++)
		if (is_prefix(word, names[level], 'a' - 'A') &&
		    !names[level][word.end - word.start])
			return level;
	return NO_LEVEL;
}

/* Returns false at the end of the rules, and leaves `at` there. */
static bool next_rule(const char **at, struct rule *rule)
{
	const char *equals = NULL;

	while (**at == ',' || (**at <= ' ' && **at > 0))
		++*at;

	const char *const start = *at;

	for (; **at && **at != ',' && **at != '/'; ++*at)
		equals = !equals && **at == '=' ? *at : equals;

	const struct span word = trimmed(equals ? equals + 1 : start, *at);

	*rule = (struct rule){ trimmed(start, equals ? equals : start), level_of(word) };
	if (!equals && rule->level == NO_LEVEL)
		*rule = (struct rule){ word, ALL_LEVELS };
	return *at > start;
}

const char *log_filter_check(const char *filter)
{
	for (size_t i = 0; filter[i]; i++)
		if (i == SPAN_FILTER_BYTES - 2)
			return "it is too long";
	for (struct rule rule; next_rule(&filter, &rule);)
		if (rule.level == NO_LEVEL)
			return "a level must be off, error, warn, info, debug or trace";
	return *filter ? pattern_check(filter + 1) : NULL;
}

/* With no rule at all, every level passes. */
bool log_filter_admits(const char *filter, int level, const char *target, const char *name)
{
	ptrdiff_t longest = -1;
	bool has_rules = false;
	int most = 0;

	for (struct rule rule; next_rule(&filter, &rule); has_rules = true) {
		if (rule.target.end - rule.target.start >= longest &&
		    is_prefix(rule.target, target, 0)) {
			longest = rule.target.end - rule.target.start;
			most = rule.level;
		}
	}
	return (!has_rules || level <= most) && (!*filter || pattern_matches(filter + 1, name));
}
