/*
 * The entry and return of a function whose values are recorded, or that has a reading trigger.
 *
 * Nothing is kept for each call here either. A return does not know its function, so its thunk says
 * which registers to take, and the recorder picks the one that each returning frame needs.
 */
#include "runtime.h"

/* Values go into the ring as they are taken, since the stack may be small. */
struct stream {
	struct rt_thread *thread;
	uint32_t cells, size;
	union {
		uint8_t bytes[RT_DATA_BYTES];
		struct {
			uint64_t low;
			uint32_t high;
		};
	};
};

static inline void flush(struct stream *stream)
{
	if (stream->size)
		ring_put_cell(stream->thread, RT_KIND_NOTE | RT_NOTE_DATA | stream->cells++,
			      stream->low, stream->high);
	stream->size = 0;
}

static void put_bytes(struct stream *stream, const void *data, uint64_t size)
{
	for (uint64_t i = 0; i < size; i++) {
		if (stream->size == RT_DATA_BYTES)
			flush(stream);
		stream->bytes[stream->size++] = ((const uint8_t *)data)[i];
	}
}

static inline void put_word(struct stream *stream, uint64_t word)
{
	if (stream->size) {
		put_bytes(stream, &word, sizeof(word));
		return;
	}
	stream->low = word;
	stream->size = sizeof(word);
}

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

static __attribute__((noinline)) void put_string(struct stream *stream, uint64_t address,
						 bool is_std)
{
	uint64_t text_at[2] = { address, RT_STRING_BYTES };
	bool is_whole = !is_std || copy_safely(stream->thread, text_at, address, sizeof(text_at)) ==
					   sizeof(text_at);
	const uint64_t wanted = text_at[1] < RT_STRING_BYTES ? text_at[1] : RT_STRING_BYTES;
	uint8_t text[RT_STRING_BYTES], length = 0;
	const uint64_t size = is_whole ? copy_safely(stream->thread, text, text_at[0], wanted) : 0;

	/* NOLINTNEXTLINE(clang-analyzer-core.*): the kernel wrote the text */
	while (length < size && (is_std || text[length]))
		length++;
	is_whole &= length < size || size == wanted;
	put_bytes(stream, is_whole ? &length : &(uint8_t){ RT_UNREADABLE }, 1);
	put_bytes(stream, is_whole ? text : (const void *)&address,
		  is_whole ? length : sizeof(address));
}

static __attribute__((noinline)) void read_stack(const struct stream *stream, const uint64_t *slot,
						 uint16_t at, uint64_t words[2])
{
	if ((uint64_t)(slot + at + 1) / RT_PAGE_BYTES == (uint64_t)slot / RT_PAGE_BYTES)
		machine_copy(words, slot + at, 2 * sizeof(*words));
	else
		copy_safely(stream->thread, words, (uint64_t)(slot + at), 2 * sizeof(*words));
}

static inline void put_argument(struct stream *stream, struct rt_argument argument,
				const uint64_t *slot)
{
	uint64_t words[2] = { 0, 0 };

	if (argument.from == RT_FROM_REGISTER)
		words[0] = machine_saved_argument(slot, argument.at);
	else if (argument.from == RT_FROM_VECTOR)
		words[0] = machine_vector(argument.at);
	else
		read_stack(stream, slot, argument.at, words);
	if (argument.take == RT_TAKE_WORD)
		put_word(stream, words[0]);
	else if (argument.take == RT_TAKE_LONG_DOUBLE)
		put_bytes(stream, words, MACHINE_LONG_DOUBLE_BYTES);
	else
		put_string(stream, words[0], argument.take == RT_TAKE_STD_STRING);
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

/* Returns the thunk to call the body through, or 0 to leave the return address alone. */
uint64_t rt_probe_entry(uint32_t unused, uint64_t *slot, const struct rt_probe *end)
{
	const struct rt_probe probe = end[-1];
	const struct rt_argument *arguments =
		(const struct rt_argument *)(end - 1) - probe.argument_count;
	struct stream stream = { thread_current_quickly() };
	const bool is_tail = thunk_is_return(*slot), needs_thunk = !is_tail && !probe.skips_exit;
	const uint64_t thunk =
		stream.thread && needs_thunk ? thunk_for(stream.thread, *slot, probe.exit) : 0;

	(void)unused;
	if ((needs_thunk && !thunk) || !ring_has_room(stream.thread)) {
		ring_count_lost_call(stream.thread);
		return 0;
	}
	if (is_tail)
		widen_thunk(stream.thread, slot, probe.exit);
	for (uint32_t i = 0; i < probe.argument_count; i++)
		put_argument(&stream, arguments[i], slot);
	flush(&stream);
	ring_put_entry(stream.thread, probe.function | (is_tail ? RT_KIND_TAIL : RT_KIND_ENTER),
		       slot);
	if (probe.exit & RT_EXIT_READING)
		ask_for_reading(stream.thread, slot, false);
	return thunk;
}

static __attribute__((noinline)) void put_long_double(struct stream *stream)
{
	struct machine_x87 state;

	put_bytes(stream, machine_long_double(&state), MACHINE_LONG_DOUBLE_BYTES);
}

/* The stack holds the end of the thunk, and then the real return address. */
void rt_probe_exit(uint32_t unused, const uint64_t *stack)
{
	const uint64_t result = machine_saved_result(stack);
	struct stream stream = { thread_current_quickly() };
	const uint8_t exit = thunk_exit_probe(stack[0]);

	(void)unused;
	if (stream.thread && (exit & RT_EXIT_READING))
		ask_for_reading(stream.thread, stack + 1, true);
	if (!ring_has_room(stream.thread)) {
		rt_exit_slowly(RT_KIND_EXIT, stack + 1);
		return;
	}
	if (exit & RT_EXIT_WORD)
		put_word(&stream, result);
	if (exit & RT_EXIT_LONG_DOUBLE)
		put_long_double(&stream);
	if (exit & RT_EXIT_STRING)
		put_string(&stream, result, false);
	if (exit & RT_EXIT_STD_STRING)
		put_string(&stream, result, true);
	if (exit & RT_EXIT_VECTOR)
		put_word(&stream, machine_vector(0));
	flush(&stream);
	ring_put(stream.thread, RT_KIND_EXIT | (exit & ~(uint32_t)RT_EXIT_READING),
		 (uint64_t)(stack + 1));
}
