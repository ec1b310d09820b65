#include "symbol/string_types.h"

#include <dwarf.h>

#include "base/text.h"
#include "symbol/die.h"

enum {
	STRING_BYTES = 32,
	VIEW_BYTES = 16
};

/* Any library's view will do, if it has only a pointer and a length. */
static bool form_by_members(Dwarf_Die *type, enum string_form *form)
{
	unsigned pointers = 0, lengths = 0;
	Dwarf_Die inner;

	DIE_EACH_CHILD(member, type) {
		if (dwarf_tag(&member) != DW_TAG_member ||
		    dwarf_hasattr(&member, DW_AT_declaration) || !value_type_of(&member, &inner))
			continue;
		lengths += dwarf_tag(&inner) == DW_TAG_base_type &&
			   die_number(&inner, DW_AT_byte_size) == sizeof(uint64_t);
		if (dwarf_tag(&inner) == DW_TAG_pointer_type && !pointers++)
			*form = die_number(&member, DW_AT_data_member_location)
					? STRING_LENGTH_TEXT
					: STRING_TEXT_LENGTH;
	}
	return pointers == 1 && lengths == 1 && die_number(type, DW_AT_byte_size) == VIEW_BYTES;
}

static bool is_namespace(Dwarf_Die *die, const char *name)
{
	return dwarf_tag(die) == DW_TAG_namespace && dwarf_diename(die) &&
	       strcmp(dwarf_diename(die), name) == 0;
}

/* clang leaves out the members of a type that a file only refers to. libc++'s is in std::__1. */
static bool form_by_namespace(Dwarf_Die *type, enum string_form *form)
{
	SCOPED Dwarf_Die *scopes = NULL;
	const int count = dwarf_getscopes_die(type, &scopes);
	const bool is_gnu = count == 3 && is_namespace(&scopes[1], "std"),
		   is_llvm = count == 4 && is_namespace(&scopes[1], "__1") &&
			     is_namespace(&scopes[2], "std");

	*form = is_gnu ? STRING_LENGTH_TEXT : STRING_TEXT_LENGTH;
	return is_gnu || is_llvm;
}

bool string_type_form(Dwarf_Die *type, enum string_form *form)
{
	const char *name = dwarf_diename(type);
	const bool is_declaration = dwarf_hasattr(type, DW_AT_declaration);

	if (!name ||
	    (dwarf_tag(type) != DW_TAG_class_type && dwarf_tag(type) != DW_TAG_structure_type))
		return false;
	if (text_starts_with(name, "basic_string_view<char,") ||
	    strcmp(name, "basic_string_view<char>") == 0)
		return is_declaration ? form_by_namespace(type, form) : form_by_members(type, form);
	/* libstdc++'s starts with a pointer and a length. libc++'s has std::__1::char_traits. */
	*form = STRING_AT_TEXT_LENGTH;
	return text_starts_with(name, "basic_string<char, std::char_traits<char>") &&
	       (is_declaration || die_number(type, DW_AT_byte_size) == STRING_BYTES);
}
