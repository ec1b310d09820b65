/*
 * Two things say where an argument is: the calling convention, and DWARF's location for it at the
 * function's first instruction. DWARF often has none, as without optimisation, and a function need
 * not follow the convention. So parameters are placed by the convention for as long as nothing
 * speaks against it. From the first doubt on, only what DWARF states is shown.
 */
#include "symbol/parameters.h"

#include <dwarf.h>

#include "arch/machine.h"
#include "symbol/call_rules.h"
#include "symbol/entry_location.h"

struct parameter {
	struct value_spec spec;
	struct passing passing;
	struct found_parameter found;
	struct entry_location location;
	struct argument_place places[CONVENTION_COUNT];
};

typedef ARRAY(struct parameter) parameter_list;
typedef ARRAY(Dwarf_Die) die_list;

static Dwarf_Die origin_of(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin;

	return dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin)
		       ? origin
		       : *die;
}

static void list_dies(Dwarf_Die *function, die_list *list)
{
	DIE_EACH_CHILD(die, function) {
		if (dwarf_tag(&die) == DW_TAG_formal_parameter)
			ARRAY_PUSH(*list, die);
		else if (dwarf_tag(&die) == DW_TAG_GNU_formal_parameter_pack)
			DIE_EACH_CHILD(packed, &die)
				ARRAY_PUSH(*list, packed);
	}
}

/* A specialised function lists its parameters in another order, and perhaps not all. */
static Dwarf_Die *instance_of(const Dwarf_Die *declared, const die_list *own)
{
	ARRAY_EACH(die, *own)
		if (origin_of(die).addr == declared->addr)
			return die;
	return NULL;
}

static void list_parameters(Dwarf_Die *function, uint64_t entry, const struct type_store *store,
			    parameter_list *list)
{
	SCOPED die_list own = { 0 }, declared = { 0 };
	Dwarf_Die origin = origin_of(function), type;

	list_dies(function, &own);
	list_dies(&origin, &declared);
	ARRAY_EACH(die, declared) {
		Dwarf_Die *instance = origin.addr == function->addr ? die : instance_of(die, &own);
		/* gcc declares some for a constructor, which only some of its variants take. */
		const bool is_absent =
			!instance && dwarf_hasattr(die, DW_AT_artificial) && die != declared.items;

		if (is_absent || !value_type_of(die, &type))
			continue;

		struct parameter parameter = { value_type_spec(&type, store),
					       value_type_passing(&type),
					       { type } };

		if (instance)
			parameter.location = entry_location_of(function, instance, entry);
		ARRAY_PUSH(*list, parameter);
	}
}

static bool lacks_locations(const parameter_list *list)
{
	ARRAY_EACH(parameter, *list)
		if (parameter->passing.size && (parameter->location.kind == LOCATION_NONE ||
						parameter->location.kind == LOCATION_CONSTANT))
			return true;
	return false;
}

static void place_all(parameter_list *list, const struct passing *result)
{
	for (enum convention convention = 0; convention < CONVENTION_COUNT; convention++) {
		struct argument_placer placer = argument_placer_for(convention, result);

		ARRAY_EACH(parameter, *list)
			parameter->places[convention] =
				argument_placer_next(&placer, parameter->passing);
	}
}

static bool is_in_register(const struct entry_location *location)
{
	return location->kind == LOCATION_REGISTER || location->kind == LOCATION_POINTED;
}

static bool contradicts(const struct parameter *parameter, enum convention convention)
{
	const struct entry_location *location = &parameter->location;
	const struct argument_place *place = &parameter->places[convention];
	/* Its place is that of its integers, which need not come first. */
	const bool is_mixed = parameter->passing.integers && parameter->passing.vectors;

	if (place->place == PLACE_NOWHERE)
		return false;
	if (location->kind == LOCATION_SLOT)
		return location->at != place->slot;
	return is_in_register(location) && !(is_mixed && location->place == PLACE_VECTOR) &&
	       (location->place != place->place || location->at != place->at);
}

