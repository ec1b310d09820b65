#include "cli/options/recorded_values.h"

#include <errno.h>

#include "select/value_specs.h"

void recorded_values_init(struct recorded_values *values, const struct catalog *catalog)
{
	const char *pattern = catalog_property(catalog, "pattern"),
		   *triggers = catalog_property(catalog, "values.triggers"),
		   *arguments = catalog_property(catalog, "values.arguments");
	const bool is_glob = pattern && strcmp(pattern, "glob") == 0;
	struct error ignored;

	*values = (struct recorded_values){ .has_all = catalog_property(catalog, "values.all") };
	if (triggers && triggers[0])
		function_rules_add(&values->rules, 'T', triggers, is_glob, &ignored);
	if (arguments && arguments[0])
		function_rules_add(&values->rules, 'A', arguments, is_glob, &ignored);
}

void recorded_values_place(struct recorded_values *values, const struct conditions *conditions,
			   const struct candidate *candidate, struct tested_values *tested)
{
	struct signature signature = { 0 };
	const struct marks marks = function_rules_match(&values->rules, candidate, &signature);
	const bool is_by_types =
		!signature.arguments.count && (values->has_all || (marks.rules & RULE_ARGUMENTS));

	values->wanted |= tested->conditions;
	for (size_t i = 0; i < conditions->count; i++) {
		const struct value_spec *wanted = &conditions->items[i].spec;

		ARRAY_EACH(spec, signature.arguments)
			if (value_specs_are_of_one(spec, wanted))
				tested->places[i] = (uint8_t)(spec - signature.arguments.items + 1);
		if (!tested->places[i] &&
		    !(is_by_types && wanted->place == PLACE_ARGUMENT && !wanted->member))
			tested->conditions &= (uint16_t) ~(1U << i);
	}
	values->found |= tested->conditions;
	free(signature.arguments.items);
}

int recorded_values_finish(struct recorded_values *values, const struct function_rules *patterns,
			   struct error *error)
{
	function_rules_free(&values->rules);
	ARRAY_EACH(rule, patterns->rules)
		if (rule->marks.tested.conditions & values->wanted & ~values->found)
			return error_set(error, EINVAL,
					 "cannot use -%c '%s': the recording does not have that "
					 "argument (record it with -A, or filter when recording)",
					 rule->option, rule->typed);
	return 0;
}
