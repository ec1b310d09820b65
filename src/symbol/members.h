/* Works out from DWARF how to reach a member of an argument, such as arg1->next.id. */
#pragma once

#include "event/catalog.h"
#include "symbol/debug_info.h"

/*
 * Gives a spec with a member its place and its path, and its type unless it has a format. Returns
 * NULL, or else what stood in the way, for the caller to free. `info` may be NULL.
 */
char *member_resolve(struct debug_info *info, const struct function *function,
		     struct type_names *names, struct value_spec *spec);