static bool fits(const parameter_list *list, const struct call_rules *rules,
		 enum convention convention)
{
	ARRAY_EACH(parameter, *list)
		if (contradicts(parameter, convention) &&
		    !(rules->has_stale_entry && is_in_register(&parameter->location)))
			return false;
	return true;
}

static bool is_view(const struct value_spec *spec)
{
	return spec->kind == VALUE_STD_STRING && spec->string_form >= STRING_TEXT_LENGTH;
}

/* For when the place has the value's address. */
static void make_indirect(struct value_spec *spec)
{
	if (is_view(spec))
		spec->string_form = string_form_behind_pointer(spec->string_form);
	else if (spec->kind != VALUE_STD_STRING && spec->kind != VALUE_STRUCT)
		spec->kind = VALUE_UNKNOWN;
}

static bool place_by_convention(struct value_spec *spec, struct argument_place place)
{
	spec->place = place.place;
	spec->at = place.at;
	if (place.is_indirect)
		make_indirect(spec);
	return place.place != PLACE_NOWHERE;
}

/* After `a = b` at the very start, LLVM gives both the place of b. */
static bool shares_register(const struct parameter *parameter, const parameter_list *list)
{
	ARRAY_EACH(other, *list)
		if (other != parameter && is_in_register(&other->location) &&
		    other->location.place == parameter->location.place &&
		    other->location.at == parameter->location.at)
			return true;
	return false;
}

static bool place_by_location(struct parameter *parameter, const parameter_list *list,
			      const struct call_rules *rules)
{
	const struct entry_location *location = &parameter->location;
	struct value_spec *spec = &parameter->spec;

	spec->place = location->place;
	spec->at = location->at;
	spec->constant = location->constant;
	if (location->kind == LOCATION_CONSTANT)
		return spec->kind != VALUE_FLOAT && spec->kind != VALUE_STRING &&
		       spec->kind != VALUE_STD_STRING;
	if (!is_in_register(location) || rules->has_stale_entry || shares_register(parameter, list))
		return false;
	if (location->kind == LOCATION_POINTED) {
		make_indirect(spec);
		return parameter->passing.is_aggregate;
	}
	if (spec->kind == VALUE_STD_STRING && parameter->passing.is_aggregate)
		return location->is_pair && is_view(spec);
	return VECTOR_HOLDS_LONG_DOUBLE || spec->size != LONG_DOUBLE_BYTES;
}

/* Whether a parameter may take other registers than the convention gives it, or none. */
static bool may_be_moved(const struct parameter *parameter, const struct call_rules *rules)
{
	const struct entry_location *location = &parameter->location;

	if (rules->has_own_aggregates && parameter->passing.is_aggregate)
		return true;
	/* gcc leaves a long double where System V passes it, and copies Microsoft's. */
	if (rules->may_be_microsoft && rules->convention == CONVENTION_NATIVE &&
	    parameter->spec.kind == VALUE_FLOAT && parameter->passing.way == PASS_LONG_DOUBLE &&
	    location->kind == LOCATION_OTHER)
		return true;
	return rules->may_be_rewritten &&
	       parameter->places[rules->convention].place != PLACE_NOWHERE &&
	       (location->kind == LOCATION_NONE || location->kind == LOCATION_LATER ||
		location->kind == LOCATION_CONSTANT ||
		(parameter->passing.is_aggregate && parameter->passing.way != PASS_REGISTERS));
}

