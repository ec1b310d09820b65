#include "source/calls/plan/misses.h"

#include "select/name_miss.h"

/* Which modules a pattern is for. */
struct scope {
	const struct library *library;
	const struct patch_rule *rule; /* or NULL, for those with functions that are traced */
	bool is_any;
};

static bool is_in_scope(const struct scope *scope, const struct known_module *module)
{
	if (scope->rule)
		return patch_rule_is_for(scope->rule, module->plan, module->is_executable);
	return scope->is_any || module->is_executable || module->callee_count;
}

static struct name_miss search(const struct scope *scope, const struct name_pattern *pattern)
{
	const struct library *library = scope->library;
	struct name_miss miss = name_miss_begin(pattern);
	const struct known_module *module;

	/* Programs come first, then the other modules that the pattern is for, and then the rest.
	 */
	for (int round = 0; round < 3; round++) {
		for (size_t at = 0; (module = map_next(&library->modules, &at));) {
			if (!module->plan ||
			    round != (is_in_scope(scope, module) ? !module->is_executable : 2))
				continue;

			char *root = string_format("/proc/%d/root", module->first_pid);

			name_miss_search(&miss,
					 (struct module_place){ module->plan->path, root,
								library->symbol_directory },
					 module->plan->build_id, round < 2);
			free(root);
		}
	}
	ARRAY_EACH(callee, library->callees)
		if (!scope->rule && (callee->traits & TRAIT_IMPORT))
			name_miss_offer(&miss, &(struct function){ callee->name });
	return miss;
}

static char *explain(const void *scope, const struct name_pattern *pattern)
{
	struct name_miss miss = search(scope, pattern);

	miss.is_untraceable = ((const struct scope *)scope)->rule;
	return name_miss_finish(&miss);
}

static bool was_called(const struct library *library, const struct name_pattern *pattern)
{
	bool is_called = false;

	ARRAY_EACH(callee, library->callees) {
		if (is_called || !callee->calls)
			continue;

		struct function_names names = { &(struct function){ callee->name, callee->address,
								    .aliases = callee->aliases },
						callee->module ? callee->module->plan->path : "",
						library->choice->style };

		is_called = function_names_match(&names, pattern);
		function_names_free(&names);
	}
	return is_called;
}

/* The function is there, but the compiler may have left it no callers. */
static void tell_if_inlined(const struct scope *scope, const struct name_pattern *pattern)
{
	if (pattern->kind != PATTERN_EXACT || was_called(scope->library, pattern))
		return;

	struct name_miss miss = search(scope, pattern);
	const bool is_inlined = miss.inliner;
	char *reason = name_miss_finish(&miss);

	if (is_inlined)
		notice("no call of %s was seen (%s)", pattern->text, reason);
	free(reason);
}

static bool has_module(const struct scope *scope)
{
	const struct known_module *module;

	for (size_t at = 0; (module = map_next(&scope->library->modules, &at));)
		if (module->plan && is_in_scope(scope, module))
			return true;
	return false;
}

static void tell_of_patch_rule(const struct library *library, const struct patch_rule *rule)
{
	const struct scope scope = { library, rule };

	if (rule->has_matched) {
		if (rule->is_patch)
			tell_if_inlined(&scope, &rule->pattern);
		return;
	}

	char *reason = has_module(&scope) || !rule->module
			       ? explain(&scope, &rule->pattern)
			       : string_format("no module named %s was loaded", rule->module);

	notice("-%c %s matched no function (%s)", rule->is_patch ? 'P' : 'U', rule->typed, reason);
	free(reason);
}

void misses_tell(const struct library *library)
{
	const struct choice *choice = library->choice;
	const struct scope traced = { library }, everywhere = { library, .is_any = true };

	function_rules_warn_unmatched(&choice->filters, explain, &traced);
	ARRAY_EACH(rule, choice->filters.rules)
		if (rule->has_matched && rule->option == 'F' && !pattern_rule_is_for_kernel(rule))
			tell_if_inlined(&traced, &rule->pattern);
	ARRAY_EACH(named, choice->named) {
		char *reason = named->has_matched ? NULL : explain(&everywhere, &named->pattern);

		if (reason)
			notice("there is no function %s (%s)", named->pattern.text, reason);
		else
			tell_if_inlined(&everywhere, &named->pattern);
		free(reason);
	}
	ARRAY_EACH(rule, choice->probes)
		if (!rule->has_matched)
			notice("-E %s matched no SDT probe (see --list-event; a kernel event needs "
			       "@kernel)",
			       rule->typed);
	ARRAY_EACH(rule, choice->rules)
		tell_of_patch_rule(library, rule);
}
