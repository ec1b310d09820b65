/* How Arm's procedure call standard passes a value of a DWARF type. */
#include <dwarf.h>

#include "arch/machine.h"
#include "symbol/value_types.h"

enum {
	NESTING_LIMIT = 16,
	REGISTER_PAIR_BYTES = 16,
	HOMOGENEOUS_LIMIT = 4
};

/* What the members of a type are. */
struct makeup {
	uint64_t unit_bytes; /* of the floats, or of the short vectors */
	bool has_vectors, is_mixed, is_nontrivial;
	uint64_t alignment;
};

/* Each of these returns how many floats or short vectors the type has. */
static uint64_t count_in_scalar(Dwarf_Die *type, struct makeup *makeup)
{
	const uint64_t encoding = die_number(type, DW_AT_encoding),
		       count = encoding == DW_ATE_complex_float ? 2 : 1,
		       size = die_size(type) / count;
	const bool is_vector = dwarf_tag(type) == DW_TAG_array_type,
		   is_unit = is_vector ? size == WORD_BYTES || size == REGISTER_PAIR_BYTES
				       : count == 2 || encoding == DW_ATE_float ||
						 encoding == DW_ATE_decimal_float;

	makeup->alignment = MAX(makeup->alignment,
				dwarf_tag(type) == DW_TAG_ptr_to_member_type ? WORD_BYTES : size);
	makeup->is_mixed |= !is_unit || (makeup->unit_bytes && (makeup->unit_bytes != size ||
								makeup->has_vectors != is_vector));
	makeup->unit_bytes = size;
	makeup->has_vectors = is_vector;
	return count;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static uint64_t count_in(Dwarf_Die *type, unsigned depth, struct makeup *makeup)
{
	const int tag = dwarf_tag(type);
	uint64_t count = 0;
	Dwarf_Die inner;

	if (depth == NESTING_LIMIT)
		return 0;
	/* An alignment that is asked for counts on a member, but not on the whole. */
	if (depth)
		makeup->alignment = MAX(makeup->alignment, die_number(type, DW_AT_alignment));
	if (tag == DW_TAG_array_type && !dwarf_hasattr(type, DW_AT_GNU_vector))
		return value_type_of(type, &inner)
			       ? count_in(&inner, depth + 1, makeup) *
					 (die_size(type) / MAX(die_size(&inner), 1))
			       : 0;
	if (!tag_is_aggregate(tag))
		return count_in_scalar(type, makeup);
	/* A compiler leaves out the members only of a class with virtual functions or the like. */
	makeup->is_nontrivial |= dwarf_hasattr(type, DW_AT_declaration);
	DIE_EACH_CHILD(child, type) {
		const int role = dwarf_tag(&child);

		if (role == DW_TAG_subprogram || role == DW_TAG_inheritance)
			makeup->is_nontrivial |= method_is_nontrivial(type, &child);
		if ((role != DW_TAG_member && role != DW_TAG_inheritance) ||
		    dwarf_hasattr(&child, DW_AT_declaration) || !value_type_of(&child, &inner))
			continue;

		const uint64_t own = count_in(&inner, depth + 1, makeup);

		makeup->alignment = MAX(makeup->alignment, die_number(&child, DW_AT_alignment));
		count = tag == DW_TAG_union_type ? MAX(count, own) : count + own;
	}
	return count;
}

struct passing value_type_passing(Dwarf_Die *type)
{
	const uint64_t convention = die_number(type, DW_AT_calling_convention);
	struct makeup makeup = { 0 };
	const uint64_t count = count_in(type, 0, &makeup), size = die_size(type);
	const bool is_homogeneous = !makeup.is_mixed && count && count <= HOMOGENEOUS_LIMIT &&
				    count * makeup.unit_bytes == size;

	if ((convention ? convention == DW_CC_pass_by_reference : makeup.is_nontrivial) ||
	    (!is_homogeneous && size > REGISTER_PAIR_BYTES))
		return (struct passing){ PASS_REFERENCE, 1, 0, WORD_BYTES, .is_aggregate = true };
	return (struct passing){
		.way = PASS_REGISTERS,
		.integers =
			is_homogeneous ? 0 : (unsigned)(ROUND_UP(size, WORD_BYTES) / WORD_BYTES),
		.vectors = is_homogeneous ? (unsigned)count : 0,
		.member_bytes = is_homogeneous ? makeup.unit_bytes : 0,
		.size = size,
		.alignment = MIN(makeup.alignment, size),
		.is_aggregate = tag_is_aggregate(dwarf_tag(type)) ||
				die_number(type, DW_AT_encoding) == DW_ATE_complex_float
	};
}
