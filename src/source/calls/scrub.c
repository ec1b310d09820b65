/*
 * An unwinder may be at work, with a thunk's address in its own variables or registers. So every
 * word of a stack is looked at. One that is only a stale copy does no harm: the real address serves
 * too.
 */
#include "source/calls/scrub.h"

#include "source/calls/open_frames.h"
#include "source/calls/resident.h"

enum {
	RED_ZONE_BYTES = 128,
	/* Reading more would hold the process for too long. */
	LONGEST_STACK_BYTES = 64 << 20,
	PART_WORDS = 8192
};

/* An unwinder also keeps the address less one, which lies in the call. */
static bool translate(const void *context, uint64_t *word)
{
	const struct patch_target *target = context;
	const uint64_t offset = *word - target->runtime_base - RT_THUNKS_OFFSET,
		       less = RT_THUNK_RETURN - offset % RT_THUNK_BYTES;
	const uint64_t real =
		less <= 1 ? resident_behind_thunk(target->remote, target->runtime_base, *word) : 0;

	if (real)
		*word = real - less;
	return real;
}

static void scrub_memory(const struct patch_target *target, uint64_t start, uint64_t end)
{
	uint64_t words[PART_WORDS];

	for (size_t size; start < end; start += size) {
		size = MIN(end - start, sizeof(words));
		if (remote_read(target->remote, start, words, size) < 0)
			return;
		for (size_t i = 0; i < size / sizeof(*words); i++)
			if (translate(target, &words[i]))
				remote_write(target->remote, start + i * sizeof(*words), &words[i],
					     sizeof(*words));
	}
}

static bool scrub_thread(struct scrub *scrub, const struct patch_target *target,
			 const struct proc_maps *maps, struct held_thread *thread)
{
	const uint64_t pointer = thread->registers.rsp & ~(uint64_t)7;
	const struct mapping *stack = proc_maps_at(maps, pointer);
	struct address_list places = { 0 };

	ARRAY_PUSH(places.addresses, thread->registers.rip);
	open_frames_find_interrupted(target->remote, pointer, &places);

	const bool is_inside = resident_holds_any(target->remote, target->runtime_base, &places);

	/* libc puts a thread's control block at the top of its stack. */
	const bool is_at_home = stack && stack->end - pointer <= LONGEST_STACK_BYTES &&
				(stack == proc_maps_named(maps, "[stack]") ||
				 (thread->tid != scrub->pid &&
				  stack == proc_maps_at(maps, thread->registers.fs_base)));

	free(places.addresses.items);
	if (is_inside)
		return false;
	/* A fiber or a signal handler may have left another stack, even in the middle of a throw.
	 */
	scrub->may_miss_some |= !is_at_home || places.addresses.count > 1;
	if (is_at_home)
		scrub_memory(target, MAX(stack->start, pointer - RED_ZONE_BYTES), stack->end);
	tracee_edit_registers(thread, translate, target);
	return true;
}

static void scrub_frames(const struct patch_target *target, const struct frames *frames)
{
	ARRAY_EACH(frame, frames->frames)
		scrub_memory(target, frame->slot, frame->slot + sizeof(uint64_t));
}

/* These reach the stacks that no thread is on now. A child has copies of its parent's. */
static void scrub_known_frames(const struct arena *arena, const struct patch_target *target)
{
	const struct family *family;
	const struct frames *parked;

	for (size_t at = 0; (family = map_next(&arena->families, &at));) {
		ARRAY_EACH(nester, family->nesters)
			scrub_frames(target, &(*nester)->stack);
		for (size_t next = 0; (parked = map_next(&family->parked_by_slot, &next));)
			scrub_frames(target, parked);
	}
}

bool scrub_process(struct scrub *scrub, const struct patch_target *target,
		   const struct proc_maps *maps)
{
	bool is_whole = true;

	scrub->may_miss_some |= scrub->arena && scrub->arena->nesting.has_unknown_frames;
	ARRAY_EACH(thread, target->held->threads) {
		if (pid_list_holds(&scrub->clean_threads, thread->tid))
			continue;
		if (scrub_thread(scrub, target, maps, thread))
			ARRAY_PUSH(scrub->clean_threads.pids, thread->tid);
		else
			is_whole = false;
	}
	if (is_whole && scrub->arena)
		scrub_known_frames(scrub->arena, target);
	return is_whole;
}

void scrub_free(struct scrub *scrub)
{
	free(scrub->clean_threads.pids.items);
}
