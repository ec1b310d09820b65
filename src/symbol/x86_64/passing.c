/* How the System V ABI passes a value of a DWARF type. */
#include <dwarf.h>

#include "arch/machine.h"
#include "symbol/value_types.h"

enum {
	NESTING_LIMIT = 16,
	REGISTER_PAIR_BYTES = 16
};

/* What the members of a type put in each of its first two words. */
struct classes {
	bool has_integer[2], has_float[2];
	bool has_x87, is_unaligned, is_nontrivial, is_one_vector;
	uint64_t alignment;
};

static void classify_scalar(Dwarf_Die *type, uint64_t offset, struct classes *classes)
{
	const uint64_t size = die_size(type), encoding = die_number(type, DW_AT_encoding);
	const bool is_vector = dwarf_tag(type) == DW_TAG_array_type,
		   is_complex = encoding == DW_ATE_complex_float;
	const bool is_float = is_vector || is_complex || encoding == DW_ATE_float ||
			      encoding == DW_ATE_decimal_float;
	const uint64_t alignment =
		is_complex || dwarf_tag(type) == DW_TAG_ptr_to_member_type ? size / 2 : size;

	/* clang calls every complex type just that. */
	classes->has_x87 |=
		is_float &&
		(strstr(die_name(type), "long double") ||
		 (alignment == REGISTER_PAIR_BYTES && strcmp(die_name(type), "complex") == 0));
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
	Dwarf_Die inner;

	if (depth == NESTING_LIMIT)
		return;
	classes->alignment = MAX(classes->alignment, die_number(type, DW_AT_alignment));
	if (tag == DW_TAG_array_type && !dwarf_hasattr(type, DW_AT_GNU_vector)) {
		for (uint64_t at = 0;
		     at < MIN(die_size(type), REGISTER_PAIR_BYTES) && value_type_of(type, &inner);
		     at += MAX(die_size(&inner), 1))
			classify(&inner, offset + at, depth + 1, classes);
		return;
	}
	if (!tag_is_aggregate(tag)) {
		classify_scalar(type, offset, classes);
		return;
	}
	/* A compiler leaves out the members only of a class that has virtual functions or the like.
	 */
	classes->is_nontrivial |= dwarf_hasattr(type, DW_AT_declaration);
	DIE_EACH_CHILD(child, type) {
		const int role = dwarf_tag(&child);
		const uint64_t at = offset + die_number(&child, DW_AT_data_member_location) +
				    die_number(&child, DW_AT_data_bit_offset) / 8;

		if (role == DW_TAG_subprogram || role == DW_TAG_inheritance)
			classes->is_nontrivial |= method_is_nontrivial(type, &child);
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
	struct passing passing = { PASS_REGISTERS, .size = die_size(type) };
	struct classes classes = { 0 };

	classify(type, 0, 0, &classes);
	passing.is_aggregate = tag_is_aggregate(dwarf_tag(type)) ||
			       die_number(type, DW_AT_encoding) == DW_ATE_complex_float;
	passing.alignment = MIN(classes.alignment, UINT16_MAX);
	if (convention ? convention == DW_CC_pass_by_reference : classes.is_nontrivial)
		return (struct passing){ PASS_REFERENCE, 1, 0, WORD_BYTES, .is_aggregate = true };
	if (classes.has_x87 &&
	    (passing.size <= REGISTER_PAIR_BYTES || !tag_is_aggregate(dwarf_tag(type))))
		passing.way = PASS_LONG_DOUBLE;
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
