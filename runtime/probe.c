/*
 * The entry and return of a function whose values are recorded, or that has a reading trigger.
 *
 * Nothing is kept for each call here either. A return does not know its function, so its thunk says
 * which registers to take, and the recorder picks the one that each returning frame needs.
 */
#include "runtime.h"

/* Values go into the ring as they are taken, since the stack may be small. */

/* The kernel copies, so a bad pointer cannot fault. Returns how many bytes could be read. */
static uint64_t copy_safely(const struct rt_thread *thread, void *to, uint64_t from, uint64_t size)
{
	const uint64_t in_page = RT_PAGE_BYTES - from % RT_PAGE_BYTES,
		       first = size < in_page ? size : in_page;
	const uint64_t local[] = { (uint64_t)to, size },
		       remote[] = { from, first, from + first, size - first };
	const int64_t result = from < RT_PAGE_BYTES
				       ? 0
				       : SYSCALL(process_vm_readv, thread->tid, (uint64_t)local, 1,
						 (uint64_t)remote, 2);

	return result < 0 ? 0 : (uint64_t)result;
}

static __attribute__((noinline)) uint32_t put_string(struct rt_thread *thread, uint32_t place,
						     uint64_t address, bool is_std)
{
	uint64_t text_at[2] = { address, RT_STRING_BYTES };
	const bool is_found = !is_std || copy_safely(thread, text_at, address, sizeof(text_at)) ==
						 sizeof(text_at);
	const uint64_t wanted = text_at[1] < RT_STRING_BYTES ? text_at[1] : RT_STRING_BYTES;
	uint8_t bytes[1 + RT_STRING_BYTES], length = 0;
	const uint64_t size = is_found ? copy_safely(thread, bytes + 1, text_at[0], wanted) : 0;

	/* NOLINTNEXTLINE(clang-analyzer-core.*): the kernel wrote the text */
	while (length < size && (is_std || bytes[1 + length]))
		length++;
	bytes[0] = is_found && (length < size || size == wanted) ? length : RT_UNREADABLE;
	if (bytes[0] == RT_UNREADABLE)
		machine_copy(bytes + 1, &address, length = sizeof(address));
	return cells_put_bytes(cells_of(thread), place, bytes, 1U + length);
}

static __attribute__((noinline)) uint32_t put_any_argument(struct rt_thread *thread, uint32_t place,
							   struct rt_argument argument,
							   const uint64_t *slot)
{
	const uint64_t *on_stack = slot + argument.at;
	uint64_t words[2] = { 0, 0 };

	if (argument.from == RT_FROM_REGISTER)
		words[0] = machine_saved_argument(slot, argument.at);
	else if (argument.from == RT_FROM_VECTOR)
		words[0] = machine_vector(argument.at);
	else if ((uint64_t)(on_stack + 1) / RT_PAGE_BYTES == (uint64_t)slot / RT_PAGE_BYTES)
		words[0] = on_stack[0], words[1] = on_stack[1];
	else
		copy_safely(thread, words, (uint64_t)on_stack, sizeof(words));
	if (argument.take == RT_TAKE_WORD)
		return cells_put_word(cells_of(thread), place, words[0]);
	return argument.take == RT_TAKE_LONG_DOUBLE
		       ? cells_put_bytes(cells_of(thread), place, words, MACHINE_LONG_DOUBLE_BYTES)
		       : put_string(thread, place, words[0], argument.take == RT_TAKE_STD_STRING);
}

static inline void put_arguments(struct rt_thread *thread, const struct rt_probe *probe,
				 const uint64_t *slot)
{
	const struct rt_argument *end = (const struct rt_argument *)probe;
	uint32_t place = 0;

	for (const struct rt_argument *argument = end - probe->argument_count; argument < end;
	     argument++)
		place = argument->take == RT_TAKE_WORD && argument->from == RT_FROM_REGISTER
				? cells_put_word(cells_of(thread), place,
						 machine_saved_argument(slot, argument->at))
				: put_any_argument(thread, place, *argument, slot);
}

static __attribute__((noinline)) void ask_for_reading(const struct rt_thread *thread,
						      const uint64_t *slot, bool is_exit)
{
	const uint64_t mask = signals_block(), words[] = { (uint64_t)slot, is_exit };

	machine_copy(thread->ring->data, words, sizeof(words));
	recorder_ask(thread, RT_REQUEST_READING);
	signals_restore(mask);
}

