#include "source/calls/plan/choice.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/file.h"
#include "base/text.h"
#include "source/heap/heap.h"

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

void choice_imply_language(struct choice *choice, const struct language *language)
{
	SCOPED char *text = string_format("%s%s", language->prefix, choice->is_glob ? "*" : ".");
	struct error ignored;

	add_one(choice, text, true, &ignored);

	struct patch_rule implied = choice->rules.items[choice->rules.count - 1];

	implied.is_implied = true;
	memmove(choice->rules.items + 1, choice->rules.items,
		(choice->rules.count - 1) * sizeof(implied));
	choice->rules.items[0] = implied;
}

static bool names_module(const struct patch_rule *rule, const char *path, const char *soname)
{
	return rule->module && (text_starts_with(path_base(path), rule->module) ||
				text_starts_with(soname, rule->module) ||
				fnmatch(rule->module, path_base(path), 0) == 0);
}

static bool has_rule_for(const struct choice *choice, const char *path, const char *soname)
{
	ARRAY_EACH(rule, choice->rules)
		if (rule->is_patch && !rule->pattern.language && names_module(rule, path, soname))
			return true;
	return false;
}

static bool names_native_function(const struct choice *choice)
{
	ARRAY_EACH(named, choice->named)
		if (!named->pattern.language)
			return true;
	return false;
}

bool choice_has_rule_for(const struct choice *choice, const char *path, const char *soname,
			 bool is_executable)
{
	ARRAY_EACH(rule, choice->rules)
		if (rule->is_patch && !rule->pattern.language && !rule->module && is_executable)
			return true;
	return has_rule_for(choice, path, soname) || names_native_function(choice);
}

bool choice_wants_go(const struct choice *choice)
{
	return !choice->heap && (choice->go_function || choice_has_rule_for(choice, "", "", true) ||
				 choice_wants_libraries(choice) || choice_names_functions(choice));
}

bool choice_wants_language(const struct choice *choice, const struct language *language)
{
	ARRAY_EACH(rule, choice->rules)
		if (rule->is_patch && rule->pattern.language == language)
			return !choice->skips_all;
	ARRAY_EACH(named, choice->named)
		if (named->pattern.language == language)
			return true;
	return false;
}

/* A plain word may also be a whole package. */
static bool names_language_function(const struct name_pattern *pattern, const char *name)
{
	return pattern->language &&
	       (name_pattern_matches(pattern, name) ||
		(text_starts_with(name, pattern->text) && name[strlen(pattern->text)] == '.'));
}

bool choice_wants_language_function(struct choice *choice, const struct function *function)
{
	bool is_wanted = false;

	ARRAY_EACH(rule, choice->rules) {
		if (!names_language_function(&rule->pattern, function->name) ||
		    (rule->module && !names_module(rule, function->file, "")))
			continue;
		is_wanted = rule->is_patch;
		rule->has_matched = true;
	}
	ARRAY_EACH(named, choice->named)
		if (named->pattern.language &&
		    name_pattern_matches(&named->pattern, function->name))
			is_wanted = named->has_matched = true;
	return is_wanted;
}

bool choice_wants_module(const struct choice *choice, const char *path, const char *soname)
{
	if (has_rule_for(choice, path, soname))
		return true;
	return choice->heap ? heap_wants_module(choice->heap, path, soname)
			    : names_native_function(choice);
}

bool choice_wants_libraries(const struct choice *choice)
{
	ARRAY_EACH(rule, choice->rules)
		if (rule->is_patch && rule->module && !rule->pattern.language)
			return true;
	return names_native_function(choice);
}

static bool is_wanted_by_default(const struct choice *choice, const struct plan *plan,
				 bool is_executable, const struct planned_function *function)
{
	/* Without its switches, the calls on different stacks could not be told apart. */
	if (choice->takes_only_named)
		return false;
	if (function->is_go && choice->go_function)
		return strcmp(function->name, choice->go_function) == 0;
	if (function->mark == MARK_CALL ||
	    (function->traits & TRAIT_SWITCHES_STACK && !plan->is_libc))
		return true;
	ARRAY_EACH(rule, choice->rules)
		if (rule->is_patch && !rule->is_implied)
			return false;
	return function->mark == MARK_NOPS ||
	       (is_executable && !plan->has_marks && !choice->is_forced);
}

/* Returns the spelling by which a selector names the function, or NULL. */
static const struct spelling *find_named(struct choice *choice, struct function_names *names)
{
	size_t found = SIZE_MAX;

	ARRAY_EACH(named, choice->named) {
		const struct spelling *spelling = function_names_match(names, &named->pattern);

		named->has_matched |= spelling != NULL;
		found = spelling ? MIN(found, (size_t)(spelling - names->spellings.items)) : found;
	}
	return found == SIZE_MAX ? NULL : &names->spellings.items[found];
}

