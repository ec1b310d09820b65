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

static void search_module(struct name_miss *miss, const struct library *library,
			  const struct known_module *module, bool is_in_scope)
{
	char *root = string_format("/proc/%d/root", module->first_pid);

	name_miss_search(
		miss, (struct module_place){ module->plan->path, root, library->symbol_directory },
		module->plan->build_id, is_in_scope);
	free(root);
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
			if (module->plan &&
			    round == (is_in_scope(scope, module) ? !module->is_executable : 2))
				search_module(&miss, library, module, round < 2);
		}
	}
	ARRAY_EACH(callee, library->callees)
		if (!scope->rule && (callee->traits & TRAIT_IMPORT))
			name_miss_offer(&miss, &(struct function){ callee->name });
	return miss;
}

static char *explain_in_language(const struct library *library, const struct name_pattern *pattern)
{
	const struct language *language = pattern->language;

	if (!library->language_functions.count)
		return string_format("weft saw no calls of %s", language->name);
	return string_format("none of that name was called; `-P %s.` traces them all",
			     language->prefix);
}

/* Or NULL. A name that no symbol has is then most likely that of one of its functions. */
static const struct language *interpreted_language(const struct library *library)
{
	MAP_EACH(struct known_module, module, library->modules)
		if (module->runtime.is_known && module->runtime.language->find_hooks &&
		    module->runtime.is_alone)
			return module->runtime.language;
	return NULL;
}

static char *explain(const void *scope, const struct name_pattern *pattern)
{
	if (pattern->language)
		return explain_in_language(((const struct scope *)scope)->library, pattern);

	struct name_miss miss = search(scope, pattern);

	miss.is_untraceable = ((const struct scope *)scope)->rule;

	const struct language *language =
		interpreted_language(((const struct scope *)scope)->library);
	SCOPED char *reason = name_miss_finish(&miss);

	return language ? string_format("%s; for a function of %s, write %s%s", reason,
					language->name, language->prefix, pattern->text)
			: string_copy(reason);
}

/* The first module in which the pattern names a traced function; or NULL. */
static const struct known_module *module_with(const struct library *library,
					      const struct name_pattern *pattern)
{
	const struct known_module *found = NULL;

	ARRAY_EACH(callee, library->callees) {
		if (found || !callee->module || (callee->traits & TRAIT_IMPORT))
			continue;

		struct function_names names = { &(struct function){ callee->name, callee->address,
								    .aliases = callee->aliases },
						callee->module->plan->path };

		found = function_names_match(&names, pattern) ? callee->module : NULL;
		function_names_free(&names);
	}
	return found;
}

/* A function that is traced may also run where it is not called. */
static void tell_unseen(const struct library *library, const struct name_pattern *pattern,
			bool sees_imports)
{
	const struct known_module *module = pattern->kind == PATTERN_EXACT && !pattern->language
						    ? module_with(library, pattern)
						    : NULL;
	struct name_miss miss = name_miss_begin(pattern);

	if (module)
		search_module(&miss, library, module, true);
	miss.may_be_in_vdso &= !sees_imports;
	name_miss_tell_unseen(&miss);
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

	if (rule->is_implied)
		return;
	if (rule->has_matched) {
		if (rule->is_patch)
			tell_unseen(library, &rule->pattern, false);
		return;
	}

	char *reason = has_module(&scope) || !rule->module || rule->pattern.language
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
			tell_unseen(library, &rule->pattern, true);
	ARRAY_EACH(named, choice->named) {
		char *reason = named->has_matched ? NULL : explain(&everywhere, &named->pattern);

		if (reason)
			notice("there is no function %s (%s)", named->pattern.text, reason);
		else
			tell_unseen(library, &named->pattern, true);
		free(reason);
	}
	variables_warn_unmatched(choice);
	ARRAY_EACH(rule, choice->probes)
		if (!rule->has_matched)
			notice("-E %s matched no SDT probe (see --list-event; a kernel event needs "
			       "@kernel)",
			       rule->typed);
	ARRAY_EACH(rule, choice->rules)
		tell_of_patch_rule(library, rule);
}
