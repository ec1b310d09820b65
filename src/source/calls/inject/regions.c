/*
 * The recorder keeps no record of what it has patched in a process. The table of regions is in the
 * runtime's state, so it forks with the process and outlives the recorder.
 */
#include "source/calls/inject/regions.h"

#include <errno.h>
#include <stdio.h>

#include "event/clock.h"
#include "source/calls/inject/image.h"
#include "source/calls/inject/watches.h"
#include "source/calls/plan/modules.h"

struct region_table {
	const struct patch_target *target;
	uint32_t count, padding;
	struct rt_region regions[RT_REGION_COUNT];
	struct rt_watched shown[RT_REGION_COUNT]; /* as the process has them */
};

/* The table is empty if it cannot be read. The caller frees it. */
static struct region_table *read_table(const struct patch_target *target)
{
	struct region_table *table = memory_resize(NULL, 1, sizeof(*table));
	const uint64_t base = target->runtime_base;

	table->target = target;
	table->padding = 0;
	if (remote_read(target->remote, STATE_AT(base, region_count), &table->count,
			sizeof(table->count)) < 0 ||
	    table->count > RT_REGION_COUNT ||
	    remote_read(target->remote, STATE_AT(base, regions), table->regions,
			table->count * sizeof(struct rt_region)) < 0)
		table->count = 0;
	for (uint32_t i = 0; i < RT_REGION_COUNT; i++)
		table->shown[i] =
			i < table->count ? table->regions[i].watched : (struct rt_watched){ 0 };
	return table;
}

/*
 * A running thread acquires a region's size, and then uses its start and its bits. Other CPUs may
 * see the words of one write in any order, so those two go ahead in a write of their own.
 */
static void show_watched(struct region_table *table, uint32_t index)
{
	const struct rt_watched *watched = &table->regions[index].watched;
	const size_t bytes = offsetof(struct rt_watched, code_bytes);

	if (watched->code_bytes && memcmp(watched, &table->shown[index], bytes) != 0)
		remote_write(table->target->remote,
			     STATE_AT(table->target->runtime_base, regions) +
				     index * sizeof(struct rt_region) +
				     offsetof(struct rt_region, watched),
			     watched, bytes);
	table->shown[index] = *watched;
}

static int write_table(void *context)
{
	struct region_table *table = context;
	const uint64_t base = table->target->runtime_base;
	uint64_t next = 0;

	for (uint32_t i = table->count; i-- > 0;) {
		show_watched(table, i);
		table->regions[i].debugger_entry.next = next;
		if (table->regions[i].debugger_entry.object)
			next = STATE_AT(base, regions) + i * sizeof(struct rt_region) +
			       offsetof(struct rt_region, debugger_entry);
	}
	remote_write(table->target->remote, STATE_AT(base, debugger_list.own.next), &next,
		     sizeof(next));
	return remote_write(table->target->remote, STATE_AT(base, region_count), &table->count,
			    2 * sizeof(uint32_t) + table->count * sizeof(struct rt_region));
}

static uint64_t key_of(const struct mapping *mapping)
{
	return mapping->inode ^ mapping->device * 0x9e3779b97f4a7c15ULL;
}

/* A program may put a copy of its code in the file's place, as for huge pages. */
static void forget_unloaded(struct region_table *table, const struct proc_maps *maps)
{
	const struct remote *remote = table->target->remote;

	for (uint32_t i = table->count; i-- > 0;) {
		const struct rt_region region = table->regions[i];
		const struct mapping *mapping = proc_maps_at(maps, region.module_base);

		if (!region.module_end || (mapping && key_of(mapping) == region.module_key) ||
		    unpatch_is_needed(remote, &region))
			continue;
		/* No entry moves, since running threads read the table. */
		table->regions[i] = (struct rt_region){ .watched = { region.watched.code_start,
								     region.watched.bits } };
		if (region.size && write_table(table) == 0)
			REMOTE_SYSCALL(remote, munmap, region.address, region.size);
	}
}

static struct rt_region *region_for(struct region_table *table, const struct mapping *mapping)
{
	struct rt_region *const end = table->regions + table->count, *unused = NULL;

