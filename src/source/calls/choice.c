#include "source/calls/choice.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/file.h"
#include "base/text.h"
#include "symbol/demangle.h"

static int add_one(struct choice *choice, char *text, bool is_patch, struct error *error)
{
	struct patch_rule rule = { .is_patch = is_patch };
	char *at = strchr(text, '@');

	if (!text[0] || at == text || (at && !at[1]))
		return error_set(
			error, EINVAL,
			"cannot use -%c '%s': the %s is empty (write PATTERN or PATTERN@MODULE)",
			is_patch ? 'P' : 'U', text, at && at != text ? "module" : "pattern");
	rule.typed = string_copy(text);
	if (at) {
		*at = 0;
		rule.module = string_copy(path_base(at + 1));
	}

	const int result = name_pattern_init(&rule.pattern, text, choice->is_glob, error);

	ARRAY_PUSH(choice->rules, rule);
	return result;
}

int choice_add_rule(struct choice *choice, const char *text, bool is_patch, struct error *error)
{
	char *copy = string_copy(text), *rest = copy;
	int result = 0;

	for (char *part; result == 0 && (part = strsep(&rest, ";"));)
		result = add_one(choice, part, is_patch, error);
	free(copy);
	return result;
}

static bool names_module(const struct patch_rule *rule, const char *path, const char *soname)
{
	return rule->module && (text_starts_with(path_base(path), rule->module) ||
				text_starts_with(soname, rule->module) ||
				fnmatch(rule->module, path_base(path), 0) == 0);
}

bool choice_wants_module(const struct choice *choice, const char *path, const char *soname)
{
	ARRAY_EACH(rule, choice->rules)
		if (rule->is_patch && names_module(rule, path, soname))
			return true;
	return false;
}

static bool is_wanted_by_default(const struct choice *choice, const struct plan *plan,
				 bool is_executable, const struct planned_function *function)
{
	/* Without its switches, the calls on different stacks could not be told apart. */
	if (function->mark == MARK_CALL ||
	    (function->traits & TRAIT_SWITCHES_STACK && !plan->is_libc))
		return true;
	ARRAY_EACH(rule, choice->rules)
		if (rule->is_patch)
			return false;
	return function->mark == MARK_NOPS ||
	       (is_executable && !plan->has_marks && !choice->is_forced);
}

bool choice_wants_function(struct choice *choice, const struct plan *plan, bool is_executable,
			   const struct planned_function *function)
{
	bool wanted = is_wanted_by_default(choice, plan, is_executable, function);
	char *name = NULL;

	ARRAY_EACH(rule, choice->rules) {
		if (rule->module ? !names_module(rule, plan->path, plan->soname) : !is_executable)
			continue;
		if (!name && rule->pattern.kind != PATTERN_ANY)
			name = demangle_function(function->name, plan->path, function->address,
						 NAME_SIMPLE);
		if (name_pattern_matches(&rule->pattern, name) ||
		    (function->name && strcmp(rule->pattern.text, function->name) == 0)) {
			wanted = rule->is_patch;
			rule->has_matched = true;
		}
	}
	free(name);
	return wanted && function->size >= choice->smallest_bytes;
}

uint8_t choice_marks(struct choice *choice, const struct plan *plan, const char *name,
		     uint64_t address)
{
	if (!choice->filters.given)
		return 0;

	char *shown = demangle_function(name, plan->path, address, NAME_SIMPLE);
	const uint8_t marks = function_rules_match(&choice->filters, shown, name);

	free(shown);
	return marks;
}

void choice_warn_unmatched(const struct choice *choice)
{
	function_rules_warn_unmatched(&choice->filters);
	ARRAY_EACH(rule, choice->rules)
		if (!rule->has_matched)
			notice("-%c %s matched no function", rule->is_patch ? 'P' : 'U',
			       rule->typed);
}

void choice_free(struct choice *choice)
{
	ARRAY_EACH(rule, choice->rules) {
		name_pattern_free(&rule->pattern);
		free(rule->module);
		free(rule->typed);
	}
	free(choice->rules.items);
	function_rules_free(&choice->filters);
}
