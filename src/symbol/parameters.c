/*
 * The ABI says where most arguments are. A function that the compiler has specialised follows no
 * ABI, so there only what DWARF states for its first instruction is shown.
 */
#include "symbol/parameters.h"

#include <dwarf.h>

enum {
	INTEGER_REGISTERS = 6,
	VECTOR_REGISTERS = 8,
	DWARF_XMM0 = 17
};

struct used {
	unsigned integers, vectors, stack_words;
};

static void place_by_abi(struct value_spec *spec, struct passing passing, struct used *used)
{
	if ((passing.way == PASS_REGISTERS || passing.way == PASS_REFERENCE) &&
	    used->integers + passing.integers <= INTEGER_REGISTERS &&
	    used->vectors + passing.vectors <= VECTOR_REGISTERS) {
		spec->place = passing.integers ? PLACE_REGISTER : PLACE_VECTOR;
		spec->at = (uint16_t)(passing.integers ? used->integers : used->vectors);
		used->integers += passing.integers;
		used->vectors += passing.vectors;
		return;
	}
	used->stack_words = ROUND_UP(used->stack_words, (unsigned)MAX(passing.alignment / 8, 1));
	spec->place = used->stack_words < UINT16_MAX ? PLACE_STACK : PLACE_NOWHERE;
	spec->kind = spec->place == PLACE_STACK ? spec->kind : VALUE_UNKNOWN;
	spec->at = (uint16_t)(used->stack_words + 1);
	used->stack_words += (unsigned)MIN(ROUND_UP(passing.size, 8) / 8, UINT16_MAX);
}

static bool place_by_location(struct value_spec *spec, Dwarf_Die *parameter, uint64_t entry)
{
	static const uint8_t numbers[INTEGER_REGISTERS] = { 5, 4, 1, 2, 8, 9 };
	Dwarf_Attribute attribute;
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_hasattr(parameter, DW_AT_const_value) && spec->kind != VALUE_FLOAT &&
	    spec->kind != VALUE_STRING && spec->kind != VALUE_STD_STRING) {
		spec->place = PLACE_NOWHERE;
		return dwarf_formudata(dwarf_attr(parameter, DW_AT_const_value, &attribute),
				       (Dwarf_Word *)&spec->constant) == 0;
	}
	if (dwarf_getlocation_addr(dwarf_attr(parameter, DW_AT_location, &attribute), entry,
				   &operations, &count, 1) != 1 ||
	    count != 1)
		return false;

	const unsigned number = operations->atom - (unsigned)DW_OP_reg0;
	const uint8_t *found = memchr(numbers, (int)MIN(number, UINT8_MAX), sizeof(numbers));

	spec->place = found ? PLACE_REGISTER : PLACE_VECTOR;
	spec->at = (uint16_t)(found ? (unsigned)(found - numbers) : number - DWARF_XMM0);
	return found || number - DWARF_XMM0 < VECTOR_REGISTERS;
}

static Dwarf_Die origin_of(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin;

	return dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin)
		       ? origin
		       : *die;
}

struct parameters {
	ARRAY(Dwarf_Die) dies;
};

static void list_parameters(Dwarf_Die *function, struct parameters *list)
{
	Dwarf_Die die, packed;

	for (int status = dwarf_child(function, &die); status == 0;
	     status = dwarf_siblingof(&die, &die)) {
		if (dwarf_tag(&die) == DW_TAG_formal_parameter)
			ARRAY_PUSH(list->dies, die);
		for (status = dwarf_tag(&die) == DW_TAG_GNU_formal_parameter_pack
				      ? dwarf_child(&die, &packed)
				      : 1;
		     status == 0; status = dwarf_siblingof(&packed, &packed))
			ARRAY_PUSH(list->dies, packed);
	}
}

/* A specialised function lists its parameters in another order, and perhaps not all. */
static Dwarf_Die *instance_of(const Dwarf_Die *declared, const struct parameters *own)
{
	ARRAY_EACH(die, own->dies)
		if (origin_of(die).addr == declared->addr)
			return die;
	return NULL;
}

