#include "source/calls/patch.h"

#include <errno.h>
#include <sys/mman.h>

#include "source/calls/image.h"
#include "source/calls/stage.h"
#include "source/calls/stub.h"

#define REACH_BYTES ((UINT64_C(1) << 31) - PAGE_SIZE)
#define MIB (UINT64_C(1) << 20)

enum {
	OPCODE_SHORT_JUMP = 0xeb,
	OPCODE_RETURN = 0xc3,
	OPCODE_LEA = 0x8d,
	LOWEST_ADDRESS = 0x10000
};

struct address_move {
	uint64_t from, to;
};

struct patching {
	struct library *library;
	struct known_module *module;
	const struct patch_target *target;
	uint64_t bias;
	struct stage stage;
	struct stubs stubs;
	ARRAY(struct address_move) moves;
};

int64_t patch_map_near(const struct remote *remote, struct elf_range range, uint64_t size)
{
	const uint64_t below = (range.start & PAGE_MASK) - size - PAGE_SIZE,
		       above = ROUND_UP(range.end, PAGE_SIZE);
	/* Above an executable lies its heap, so that side is tried last, and from far away. */
	const uint64_t hints[] = { below,
				   below - 32 * MIB,
				   below - 256 * MIB,
				   below - 1024 * MIB,
				   above + 1900 * MIB,
				   above + 1024 * MIB,
				   above + 256 * MIB };
	int64_t address = -ENOMEM;

	for (size_t i = 0; i < COUNT_OF(hints); i++) {
		if ((int64_t)hints[i] < LOWEST_ADDRESS)
			continue;
		address = REMOTE_SYSCALL(remote, mmap, hints[i], size, PROT_READ | PROT_EXEC,
					 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, UINT64_MAX);
		if (address < 0 ||
		    MAX(range.end, (uint64_t)address + size) - MIN(range.start, (uint64_t)address) <
			    REACH_BYTES)
			return address;
		REMOTE_SYSCALL(remote, munmap, (uint64_t)address, size);
		address = -ENOMEM;
	}
	return address;
}

static const char *check_window(struct patching *patching, const struct window *window)
{
	const uint64_t address = patching->bias + window->address;
	const struct address_list *pinned = patching->target->pinned;

	if (!stage_holds(&patching->stage, address, window->original,
			 MAX(window->size, window_jump_size(window))))
		return "its code in memory is not that of the file";
	for (size_t i = 1; pinned && pinned->addresses.count && i < window_jump_size(window); i++)
		if (bsearch(&(uint64_t){ address + i }, pinned->addresses.items,
			    pinned->addresses.count, sizeof(uint64_t), compare_u64))
			return "a signal handler will return into its first bytes";
	return NULL;
}

static struct moved lift(struct patching *patching, const struct window *window)
{
	struct moved moved = { .address = patching->bias + window->address,
			       .size = window->size,
			       .reads = window->reads };

	stage_read(&patching->stage, moved.address, moved.bytes, moved.size);
	patching->stubs.is_out_of_reach = false;
	for (size_t i = 0; i < patching->module->plan->probes.count; i++) {
		const struct planned_probe *probe = &patching->module->plan->probes.items[i];

		if (probe->is_placed && probe->address - window->address < window->size)
			moved.probes[probe->address - window->address] =
				patching->module->first_probe + (uint32_t)i + 1;
	}
	return moved;
}

static bool divert(struct patching *patching, const struct window *window,
		   const struct moved *moved, uint64_t stub, uint32_t callee)
{
	const uint64_t from = window->island ? patching->bias + window->island : moved->address;
	const uint8_t short_jump[] = { OPCODE_SHORT_JUMP,
				       (uint8_t)(from - moved->address - SHORT_JUMP_BYTES) };
	uint8_t jump[JUMP_BYTES];

	if (patching->stubs.is_out_of_reach ||
	    !stub_encode_transfer(jump, sizeof(jump), false, from, stub))
		return false;
	/* A thread may stand on an island, so that stays when its function is unpatched alone. */
	if (window->island)
		stage_write(&patching->stage, from, jump, sizeof(jump));
	diversions_write(patching->target->diversions, &patching->stage,
			 (struct diversion){ moved->address, callee,
					     window->island ? sizeof(short_jump) : sizeof(jump) },
			 window->island ? short_jump : jump);
	for (size_t i = 1; patching->target->held && i < moved->size; i++)
		if (moved->landed[i])
			ARRAY_PUSH(patching->moves,
				   (struct address_move){ moved->address + i, moved->landed[i] });
	return true;
}

static uint32_t unless_dropped(const struct patching *patching, uint32_t callee)
{
	return callee && !patching->library->callees.items[callee].is_dropped ? callee : 0;
}

