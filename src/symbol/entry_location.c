#include "symbol/entry_location.h"

#include <dwarf.h>

#include "arch/machine.h"

/*
 * Where a function assigns to a parameter before its first instruction, gcc gives the value that
 * was passed a range of no length. A look-up by address would pass over that.
 */
static size_t first_expression(Dwarf_Attribute *attribute, uint64_t entry, Dwarf_Op **operations)
{
	Dwarf_Addr base, start, end;
	size_t count;

	for (ptrdiff_t at = 0;
	     (at = dwarf_getlocations(attribute, at, &base, &start, &end, operations, &count)) > 0;)
		if (start == entry || (start < entry && entry < end))
			return count;
	return 0;
}

/* Takes DWARF's number for a register. Returns false unless it is one for arguments. */
static bool set_register(struct entry_location *location, uint64_t number)
{
	static const uint8_t numbers[VALUE_REGISTERS] = { CFI_ARGUMENTS };
	const uint8_t *found = memchr(numbers, (int)MIN(number, UINT8_MAX), sizeof(numbers));

	location->place = found ? PLACE_REGISTER : PLACE_VECTOR;
	location->at = (uint16_t)(found ? (uint64_t)(found - numbers) : number - CFI_FIRST_VECTOR);
	return found || number - CFI_FIRST_VECTOR < VALUE_VECTORS;
}

/* Takes `first` as DW_OP_reg0 or DW_OP_breg0. Registers from 32 on have an operation of their own.
 */
static bool set_named_register(struct entry_location *location, const Dwarf_Op *operation,
			       uint8_t first)
{
	const uint64_t number = operation->atom - (uint64_t)first;

	if (first == DW_OP_reg0 && operation->atom == DW_OP_regx)
		return set_register(location, operation->number);
	return number <= DW_OP_reg31 - DW_OP_reg0 && set_register(location, number);
}

static bool is_piece(const Dwarf_Op *operation)
{
	return operation->atom == DW_OP_piece && operation->number == WORD_BYTES;
}

static bool is_pair(const struct entry_location *first, const Dwarf_Op *operations, size_t count)
{
	struct entry_location second;

	return count == 4 && is_piece(&operations[1]) && is_piece(&operations[3]) &&
	       set_named_register(&second, &operations[2], DW_OP_reg0) &&
	       second.place == first->place && second.at == first->at + 1;
}

/* Then an offset of 0 is the first argument on the stack. */
static bool counts_from_caller(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *operations;
	size_t count;

	return dwarf_getlocation(dwarf_attr(function, DW_AT_frame_base, &attribute), &operations,
				 &count) == 0 &&
	       count == 1 && operations->atom == DW_OP_call_frame_cfa;
}

struct entry_location entry_location_of(Dwarf_Die *function, Dwarf_Die *parameter, uint64_t entry)
{
	struct entry_location location = { LOCATION_OTHER };
	Dwarf_Attribute attribute;
	Dwarf_Op *first;

	if (dwarf_formudata(dwarf_attr(parameter, DW_AT_const_value, &attribute),
			    (Dwarf_Word *)&location.constant) == 0)
		return (struct entry_location){ LOCATION_CONSTANT, PLACE_NOWHERE,
						.constant = location.constant };
	if (!dwarf_attr(parameter, DW_AT_location, &attribute))
		return (struct entry_location){ LOCATION_NONE };

	const size_t count = first_expression(&attribute, entry, &first);

	if (!count)
		return (struct entry_location){ LOCATION_LATER };
	if (first->atom == DW_OP_GNU_parameter_ref)
		return (struct entry_location){ LOCATION_NONE };
	if ((count == 1 || is_piece(&first[1])) &&
	    set_named_register(&location, first, DW_OP_reg0)) {
		location.kind = LOCATION_REGISTER;
		location.is_pair = is_pair(&location, first, count);
	} else if (count == 1 && !first->number &&
		   set_named_register(&location, first, DW_OP_breg0)) {
		location.kind = LOCATION_POINTED;
	} else if ((count == 1 || (count == 2 && first[1].atom == DW_OP_deref)) &&
		   first->atom == DW_OP_fbreg && first->number % WORD_BYTES == 0 &&
		   first->number / WORD_BYTES < UINT16_MAX && counts_from_caller(function)) {
		location = (struct entry_location){ LOCATION_SLOT, PLACE_STACK,
						    (uint16_t)(first->number / WORD_BYTES + 1) };
	}
	return location;
}
