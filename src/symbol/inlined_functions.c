#include "symbol/inlined_functions.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/map.h"

enum {
	NESTING_LIMIT = 256
};

struct walk {
	bool (*visit)(void *context, const char *name);
	void *context;
	struct map seen; /* by the address of the name */
	bool is_found;
};

static void take_instance(struct walk *walk, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	const char *name =
		dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));

	name = name ? name : dwarf_diename(die);
	if (!name || map_get(&walk->seen, (uintptr_t)name))
		return;
	map_put(&walk->seen, (uintptr_t)name, walk);
	walk->is_found = walk->visit(walk->context, name);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void walk_children(struct walk *walk, Dwarf_Die *parent, unsigned depth)
{
	Dwarf_Die die;

	for (int status = dwarf_child(parent, &die);
	     status == 0 && depth < NESTING_LIMIT && !walk->is_found;
	     status = dwarf_siblingof(&die, &die)) {
		if (dwarf_tag(&die) == DW_TAG_inlined_subroutine)
			take_instance(walk, &die);
		walk_children(walk, &die, depth + 1);
	}
}

static void walk_unit(void *walk, Dwarf_Die *unit)
{
	walk_children(walk, unit, 0);
}

bool inlined_functions_any(struct debug_info *info, bool (*visit)(void *context, const char *name),
			   void *context)
{
	struct walk walk = { visit, context };

	if (info)
		debug_info_each_unit(info, walk_unit, &walk);
	map_free(&walk.seen, NULL);
	return walk.is_found;
}
