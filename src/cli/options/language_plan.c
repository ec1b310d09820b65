#include "cli/options/language_plan.h"

#include "session/launch.h"

static const struct language *language_of_script(const struct record_plan *plan)
{
	struct launch launch = { 0 };
	struct error ignored;
	bool is_script = false;
	const struct language *language =
		plan->targets.program && launch_init(&launch, plan->targets.program, &ignored) == 0
			? language_of_program(launch.path, &is_script)
			: NULL;

	if (launch.path)
		launch_free(&launch);
	return is_script ? language : NULL;
}

static bool has_patch_rule(const struct choice *choice, const struct language *language)
{
	ARRAY_EACH(rule, choice->rules)
		if (rule->is_patch && rule->pattern.language == language)
			return true;
	return false;
}

/* A filter or a trigger needs the calls that it is for, as it does in a native program. */
static void imply_calls(struct record_plan *plan, const struct arguments *arguments)
{
	struct choice *choice = &plan->choice;
	const struct language *of_script =
		arguments->last[OPTION_PATCH] || choice->skips_all || choice->takes_only_named
			? NULL
			: language_of_script(plan);

	if (of_script && of_script->find_hooks)
		choice_imply_language(choice, of_script);
	ARRAY_EACH(rule, choice->filters.rules)
		if (rule->pattern.language && !has_patch_rule(choice, rule->pattern.language))
			choice_imply_language(choice, rule->pattern.language);
}

/* Whether a -P may be for an interpreter, whose frames the samples must then have. */
static bool may_patch_interpreter(const struct choice *choice)
{
	ARRAY_EACH(rule, choice->rules)
		if (rule->is_patch && !rule->pattern.language &&
		    (!rule->module || language_named_in(rule->module) || strchr(rule->module, '*')))
			return true;
	return false;
}

void language_plan_make(struct record_plan *plan, const struct arguments *arguments)
{
	const char *const *given = arguments->last;
	struct choice *choice = &plan->choice;

	imply_calls(plan, arguments);
	if (arguments->operand && strchr(arguments->operand, '.') &&
	    !strchr(arguments->operand, ':'))
		choice->go_function = arguments->operand;
	for (size_t i = 0; i < LANGUAGE_COUNT; i++)
		choice->wants_languages |= choice_wants_language(choice, languages[i]);

	const bool wants_native_calls = plan->calls.is_asked_for || given[OPTION_OVERHEAD] ||
					given[OPTION_NO_EVENT] || choice->is_forced;

	choice->spares_interpreters = !given[OPTION_INTERPRETER_FRAMES] && !choice->nests_imports &&
				      (choice->wants_languages || !wants_native_calls);
	plan->session.sources.has_no_budget = plan->calls.overhead <= 0;
	plan->session.sources.shows_interpreters |=
		may_patch_interpreter(choice) ||
		(!choice->spares_interpreters && !choice->skips_all && !choice->takes_only_named);
}
