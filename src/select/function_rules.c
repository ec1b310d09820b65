#include "select/function_rules.h"

#include <strings.h>

#include "base/file.h"
#include "base/text.h"
#include "select/value_specs.h"
#include "symbol/plt_stubs.h"
#include "symbol/symbol_suffix.h"

/* uftrace shows it as a part of the name. */
#define ABI_TAG "::cxx11"

/* What a call into a library counts as, for -Z. */
enum {
	LINKAGE_ENTRY_BYTES = 16
};

bool pattern_rule_is_for_kernel(const struct pattern_rule *rule)
{
	return rule->module && strcasecmp(rule->module, "kernel") == 0;
}

static const char *parse_spec(struct pattern_rule *rule, char *word)
{
	struct value_spec spec;
	const char *fault = value_spec_parse(word, &spec);

	if (!fault && rule->option == (spec.place == PLACE_RESULT ? 'A' : 'R'))
		return rule->option == 'A' ? "belongs in -R" : "belongs in -A";
	if (!fault && rule->specs.count == CALL_VALUE_LIMIT)
		return "is one too many: a function can have 32 values";
	ARRAY_PUSH(rule->specs, spec);
	rule->marks.rules |= RULE_SPECS;
	return fault;
}

static const char *parse_condition(struct pattern_rule *rule, struct conditions *conditions,
				   char *text)
{
	if (conditions->count == CONDITION_LIMIT)
		return "is one too many: there can be 16 conditions";
	rule->marks.tested.conditions |= (uint16_t)(1U << conditions->count);
	return condition_parse(text, &conditions->items[conditions->count++]);
}

/* Returns what is wrong with the word, or NULL. */
static const char *parse_word(struct pattern_rule *rule, struct conditions *conditions, char *word,
			      bool is_alone)
{
	const bool wants_values = rule->option == 'A' || rule->option == 'R';
	const char *fault = NULL;

	if (rule->option == 'L') {
		rule->marks.rules |= RULE_HIDE;
		return strcmp(word, "hide") == 0 ? NULL : "must be hide";
	}
	if (text_starts_with(word, "if:"))
		return parse_condition(rule, conditions, word + strlen("if:"));
	if (value_spec_is_meant(word))
		return parse_spec(rule, word);
	if (!wants_values && action_parse(word, &rule->marks, &fault))
		return fault;
	/* Any other word names a module, unless it is more likely a slip. */
	if (!word[0] || rule->module || strpbrk(word, "=/% ") ||
	    (rule->option == 'T' && (is_alone || action_is_near(word))) ||
	    (wants_values && !strchr(word, '.') && !text_starts_with(word, "lib") &&
	     strchr("0123456789", word[strlen(word) - 1])))
		return wants_values ? "is not argN, fpargN or retval" : "is not an action";
	rule->module = word;
	return NULL;
}

static uint32_t rule_of(const struct pattern_rule *rule)
{
	switch (rule->option) {
	case 'F':
		return RULE_FILTER;
	case 'N':
		return RULE_NOTRACE;
	case 'H':
		return RULE_HIDE;
	case 'C':
		return RULE_CALLER;
	case 'L':
		return rule->marks.rules ? 0 : RULE_LOCATION;
	case 'A':
		return rule->specs.count ? 0 : RULE_ARGUMENTS;
	case 'R':
		return rule->specs.count ? 0 : RULE_RESULT;
	default:
		return 0;
	}
}

/* Moves the actions that a condition can hold back to its conditions. Returns false for none. */
static bool defer_actions(struct pattern_rule *rule, struct conditions *conditions)
{
	const uint16_t group = rule->marks.tested.conditions;
	struct marks deferred = rule->marks;

	deferred.rules &= RULES_FOR_CALLS;
	deferred.cleared = deferred.tested.conditions = deferred.readings = 0;
	for (size_t i = 0; i < conditions->count; i++) {
		if (group >> i & 1) {
			conditions->items[i].group = group;
			conditions->items[i].marks = deferred;
		}
	}
	rule->marks.rules = (rule->marks.rules & ~deferred.rules) | RULE_CONDITION;
	return deferred.rules;
}

static int parse_rule(struct pattern_rule *rule, struct conditions *conditions, bool is_glob,
		      struct error *error)
{
	char *words = rule->words;
	const char *pattern = text_trim(strsep(&words, "@"), " \t");
	const bool is_alone = words && !strchr(words, ',');
	int result = name_pattern_init(&rule->pattern, pattern, is_glob, error);

