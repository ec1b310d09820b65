#include "source/calls/inject/patch.h"

#include <errno.h>

#include "base/page.h"
#include "source/calls/inject/code_writes.h"
#include "source/calls/inject/debugger_view.h"
#include "source/calls/inject/go_pauses.h"
#include "source/calls/inject/language_state.h"
#include "source/calls/inject/stub.h"
#include "source/calls/inject/stub_room.h"

#define ALTERED "its code in memory is not that of the file"
#define PAUSED "a goroutine was paused inside one of its patches"

enum window_state {
	WINDOW_IDLE,
	WINDOW_WANTED,
	WINDOW_ALTERED, /* its code in memory is not that of the file */
};

struct address_move {
	uint64_t from, to;
};

struct patching {
	struct library *library;
	struct known_module *module;
	const struct plan *plan;
	const struct patch_target *target;
	uint64_t bias;
	int (*publish)(void *context);
	void *context;
	struct needs needs;
	bool lacks_language;
	struct map paused; /* as go_pauses_find() gives them */
	bool *blocked;	   /* by function */
	uint8_t *states;   /* an enum window_state for each window */
	struct code_writes writes;
	struct stubs stubs;
	struct island_frames islands;
	ARRAY(struct undo_record) log, exposed;
	ARRAY(struct address_move) moves;
};

static bool is_hook(const struct site *site)
{
	return site->kind == SITE_HOOK || site->kind == SITE_SYSCALL;
}

static bool is_wanted(const struct patching *patching, const struct window *window, bool only_hooks)
{
	const struct site *sites = patching->plan->sites.items + window->first_site;
	struct action action;

	for (size_t i = 0; i < window->site_count; i++)
		if (only_hooks ? is_hook(&sites[i])
			       : needs_action(&patching->needs, &sites[i], &action))
			return true;
	return false;
}

static bool is_intact(struct patching *patching, const struct window *window)
{
	const struct window *host =
		window->island ? plan_window_at(patching->plan, window->island) : NULL;
	const size_t size = window->kind == WINDOW_MOVED
				    ? MAX(window->size, window_jump_size(window))
				    : window->size;

	return !map_get(&patching->paused, window->address) &&
	       code_writes_holds(&patching->writes, patching->bias + window->address,
				 window->original, size) &&
	       (!host || code_writes_holds(&patching->writes, patching->bias + host->address,
					   host->original, host->size));
}

/* Returns whether it has blocked a function, which is traced with all its sites or with none. */
static bool block_users(struct patching *patching, const struct window *window)
{
	const struct site *sites = patching->plan->sites.items + window->first_site;
	bool has_blocked = false;

	for (const struct site *site = sites; site < sites + window->site_count; site++) {
		if (site->kind == SITE_LANGUAGE && !patching->lacks_language) {
			patching->lacks_language = has_blocked = true;
			library_tell_untraced(patching->library, patching->target->pid,
					      patching->plan->path, ALTERED);
		}
		if ((site->kind != SITE_ENTRY && site->kind != SITE_EXIT) ||
		    !patching->module->function_callees[site->subject] ||
		    patching->blocked[site->subject])
			continue;
		patching->blocked[site->subject] = has_blocked = true;
		library_skip(patching->library, patching->module,
			     &patching->plan->functions.items[site->subject],
			     map_get(&patching->paused, window->address) ? PAUSED : ALTERED);
	}
	return has_blocked;
}

static void choose_windows(struct patching *patching)
{
	const struct plan *plan = patching->plan;

	for (bool has_blocked = true; has_blocked;) {
		has_blocked = false;
		needs_free(&patching->needs);
		patching->needs = (struct needs){ patching->library, patching->module,
						  patching->blocked, patching->lacks_language };
		needs_work_out(&patching->needs);
		for (size_t i = 0; i < plan->windows.count; i++) {
			const struct window *window = &plan->windows.items[i];

			patching->states[i] =
				!is_wanted(patching, window, patching->target->takes_only_hooks)
					? WINDOW_IDLE
				: is_intact(patching, window) ? WINDOW_WANTED
							      : WINDOW_ALTERED;
			if (patching->states[i] == WINDOW_ALTERED)
				has_blocked |= block_users(patching, window);
		}
	}
	for (size_t i = 0; i < plan->windows.count; i++) {
		const struct window *host =
			patching->states[i] == WINDOW_WANTED && plan->windows.items[i].island
				? plan_window_at(plan, plan->windows.items[i].island)
				: NULL;

		if (host)
			patching->states[host - plan->windows.items] = WINDOW_WANTED;
	}
}