static void apply_edit(struct patching *patching, const struct edit *edit, uint64_t *import_stubs)
{
	static const uint8_t nops[][7] = { { 0x0f, 0x1f, 0x44, 0, 0 },
					   { 0x66, 0x0f, 0x1f, 0x44, 0, 0 },
					   { 0x0f, 0x1f, 0x80, 0, 0, 0, 0 } };
	const uint64_t address = patching->bias + edit->address;
	uint8_t bytes[sizeof(edit->original)] = { OPCODE_RETURN };
	size_t size = edit->size;
	uint32_t callee = 0;

	if (edit->kind == EDIT_REMOVE_CALL) {
		memcpy(bytes, nops[size - JUMP_BYTES], size);
	} else if (edit->kind == EDIT_RETURN) {
		size = 1;
	} else {
		const uint64_t slot =
			patching->bias + patching->module->plan->imports.items[edit->import].slot;

		callee = unless_dropped(patching, patching->module->import_callees[edit->import]);

		if (callee && !import_stubs[edit->import])
			import_stubs[edit->import] =
				stub_import(&patching->stubs, callee,
					    patching->library->callees.items[callee].detail, slot);
		if (!callee || !stub_encode_transfer(bytes, size, edit->kind == EDIT_CALL_IMPORT,
						     address, import_stubs[edit->import]))
			return;
		if (edit->kind == EDIT_LOAD_IMPORT)
			memcpy(bytes,
			       (const uint8_t[]){ edit->original[0], OPCODE_LEA,
						  edit->original[2] },
			       3);
	}
	if (stage_holds(&patching->stage, address, edit->original, edit->size))
		diversions_write(patching->target->diversions, &patching->stage,
				 (struct diversion){ address, callee, (uint8_t)size, true }, bytes);
}

/* With a callee of 0, the stub only translates return addresses. */
static const char *apply_window(struct patching *patching, const struct window *window,
				uint32_t callee)
{
	const char *reason = check_window(patching, window);

	if (reason)
		return reason;

	struct moved moved = lift(patching, window);
	const uint64_t stub =
		callee ? stub_function(&patching->stubs, callee,
				       patching->library->callees.items[callee].detail, &moved)
		       : stub_plain(&patching->stubs, &moved);

	return divert(patching, window, &moved, stub, callee)
		       ? NULL
		       : "its first instructions refer to something out of reach";
}

/* A program may skip a probe unless its semaphore counts a listener. */
static void stage_semaphores(struct patching *patching)
{
	ARRAY_EACH(probe, patching->module->plan->probes) {
		uint8_t count[sizeof(uint16_t)];

		if (!probe->semaphore || !probe->is_placed)
			continue;
		stage_read(&patching->stage, patching->bias + probe->semaphore, count,
			   sizeof(count));
		count[0] |= 1;
		stage_write(&patching->stage, patching->bias + probe->semaphore, count,
			    sizeof(count));
	}
}

/* Edits go first: a window that covers one then moves the edited instruction. */
static void stage_all(struct patching *patching)
{
	struct known_module *module = patching->module;
	const struct plan *plan = module->plan;
	uint64_t *import_stubs = memory_zeroed(plan->imports.count, sizeof(*import_stubs));

	ARRAY_EACH(edit, plan->profiling_switches)
		if (patching->target->silences_profiling)
			apply_edit(patching, edit, import_stubs);
	/* Those are never undone: profiling that did not start must not be written out. */
	patching->stage.undo.count = 0;
	ARRAY_EACH(edit, plan->edits)
		apply_edit(patching, edit, import_stubs);
	free(import_stubs);
	ARRAY_EACH(hook, plan->hooks) {
		if (check_window(patching, &hook->window))
			continue;

		struct moved moved = lift(patching, &hook->window);
		const size_t first = patching->stage.undo.count;

		divert(patching, &hook->window, &moved, stub_hook(&patching->stubs, hook, &moved),
		       0);
		for (size_t i = first; i < patching->stage.undo.count; i++)
			patching->stage.undo.items[i].serves_unwinder =
				hook->hook >= RT_HOOK_FIND_FDE && hook->hook <= RT_HOOK_LAND;
	}
	stage_semaphores(patching);
	ARRAY_EACH(window, plan->reads)
		apply_window(patching, window, 0);
	for (size_t i = 0; i < plan->functions.count; i++) {
		const struct planned_function *function = &plan->functions.items[i];
		const uint32_t callee = unless_dropped(patching, module->function_callees[i]);
		const char *reason = callee || function->entry.reads || function->entry.holds_probe
					     ? apply_window(patching, &function->entry, callee)
					     : NULL;

		if (callee && (function->entry.reads || function->entry.holds_probe))
			patching->library->callees.items[callee].must_stay = true;
		if (reason && callee)
			library_skip(patching->library, module, function, reason);
	}
}

static size_t count_stubs(const struct known_module *module)
{
	size_t count = module->callee_count + module->plan->reads.count + module->plan->hooks.count;

	ARRAY_EACH(function, module->plan->functions)
		count += function->entry.reads || function->entry.holds_probe;
	return count;
}