/* A function that was jumped to returns for those before it, so its thunk takes what they all need.
 */
static void widen_thunk(const struct rt_thread *thread, uint64_t *slot, uint8_t exit)
{
	const uint8_t taken = thunk_exit_probe(*slot);
	const uint64_t thunk =
		exit & ~taken ? thunk_for(thread, thunk_real(*slot), exit | taken) : 0;

	if (thunk)
		*slot = thunk + RT_THUNK_RETURN;
}

static __attribute__((noinline)) uint64_t enter_slowly(uint64_t *slot, const struct rt_probe *probe)
{
	struct rt_thread *thread = thread_current();
	const bool is_tail = thunk_is_return(*slot), needs_thunk = !is_tail && !probe->skips_exit;
	const uint64_t thunk = thread && needs_thunk ? thunk_for(thread, *slot, probe->exit) : 0;

	if (!thread || (needs_thunk && !thunk) || !ring_has_room(thread)) {
		ring_count_lost_call(thread);
		return 0;
	}
	if (is_tail)
		widen_thunk(thread, slot, probe->exit);
	put_arguments(thread, probe, slot);
	ring_put_entry(thread, probe->function | (is_tail ? RT_KIND_TAIL : RT_KIND_ENTER), slot);
	if (probe->exit & RT_EXIT_READING)
		ask_for_reading(thread, slot, false);
	return thunk;
}

/* Returns the thunk to call the body through, or 0 to leave the return address alone. */
uint64_t rt_probe_entry(uint32_t unused, uint64_t *slot, const struct rt_probe *end)
{
	const struct rt_probe *probe = end - 1;
	struct rt_thread *thread = thread_on_hot_path();
	const uint64_t real = *slot;
	const uint32_t index = (probe->exit ? rt_probed_sites[real / 2 % RT_PROBED_SITE_COUNT]
					    : rt_sites[real / 2 % RT_SITE_COUNT]) /
			       8;

	(void)unused;
	if (!thread || rt_reals[index] != real || rt_exit_probes[index] != probe->exit ||
	    real == rt_state.restorer || probe->skips_exit || (probe->exit & RT_EXIT_READING))
		return enter_slowly(slot, probe);
	put_arguments(thread, probe, slot);
	cells_put_timed(cells_of(thread), probe->function, machine_ticks(), (uint64_t)slot);
	return thunk_address(index);
}

static __attribute__((noinline)) uint32_t put_long_double(struct rt_thread *thread, uint32_t place)
{
	struct machine_x87 state;

	return cells_put_bytes(cells_of(thread), place, machine_long_double(&state),
			       MACHINE_LONG_DOUBLE_BYTES);
}

static __attribute__((noinline)) void exit_slowly(uint8_t exit, uint64_t result,
						  const uint64_t *slot)
{
	struct rt_thread *thread = thread_current();
	uint32_t place = 0;

	if (thread && (exit & RT_EXIT_READING))
		ask_for_reading(thread, slot, true);
	if (!thread || !ring_has_room(thread)) {
		rt_exit_slowly(RT_KIND_EXIT, slot);
		return;
	}
	if (exit & RT_EXIT_WORD)
		place = cells_put_word(cells_of(thread), place, result);
	if (exit & RT_EXIT_LONG_DOUBLE)
		place = put_long_double(thread, place);
	if (exit & RT_EXIT_STRING)
		place = put_string(thread, place, result, false);
	if (exit & RT_EXIT_STD_STRING)
		place = put_string(thread, place, result, true);
	if (exit & RT_EXIT_VECTOR)
		cells_put_word(cells_of(thread), place, machine_vector(0));
	ring_put(thread, RT_KIND_EXIT | (exit & ~(uint32_t)RT_EXIT_READING), (uint64_t)slot);
}

/* The stack holds the end of the thunk, and then the real return address. */
void rt_probe_exit(uint32_t unused, const uint64_t *stack)
{
	struct rt_thread *thread = thread_on_hot_path();
	const uint8_t exit = thunk_exit_probe(stack[0]);

	(void)unused;
	if (!thread || exit != RT_EXIT_WORD) {
		exit_slowly(exit, machine_saved_result(stack), stack + 1);
		return;
	}
	cells_put_word(cells_of(thread), 0, machine_saved_result(stack));
	cells_put_timed(cells_of(thread), RT_KIND_EXIT | RT_EXIT_WORD, machine_ticks(),
			(uint64_t)(stack + 1));
}
