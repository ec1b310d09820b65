#include "select/condition_check.h"

#include "base/constant_set.h"
#include "base/error.h"
#include "base/text.h"

/* Integers and floating-point numbers are counted apart. A struct may take places of both. */
static bool is_declared(const struct value_spec *asked, const struct signature *declared)
{
	const bool is_float = asked->place == PLACE_FLOAT_ARGUMENT;
	size_t count = 0;

	if (asked->member || (asked->place != PLACE_ARGUMENT && !is_float))
		return true;
	ARRAY_EACH(spec, declared->arguments)
		count += spec->kind == VALUE_STRUCT || spec->kind == VALUE_UNKNOWN
				 ? 2
				 : (spec->kind == VALUE_FLOAT) == is_float;
	return asked->at <= count + (declared->has_result && declared->result.kind == VALUE_STRUCT);
}

static bool has_constant(const struct constant_set *set, const char *name)
{
	for (size_t i = 0; i < set->count; i++)
		if (strcmp(set->items[i].name, name) == 0)
			return true;
	return false;
}

static char *find_fault(const struct condition *condition, const struct value_spec *spec,
			const struct signature *declared)
{
	if (declared && !is_declared(&condition->spec, declared))
		return string_copy("it declares no such parameter (argN counts those that are "
				   "integers or pointers, and fpargN the floating-point ones)");
	if (spec->kind == VALUE_UNKNOWN)
		return string_copy("its value cannot be read, so the condition never holds");
	if (spec->kind == VALUE_STRUCT)
		return string_copy("it is a struct or an array, so the condition never holds");
	if (!condition->name)
		return NULL;
	if (spec->kind != VALUE_ENUM || !spec->names)
		return string_format("it is not known to be an enum, so it is never %s (give a "
				     "number)",
				     condition->name);
	return has_constant(spec->names, condition->name)
		       ? NULL
		       : string_format("its enum has no constant %s", condition->name);
}

void condition_check(const struct condition *condition, const struct value_spec *spec,
		     const struct signature *declared, const char *function, struct map *told)
{
	const struct value_spec *asked = &condition->spec;
	SCOPED char *fault =
		map_get(told, (uintptr_t)condition) ? NULL : find_fault(condition, spec, declared);

	if (!fault)
		return;

	SCOPED char *value =
		asked->place > PLACE_FLOAT_ARGUMENT
			? string_copy("an argument")
			: string_format("%sarg%u%s", asked->place == PLACE_ARGUMENT ? "" : "fp",
					asked->at, asked->member ? asked->member : "");

	notice("cannot test %s of %s: %s", value, function ? function : "a function", fault);
	map_put(told, (uintptr_t)condition, told);
}