static int ensure_region(const struct known_module *module, uint64_t bias,
			 const struct remote *remote, struct rt_region *region)
{
	const struct plan *plan = module->plan;
	const size_t stubs = count_stubs(module);
	const size_t undo = 2 * stubs + plan->edits.count + plan->probes.count;
	const uint64_t size =
		ROUND_UP(STUB_GATES_BYTES + stubs * STUB_LIMIT_BYTES + module->probe_bytes +
				 undo * sizeof(struct undo_record),
			 PAGE_SIZE);

	if (region->size >= size)
		return 0;
	if (region->size)
		REMOTE_SYSCALL(remote, munmap, region->address, region->size);

	const int64_t address = patch_map_near(
		remote, (struct elf_range){ bias + plan->loaded.start, bias + plan->loaded.end },
		size);

	region->address = address < 0 ? 0 : (uint64_t)address;
	region->size = address < 0 ? 0 : size;
	return (int)MIN(address, 0);
}

static void move_threads(const struct patching *patching)
{
	ARRAY_EACH(move, patching->moves)
		ARRAY_EACH(thread, patching->target->held->threads)
			if (thread->registers.rip == move->from)
				tracee_move(thread, move->to);
}

int patch_apply(struct library *library, struct known_module *module, uint64_t bias,
		const struct patch_target *target, struct rt_region *region)
{
	const struct plan *plan = module->plan;
	struct patching patching = { library, module, target, bias,
				     .stage = { .remote = target->remote } };

	if (!count_stubs(module) && !plan->edits.count)
		return 0;

	int result = ensure_region(module, bias, target->remote, region);

	if (result < 0)
		return result;
	stubs_begin(&patching.stubs, region->address, target->runtime_base, image_header());
	stage_all(&patching);
	region->undo_address = region->address + patching.stubs.code.size;
	region->undo_count = (uint32_t)patching.stage.undo.count;
	buffer_put(&patching.stubs.code, patching.stage.undo.items,
		   region->undo_count * sizeof(struct undo_record));
	result = patching.stubs.code.size > region->size
			 ? -ENOSPC
			 : remote_write_code(target->remote, region->address,
					     patching.stubs.code.data, patching.stubs.code.size);
	if (result == 0)
		result = stage_commit(&patching.stage);
	if (result == 0)
		move_threads(&patching);
	else
		region->undo_count = 0;
	buffer_free(&patching.stubs.code);
	stage_free(&patching.stage);
	free(patching.moves.items);
	return result;
}

/* A thread that has taken a short jump stands on an island, which is about to be padding again. */
static void move_off_islands(const struct patch_target *target, const struct rt_region *region)
{
	ARRAY_EACH(thread, target->held->threads) {
		uint8_t bytes[JUMP_BYTES];
		int32_t offset;

		if (remote_read(target->remote, thread->registers.rip, bytes, sizeof(bytes)) < 0 ||
		    bytes[0] != 0xe9)
			continue;
		memcpy(&offset, bytes + 1, sizeof(offset));

		const uint64_t stub =
			(uint64_t)thread->registers.rip + JUMP_BYTES + (uint64_t)(int64_t)offset;

		if (stub - region->address < region->size)
			tracee_move(thread, stub);
	}
}

/* A hook's jump may cover a part of an edited instruction. */
static bool touches_any(const struct undo_record *record, const struct undo_record *others,
			size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (record->address < others[i].address + others[i].size &&
		    others[i].address < record->address + record->size)
			return true;
	return false;
}

int patch_undo(const struct patch_target *target, struct rt_region *region, enum undo_extent extent)
{
	const size_t count = MIN(region->undo_count, RT_FUNCTION_MASK);
	struct undo_record *records = memory_zeroed(count, sizeof(*records));
	struct stage stage = { .remote = target->remote };
	ARRAY(struct undo_record) kept = { 0 };
	int result = remote_read(target->remote, region->undo_address, records,
				 count * sizeof(*records));

	for (size_t i = 0; extent == UNDO_ALL_BUT_UNWINDERS && i < count; i++)
		if (records[i].serves_unwinder)
			ARRAY_PUSH(kept, records[i]);

	const size_t hooks = kept.count;

	if (result == 0 && count) {
		move_off_islands(target, region);
		for (size_t i = 0; i < count; i++)
			if (!touches_any(&records[i], kept.items, hooks))
				stage_write(&stage, records[i].address, records[i].bytes,
					    records[i].size);
			else if (!records[i].serves_unwinder)
				ARRAY_PUSH(kept, records[i]);
		result = stage_commit(&stage);
	}
	if (result == 0 && kept.count)
		result = remote_write_code(target->remote, region->undo_address, kept.items,
					   kept.count * sizeof(*records));
	if (result == 0) {
		region->undo_count = (uint32_t)kept.count;
		region->is_applied = 0;
	}
	stage_free(&stage);
	free(kept.items);
	free(records);
	return result;
}
