#include "source/calls/inject/watches.h"

#include "source/calls/inject/image.h"
#include "source/calls/plan/modules.h"

void watches_place(struct library *library, const struct patch_target *target,
		   const struct proc_maps *maps)
{
	const size_t count = library->choice->variables.count;
	const uint64_t table = STATE_AT(target->runtime_base, variables);
	struct rt_variable wanted[RT_VARIABLE_COUNT] = { 0 }, placed[RT_VARIABLE_COUNT];

	if (!count || remote_read(target->remote, table, placed, sizeof(placed)) < 0)
		return;
	ARRAY_EACH(mapping, maps->mappings) {
		const struct known_module *module =
			mapping->is_private_code && mapping->inode
				? modules_find(library, target->remote->pid, mapping)
				: NULL;
		uint64_t bias;

		if (!module || !module->variables || !modules_bias(module, mapping, &bias))
			continue;
		for (size_t i = 0; i < count; i++) {
			const struct module_variable *variable = &module->variables[i];

			if (!variable->address || (wanted[i].address && !module->is_executable))
				continue;
			wanted[i] =
				(struct rt_variable){ bias + variable->address, variable->size };
			target->placements->variables[i] = variable;
		}
	}
	for (size_t i = 0; i < count; i++)
		if (wanted[i].address != placed[i].address)
			remote_write(target->remote, table + i * sizeof(*wanted), &wanted[i],
				     sizeof(*wanted));
}