bool choice_names(struct choice *choice, const struct function *function, const char *path)
{
	struct function_names names = { function, path };
	const bool is_named = find_named(choice, &names);

	function_names_free(&names);
	return is_named;
}

struct symbol_search {
	struct choice *choice;
	const char *path;
	bool has_found;
};

static void note_named(void *context, const struct elf_symbol *symbol)
{
	struct symbol_search *search = context;

	search->has_found =
		search->has_found ||
		(symbol->is_defined && symbol->is_function &&
		 choice_names(search->choice, &(struct function){ symbol->name }, search->path));
}

bool choice_reaches_module(struct choice *choice, const char *path, const struct elf_file *file)
{
	struct symbol_search search = { choice, path,
					choice->heap || choice->nests_imports ||
						has_rule_for(choice, path,
							     elf_file_layout(file)->soname) };

	elf_file_each_symbol(file, note_named, &search);
	return search.has_found;
}

bool choice_wants_import(struct choice *choice, const char *name)
{
	return choice_names(choice, &(struct function){ name }, "") ||
	       (!choice->skips_imports && !choice->takes_only_named);
}

bool patch_rule_is_for(const struct patch_rule *rule, const struct plan *plan, bool is_executable)
{
	return rule->module ? names_module(rule, plan->path, plan->soname) : is_executable;
}

bool choice_wants_function(struct choice *choice, const struct plan *plan, bool is_executable,
			   struct planned_function *function)
{
	if (choice->heap)
		return heap_wants_function(choice->heap, plan, function);

	const struct function described = { function->name, function->address,
					    .aliases = function->aliases };
	struct function_names names = { &described, plan->path };
	bool is_wanted = is_wanted_by_default(choice, plan, is_executable, function);
	const char *alias = NULL;

	ARRAY_EACH(rule, choice->rules) {
		const struct spelling *spelling =
			!patch_rule_is_for(rule, plan, is_executable) ? NULL
			: rule->is_patch ? function_names_match(&names, &rule->pattern)
					 : function_names_match_own(&names, &rule->pattern);

		if (!spelling)
			continue;
		is_wanted = rule->is_patch;
		rule->has_matched = true;
		alias = spelling->is_alias ? spelling->symbol : alias;
	}

	/* The loader has its own copies of some of libc's functions. */
	const struct spelling *named =
		plan->loader_state && !is_executable ? NULL : find_named(choice, &names);

	if (named)
		alias = named->is_alias ? named->symbol : NULL;
	if (alias) {
		free(function->name);
		function->name = string_copy(alias);
	}
	function_names_free(&names);
	return is_wanted || named;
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

int choice_add_watch(struct choice *choice, const char *text, struct error *error)
{
	static const char prefix[] = "var:";

	if (strcasecmp(text, "cpu") == 0)
		choice->watches_cpu = true;
	else if (!text_starts_with(text, prefix) || !text[strlen(prefix)] || strchr(text, ','))
		return error_set(error, EINVAL,
				 "cannot use --watch '%s': it must be cpu or var:NAME", text);
	else if (choice->variables.count == RT_VARIABLE_COUNT)
		return error_set(error, EINVAL,
				 "cannot use --watch '%s': the limit is %d variables", text,
				 RT_VARIABLE_COUNT);
	else
		ARRAY_PUSH(choice->variables,
			   (struct watched_variable){ string_copy(text + strlen(prefix)) });
	return 0;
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
	return choice->wants_all_values ||
	       (choice->filters.given & (RULES_FOR_VALUES | RULE_CONDITION)) || choice->heap;
}

bool choice_names_functions(const struct choice *choice)
{
	return choice->named.count || choice->wants_all_values ||
	       (choice->filters.given & ~(uint32_t)(RULE_HIDE | RULE_LOCATION));
}

bool choice_needs_patch(const struct choice *choice, const struct marks *marks)
{
	const uint32_t given = choice->filters.given;
	const uint32_t passive = RULE_HIDE | RULE_LOCATION | RULE_COLOR | RULE_BACKTRACE |
				 RULE_READ | RULES_FOR_VALUES | RULE_RESHAPED;

	if ((marks->rules & ~passive) || choice->awaits_changes)
		return true;
	if ((marks->rules & RULE_HIDE) ||
	    (marks->own_bytes < choice->smallest_bytes && !(given & RULE_SIZE)))
		return false;
	return choice->steps.depth != 1 || !(given & RULE_FILTER) || (given & RULE_DEPTH) ||
	       choice->has_events;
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
		name_pattern_free(&named->pattern);
	free(choice->named.items);
	function_rules_free(&choice->filters);
	step_rules_free(&choice->steps);
	ARRAY_EACH(variable, choice->variables)
		free(variable->name);
	free(choice->variables.items);
	map_free(&choice->told_members, NULL);
}
