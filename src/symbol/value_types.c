#include "symbol/value_types.h"

#include <dwarf.h>

#include "arch/machine.h"
#include "symbol/string_types.h"

static void *keep(const struct type_store *store, void *allocation)
{
	ARRAY_PUSH(store->names->allocations, allocation);
	return allocation;
}

static const struct constant_set *read_enum(Dwarf_Die *type, const struct type_store *store)
{
	struct constant_set *set = map_get(store->enums, (uintptr_t)type->addr);
	const uint64_t size = die_size(type),
		       mask = size && size < 8 ? (UINT64_C(1) << 8 * size) - 1 : UINT64_MAX;
	ARRAY(struct constant) items = { 0 };
	bool is_flags = true;

	if (set)
		return set;
	DIE_EACH_CHILD(die, type) {
		const uint64_t value = die_number(&die, DW_AT_const_value) & mask;

		if (dwarf_tag(&die) != DW_TAG_enumerator)
			continue;
		is_flags &= !(value & (value - 1));
		ARRAY_PUSH(items,
			   (struct constant){ keep(store, string_copy(die_name(&die))), value });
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
		return size == 4 || size == 8 || strcmp(die_name(type), "long double") == 0
			       ? VALUE_FLOAT
			       : VALUE_STRUCT;
	if (!size || size > WORD_BYTES || encoding == DW_ATE_complex_float ||
	    encoding == DW_ATE_decimal_float)
		return VALUE_STRUCT;
	if (strcmp(die_name(type), "char") == 0 && size == 1)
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
			       kind_of_base(&target, die_size(&target)) == VALUE_CHARACTER
		       ? VALUE_STRING
		       : VALUE_POINTER;
}

struct value_spec value_type_spec(Dwarf_Die *type, const struct type_store *store)
{
	const int tag = dwarf_tag(type);
	struct value_spec spec = { .size = (uint16_t)die_size(type) };

	if (tag == DW_TAG_base_type) {
		spec.kind = kind_of_base(type, spec.size);
	} else if (tag == DW_TAG_enumeration_type && spec.size <= WORD_BYTES) {
		spec.kind = VALUE_ENUM;
		spec.names = read_enum(type, store);
	} else if (string_type_form(type, &spec.string_form)) {
		spec.kind = VALUE_STD_STRING;
	} else {
		spec.kind =
			tag_is_aggregate(tag) || tag == DW_TAG_array_type || spec.size > WORD_BYTES
				? VALUE_STRUCT
				: kind_of_pointer(type, &spec.string_form);
	}
	if (spec.kind == VALUE_FLOAT)
		spec.size = MIN(spec.size, LONG_DOUBLE_BYTES);
	if (spec.kind == VALUE_STRUCT)
		spec.type_name = keep(store, string_copy(die_name(type)));
	return spec;
}

bool method_is_nontrivial(Dwarf_Die *owner, Dwarf_Die *method)
{
	const size_t length = strcspn(die_name(owner), "<");
	const char *name = die_name(method);
	Dwarf_Die parameter, type;

	if (dwarf_hasattr(method, DW_AT_virtuality))
		return true;
	if (dwarf_hasattr(method, DW_AT_deleted) ||
	    die_number(method, DW_AT_defaulted) == DW_DEFAULTED_in_class)
		return false;
	if (name[0] == '~')
		return !dwarf_hasattr(method, DW_AT_artificial);
	return strlen(name) == length && strncmp(name, die_name(owner), length) == 0 &&
	       !dwarf_hasattr(method, DW_AT_artificial) && dwarf_child(method, &parameter) == 0 &&
	       dwarf_siblingof(&parameter, &parameter) == 0 && value_type_of(&parameter, &type) &&
	       (dwarf_tag(&type) == DW_TAG_reference_type ||
		dwarf_tag(&type) == DW_TAG_rvalue_reference_type) &&
	       value_type_of(&type, &type) && strcmp(die_name(&type), die_name(owner)) == 0;
}