	if (text_starts_with(pattern, "_Z"))
		rule->overloads.text = demangle_function(pattern, "", 0, NAME_SIMPLE);
	else if (text_ends_with(pattern, ABI_TAG))
		rule->overloads.text =
			string_format("%.*s", (int)(strlen(pattern) - strlen(ABI_TAG)), pattern);
	if (result == 0 && (!pattern[0] || (!words && rule->option == 'T')))
		return error_set(error, EINVAL, "cannot use -%c '%s': %s", rule->option,
				 rule->typed,
				 pattern[0] ? "it has no action (write FUNCTION@ACTION)"
					    : "a pattern is empty");
	for (char *word; result == 0 && (word = strsep(&words, ","));) {
		SCOPED char *whole = string_copy(word = text_trim(word, " \t"));
		const char *fault = parse_word(rule, conditions, word, is_alone);

		if (fault)
			result = error_set(error, EINVAL, "cannot use -%c '%s': '%s' %s",
					   rule->option, rule->typed, whole, fault);
	}
	/* With -F, -N, -H or -C, it takes back that option alone. */
	if (rule->marks.cleared == RULES_THAT_CLEAR && rule->option != 'T')
		rule->marks.cleared =
			rule_of(rule) | (rule->option == 'F' ? RULE_KERNEL_FILTER : 0);
	rule->marks.rules |= rule_of(rule) & ~rule->marks.cleared;
	if (result == 0 && rule->marks.tested.conditions && !defer_actions(rule, conditions))
		return error_set(error, EINVAL,
				 "cannot use -%c '%s': its condition needs an action that filters "
				 "or switches, such as filter, notrace or depth=N",
				 rule->option, rule->typed);
	if (result == 0 && rule->pattern.language &&
	    (rule->marks.rules & (RULES_FOR_VALUES | RULE_CONDITION)))
		return error_set(error, EINVAL,
				 "cannot use -%c '%s': weft records no values of %s's functions",
				 rule->option, rule->typed, rule->pattern.language->name);
	if (!pattern_rule_is_for_kernel(rule) || result < 0)
		return result;
	if (rule->marks.rules & RULE_FILTER)
		rule->marks.rules ^= RULE_FILTER | RULE_KERNEL_FILTER;
	return rule->marks.rules & (RULES_FOR_VALUES | RULE_READ | RULE_CONDITION)
		       ? error_set(error, EINVAL,
				   "cannot use -%c '%s': the kernel's functions have no values or "
				   "readings",
				   rule->option, rule->typed)
		       : 0;
}

/* Returns its rules, with those that its conditions hold back. */
static uint32_t rules_of(const struct function_rules *rules, const struct marks *marks)
{
	uint32_t all = marks->rules;

	for (size_t i = 0; i < rules->conditions.count; i++)
		all |= marks->tested.conditions >> i & 1 ? rules->conditions.items[i].marks.rules
							 : 0;
	return all;
}

/* A condition goes with any of its actions. */
static void clear_marks(const struct function_rules *rules, struct marks *marks, uint32_t cleared)
{
	marks_merge(marks, &(struct marks){ .cleared = cleared });
	for (size_t i = 0; i < rules->conditions.count; i++)
		if (rules->conditions.items[i].marks.rules & cleared)
			marks->tested.conditions &= (uint16_t) ~(1U << i);
	marks->rules &= ~(uint32_t)(marks->tested.conditions ? 0 : RULE_CONDITION);
}

/* So that taking back the only -F shows everything again. Other overlaps go by function. */
static void clear_earlier(struct function_rules *rules, const struct pattern_rule *later)
{
	rules->given = 0;
	ARRAY_EACH(rule, rules->rules) {
		const bool is_covered = later->pattern.kind == PATTERN_ANY ||
					strcmp(rule->pattern.text, later->pattern.text) == 0 ||
					(rule->pattern.kind == PATTERN_EXACT &&
					 name_pattern_matches(&later->pattern, rule->pattern.text));

		if (is_covered && rule->option != 'L' &&
		    (later->module ? rule->module && strcmp(rule->module, later->module) == 0
				   : !pattern_rule_is_for_kernel(rule)))
			clear_marks(rules, &rule->marks, later->marks.cleared);
		rules->given |= rules_of(rules, &rule->marks);
	}
}

int function_rules_add(struct function_rules *rules, char option, const char *text, bool is_glob,
		       struct error *error)
{
	SCOPED char *copy = string_copy(text);
	int result = 0;

	for (char *rest = copy, *part; result == 0 && (part = strsep(&rest, ";"));) {
		const bool is_negated = option == 'F' && part[0] == '!';
		struct pattern_rule rule = { .typed = string_copy(part + is_negated),
					     .words = string_copy(part + is_negated),
					     .option = (char)(is_negated ? 'N' : option) };

		/* A list may end with a semicolon. */
		if (rest && !rest[0])
			rest = NULL;
		result = parse_rule(&rule, &rules->conditions, is_glob, error);
		if (result == 0 && rule.marks.cleared)
			clear_earlier(rules, &rule);
		rules->given |= rules_of(rules, &rule.marks);
		rules->readings |= rule.marks.readings;
		rules->has_locations |= option == 'L';
		ARRAY_PUSH(rules->rules, rule);
	}
	return result;
}

/* A plain pattern names the file, or any run of the directories above it. */
static bool matches_location(const struct name_pattern *pattern, const char *path)
{
	const char *text = pattern->text + (text_starts_with(pattern->text, "./") ? 2 : 0);
	const size_t length = strlen(text) - text_ends_with(text, "/");

	for (const char *at = path; *at; at += strcspn(at, "/"), at += *at == '/')
		if ((strncmp(at, text, length) == 0 && (!at[length] || at[length] == '/')) ||
		    (pattern->kind == PATTERN_GLOB && name_pattern_matches(pattern, at)))
			return true;
	return path[0] && strpbrk(text, "?*+^$|()[]{}\\") && name_pattern_matches(pattern, path);
}