static void change(struct patching *patching, uint64_t address, const uint8_t *bytes, uint8_t size,
		   unsigned flags)
{
	struct undo_record record = { (int32_t)(address - patching->stubs.address), size,
				      (uint8_t)flags };

	code_writes_read(&patching->writes, address, record.plain, size);
	memcpy(record.patched, bytes, size);
	code_writes_write(&patching->writes, address, bytes, size);
	if (flags & UNDO_EXPOSED)
		ARRAY_PUSH(patching->exposed, record);
	else
		ARRAY_PUSH(patching->log, record);
}

static void divert(struct patching *patching, const struct window *window, uint64_t stub)
{
	const uint64_t address = patching->bias + window->address,
		       island = patching->bias + window->island;
	const unsigned hook = is_wanted(patching, window, true) ? UNDO_HOOK : 0;
	const unsigned flags = hook | (window->is_exposed ? UNDO_EXPOSED : 0);
	uint8_t jump[JUMP_BYTES];

	if (window->kind != WINDOW_MOVED) {
		stub_encode_redirect(jump, window, address, stub);
		change(patching, address + window->size - sizeof(int32_t), jump, sizeof(int32_t),
		       hook);
		return;
	}
	stub_encode_jump(jump, JUMP_BYTES, window->island ? island : address, stub);
	if (!window->island) {
		change(patching, address, jump, JUMP_BYTES, flags);
		return;
	}
	ARRAY_PUSH(patching->islands.islands, (struct island_frame){ island, address });
	change(patching, island, jump, JUMP_BYTES, hook | UNDO_ISLAND);
	stub_encode_jump(jump, SHORT_JUMP_BYTES, address, island);
	change(patching, address, jump, SHORT_JUMP_BYTES, flags);
}

/* A host's instructions are lifted before an island takes their place. Returns false if one is out
 * of reach. */
static bool code_writes_windows(struct patching *patching)
{
	const struct plan *plan = patching->plan;
	uint64_t *stubs = memory_zeroed(plan->windows.count, sizeof(*stubs));

	for (size_t i = 0; i < plan->windows.count; i++) {
		const struct window *window = &plan->windows.items[i];
		const uint64_t address = patching->bias + window->address;

		if (patching->states[i] != WINDOW_WANTED)
			continue;

		struct moved moved = { 0 };

		code_writes_read(&patching->writes, address, moved.bytes, window->size);
		stubs[i] = stub_write(&patching->stubs, &patching->needs, window, &moved);
		for (size_t at = 1; patching->target->points && at < window->size; at++)
			if (moved.landed[at] &&
			    resume_points_in(patching->target->points, address + at, 1))
				ARRAY_PUSH(patching->moves,
					   (struct address_move){ address + at, moved.landed[at] });
	}
	for (size_t i = 0; i < plan->windows.count; i++)
		if (stubs[i])
			divert(patching, &plan->windows.items[i], stubs[i]);
	ARRAY_EACH(record, patching->stubs.probes)
		if (record->waits)
			patching->stubs.code.data[stub_switch(record, false).offset] =
				stub_switch(record, false).value;
	free(stubs);
	return !patching->stubs.is_out_of_reach;
}

static bool holds_original(struct patching *patching, const struct edit *edit)
{
	return code_writes_holds(&patching->writes, patching->bias + edit->address,
				 (const uint8_t *)&edit->original, sizeof(code_unit));
}

