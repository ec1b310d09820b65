#include "symbol/value_types.h"

#include <dwarf.h>

#include "symbol/string_types.h"

enum {
	NESTING_LIMIT = 16,
	WORD_BYTES = 8,
	REGISTER_PAIR_BYTES = 16
};

uint64_t die_number(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number);
	return number;
}

bool value_type_of(Dwarf_Die *die, Dwarf_Die *type)
{
	Dwarf_Attribute attribute;

	if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) ||
	    dwarf_peel_type(type, type) != 0)
		return false;
	/* With -fdebug-types-section, this is a stub for a type in a unit of its own. */
	return !dwarf_attr(type, DW_AT_signature, &attribute) ||
	       dwarf_formref_die(&attribute, type);
}

static bool is_aggregate(int tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static uint64_t size_of(Dwarf_Die *type)
{
	Dwarf_Word size;
	Dwarf_Die target;

	if (dwarf_tag(type) == DW_TAG_ptr_to_member_type && value_type_of(type, &target) &&
	    dwarf_tag(&target) == DW_TAG_subroutine_type)
		return REGISTER_PAIR_BYTES;
	return dwarf_aggregate_size(type, &size) == 0 ? size : WORD_BYTES;
}

static const char *name_of(Dwarf_Die *die)
{
	const char *name = dwarf_diename(die);

	return name ? name : "";
}

static void *keep(const struct type_store *store, void *allocation)
{
	ARRAY_PUSH(store->names->allocations, allocation);
	return allocation;
}

static const struct constant_set *read_enum(Dwarf_Die *type, const struct type_store *store)
{
	struct constant_set *set = map_get(store->enums, (uintptr_t)type->addr);
	const uint64_t size = size_of(type),
		       mask = size && size < 8 ? (UINT64_C(1) << 8 * size) - 1 : UINT64_MAX;
	ARRAY(struct constant) items = { 0 };
	bool is_flags = true;
	Dwarf_Die die;

	if (set)
		return set;
	for (int status = dwarf_child(type, &die); status == 0;
	     status = dwarf_siblingof(&die, &die)) {
		const uint64_t value = die_number(&die, DW_AT_const_value) & mask;

		if (dwarf_tag(&die) != DW_TAG_enumerator)
			continue;
		is_flags &= !(value & (value - 1));
		ARRAY_PUSH(items,
			   (struct constant){ keep(store, string_copy(name_of(&die))), value });
	}
	set = keep(store, memory_zeroed(1, sizeof(*set)));
	*set = (struct constant_set){ "", is_flags ? 0 : UINT64_MAX, keep(store, items.items),
				      items.count };
	map_put(store->enums, (uintptr_t)type->addr, set);
	return set;
}

static enum call_value_kind kind_of_base(Dwarf_Die *type, uint64_t size)
{
	const uint64_t encoding = die_number(type, DW_AT_encoding);

	if (encoding == DW_ATE_float)
		return size == 4 || size == 8 || strcmp(name_of(type), "long double") == 0
			       ? VALUE_FLOAT
			       : VALUE_STRUCT;
	if (!size || size > WORD_BYTES || encoding == DW_ATE_complex_float ||
	    encoding == DW_ATE_decimal_float)
		return VALUE_STRUCT;
	if (strcmp(name_of(type), "char") == 0 && size == 1)
		return VALUE_CHARACTER;
	if (encoding == DW_ATE_signed || encoding == DW_ATE_signed_char)
		return size < 4 ? VALUE_SIGNED : VALUE_NUMBER;
	return VALUE_UNSIGNED;
}

static enum call_value_kind kind_of_pointer(Dwarf_Die *type, enum string_form *form)
{
	Dwarf_Die target;

	if (!value_type_of(type, &target))
		return VALUE_POINTER;
	if (dwarf_tag(type) == DW_TAG_ptr_to_member_type)
		return VALUE_POINTER;
	if (dwarf_tag(type) != DW_TAG_pointer_type) {
		if (!string_type_form(&target, form))
			return VALUE_POINTER;
		*form = string_form_behind_pointer(*form);
		return VALUE_STD_STRING;
	}
	return dwarf_tag(&target) == DW_TAG_base_type &&
			       kind_of_base(&target, size_of(&target)) == VALUE_CHARACTER
		       ? VALUE_STRING
		       : VALUE_POINTER;
}

struct value_spec value_type_spec(Dwarf_Die *type, const struct type_store *store)
{
	const int tag = dwarf_tag(type);
	struct value_spec spec = { .size = (uint16_t)size_of(type) };

	if (tag == DW_TAG_base_type) {
		spec.kind = kind_of_base(type, spec.size);
	} else if (tag == DW_TAG_enumeration_type && spec.size <= WORD_BYTES) {
		spec.kind = VALUE_ENUM;
		spec.names = read_enum(type, store);
	} else if (string_type_form(type, &spec.string_form)) {
		spec.kind = VALUE_STD_STRING;
	} else {
		spec.kind = is_aggregate(tag) || tag == DW_TAG_array_type || spec.size > WORD_BYTES
				    ? VALUE_STRUCT
				    : kind_of_pointer(type, &spec.string_form);
	}
	if (spec.kind == VALUE_FLOAT)
		spec.size = MIN(spec.size, LONG_DOUBLE_BYTES);
	if (spec.kind == VALUE_STRUCT)
		spec.type_name = keep(store, string_copy(name_of(type)));
	return spec;
}

/* What the members of a type put in each of its first two words. */
struct classes {
	bool has_integer[2], has_float[2];
	bool has_x87, is_unaligned, is_nontrivial, is_one_vector;
	uint64_t alignment;
};

/* A destructor, or a constructor that copies or moves, which the programmer wrote. */
static bool is_nontrivial_method(Dwarf_Die *owner, Dwarf_Die *method)
{
	const size_t length = strcspn(name_of(owner), "<");
	const char *name = name_of(method);
	Dwarf_Die parameter, type;

	if (dwarf_hasattr(method, DW_AT_virtuality))
		return true;
	if (dwarf_hasattr(method, DW_AT_deleted) ||
	    die_number(method, DW_AT_defaulted) == DW_DEFAULTED_in_class)
		return false;
	if (name[0] == '~')
		return !dwarf_hasattr(method, DW_AT_artificial);
	return strlen(name) == length && strncmp(name, name_of(owner), length) == 0 &&
	       !dwarf_hasattr(method, DW_AT_artificial) && dwarf_child(method, &parameter) == 0 &&
	       dwarf_siblingof(&parameter, &parameter) == 0 && value_type_of(&parameter, &type) &&
	       (dwarf_tag(&type) == DW_TAG_reference_type ||
		dwarf_tag(&type) == DW_TAG_rvalue_reference_type) &&
	       value_type_of(&type, &type) && strcmp(name_of(&type), name_of(owner)) == 0;
}

static void classify_scalar(Dwarf_Die *type, uint64_t offset, struct classes *classes)
{
	const uint64_t size = size_of(type), encoding = die_number(type, DW_AT_encoding);
	const bool is_vector = dwarf_tag(type) == DW_TAG_array_type,
		   is_complex = encoding == DW_ATE_complex_float;
	const bool is_float = is_vector || is_complex || encoding == DW_ATE_float ||
			      encoding == DW_ATE_decimal_float;
	const uint64_t alignment =
		is_complex || dwarf_tag(type) == DW_TAG_ptr_to_member_type ? size / 2 : size;

	/* clang calls every complex type just that. */
	classes->has_x87 |=
		is_float &&
		(strstr(name_of(type), "long double") ||
		 (alignment == REGISTER_PAIR_BYTES && strcmp(name_of(type), "complex") == 0));
	classes->alignment = MAX(classes->alignment, alignment);
	classes->is_one_vector |= is_float && alignment >= REGISTER_PAIR_BYTES;
	classes->is_unaligned |= alignment && offset % alignment;
	for (uint64_t at = offset; at < MIN(offset + size, REGISTER_PAIR_BYTES); at++)
		(is_float ? classes->has_float : classes->has_integer)[at / WORD_BYTES] = true;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void classify(Dwarf_Die *type, uint64_t offset, unsigned depth, struct classes *classes)
{
	const int tag = dwarf_tag(type);
	Dwarf_Die child, inner;

	if (depth == NESTING_LIMIT)
		return;
	classes->alignment = MAX(classes->alignment, die_number(type, DW_AT_alignment));
	if (tag == DW_TAG_array_type && !dwarf_hasattr(type, DW_AT_GNU_vector)) {
		for (uint64_t at = 0;
		     at < MIN(size_of(type), REGISTER_PAIR_BYTES) && value_type_of(type, &inner);
		     at += MAX(size_of(&inner), 1))
			classify(&inner, offset + at, depth + 1, classes);
		return;
	}
	if (!is_aggregate(tag)) {
		classify_scalar(type, offset, classes);
		return;
	}
	/* A compiler leaves out the members only of a class that has virtual functions or the like.
	 */
	classes->is_nontrivial |= dwarf_hasattr(type, DW_AT_declaration);
	for (int status = dwarf_child(type, &child); status == 0;
	     status = dwarf_siblingof(&child, &child)) {
		const int role = dwarf_tag(&child);
		const uint64_t at = offset + die_number(&child, DW_AT_data_member_location) +
				    die_number(&child, DW_AT_data_bit_offset) / 8;

		if (role == DW_TAG_subprogram || role == DW_TAG_inheritance)
			classes->is_nontrivial |= is_nontrivial_method(type, &child);
		if (role == DW_TAG_member && dwarf_hasattr(&child, DW_AT_bit_size))
			classes->has_integer[at >= WORD_BYTES] = true;
		else if ((role == DW_TAG_member || role == DW_TAG_inheritance) &&
			 !dwarf_hasattr(&child, DW_AT_declaration) && value_type_of(&child, &inner))
			classify(&inner, at, depth + 1, classes);
	}
}

struct passing value_type_passing(Dwarf_Die *type)
{
	const uint64_t convention = die_number(type, DW_AT_calling_convention);
	struct passing passing = { PASS_REGISTERS, .size = size_of(type) };
	struct classes classes = { 0 };

	classify(type, 0, 0, &classes);
	passing.is_aggregate = is_aggregate(dwarf_tag(type)) ||
			       die_number(type, DW_AT_encoding) == DW_ATE_complex_float;
	passing.alignment = MIN(classes.alignment, UINT16_MAX);
	if (convention ? convention == DW_CC_pass_by_reference : classes.is_nontrivial)
		return (struct passing){ PASS_REFERENCE, 1, 0, WORD_BYTES, .is_aggregate = true };
	if (classes.has_x87 &&
	    (passing.size <= REGISTER_PAIR_BYTES || !is_aggregate(dwarf_tag(type))))
		passing.way = PASS_X87;
	else if (dwarf_tag(type) != DW_TAG_array_type &&
		 (passing.size > REGISTER_PAIR_BYTES || classes.is_unaligned))
		passing.way = PASS_MEMORY;
	for (size_t i = 0; i < 2 && passing.way == PASS_REGISTERS; i++) {
		passing.integers += classes.has_integer[i];
		passing.vectors += classes.has_float[i] && !classes.has_integer[i] &&
				   !(i && classes.is_one_vector);
	}
	return passing;
}