	for (struct rt_region *region = table->regions; region < end; region++) {
		if (mapping->start >= region->module_base && mapping->start < region->module_end)
			return region;
		unused = region->module_end ? unused : region;
	}
	if (!unused && table->count == RT_REGION_COUNT)
		return NULL;
	if (!unused)
		*(unused = &table->regions[table->count++]) = (struct rt_region){ 0 };
	unused->module_base = mapping->start;
	unused->module_end = mapping->end;
	unused->module_key = key_of(mapping);
	return unused;
}

/* Its constructor takes the epoch from the link, unless it has run already. */
static void link_libweft(struct library *library, const struct patch_target *target,
			 const char *path, uint64_t address)
{
	const struct remote *remote = target->remote;
	const char *filter = library->choice->log_filter;
	struct span_link link = { 0 };
	uint32_t epoch = 0;

	if (remote_read(remote, address, &link, offsetof(struct span_link, host.filter)) == 0 &&
	    link.epoch)
		remote_read(remote, (uintptr_t)link.epoch, &epoch, sizeof(epoch));
	if (link.magic != SPAN_MAGIC || link.version != SPAN_VERSION || (epoch && epoch % 2 == 0)) {
		char *what = string_format("the spans of %s", path);
		const struct event loss = event_loss(
			(uint32_t)target->pid, clock_now_ns(), 0, 0, what,
			link.version == SPAN_VERSION ? "a collector has them"
						     : "its libweft is of another version");

		pipeline_event(library->pipeline, &loss);
		free(what);
		return;
	}
	link.host = (struct span_host){
		(__typeof__(link.host.write))(target->runtime_base + image_header()->write_span),
		(struct span_board *)(target->runtime_base + RT_CONTROL_OFFSET +
				      offsetof(struct rt_control, board)),
		SPAN_BOARD_BYTES, (link.host.epoch + 1) | 1
	};
	snprintf(link.host.filter, sizeof(link.host.filter), "%s", filter ? filter : "");
	if (remote_write(remote, address + offsetof(struct span_link, host), &link.host,
			 sizeof(link.host)) == 0 &&
	    link.epoch)
		remote_write(remote, (uintptr_t)link.epoch, &link.host.epoch, sizeof(epoch));
}

static int patch_module(struct library *library, struct patch_target *target,
			const struct mapping *mapping, struct region_table *table,
			struct rt_region *region)
{
	const struct remote *remote = target->remote;
	struct known_module *module = modules_find(library, remote->pid, mapping);
	uint64_t bias;

	if (!module || !modules_bias(module, mapping, &bias))
		return 0;

	const struct plan *plan = module->plan;

	placements_add(target->placements, target->pid, module, bias);
	target->silences_profiling |= module->is_executable && plan->has_marks && !target->points;
	if (plan->span_link)
		link_libweft(library, target, plan->path, bias + plan->span_link);
	if (plan->loader_state)
		remote_write(remote, STATE_AT(target->runtime_base, loader_state),
			     &(uint64_t){ bias + plan->loader_state }, sizeof(uint64_t));
	if (plan->restorer && (plan->is_libc || plan->is_static_executable))
		remote_write(remote, STATE_AT(target->runtime_base, restorer),
			     &(uint64_t){ bias + plan->restorer }, sizeof(uint64_t));

	if (region)
		region->module_end = MAX(region->module_end, bias + plan->code.end);

	const int result =
		region ? patch_apply(library, module, bias, target, region, write_table, table)
		       : -ENOSPC;

	if (result < 0 && result != -ESRCH && (module->callee_count || plan->windows.count))
		library_tell_untraced(library, remote->pid, plan->path,
				      "its code could not be patched");
	return result;
}

static bool is_applied(const struct region_table *table, const struct mapping *mapping)
{
	for (const struct rt_region *at = table->regions; at < table->regions + table->count; at++)
		if (mapping->start >= at->module_base && mapping->start < at->module_end)
			return at->is_applied;
	return false;
}

static bool is_patchable(const struct mapping *mapping)
{
	return mapping->is_private_code && mapping->inode;
}

/* A library's callers are planned for what is traced in it, and libraries for the program's marks.
 */
static void read_chosen_first(struct library *library, struct region_table *table,
			      const struct proc_maps *maps)
{
	const pid_t pid = table->target->remote->pid;
	char *executable = proc_executable(pid);

	for (int round = 0; round < 2; round++) {
		ARRAY_EACH(mapping, maps->mappings) {
			const bool is_due =
				round ? choice_wants_module(library->choice, mapping->path, "")
				      : strcmp(mapping->path, executable) == 0;

			if (is_due && is_patchable(mapping) && !is_applied(table, mapping))
				modules_find(library, pid, mapping);
		}
	}
	free(executable);
}

