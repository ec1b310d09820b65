#include "symbol/die_search.h"

#include <dwarf.h>

enum {
	NESTING_LIMIT = 16
};

struct search {
	bool (*matches)(const struct search *search, Dwarf_Die *die);
	const char *name;
	uint64_t address;
	Dwarf_Die found;
};

/* NOLINTNEXTLINE(misc-no-recursion) */
static void search_children(struct search *search, Dwarf_Die *parent, unsigned depth)
{
	Dwarf_Attribute attribute;
	Dwarf_Die imported;

	DIE_EACH_CHILD(die, parent) {
		if (search->found.addr || depth == NESTING_LIMIT)
			return;
		if (search->matches(search, &die))
			search->found = die;
		else if (dwarf_tag(&die) == DW_TAG_namespace)
			search_children(search, &die, depth + 1);
		else if (dwarf_tag(&die) == DW_TAG_imported_unit && depth < 2 &&
			 dwarf_formref_die(dwarf_attr(&die, DW_AT_import, &attribute), &imported))
			search_children(search, &imported, depth + 1);
	}
}

static void search_unit(void *search, Dwarf_Die *unit)
{
	search_children(search, unit, 0);
}

static bool is_definition(const struct search *search, Dwarf_Die *die)
{
	return tag_is_aggregate(dwarf_tag(die)) && !dwarf_hasattr(die, DW_AT_declaration) &&
	       strcmp(die_name(die), search->name) == 0;
}

bool die_search_definition(struct debug_info *info, Dwarf_Die *type)
{
	struct search search = { is_definition, die_name(type) };

	if (!dwarf_hasattr(type, DW_AT_declaration))
		return true;
	debug_info_each_unit(info, search_unit, &search);
	*type = search.found.addr ? search.found : *type;
	return search.found.addr != NULL;
}

static bool is_variable(const struct search *search, Dwarf_Die *die)
{
	Dwarf_Attribute location, indexed;
	Dwarf_Addr address;
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_tag(die) != DW_TAG_variable || !dwarf_attr(die, DW_AT_location, &location) ||
	    dwarf_getlocation(&location, &operations, &count) != 0 || count != 1)
		return false;
	if (operations->atom == DW_OP_addr)
		return operations->number == search->address;
	return dwarf_getlocation_attr(&location, operations, &indexed) == 0 &&
	       dwarf_formaddr(&indexed, &address) == 0 && address == search->address;
}

bool die_search_variable(struct debug_info *info, uint64_t address, Dwarf_Die *type)
{
	struct search search = { is_variable, .address = address };

	if (info)
		debug_info_each_unit(info, search_unit, &search);
	return search.found.addr && value_type_of(&search.found, type);
}
