#include "source/calls/inject/stub_room.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/page.h"
#include "kernel/proc.h"
#include "source/calls/inject/locked_memory.h"

#define MIB (UINT64_C(1) << 20)

enum {
	LOWEST_ADDRESS = 0x10000
};

struct room {
	const struct remote *remote;
	struct elf_range code, loaded; /* in the process */
	uint64_t size;
};

static bool spans_less(struct elf_range range, uint64_t address, uint64_t size, uint64_t reach)
{
	return MAX(range.end, address + size) - MIN(range.start, address) < reach - page_bytes();
}

static bool is_in_reach(const struct room *room, uint64_t address)
{
	return spans_less(room->code, address, room->size, JUMP_REACH_BYTES) &&
	       spans_less(room->loaded, address, room->size, DATA_REACH_BYTES);
}

/* The kernel chooses another place if that one is taken. */
static int64_t try_at(const struct room *room, uint64_t hint)
{
	if ((int64_t)hint < LOWEST_ADDRESS || !is_in_reach(room, hint))
		return -ENOMEM;

	const int64_t address =
		locked_memory_map_apart(room->remote, hint, room->size, PROT_READ | PROT_EXEC,
					MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, UINT64_MAX);

	if (address < 0 || is_in_reach(room, (uint64_t)address))
		return address;
	REMOTE_SYSCALL(room->remote, munmap, (uint64_t)address, room->size);
	return -ENOMEM;
}

/* It leaves alone the gaps that the heap and the stack grow into. */
static int64_t try_gaps(const struct room *room)
{
	struct proc_maps maps = { 0 };
	int64_t address = -ENOMEM;

	proc_maps_read(&maps, room->remote->pid);

	const struct mapping *heap = proc_maps_named(&maps, "[heap]"),
			     *stack = proc_maps_named(&maps, "[stack]");

	for (size_t i = 1; i < maps.mappings.count && address == -ENOMEM; i++) {
		const struct mapping *above = &maps.mappings.items[i], *below = above - 1;

		if (below != heap && above != stack && above->start - below->end >= room->size)
			address = try_at(room, below->end > room->code.start
						       ? below->end
						       : above->start - room->size);
	}
	proc_maps_free(&maps);
	return address;
}

int64_t stub_room_map(const struct remote *remote, const struct plan *plan, uint64_t bias,
		      uint64_t size)
{
	const struct room room = { remote,
				   { bias + plan->code.start, bias + plan->code.end },
				   { bias + plan->loaded.start, bias + plan->loaded.end },
				   size };
	const uint64_t below = page_start(room.loaded.start) - size - page_bytes(),
		       farthest = page_start(room.loaded.start + JUMP_REACH_BYTES - MIB - size);
	/* Above an executable lies its heap, so that side is tried last, and from far away. */
	const uint64_t hints[] = { below,
				   below - JUMP_REACH_BYTES / 64,
				   below - JUMP_REACH_BYTES / 8,
				   below - JUMP_REACH_BYTES / 2,
				   farthest,
				   farthest - JUMP_REACH_BYTES / 2 };
	int64_t address = -ENOMEM;

	for (size_t i = 0; i < COUNT_OF(hints) && address == -ENOMEM; i++)
		address = try_at(&room, hints[i]);
	return address == -ENOMEM ? try_gaps(&room) : address;
}
