#include "source/calls/inject/go_pauses.h"

enum {
	/* The address lies just above the registers that the pause has saved. */
	SCANNED_WORDS = 256,
	GOROUTINE_LIMIT = 1 << 24,
	BATCH = 512,
};

struct search {
	const struct known_module *module;
	uint64_t bias;
	const struct remote *remote;
	struct map *windows;
};

static void note_address(const struct search *search, uint64_t address)
{
	const struct plan *plan = search->module->plan;
	const struct window *window = plan_window_at(plan, address -= search->bias);

	for (uint32_t i = 0; window && window->address != address && i < window->site_count; i++) {
		const struct site *site = &plan->sites.items[window->first_site + i];

		if (site->is_go && search->module->function_callees[site->subject])
			map_put(search->windows, window->address, search->windows);
	}
}

static void scan_stack(const struct search *search, uint64_t stack_pointer)
{
	uint64_t words[SCANNED_WORDS];
	size_t size = sizeof(words);

	if (remote_read(search->remote, stack_pointer, words, size) < 0 &&
	    remote_read(search->remote, stack_pointer, words,
			size = MIN(size, PAGE_SIZE - stack_pointer % PAGE_SIZE)) < 0)
		return;
	for (size_t i = 0; i < size / sizeof(*words); i++)
		note_address(search, words[i]);
}

static void scan_goroutines(const struct search *search, const struct go_layout *layout)
{
	uint64_t all[2] = { 0 }, batch[BATCH], saved[2];

	remote_read(search->remote, search->bias + layout->goroutines, all, sizeof(all));
	for (size_t done = 0, count; (count = MIN(MIN(all[1], GOROUTINE_LIMIT) - done, BATCH)) &&
				     remote_read(search->remote, all[0] + done * sizeof(*batch),
						 batch, count * sizeof(*batch)) == 0;
	     done += count)
		for (size_t i = 0; i < count; i++)
			if (remote_read(search->remote, batch[i] + layout->stack_pointer, saved,
					sizeof(saved)) == 0 &&
			    saved[0] &&
			    !elf_range_holds(
				    (struct elf_range){ layout->sleep_start, layout->sleep_end },
				    saved[1] - search->bias))
				scan_stack(search, saved[0]);
}

void go_pauses_find(const struct known_module *module, uint64_t bias,
		    const struct resume_points *points, struct map *windows)
{
	if (!points || !module->plan->has_go || !module->callee_count)
		return;

	const struct search search = { module, bias, points->remote, windows };
	uint64_t stack_pointer;

	ARRAY_EACH(point, points->points) {
		if (point->thread) {
			scan_stack(&search, point->thread->registers.stack_pointer);
			continue;
		}
		note_address(&search, point->address);
		if (remote_read(points->remote,
				point->saved_at - SIGNAL_FRAME_STACK_BEFORE * sizeof(uint64_t),
				&stack_pointer, sizeof(stack_pointer)) == 0)
			scan_stack(&search, stack_pointer);
	}
	scan_goroutines(&search, plan_go_layout(&module->runtime));
}

bool go_pauses_exist(struct library *library, const struct proc_maps *maps,
		     const struct resume_points *points)
{
	struct map windows = { 0 };
	uint64_t bias;

	ARRAY_EACH(mapping, maps->mappings) {
		const struct known_module *module =
			library->has_go && mapping->is_private_code && mapping->inode
				? library_find(library, points->remote->pid, mapping)
				: NULL;

		if (module && library_bias(module, mapping, &bias))
			go_pauses_find(module, bias, points, &windows);
	}

	const bool exist = windows.count;

	map_free(&windows, NULL);
	return exist;
}
