/*
 * The entry and return of a function whose values are recorded, or that has a reading trigger.
 *
 * One return may end several frames, after tail calls. Its tag says which registers to take, and
 * the recorder picks the one that each frame needs.
 */
#include "runtime.h"

/* Values go into the ring as they are taken, since the stack may be small. */

uint64_t copy_safely(const struct rt_thread *thread, void *to, uint64_t from, uint64_t size)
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
						     enum rt_take take, uint64_t first,
						     uint64_t second)
{
	const bool is_std = take != RT_TAKE_STRING,
		   is_behind = take == RT_TAKE_STD_STRING || take == RT_TAKE_AT_LENGTH_TEXT,
		   has_length_first = take == RT_TAKE_AT_LENGTH_TEXT || take == RT_TAKE_LENGTH_TEXT;
	uint64_t words[2] = { first, is_std ? second : RT_STRING_BYTES };
	const bool is_found =
		!is_behind || copy_safely(thread, words, first, sizeof(words)) == sizeof(words);
	const uint64_t text = words[has_length_first], whole = words[!has_length_first],
		       address = is_behind ? first : text;
	const uint64_t wanted = whole < RT_STRING_BYTES ? whole : RT_STRING_BYTES;
	uint8_t bytes[1 + RT_STRING_BYTES], length = 0;
	const uint64_t size = is_found ? copy_safely(thread, bytes + 1, text, wanted) : 0;

	/* NOLINTNEXTLINE(clang-analyzer-core.*): the kernel wrote the text */
	while (length < size && (is_std || bytes[1 + length]))
		length++;
	bytes[0] = is_found && (length < size || size == wanted) ? length : RT_UNREADABLE;
	if (bytes[0] == RT_UNREADABLE)
		machine_copy(bytes + 1, &address, length = sizeof(address));
	return cells_put_bytes(cells_of(thread), place, bytes, 1U + length);
}

static struct rt_kept_place *kept_place_of(const uint64_t *slot)
{
	return &rt_state.kept_places[(uint64_t)slot * GOLDEN_RATIO >> (64 - RT_KEPT_PLACE_SHIFT)];
}

static void keep_place(const uint64_t *slot, uint64_t address)
{
	STORE(kept_place_of(slot)->address, address);
	STORE(kept_place_of(slot)->check, address * GOLDEN_RATIO ^ (uint64_t)slot);
}

/* Returns 0 if it is lost. */
static uint64_t take_kept_place(const uint64_t *slot)
{
	struct rt_kept_place *kept = kept_place_of(slot);
	const uint64_t address = LOAD(kept->address);

	if (LOAD(kept->check) != (address * GOLDEN_RATIO ^ (uint64_t)slot))
		return 0;
	STORE(kept->check, 0);
	return address;
}

static __attribute__((noinline)) uint32_t put_any_argument(struct rt_thread *thread, uint32_t place,
							   struct rt_argument argument,
							   const struct rt_frame *frame,
							   uint64_t *base)
{
	const uint64_t *slot = machine_slot(frame), *on_stack = slot + argument.at;
	uint64_t words[2] = { 0, 0 }, size = 0;

	if (argument.take == RT_TAKE_STACK)
		return heap_put_stack(thread, place, frame);
	if (argument.from == RT_FROM_REGISTER &&
	    (argument.take == RT_TAKE_TEXT_LENGTH || argument.take == RT_TAKE_LENGTH_TEXT))
		words[1] = machine_argument(frame, argument.at + 1U);
	if (argument.from == RT_FROM_REGISTER)
		words[0] = machine_argument(frame, argument.at);
	else if (argument.from == RT_FROM_VECTOR)
		words[0] = machine_vector(argument.at), words[1] = machine_vector_high(argument.at);
	else if (argument.from == RT_FROM_MEMORY)
		size = *base ? copy_safely(thread, words, *base + argument.at, sizeof(words)) : 0;
	else if (argument.from == RT_FROM_ADDRESS)
		words[0] = *base + argument.at, size = *base ? sizeof(words) : 0;
	else if (!argument.at)
		words[0] = machine_return_address(frame);
	else if ((uint64_t)(on_stack + 1) / RT_PAGE_BYTES == (uint64_t)slot / RT_PAGE_BYTES)
		words[0] = on_stack[0], words[1] = on_stack[1];
	else
		copy_safely(thread, words, (uint64_t)on_stack, sizeof(words));
	if (argument.take == RT_TAKE_TO_KEEP) {
		keep_place(slot, words[0]);
		return place;
	}
	if (argument.take == RT_TAKE_BASE) {
		*base = words[0];
		return place;
	}
	if (argument.from >= RT_FROM_MEMORY)
		place = cells_put_word(cells_of(thread), place, size);
	if (argument.take == RT_TAKE_RESULT_PLACE) {
		thread->ring->result_place = words[0];
		thread->ring->result_slot = (uint64_t)slot;
	}
	if (argument.take == RT_TAKE_WORD || argument.take == RT_TAKE_RESULT_PLACE)
		return cells_put_word(cells_of(thread), place, words[0]);
	return argument.take == RT_TAKE_LONG_DOUBLE
		       ? cells_put_bytes(cells_of(thread), place, words, MACHINE_LONG_DOUBLE_BYTES)
		       : put_string(thread, place, argument.take, words[0], words[1]);
}

