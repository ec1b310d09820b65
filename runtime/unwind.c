/*
 * Gives unwinders the tables for weft's own code, where a signal may have stopped the thread.
 *
 * The loader does not know that code. libgcc's unwinder asks _Unwind_Find_FDE for each address, and
 * the others search the modules with dl_iterate_phdr. Both are answered here, but only for an
 * address of weft's, so a program that lists its modules finds no new one.
 */
#include <linux/elf.h>

#include "runtime.h"

enum {
	PT_FRAME_INDEX = 0x6474e550, /* PT_GNU_EH_FRAME */
	/* An unwinder's callback gets a record on the stack, with the address among its first
	 * words. */
	QUESTION_WORDS = 3,
	QUESTION_REACH_BYTES = 2048,
};

struct code {
	uint64_t start, size;
	const struct rt_frame_index *index; /* or NULL */
};

/* struct dl_phdr_info */
struct module_info {
	uint64_t bias;
	const char *name;
	const Elf64_Phdr *headers;
	uint16_t header_count;
	uint64_t loads, unloads, tls_module, tls_data;
};

static uint64_t address_in(const struct rt_frame_index *index, int32_t offset)
{
	return (uint64_t)index + (uint64_t)offset;
}

/* How many entries start at or before the address. */
static uint32_t count_until(const struct rt_frame_index *index, uint64_t address)
{
	uint32_t low = 0;

	for (uint32_t high = index->count; low < high;) {
		const uint32_t middle = low + (high - low) / 2;

		if (address_in(index, index->entries[middle].code) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* An island lies in the module, whose own table describes other code there. It may have been
 * restored. */
static bool is_island(const struct rt_region *region, uint64_t address)
{
	const struct rt_frame_index *index = (const void *)region->islands_address;
	const uint32_t count = count_until(index, address);

	return count && address_in(index, index->entries[count - 1].code) == address &&
	       machine_jump_target(address) - region->address < region->size;
}

static struct code code_at(uint64_t address)
{
	/* Not const: GCC may copy a struct of constants from data, which would need relocation. */
	uint64_t base = (uint64_t)rt_base;

	if (address - base < RT_FRAMES_OFFSET)
		return (struct code){ base, RT_FRAMES_OFFSET,
				      (const void *)(base + RT_FRAMES_OFFSET) };
	for (uint32_t i = 0; i < rt_state.region_count && i < RT_REGION_COUNT; i++) {
		const struct rt_region *region = &rt_state.regions[i];

		if (address >= region->address && address < region->frames_address)
			return (struct code){ region->address,
					      region->frames_address - region->address,
					      (const void *)region->frames_address };
		if (address >= region->module_base && address < region->module_end &&
		    region->undo_count && region->islands_address && is_island(region, address))
			return (struct code){ address, MACHINE_JUMP_BYTES,
					      (const void *)region->islands_address };
	}
	return (struct code){ 0 };
}

/* _Unwind_Find_FDE(address, bases) */
bool unwind_find_fde(struct rt_frame *frame)
{
	const struct rt_frame_index *index = code_at(machine_argument(frame, 0)).index;
	const uint32_t count = index ? count_until(index, machine_argument(frame, 0)) : 0;
	uint64_t *bases = (uint64_t *)machine_argument(frame, 1);

	if (!count)
		return false;
	bases[0] = bases[1] = 0;
	bases[2] = address_in(index, index->entries[count - 1].code);
	frame->result = address_in(index, index->entries[count - 1].fde);
	return true;
}

static int offer(struct code code, const struct rt_frame *frame)
{
	int (*const callback)(struct module_info *, size_t, uint64_t) =
		(int (*)(struct module_info *, size_t, uint64_t))machine_argument(frame, 0);
	const uint64_t offset = (uint64_t)code.index - code.start;
	const Elf64_Phdr headers[] = {
		{ .p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_memsz = code.size },
		{ .p_type = PT_FRAME_INDEX,
		  .p_vaddr = offset,
		  .p_memsz = sizeof(*code.index) +
			     code.index->count * sizeof(code.index->entries[0]) },
	};
	struct module_info info = { code.start, "", headers, 2 };

	/* With no counts of loads, libgcc keeps no pointer to the headers. */
	return callback(&info, offsetof(struct module_info, loads), machine_argument(frame, 1));
}

/* dl_iterate_phdr(callback, data) */
bool unwind_list_modules(struct rt_frame *frame)
{
	const uint64_t *question = (const uint64_t *)machine_argument(frame, 1);

	if (machine_argument(frame, 1) - (uint64_t)frame > QUESTION_REACH_BYTES)
		return false;
	for (size_t i = 0; i < QUESTION_WORDS; i++) {
		const struct code code = code_at(question[i]);

		if (code.index)
			return (frame->result = (uint32_t)offer(code, frame)) != 0;
	}
	return false;
}