static void read_arguments(parameter_list *list, const struct call_rules *rules, bool has_doubt,
			   struct signature *signature)
{
	ARRAY_EACH(parameter, *list) {
		struct value_spec *spec = &parameter->spec;
		const bool is_disputed = contradicts(parameter, rules->convention);
		bool is_placed;

		has_doubt |= may_be_moved(parameter, rules);
		parameter->found.is_whole = !has_doubt && !(is_disputed && rules->has_exact_entry);
		parameter->found.is_indirect =
			parameter->found.is_whole ? parameter->places[rules->convention].is_indirect
						  : parameter->location.kind == LOCATION_POINTED;
		if (!parameter->found.is_whole) {
			is_placed = place_by_location(parameter, list, rules);
		} else {
			/* A caller may leave out an argument that it knows to be unused. */
			is_placed = !is_disputed && parameter->location.kind != LOCATION_NONE &&
				    parameter->location.kind != LOCATION_CONSTANT &&
				    place_by_convention(spec, parameter->places[rules->convention]);
		}
		has_doubt |= is_disputed;
		parameter->found.passing = parameter->passing;
		parameter->found.place = is_placed ? spec->place : PLACE_NOWHERE;
		parameter->found.at = spec->at;
		if (rules->promotes_floats && spec->kind == VALUE_FLOAT &&
		    spec->size == sizeof(float))
			spec->size = sizeof(double);
		if (!is_placed && spec->kind != VALUE_STRUCT)
			spec->kind = VALUE_UNKNOWN;
		if (spec->kind == VALUE_STRUCT || spec->kind == VALUE_UNKNOWN)
			spec->place = PLACE_NOWHERE;
		ARRAY_PUSH(signature->arguments, *spec);
	}
}

static struct value_spec result_of(Dwarf_Die *type, struct passing passing,
				   const struct call_rules *rules, const struct type_store *store)
{
	struct value_spec result = value_type_spec(type, store);

	result.place = PLACE_RESULT;
	if (convention_returns_indirectly(rules->convention, passing)) {
		make_indirect(&result);
		result.is_kept = RESULT_PLACE_REGISTER != 0 && result.kind == VALUE_STD_STRING;
	}
	if (rules->may_lack_result && result.kind != VALUE_STRUCT)
		result.kind = VALUE_UNKNOWN;
	return result;
}

static parameter_list read_all(Dwarf_Die *function, uint64_t entry, const char *symbol,
			       const struct type_store *store, struct signature *signature)
{
	parameter_list list = { 0 };
	struct passing result = { 0 };
	Dwarf_Die type;

	/* Rust's () is a base type of no size. */
	signature->has_result = value_type_of(function, &type) &&
				(dwarf_tag(&type) != DW_TAG_base_type || dwarf_bytesize(&type));
	if (signature->has_result)
		result = value_type_passing(&type);
	list_parameters(function, entry, store, &list);
	place_all(&list, signature->has_result ? &result : NULL);

	struct call_rules rules = call_rules_of(function, symbol, lacks_locations(&list));

	if (rules.may_be_microsoft && !fits(&list, &rules, CONVENTION_NATIVE) &&
	    fits(&list, &rules, CONVENTION_MICROSOFT))
		rules.convention = CONVENTION_MICROSOFT;
	if (!fits(&list, &rules, rules.convention) && !rules.has_own_aggregates)
		rules.may_lack_result = true;
	read_arguments(&list, &rules,
		       rules.follows_none || (rules.has_own_aggregates && result.is_aggregate),
		       signature);
	if (signature->has_result)
		signature->result = result_of(&type, result, &rules, store);
	return list;
}

void parameters_read(Dwarf_Die *function, uint64_t entry, const char *symbol,
		     const struct type_store *store, struct signature *signature)
{
	free(read_all(function, entry, symbol, store, signature).items);
}

bool parameters_find(Dwarf_Die *function, uint64_t entry, const char *symbol,
		     const struct type_store *store, unsigned number, struct found_parameter *found)
{
	struct signature signature = { 0 };
	SCOPED parameter_list list = read_all(function, entry, symbol, store, &signature);

	free(signature.arguments.items);
	ARRAY_EACH(parameter, list) {
		*found = parameter->found;
		if (value_type_spec(&found->type, store).kind != VALUE_FLOAT && !--number)
			return true;
	}
	return false;
}