/* Edits go first: a window that covers one then moves the edited instruction. */
static void code_writes_edits(struct patching *patching)
{
	/* These are never undone: profiling that did not start must not be written out. */
	ARRAY_EACH(edit, patching->plan->profiling_switches)
		if (patching->target->silences_profiling && holds_original(patching, edit))
			code_writes_write(&patching->writes, patching->bias + edit->address,
					  (const uint8_t *)&edit->edited, sizeof(code_unit));
	ARRAY_EACH(edit, patching->plan->edits)
		if (holds_original(patching, edit))
			change(patching, patching->bias + edit->address,
			       (const uint8_t *)&edit->edited, sizeof(code_unit), UNDO_EDIT);
}

/* A program may skip a probe unless its semaphore counts a listener. */
static void code_writes_semaphores(struct patching *patching)
{
	ARRAY_EACH(probe, patching->plan->probes) {
		uint8_t count = 0;

		if (probe->semaphore && probe->is_placed &&
		    code_writes_read(&patching->writes, patching->bias + probe->semaphore, &count,
				     1) &&
		    !count)
			change(patching, patching->bias + probe->semaphore, &(uint8_t){ 1 }, 1,
			       UNDO_EDIT);
	}
}

static size_t watched_bytes(const struct plan *plan)
{
	return ROUND_UP((plan->code.end - plan->code.start) / 16 + 1, sizeof(uint64_t));
}

static void watch(uint8_t *bits, uint64_t offset)
{
	bits[offset / 16] |= (uint8_t)(1U << offset / 2 % 8);
}

static int write_watched(const struct patching *patching)
{
	const struct plan *plan = patching->plan;
	uint8_t *bits = memory_zeroed(watched_bytes(plan), 1);

	ARRAY_EACH(probe, patching->stubs.probes) {
		const struct site *site = &plan->sites.items[probe->site];

		if (site->kind <= SITE_AFTER_POINTER)
			watch(bits, site->address - (uint64_t)site->slid_bytes - plan->code.start);
	}
	ARRAY_EACH(bare, plan->bare_returns)
		if (!bare->holder || patching->needs.at_exits[bare->holder - 1])
			watch(bits, bare->address - plan->code.start);

	const int result = remote_write_code(patching->target->remote, patching->stubs.watched_bits,
					     bits, watched_bytes(plan));

	free(bits);
	return result;
}

static size_t bytes_needed(const struct patching *patching)
{
	const struct plan *plan = patching->plan;
	size_t bytes = (plan->edits.count + plan->probes.count) * sizeof(struct undo_record);

	for (size_t i = 0; i < plan->windows.count; i++)
		if (patching->states[i] == WINDOW_WANTED)
			bytes += stub_limit_bytes(&patching->needs, &plan->windows.items[i]) +
				 2 * sizeof(struct undo_record) +
				 (plan->windows.items[i].island ? FRAME_ISLAND_BYTES : 0);
	return bytes ? ROUND_UP(bytes + watched_bytes(plan) + FRAME_TABLE_LIMIT_BYTES +
					DEBUGGER_VIEW_BYTES,
				page_bytes())
		     : 0;
}

static int ensure_region(const struct patching *patching, uint64_t size, struct rt_region *region)
{
	const struct remote *remote = patching->target->remote;

	if (region->size >= size)
		return 0;

	const struct rt_region old = *region;

	region->address = region->size = region->frames_address = region->debugger_entry.object = 0;
	if (old.size && patching->publish(patching->context) == 0)
		REMOTE_SYSCALL(remote, munmap, old.address, old.size);

	const int64_t address = stub_room_map(remote, patching->plan, patching->bias, size);

	region->address = address < 0 ? 0 : (uint64_t)address;
	region->size = address < 0 ? 0 : size;
	return (int)MIN(address, 0);
}