static bool matches_module(const struct pattern_rule *rule, const struct candidate *candidate)
{
	const struct function *function = candidate->function;

	if (pattern_rule_is_for_kernel(rule) || (function->flags & FUNCTION_KERNEL))
		return pattern_rule_is_for_kernel(rule) && (function->flags & FUNCTION_KERNEL);
	if (rule->module && strcasecmp(rule->module, "plt") == 0)
		return (function->flags & FUNCTION_IMPORT) ||
		       (function->name && text_ends_with(function->name, PLT_SUFFIX));
	return !rule->module || text_starts_with(path_base(candidate->module_path), rule->module);
}

static bool matches_as_uftrace(const struct pattern_rule *rule, const struct candidate *candidate)
{
	const char *symbol = candidate->function->name, *shown = candidate->shown_name;
	SCOPED char *name =
		demangle_applies(symbol)
			? string_format("%.*s", (int)name_size_without_piece(shown, strlen(shown)),
					shown)
			: string_copy(symbol);
	const bool matches = name_pattern_matches(&rule->pattern, name) ||
			     (rule->overloads.text && strcmp(rule->overloads.text, name) == 0) ||
			     strcmp(rule->pattern.text, symbol) == 0;

	return matches && matches_module(rule, candidate);
}

static bool matches(const struct pattern_rule *rule, const struct candidate *candidate,
		    struct function_names *names)
{
	const struct function *function = candidate->function;

	if (rule->option == 'L')
		return function->file && matches_location(&rule->pattern, function->file);
	return matches_module(rule, candidate) &&
	       ((candidate->shown_name &&
		 name_pattern_matches(&rule->pattern, candidate->shown_name)) ||
		(rule->marks.rules & (RULE_NOTRACE | RULE_HIDE)
			 ? function_names_match_own(names, &rule->pattern)
			 : function_names_match(names, &rule->pattern)) ||
		(rule->overloads.text && function_names_match(names, &rule->overloads)));
}

struct marks function_rules_match(struct function_rules *rules, const struct candidate *candidate,
				  struct signature *signature)
{
	const struct function *function = candidate->function;
	struct marks marks = {
		.rules = function->flags & FUNCTION_KERNEL	 ? RULE_KERNEL
			 : symbol_switches_stack(function->name) ? RULE_SWITCHES_STACK
								 : 0,
		.own_bytes = function->flags & FUNCTION_OF_LANGUAGE ? UINT32_MAX
			     : function->flags & FUNCTION_IMPORT    ? LINKAGE_ENTRY_BYTES
								    : (uint32_t)function->size,
	};
	struct function_names names = { function, candidate->module_path, candidate->style };
	bool was_named = false;

	ARRAY_EACH(rule, rules->rules) {
		if (rules->is_of_uftrace ? !matches_as_uftrace(rule, candidate)
					 : !matches(rule, candidate, &names))
			continue;
		rule->has_matched = true;
		clear_marks(rules, &marks, rule->marks.cleared);
		marks_merge(&marks, &rule->marks);

		/* A pattern does not override the specs that were given by name. */
		const bool is_named = rule->pattern.kind == PATTERN_EXACT;

		for (size_t i = 0; signature && i < rule->specs.count; i++)
			signature_add(signature, &rule->specs.items[i], is_named || !was_named);
		if ((rule->specs.count || rule->marks.tested.conditions) && function->name &&
		    symbol_suffix_of(function->name).is_reshaped &&
		    strcmp(rule->pattern.text, function->name) != 0)
			marks.rules |= RULE_RESHAPED;
		was_named |= is_named && rule->specs.count;
	}
	function_names_free(&names);
	if (rules->given & ~marks.rules & RULE_LOCATION && !(marks.rules & RULE_KERNEL))
		marks.rules |= RULE_HIDE;
	return marks;
}

void function_rules_warn_unmatched(const struct function_rules *rules,
				   char *(*explain)(const void *context,
						    const struct name_pattern *pattern),
				   const void *context)
{
	ARRAY_EACH(rule, rules->rules) {
		if (rule->has_matched)
			continue;

		SCOPED char *reason =
			rule->option == 'L' ? string_copy("it needs debug information, and "
							  "--srcline when recording")
			: pattern_rule_is_for_kernel(rule) ? string_copy("see /proc/kallsyms")
							   : explain(context, &rule->pattern);

		notice("-%c %s matched no traced function (%s)", rule->option, rule->typed, reason);
	}
}

void function_rules_free(struct function_rules *rules)
{
	ARRAY_EACH(rule, rules->rules) {
		name_pattern_free(&rule->pattern);
		name_pattern_free(&rule->overloads);
		free(rule->typed);
		free(rule->words);
		free(rule->specs.items);
	}
	free(rules->rules.items);
}