int regions_sync(struct library *library, struct patch_target *target, const struct proc_maps *maps)
{
	struct region_table *table = read_table(target);
	int result = 0;

	forget_unloaded(table, maps);
	target->placements->runtime_base = target->runtime_base;
	target->placements->now_ns = clock_now_ns();
	if (choice_wants_libraries(library->choice))
		read_chosen_first(library, table, maps);
	ARRAY_EACH(mapping, maps->mappings) {
		if (result < 0 || !is_patchable(mapping))
			continue;

		struct rt_region *region = region_for(table, mapping);

		if (region && region->is_applied)
			continue;
		if (region)
			region->is_applied = 1;
		if (patch_module(library, target, mapping, table, region) == -ESRCH)
			result = -ESRCH;
	}
	if (result == 0)
		result = write_table(table);
	if (result == 0)
		watches_place(library, target, maps);
	free(table);
	return result;
}

static int unpatch_all(struct region_table *table, struct unpatching how)
{
	int found = 0;

	for (uint32_t i = 0; i < table->count; i++) {
		struct rt_region *region = &table->regions[i];
		const int result =
			region->module_base < how.range.end && region->module_end > how.range.start
				? unpatch_region(table->target, region, how)
				: 0;

		found = found < 0 || result < 0 ? MIN(found, result) : found + result;
	}
	return found;
}

int regions_unpatch(const struct patch_target *target, struct unpatching how)
{
	struct region_table *table = read_table(target);
	const int found = unpatch_all(table, how);

	if (!how.is_trial)
		write_table(table);
	free(table);
	return found;
}

int regions_restore(const struct patch_target *target, const struct proc_maps *maps)
{
	struct region_table *table = read_table(target);

	forget_unloaded(table, maps);

	const int found = unpatch_all(table, (struct unpatching){ .range = { 0, UINT64_MAX } });

	for (uint32_t i = 0; i < table->count; i++)
		table->regions[i].is_applied = table->regions[i].undo_count != 0;
	write_table(table);
	free(table);
	return MIN(found, 0);
}

int regions_thin(struct library *library, const struct patch_target *target,
		 const struct proc_maps *maps)
{
	struct region_table *table = read_table(target);
	int result = 0;

	for (uint32_t i = 0; i < table->count && result == 0; i++) {
		const struct rt_region *region = &table->regions[i];
		const struct mapping *mapping =
			region->probe_count ? proc_maps_at(maps, region->module_base) : NULL;
		const struct known_module *module =
			mapping && key_of(mapping) == region->module_key
				? modules_find(library, target->remote->pid, mapping)
				: NULL;
		uint64_t bias;

		if (!module || !modules_bias(module, mapping, &bias))
			continue;
		if (target->points && module->idle_code)
			result = unpatch_idle(module, bias, target, region);
		else if (!target->points && module->site_needs)
			result = unpatch_switch_off(module, target->remote, region);
	}
	free(table);
	return result;
}

size_t regions_check(const struct patch_target *target, uint64_t turn)
{
	struct region_table *table = read_table(target);
	size_t missing = 0;

	for (uint32_t i = 0; i < table->count; i++)
		missing += unpatch_check(target->remote, &table->regions[i], turn);
	free(table);
	return missing;
}

void regions_list(const struct patch_target *target, struct address_ranges *list)
{
	struct region_table *table = read_table(target);

	ARRAY_PUSH(list->ranges, (struct elf_range){ target->runtime_base,
						     target->runtime_base + RT_TOTAL_BYTES });
	for (const struct rt_region *at = table->regions; at < table->regions + table->count; at++)
		ARRAY_PUSH(list->ranges, (struct elf_range){ at->address, at->address + at->size });
	free(table);
}

bool regions_are_in_use(const struct patch_target *target)
{
	struct region_table *table = read_table(target);
	bool are_in_use = resume_points_in(target->points, target->runtime_base, RT_STATE_OFFSET);

	for (uint32_t i = 0; i < table->count; i++)
		are_in_use |= resume_points_in(target->points, table->regions[i].address,
					       table->regions[i].size) != NULL;
	free(table);
	return are_in_use;
}