static int write_region(struct patching *patching, struct rt_region *region)
{
	struct stubs *stubs = &patching->stubs;
	struct buffer *code = &stubs->code;
	struct rt_region written = *region;

	while (code->size % sizeof(uint64_t))
		buffer_put_byte(code, 0);
	if (code->size >= FRAME_CODE_LIMIT_BYTES)
		return -ENOSPC;
	written.frames_address = region->address + code->size;
	frame_tables_put_stubs(code, (struct elf_range){ region->address, written.frames_address },
			       stubs->module.start, &stubs->rows);
	written.islands_address = region->address + code->size;
	frame_tables_put_islands(code, written.islands_address, &patching->islands);
	written.debugger_entry = debugger_view_put(
		code, region->address, written.frames_address - region->address,
		(struct elf_range){ region->address, written.frames_address }, "weft_stub");
	ARRAY_EACH(record, patching->exposed)
		ARRAY_PUSH(patching->log, *record);
	written.exposed_count = (uint32_t)patching->exposed.count;
	written.undo_address = region->address + code->size;
	written.undo_count = (uint32_t)patching->log.count;
	written.probe_count = stubs->has_switches ? (uint32_t)stubs->probes.count : 0;
	buffer_put(code, patching->log.items, written.undo_count * sizeof(struct undo_record));
	buffer_put(code, stubs->probes.items, written.probe_count * sizeof(struct probe_record));

	written.watched =
		(struct rt_watched){ stubs->module.start, stubs->watched_bits,
				     stubs->probes.count ? stubs->module.end - stubs->module.start
							 : 0 };

	int result = region->address + code->size > stubs->watched_bits
			     ? -ENOSPC
			     : remote_write_code(patching->target->remote, region->address,
						 code->data, code->size);

	if (result == 0 && stubs->probes.count)
		result = write_watched(patching);

	if (result == 0)
		*region = written;
	placements_add_own(patching->target->placements,
			   (struct elf_range){ region->address, written.frames_address });
	ARRAY_EACH(detour, stubs->detours)
		ARRAY_PUSH(patching->target->placements->own.detours, *detour);
	return result;
}

static int write_stubs(struct patching *patching, uint64_t size, struct rt_region *region)
{
	const struct elf_range code = patching->plan->code;
	const int result = ensure_region(patching, size, region);

	if (result < 0)
		return result;
	patching->stubs = (struct stubs){
		.address = region->address,
		.runtime_base = patching->target->runtime_base,
		.bias = patching->bias,
		.keeps_scalable = patching->plan->has_scalable_vectors,
		.has_switches = patching->module->site_groups,
		.watched_bits = region->address + region->size - watched_bytes(patching->plan),
		.module = { patching->bias + code.start, patching->bias + code.end }
	};
	stubs_begin(&patching->stubs);
	code_writes_edits(patching);
	code_writes_semaphores(patching);
	return code_writes_windows(patching) ? write_region(patching, region) : -ERANGE;
}

int patch_apply(struct library *library, struct known_module *module, uint64_t bias,
		const struct patch_target *target, struct rt_region *region,
		int (*publish)(void *context), void *context)
{
	const struct plan *plan = module->plan;
	struct patching patching = { library,
				     module,
				     plan,
				     target,
				     bias,
				     publish,
				     context,
				     .blocked = memory_zeroed(plan->functions.count, sizeof(bool)),
				     .states = memory_zeroed(plan->windows.count, 1),
				     .writes = { .remote = target->remote } };

	patching.lacks_language =
		plan->has_language_sites &&
		!language_state_write(library, module, bias, target->remote, target->runtime_base);
	go_pauses_find(module, bias, target->points, &patching.paused);
	choose_windows(&patching);

	const size_t size = bytes_needed(&patching);
	int result = language_state_write_go(module, target->remote, target->runtime_base);

	if (size && result == 0)
		result = write_stubs(&patching, size, region);
	if (size && result == 0)
		result = publish(context);
	/* In this order, the process may go on after any write. */
	ARRAY_EACH(move, patching.moves)
		if (result == 0)
			resume_points_move(target->points, move->from, move->to);
	if (result == 0)
		result = code_writes_commit(&patching.writes);
	stubs_free(&patching.stubs);
	code_writes_free(&patching.writes);
	needs_free(&patching.needs);
	map_free(&patching.paused, NULL);
	free(patching.blocked);
	free(patching.states);
	free(patching.log.items);
	free(patching.exposed.items);
	free(patching.islands.islands.items);
	free(patching.moves.items);
	return result;
}
