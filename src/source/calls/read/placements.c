#include "source/calls/read/placements.h"

#include "base/file.h"

enum {
	ENDED_RANGE_LIMIT = 1024,
	ENDED_DETOUR_LIMIT = 1 << 16
};

void placements_add(struct placements *placements, pid_t pid, const struct known_module *module,
		    uint64_t bias)
{
	/* A library that is loaded and unloaded in a loop comes back to its place. */
	for (size_t i = placements->list.count; i-- > 0;) {
		const struct placement *old = &placements->list.items[i];

		if (old->pid == pid && old->bias == bias && old->module == module)
			return;
		if (old->pid == pid &&
		    old->bias + old->module->plan->loaded.start < bias + module->plan->loaded.end &&
		    bias + module->plan->loaded.start < old->bias + old->module->plan->loaded.end)
			break;
	}
	ARRAY_PUSH(placements->list, (struct placement){ module, bias, placements->now_ns, pid });
}

static bool own_code_holds(const struct own_code *code, uint64_t address)
{
	ARRAY_EACH(range, code->ranges)
		if (elf_range_holds(*range, address))
			return true;
	return false;
}

uint64_t own_code_origin(const struct own_code *code, uint64_t address)
{
	if (!own_code_holds(code, address))
		return address;
	for (size_t i = code->detours.count; i-- > 0;)
		if (elf_range_holds(code->detours.items[i].range, address))
			return code->detours.items[i].original;
	return 0;
}

void placements_add_own(struct placements *placements, struct elf_range range)
{
	if (!own_code_holds(&placements->own, range.start) ||
	    !own_code_holds(&placements->own, range.end - 1))
		ARRAY_PUSH(placements->own.ranges, range);
}

void placements_retire_own(struct placements *placements, struct own_code *ended)
{
	if (ended->ranges.count > ENDED_RANGE_LIMIT || ended->detours.count > ENDED_DETOUR_LIMIT)
		ended->ranges.count = ended->detours.count = 0;
	ARRAY_EACH(range, placements->own.ranges)
		ARRAY_PUSH(ended->ranges, *range);
	ARRAY_EACH(detour, placements->own.detours)
		ARRAY_PUSH(ended->detours, *detour);
	free(placements->own.ranges.items);
	free(placements->own.detours.items);
	placements->own = (struct own_code){ 0 };
}

/* A process has its own modules, and those of its ancestors. If others disagree, none is trusted.
 */
static const struct placement *placement_at(const struct placements *placements, pid_t pid,
					    uint64_t time_ns, uint64_t address)
{
	const struct placement *found = NULL;
	bool is_unsure = false;

	for (size_t i = placements->list.count; i-- > 0 && !(found && found->pid == pid);) {
		const struct placement *placement = &placements->list.items[i];

		if (placement->since_ns > time_ns ||
		    !elf_range_holds(placement->module->plan->loaded, address - placement->bias))
			continue;
		is_unsure |= found &&
			     (found->module != placement->module || found->bias != placement->bias);
		found = placement;
	}
	return found && (!is_unsure || found->pid == pid) ? found : NULL;
}

const struct symbol *placements_symbol(const struct placements *placements, pid_t pid,
				       uint64_t time_ns, uint64_t address)
{
	const struct placement *found = placement_at(placements, pid, time_ns, address);

	return found ? symbol_table_at(&found->module->symbols, address - found->bias) : NULL;
}

const char *placements_call_site(const struct placements *placements, pid_t pid, uint64_t time_ns,
				 uint64_t return_address)
{
	const struct placement *found = placement_at(placements, pid, time_ns, return_address);

	return found && found->module->call_sites
		       ? call_sites_name(found->module->call_sites, &found->module->symbols,
					 return_address - found->bias)
		       : NULL;
}

static bool defines(const struct known_module *module, uint64_t key)
{
	ARRAY_EACH(export, module->exports)
		if (*export == key)
			return true;
	return false;
}

/* The loader takes the first that it loaded, and loads from the top down. It is itself the last. */
const char *placements_definer(const struct placements *placements, const char *name)
{
	const uint64_t key = plan_name_key(name);
	const struct placement *best = NULL;

	ARRAY_EACH(placement, placements->list)
		if ((!best || best->module->plan->loader_state ||
		     (placement->since_ns == best->since_ns &&
		      !placement->module->plan->loader_state)) &&
		    defines(placement->module, key))
			best = placement;
	if (!best)
		return NULL;
	return best->module->plan->soname[0] ? best->module->plan->soname
					     : path_base(best->module->plan->path);
}
