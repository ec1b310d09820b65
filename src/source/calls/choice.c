#include "source/calls/choice.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/file.h"
#include "base/text.h"
#include "source/heap/heap.h"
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
	return choice->heap ? heap_wants_module(choice->heap, path, soname) : choice->named.count;
}

bool choice_wants_libraries(const struct choice *choice)
{
	ARRAY_EACH(rule, choice->rules)
		if (rule->is_patch && rule->module)
			return true;
	return choice->named.count || choice->heap;
}

static bool is_wanted_by_default(const struct choice *choice, const struct plan *plan,
				 bool is_executable, const struct planned_function *function)
{
	/* Without its switches, the calls on different stacks could not be told apart. */
	if (choice->takes_only_named)
		return false;
	if (function->mark == MARK_CALL ||
	    (function->traits & TRAIT_SWITCHES_STACK && !plan->is_libc))
		return true;
	ARRAY_EACH(rule, choice->rules)
		if (rule->is_patch)
			return false;
	return function->mark == MARK_NOPS ||
	       (is_executable && !plan->has_marks && !choice->is_forced);
}

bool choice_names(struct choice *choice, const char *symbol, const char *path, uint64_t address)
{
	char *name =
		choice->named.count ? demangle_function(symbol, path, address, NAME_SIMPLE) : NULL;
	bool found = false;

	for (struct named_function *named = choice->named.items;
	     name && named < choice->named.items + choice->named.count; named++) {
		if (text_matches_glob(name, strlen(name), named->glob, strlen(named->glob))) {
			found = named->has_matched = true;
		} else if (!named->has_matched && symbol &&
			   text_nearer(named->glob, named->nearest, name) == name) {
			free(named->nearest);
			named->nearest = string_copy(name);
		}
	}
	free(name);
	return found;
}

bool choice_wants_import(struct choice *choice, const char *name)
{
	return choice_names(choice, name, "", 0) ||
	       (!choice->skips_imports && !choice->takes_only_named);
}

bool choice_wants_function(struct choice *choice, const struct plan *plan, bool is_executable,
			   const struct planned_function *function)
{
	if (choice->heap)
		return heap_wants_function(choice->heap, plan, function);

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
	/* The loader has its own copies of some of libc's functions. */
	const bool is_loader = plan->loader_state && !is_executable;

	return (!is_loader &&
		choice_names(choice, function->name, plan->path, function->address)) ||
	       wanted;
}

int choice_add_probe(struct choice *choice, const char *text, struct error *error)
{
	char *copy = string_copy(text), *name = copy;
	const char *provider = strsep(&name, ":");
	struct probe_rule rule = { .typed = string_copy(text) };
	int result = name_pattern_init(&rule.provider, provider, choice->is_glob, error);

	if (result == 0)
		result = name_pattern_init(&rule.name, name ? name : "*", choice->is_glob || !name,
					   error);
	if (result == 0 && (!provider[0] || (name && !name[0])))
		result = error_set(error, EINVAL,
				   "cannot use -E '%s': write PROVIDER:NAME, or SYSTEM:NAME@kernel",
				   text);
	ARRAY_PUSH(choice->probes, rule);
	free(copy);
	return result;
}

bool choice_wants_probe(void *context, const char *provider, const char *name)
{
	struct choice *choice = context;
	bool is_wanted = false;

	ARRAY_EACH(rule, choice->probes)
		if (name_pattern_matches(&rule->provider, provider) &&
		    name_pattern_matches(&rule->name, name))
			is_wanted = rule->has_matched = true;
	return is_wanted;
}

bool choice_wants_values(const struct choice *choice)
{
	return choice->wants_all_values || (choice->filters.given & RULES_FOR_VALUES) ||
	       choice->heap;
}

bool choice_needs_patch(const struct choice *choice, const struct marks *marks)
{
	const uint32_t given = choice->filters.given;
	const uint32_t passive = RULE_HIDE | RULE_LOCATION | RULE_COLOR | RULE_BACKTRACE |
				 RULE_READ | RULES_FOR_VALUES;

	if (marks->rules & ~passive)
		return true;
	if ((marks->rules & RULE_HIDE) ||
	    (marks->own_bytes < choice->smallest_bytes && !(given & RULE_SIZE)))
		return false;
	return choice->steps.depth != 1 || !(given & RULE_FILTER) || (given & RULE_DEPTH) ||
	       choice->has_events;
}

void choice_warn_unmatched(const struct choice *choice)
{
	function_rules_warn_unmatched(&choice->filters);
	ARRAY_EACH(named, choice->named)
		if (!named->has_matched)
			notice("there is no function %s (the nearest is %s)", named->glob,
			       named->nearest ? named->nearest : "none");
	ARRAY_EACH(rule, choice->probes)
		if (!rule->has_matched)
			notice("-E %s matched no SDT probe (see --list-event; a kernel event needs "
			       "@kernel)",
			       rule->typed);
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
	ARRAY_EACH(rule, choice->probes) {
		name_pattern_free(&rule->provider);
		name_pattern_free(&rule->name);
		free(rule->typed);
	}
	free(choice->probes.items);
	ARRAY_EACH(named, choice->named)
		free(named->nearest);
	free(choice->named.items);
	function_rules_free(&choice->filters);
	trace_switches_destroy(choice->steps.switches);
}
