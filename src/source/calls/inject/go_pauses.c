#include "source/calls/inject/go_pauses.h"
#include "source/calls/plan/modules.h"

enum {
	/* A pause looks like a call from that address, a few frames up. */
	FRAME_LIMIT = 8,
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

static void follow_frames(const struct search *search, uint64_t frame_pointer)
{
	uint64_t frame[2] = { frame_pointer };

	for (int i = 0; i < FRAME_LIMIT && frame[0] &&
			remote_read(search->remote, frame[0], frame, sizeof(frame)) == 0;
	     i++)
		note_address(search, frame[1]);
}

/* At its very start and end, a pause has no frame. */
static void scan_running(const struct search *search, uint64_t stack_pointer,
			 uint64_t frame_pointer)
{
	uint64_t top[2] = { 0 };

	remote_read(search->remote, stack_pointer, top, sizeof(top));
	note_address(search, top[0]);
	note_address(search, top[1]);
	follow_frames(search, frame_pointer);
}

static uint64_t word_at(const struct search *search, uint64_t address)
{
	uint64_t word = 0;

	remote_read(search->remote, address, &word, sizeof(word));
	return word;
}

static void scan_goroutines(const struct search *search, const struct go_layout *layout)
{
	uint64_t all[2] = { 0 }, batch[BATCH];

	remote_read(search->remote, search->bias + layout->goroutines, all, sizeof(all));
	for (size_t done = 0, count; (count = MIN(MIN(all[1], GOROUTINE_LIMIT) - done, BATCH)) &&
				     remote_read(search->remote, all[0] + done * sizeof(*batch),
						 batch, count * sizeof(*batch)) == 0;
	     done += count)
		for (size_t i = 0; i < count; i++)
			if (!elf_range_holds(
				    (struct elf_range){ layout->sleep_start, layout->sleep_end },
				    word_at(search, batch[i] + layout->pc) - search->bias))
				follow_frames(search,
					      word_at(search, batch[i] + layout->frame_pointer));
}

void go_pauses_find(const struct known_module *module, uint64_t bias,
		    const struct resume_points *points, struct map *windows)
{
	if (WINDOW_LIMIT_BYTES == SHORTEST_INSN_BYTES || !points || !module->plan->has_go ||
	    !module->callee_count)
		return;

	const struct search search = { module, bias, points->remote, windows };

	ARRAY_EACH(point, points->points) {
		if (point->thread) {
			scan_running(&search, point->thread->registers.stack_pointer,
				     point->thread->registers.frame_pointer);
			continue;
		}
		note_address(&search, point->address);
		scan_running(
			&search,
			word_at(&search, point->saved_at - SIGNAL_FRAME_STACK_BEFORE * WORD_BYTES),
			word_at(&search,
				point->saved_at - SIGNAL_FRAME_POINTER_BEFORE * WORD_BYTES));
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
				? modules_find(library, points->remote->pid, mapping)
				: NULL;

		if (module && modules_bias(module, mapping, &bias))
			go_pauses_find(module, bias, points, &windows);
	}

	const bool exist = windows.count;

	map_free(&windows, NULL);
	return exist;
}