static inline void put_arguments(struct rt_thread *thread, const struct rt_frame *frame)
{
	const struct rt_probe *probe = machine_probe(frame);
	uint32_t place = 0;
	uint64_t base = 0;

	for (const struct rt_argument *argument = probe->arguments;
	     argument < probe->arguments + probe->argument_count; argument++)
		place = argument->take == RT_TAKE_WORD && argument->from == RT_FROM_REGISTER
				? cells_put_word(cells_of(thread), place,
						 machine_argument(frame, argument->at))
				: put_any_argument(thread, place, *argument, frame, &base);
}

static __attribute__((noinline)) void enter_slowly(const struct rt_frame *frame, uint32_t tag)
{
	struct rt_thread *thread = thread_current();

	if (!ring_has_room(thread)) {
		ring_count_lost_call(thread);
		return;
	}
	put_arguments(thread, frame);
	ring_put_entry(thread, tag, frame);
	if (machine_probe(frame)->exit & RT_EXIT_READING)
		recorder_ask_about(thread, RT_REQUEST_READING, (uint64_t)machine_slot(frame),
				   false);
}

static inline bool is_watched(struct rt_watched watched, uint64_t address)
{
	for (uint32_t i = 0; address - watched.code_start >= watched.code_bytes; i++) {
		if (i >= rt_state.region_count || i >= RT_REGION_COUNT)
			return false;
		watched.code_bytes = LOAD(rt_state.regions[i].watched.code_bytes);
		watched.code_start = rt_state.regions[i].watched.code_start;
		watched.bits = rt_state.regions[i].watched.bits;
	}

	const uint64_t bit = (address - watched.code_start) / 2;

	return ((const uint8_t *)watched.bits)[bit / 8] >> bit % 8 & 1;
}

/* It also serves an entry with no values whose caller is in another module. */
void rt_probe_entry(struct rt_frame *frame)
{
	const struct rt_probe *probe = machine_probe(frame);
	const uint64_t *slot = machine_slot(frame), caller = machine_return_address(frame);
	const uint32_t tag =
		machine_tag(frame) |
		(!probe->may_be_loose || is_watched(probe->watched, caller) ? 0 : RT_KIND_LOOSE);
	struct rt_thread *thread = thread_on_hot_path();

	if (!thread || caller == rt_state.restorer || (probe->exit & RT_EXIT_READING)) {
		enter_slowly(frame, tag);
		return;
	}
	put_arguments(thread, frame);
	thread->floor = (uint64_t)slot;
	cells_put_timed(cells_of(thread), tag, machine_ticks(), (uint64_t)slot);
}

static __attribute__((noinline)) uint32_t put_long_double(struct rt_thread *thread, uint32_t place)
{
	struct machine_float_state state;

	return cells_put_bytes(cells_of(thread), place, machine_long_double(&state),
			       MACHINE_LONG_DOUBLE_BYTES);
}

void rt_probe_exit(struct rt_frame *frame)
{
	struct rt_thread *hot = thread_on_hot_path(), *thread = hot ? hot : thread_current();
	const uint64_t *slot = machine_slot(frame), result = frame->result;
	uint32_t exit = machine_tag(frame), place = 0;

	if (ring_skips_exit(thread, exit, slot))
		return;
	if (exit & RT_EXIT_READING)
		recorder_ask_about(thread, RT_REQUEST_READING, (uint64_t)slot, true);
	exit &= ~(uint32_t)(ring_has_room(thread) ? RT_EXIT_READING : RT_EXIT_PROBES);
	if (exit & RT_EXIT_WORD)
		place = cells_put_word(cells_of(thread), place, result);
	if (exit & RT_EXIT_LONG_DOUBLE)
		place = put_long_double(thread, place);

	const bool is_kept = (exit & RT_EXIT_KEPT_STRING) == RT_EXIT_KEPT_STRING;

	for (enum rt_take take = RT_TAKE_STRING; take < RT_TAKE_COUNT; take++)
		if (exit >> take & 1)
			place = put_string(thread, place, take,
					   is_kept && take == RT_TAKE_STD_STRING
						   ? take_kept_place(slot)
						   : result,
					   frame->second_result);
	if (exit & RT_EXIT_VECTOR)
		place = cells_put_word(cells_of(thread), place, machine_vector(0));
	if ((exit & RT_EXIT_BLOCK) && !is_kept)
		heap_put_block(thread, place, frame);
	ring_put_exit(thread, exit, slot);
}
