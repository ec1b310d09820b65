/*
 * Lets unwinders see real return addresses.
 *
 * libgcc's unwinder serves C++, Rust, backtrace() and thread cancellation. It looks up each return
 * address with _Unwind_Find_FDE, so the address is translated there and the stack is never touched.
 *
 * For other unwinders the thunks are taken off the stack while they run, and then put back.
 */
#include <linux/mman.h>

#include "runtime.h"

enum {
	/* In libgcc's _Unwind_Context the return address lies two words before the bases. */
	CONTEXT_RETURN_ADDRESS = -2,
	/* How far to look on a stack whose top is not known, such as a fiber's. */
	UNKNOWN_STACK_BYTES = 256 * 1024,
	KNOWN_STACK_BYTES = 1024 * 1024 * 1024,
};

/* _Unwind_Find_FDE(return address - 1, &context->bases) */
void unwind_find_fde(struct hook_frame *frame)
{
	const uint64_t address = frame->rdi + 1;
	uint64_t *bases = (uint64_t *)frame->rsi;

	if (!thunk_is_return(address))
		return;
	frame->rdi = thunk_real(address) - 1;
	if (bases[CONTEXT_RETURN_ADDRESS] == address)
		bases[CONTEXT_RETURN_ADDRESS] = thunk_real(address);
}

static bool is_readable(uint64_t address, uint64_t size)
{
	const uint64_t page = address & ~(uint64_t)(RT_PAGE_BYTES - 1);

	return SYSCALL(madvise, page, address + size - page, MADV_POPULATE_READ) == 0;
}

static uint64_t stack_top_above(uint64_t address)
{
	/* libc puts a thread's control block at the top of its stack. */
	const uint64_t known[] = { machine_thread_pointer(), rt_state.settings.stack_top };
	uint64_t top = address & ~(uint64_t)(RT_PAGE_BYTES - 1);

	for (size_t i = 0; i < 2; i++)
		if (known[i] - address < KNOWN_STACK_BYTES &&
		    is_readable(address, known[i] - address))
			return known[i];
	while (top < address + UNKNOWN_STACK_BYTES && is_readable(top, RT_PAGE_BYTES))
		top += RT_PAGE_BYTES;
	return top;
}

static struct unhooked_slots *slots_of(struct rt_thread *thread)
{
	if (thread && !thread->unhooked) {
		const int64_t address =
			SYSCALL(mmap, 0, sizeof(*thread->unhooked), PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, (uint64_t)-1);

		if (address > 0)
			thread->unhooked = (struct unhooked_slots *)address;
	}
	return thread ? thread->unhooked : NULL;
}

/* A word that looks like a thunk but is a stale copy does no harm: the real address serves too. */
void unwind_unhook(uint64_t *stack)
{
	struct unhooked_slots *slots = slots_of(thread_current());
	const uint64_t *top = (const uint64_t *)stack_top_above((uint64_t)stack);
	const uint64_t room = sizeof(slots->items) / sizeof(slots->items[0]);

	for (uint64_t *slot = stack; slot < top; slot++) {
		const uint64_t word = *slot;

		if (thunk_is_return(word) && SWAP_IF(*slot, word, thunk_real(word)) && slots &&
		    slots->count < room)
			slots->items[slots->count++] = (struct unhooked_slot){ slot, word, stack };
	}
}

void unwind_rehook(const uint64_t *stack, bool all)
{
	const struct rt_thread *thread = thread_current();
	struct unhooked_slots *slots = thread ? thread->unhooked : NULL;

	/* A detach may have taken the other thunks off this stack, and be about to remove the
	 * hooks. */
	if (slots && !recorder_listens())
		slots->count = 0;
	if (!slots || !slots->count)
		return;

	const uint64_t *top = (const uint64_t *)stack_top_above((uint64_t)stack);

	while (slots->count && (all || slots->items[slots->count - 1].asker <= stack)) {
		const struct unhooked_slot item = slots->items[--slots->count];

		if (item.slot >= stack && item.slot < top)
			(void)SWAP_IF(*item.slot, thunk_real(item.thunk_return), item.thunk_return);
	}
}