static bool is_specialised(Dwarf_Die *function, const char *symbol)
{
	static const char *const suffixes[] = { ".isra", ".constprop", ".part", ".specialized" };

	for (size_t i = 0; symbol && i < COUNT_OF(suffixes); i++)
		if (strstr(symbol, suffixes[i]))
			return true;
	return die_number(function, DW_AT_calling_convention) > DW_CC_normal;
}

/* Only a function that is exported under its own name follows the ABI there. */
static bool is_rust(Dwarf_Die *function)
{
	Dwarf_Die unit;

	return dwarf_diecu(function, &unit, NULL, NULL) && dwarf_srclang(&unit) == DW_LANG_Rust &&
	       dwarf_hasattr_integrate(function, DW_AT_linkage_name);
}

/* Before version 15, clang changes the signature of a local function and does not say so. */
static bool may_be_specialised(Dwarf_Die *function, const struct parameters *own)
{
	static const char mark[] = "clang version ";
	Dwarf_Attribute attribute;
	Dwarf_Die unit;
	const char *producer =
		dwarf_diecu(function, &unit, NULL, NULL)
			? dwarf_formstring(dwarf_attr_integrate(&unit, DW_AT_producer, &attribute))
			: NULL;
	const char *version = producer ? strstr(producer, mark) : NULL;
	bool is_optimised = dwarf_hasattr(function, DW_AT_call_all_calls) ||
			    dwarf_hasattr(function, DW_AT_GNU_all_call_sites);

	ARRAY_EACH(parameter, own->dies)
		is_optimised |= !dwarf_hasattr(parameter, DW_AT_location);
	return version && strtol(version + strlen(mark), NULL, 10) < 15 && is_optimised &&
	       !dwarf_hasattr_integrate(function, DW_AT_external);
}

static void read_result(Dwarf_Die *function, bool is_clone, const struct type_store *store,
			struct used *used, struct signature *signature)
{
	Dwarf_Die type;

	signature->has_result = value_type_of(function, &type);
	if (!signature->has_result)
		return;

	const struct passing passing = value_type_passing(&type);

	signature->result = value_type_spec(&type, store);
	signature->result.place = PLACE_RESULT;
	/* It may have dropped a result that no caller uses. */
	if (is_clone && signature->result.kind != VALUE_STRUCT)
		signature->result.kind = VALUE_UNKNOWN;
	/* The caller passes the place for it first. */
	used->integers = passing.way == PASS_MEMORY || passing.way == PASS_REFERENCE;
}

void parameters_read(Dwarf_Die *function, uint64_t entry, const char *symbol,
		     const struct type_store *store, struct signature *signature)
{

	struct parameters own = { 0 }, declared = { 0 };
	Dwarf_Die origin = origin_of(function), type;
	struct used used = { 0 };

	list_parameters(function, &own);
	list_parameters(&origin, &declared);

	const bool is_clone =
		is_specialised(function, symbol) || may_be_specialised(function, &own);
	const bool is_standard = !is_clone && !is_rust(function);

	read_result(function, is_clone, store, &used, signature);
	ARRAY_EACH(parameter, declared.dies) {
		Dwarf_Die *instance =
			origin.addr == function->addr ? parameter : instance_of(parameter, &own);
		/* gcc declares some for a constructor, which only some of its variants take. */
		const bool is_absent = !instance && dwarf_hasattr(parameter, DW_AT_artificial) &&
				       parameter != declared.dies.items;

		if (is_absent || !value_type_of(parameter, &type))
			continue;

		struct value_spec spec = value_type_spec(&type, store);

		if (is_standard)
			place_by_abi(&spec, value_type_passing(&type), &used);
		else if (spec.kind != VALUE_STRUCT &&
			 (!instance || !place_by_location(&spec, instance, entry)))
			spec.kind = VALUE_UNKNOWN;
		/* A caller may leave out an argument that it knows to be unused. */
		if (spec.kind != VALUE_STRUCT &&
		    (!instance || (!dwarf_hasattr(instance, DW_AT_location) &&
				   !dwarf_hasattr(instance, DW_AT_const_value))))
			spec.kind = VALUE_UNKNOWN;
		if (spec.kind == VALUE_STRUCT || spec.kind == VALUE_UNKNOWN)
			spec.place = PLACE_NOWHERE;
		ARRAY_PUSH(signature->arguments, spec);
	}
	free(own.dies.items);
	free(declared.dies.items);
}
