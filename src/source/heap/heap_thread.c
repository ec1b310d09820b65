/*
 * One allocation may pass through several allocators, as operator new passes through malloc. Each
 * call counts when it returns. An outer call then takes the place of any inner block that holds its
 * own. Other inner blocks stay, such as an exception or what a new-handler keeps. So nothing
 * depends on seeing the end of an outer call, which an exception may leave.
 *
 * Calls are matched to returns by their slots, as in the nester.
 */
#include "source/heap/heap_thread.h"

#include <xxhash.h>

#include "kernel/futex.h"
#include "source/calls/read/step_output.h"
#include "source/heap/heap_state.h"

enum {
	OPEN_CALL_LIMIT = 64,
	INNER_BLOCK_LIMIT = 8
};

struct open_call {
	const struct allocator *allocator;
	struct heap_origin *origin;
	uint64_t slot, ticks, return_address;
	uint64_t arguments[ALLOCATOR_ARGUMENT_LIMIT];
	uint32_t callee;
	bool has_inner_call;
};

struct recent_block {
	uint64_t address, bytes, ticks;
};

/* What a return brought. */
struct returned {
	uint64_t result;
	uint64_t return_address; /* or 0; a stub after a call has overwritten it */
	uint64_t stored;
	bool has_stored;
};

struct heap_thread {
	struct heap *heap;
	struct heap_ring ring;
	struct heap_memory *memory;
	uint64_t memory_key;
	uint64_t ticks;	     /* of the latest cell; no two are the same */
	uint64_t read_ticks; /* the ring has been read up to here */
	ARRAY(struct open_call) open;
	struct recent_block inner[INNER_BLOCK_LIMIT]; /* the latest that inner calls returned */
	size_t inner_count;
	uint64_t lost_calls;
};

/* A task with new memory that no fork has made has run an exec, which ended its old heap. */
static struct heap_memory *find_memory(struct heap *heap, const struct heap_ring *ring,
				       uint64_t key)
{
	struct heap_memory *memory = map_get(&heap->memories, key);
	const bool is_forked = ring->nester->fork_token;
	struct heap_memory *old = is_forked || !memory
					  ? map_remove(&heap->memories_by_pid, (uint32_t)ring->pid)
					  : NULL;

	if (memory)
		return memory;
	if (old && !is_forked)
		ledger_queue(&heap->ledger, ring->nester->shared->clock->latest.ticks,
			     &(struct heap_change){ .memory = old, .kind = HEAP_FREE_ALL });
	memory = ledger_add_memory(&heap->ledger);
	map_put(&heap->memories, key, memory);
	map_put(&heap->memories_by_pid, (uint32_t)ring->pid, memory);
	return memory;
}

struct heap_thread *heap_thread_create(struct heap *heap, const struct heap_ring *ring)
{
	const struct nest_context *shared = ring->nester->shared;
	const uint64_t memory_id = __atomic_load_n(&ring->shared->memory_id, __ATOMIC_RELAXED);
	struct heap_thread *thread = memory_zeroed(1, sizeof(*thread));

	if (!heap->rules)
		heap->rules = unwind_rules_create(shared->library->pipeline);
	thread->heap = heap;
	thread->ring = *ring;
	thread->memory_key = XXH3_64bits_withSeed(&memory_id, sizeof(memory_id), shared->serial);
	thread->memory = find_memory(heap, ring, thread->memory_key);
	ARRAY_PUSH(heap->read_ticks, &thread->read_ticks);
	return thread;
}

static void tell_lost_calls(struct heap_thread *thread)
{
	const struct nester *nester = thread->ring.nester;

	if (thread->lost_calls)
		step_output_put_loss(nester, thread->lost_calls, nester->now_ns, nester->now_ns,
				     "calls of allocators",
				     "their arguments or their returns were not seen");
	thread->lost_calls = 0;
}

void heap_thread_destroy(struct heap_thread *thread)
{
	struct heap *heap = thread->heap;

	tell_lost_calls(thread);
	ARRAY_EACH(call, thread->open)
		ledger_release_origin(&heap->ledger, call->origin);
	for (size_t i = heap->read_ticks.count; i-- > 0;)
		if (heap->read_ticks.items[i] == &thread->read_ticks)
			heap->read_ticks.items[i] =
				heap->read_ticks.items[--heap->read_ticks.count];
	if (thread->ring.tid == thread->ring.pid)
		unwind_rules_forget_process(heap->rules, thread->ring.pid);
	free(thread->open.items);
	free(thread);
}

static void queue(struct heap_thread *thread, struct heap_change change)
{
	change.memory = thread->memory;
	ledger_queue(&thread->heap->ledger, thread->ticks, &change);
}

static struct open_call *innermost(const struct heap_thread *thread)
{
	return thread->open.count ? &thread->open.items[thread->open.count - 1] : NULL;
}

/* An inner call has done its work, or has allocated the exception that left it. */
static void abandon_call(struct heap_thread *thread)
{
	const struct open_call *call = &thread->open.items[--thread->open.count];

	thread->lost_calls += !call->has_inner_call;
	ledger_release_origin(&thread->heap->ledger, call->origin);
}

/* Whether a call that is open has jumped to the one that starts at its slot. */
static bool is_tail_call(const struct heap_thread *thread, const struct open_call *call)
{
	const struct callee *callees = thread->ring.nester->shared->library->callees.items;
	const struct open_call *outer = innermost(thread);

	ARRAY_EACH(open, thread->open)
		if (open->slot == call->slot && open->callee == call->callee)
			return false;
	return outer->return_address == call->return_address &&
	       (callees[outer->callee].traits & TRAIT_JUMPS);
}

static void begin_call(struct heap_thread *thread, const struct open_call *call)
{
	for (const struct open_call *outer; (outer = innermost(thread));) {
		if (thread->open.count < OPEN_CALL_LIMIT &&
		    (outer->slot > call->slot ||
		     (outer->slot == call->slot && is_tail_call(thread, call))))
			break;
		abandon_call(thread);
	}
	if (thread->open.count)
		innermost(thread)->has_inner_call = true;
	else
		thread->inner_count = 0;
	ARRAY_PUSH(thread->open, *call);
}

static uint64_t take_word(struct cursor *data)
{
	struct cursor cell = cursor_take(data, RT_DATA_BYTES);

	return cursor_unsigned(&cell, sizeof(uint64_t));
}

static void take_entry(struct heap_thread *thread, uint32_t number, uint64_t slot)
{
	struct nester *nester = thread->ring.nester;
	const struct library *library = nester->shared->library;
	const struct callee_detail *detail =
		number < library->callees.count ? library->callees.items[number].detail : NULL;

	if (!detail || !detail->allocator || !detail->probe.size)
		return;

	struct open_call call = { .allocator = detail->allocator,
				  .slot = slot,
				  .ticks = thread->ticks,
				  .callee = number };
	const bool only_frees = call.allocator->kind == ALLOCATOR_FREES;
	struct cursor data = data_cells_pop(&nester->data);

	for (uint8_t i = 0; i < allocator_argument_count(call.allocator); i++)
		call.arguments[i] = take_word(&data);
	call.return_address = only_frees ? 0 : take_word(&data);
	if (data.failed) {
		thread->lost_calls++;
	} else if (!only_frees) {
		call.origin = ledger_origin(
			&thread->heap->ledger, call.allocator,
			thread->heap->keeps_threads_apart ? (uint32_t)thread->ring.tid : 0, data);
		begin_call(thread, &call);
	} else if (call.arguments[0]) {
		queue(thread, (struct heap_change){ .kind = HEAP_FREE,
						    .address = call.arguments[0],
						    .ticks = thread->ticks });
	}
}

/* Returns UINT64_MAX if the product overflows, which no allocator grants. */
static uint64_t bytes_asked(const struct open_call *call)
{
	const struct allocator *allocator = call->allocator;
	const uint64_t count =
		allocator->count_argument ? call->arguments[allocator->count_argument - 1] : 1;
	uint64_t bytes;

	return __builtin_mul_overflow(call->arguments[allocator->size_argument - 1], count, &bytes)
		       ? UINT64_MAX
		       : bytes;
}

static void retract_inner_blocks(struct heap_thread *thread, const struct open_call *call,
				 uint64_t address)
{
	for (size_t i = 0; i < MIN(thread->inner_count, INNER_BLOCK_LIMIT); i++) {
		struct recent_block *inner = &thread->inner[i];

		if (inner->ticks < call->ticks || address - inner->address > inner->bytes ||
		    (inner->bytes && address - inner->address == inner->bytes && bytes_asked(call)))
			continue;
		queue(thread, (struct heap_change){ .kind = HEAP_RETRACT,
						    .address = inner->address,
						    .ticks = inner->ticks });
		*inner = (struct recent_block){ 0 };
	}
}

/* The runtime takes what only the innermost of nested calls has stored. */
static uint64_t stored_block(const struct heap_thread *thread, const struct open_call *call,
			     const struct returned *returned)
{
	const struct recent_block *inner =
		&thread->inner[(thread->inner_count - 1) % INNER_BLOCK_LIMIT];

	if (returned->has_stored || (uint32_t)returned->result)
		return returned->stored;
	return thread->inner_count && inner->ticks >= call->ticks ? inner->address : 0;
}

static void end_call(struct heap_thread *thread, const struct returned *returned)
{
	const struct open_call call = thread->open.items[--thread->open.count];
	const enum allocator_kind kind = call.allocator->kind;
	uint64_t address = returned->result, bytes = bytes_asked(&call);

	if (kind == ALLOCATOR_STORES) {
		address = stored_block(thread, &call, returned);
		thread->lost_calls +=
			!address && !returned->has_stored && !(uint32_t)returned->result;
	} else if (kind == ALLOCATOR_RESIZES) {
		address = returned->result >= bytes ? call.arguments[0] : 0;
		bytes += MIN(returned->result - bytes, call.arguments[2]);
	}
	/* A block that could not grow stays as it was. One that is cut to nothing is freed. */
	if (kind >= ALLOCATOR_MOVES && call.arguments[0] && (address || !bytes))
		queue(thread, (struct heap_change){ .kind = HEAP_FREE,
						    .address = call.arguments[0],
						    .ticks = call.ticks });
	if (!address) {
		ledger_release_origin(&thread->heap->ledger, call.origin);
		return;
	}
	retract_inner_blocks(thread, &call, address);
	queue(thread, (struct heap_change){ .kind = HEAP_ALLOCATE,
					    .address = address,
					    .ticks = thread->ticks,
					    .bytes = bytes,
					    .origin = call.origin });
	if (thread->open.count)
		thread->inner[thread->inner_count++ % INNER_BLOCK_LIMIT] =
			(struct recent_block){ address, bytes, thread->ticks };
}

/* After an exception, a catch block's own calls return through the slot of operator new. */
static bool is_return_of(const struct open_call *call, const struct returned *returned)
{
	return call->allocator->kind != ALLOCATOR_THROWS || !call->has_inner_call ||
	       returned->return_address == call->return_address;
}

static void take_exit(struct heap_thread *thread, uint32_t probes, uint64_t slot)
{
	struct cursor data = probes & RT_EXIT_PROBES ? data_cells_pop(&thread->ring.nester->data)
						     : (struct cursor){ .failed = true };
	struct returned returned = { .result = take_word(&data) };
	const bool has_result = !data.failed;

	returned.return_address = take_word(&data);
	returned.stored = take_word(&data);
	returned.has_stored = !data.failed;
	for (const struct open_call *call; (call = innermost(thread)) && call->slot <= slot;)
		if (call->slot == slot && has_result && is_return_of(call, &returned))
			end_call(thread, &returned);
		else
			abandon_call(thread);
}

/* A calloc that jumps away with a new pointer and a zero has left memset to return its block. */
static void take_jump(struct heap_thread *thread, uint64_t slot)
{
	struct cursor data = data_cells_pop(&thread->ring.nester->data);
	const uint64_t first = take_word(&data), second = take_word(&data);
	const struct open_call *call = innermost(thread);

	if (call && call->slot == slot && call->allocator->kind == ALLOCATOR_RETURNS &&
	    call->allocator->count_argument && !data.failed && !(uint32_t)second &&
	    first != call->arguments[0] && first >= RT_PAGE_BYTES)
		end_call(thread, &(struct returned){ .result = first });
}

/* A cell has 48 bits of time. The conversion to nanoseconds is too coarse to order threads by. */
static uint64_t ticks_of(const struct nest_context *shared, uint64_t low)
{
	const uint64_t latest = shared->clock->latest.ticks;

	return latest +
	       (uint64_t)((int64_t)((low - (uint64_t)shared->clock_offset_ns - latest) << 16) >>
			  16);
}

static void take_cell(struct heap_thread *thread, uint32_t tag, uint64_t slot)
{
	struct nester *nester = thread->ring.nester;
	const uint32_t kind = tag & RT_KIND_MASK, number = tag & RT_FUNCTION_MASK;

	if (kind == RT_KIND_EXIT)
		take_exit(thread, number, slot);
	else if (kind != RT_KIND_NOTE && !number)
		take_jump(thread, slot);
	else if (kind != RT_KIND_NOTE)
		take_entry(thread, number, slot);
	else if (number == RT_NOTE_LOST)
		nester_lose(nester, slot, nester->now_ns, "the ring was full");
}

size_t heap_thread_take(struct heap_thread *thread, const struct cell *cells, size_t count,
			uint8_t lap, uint64_t until_ns)
{
	struct nester *nester = thread->ring.nester;
	size_t taken = 0;

	for (; taken < count; taken++) {
		const uint64_t high = __atomic_load_n(&cells[taken].high, __ATOMIC_ACQUIRE);
		const uint64_t low = __atomic_load_n(&cells[taken].low, __ATOMIC_RELAXED);

		if (!cell_is_written(high, lap))
			break;
		if (cell_is_data(high)) {
			data_cells_push(&nester->data, high >> 32 & (RT_NOTE_DATA - 1), low,
					(uint32_t)high);
			continue;
		}

		const uint64_t time_ns = nest_time_ns(nester->shared, low);

		if (time_ns > until_ns)
			break;
		nester->now_ns = MAX(nester->now_ns, time_ns);
		thread->ticks = MAX(thread->ticks + 1, ticks_of(nester->shared, low));
		thread->read_ticks = MAX(thread->read_ticks, thread->ticks);
		take_cell(thread, (uint32_t)(high >> 32), cell_slot(low, high));
	}
	thread->heap->clock = *nester->shared->clock;
	tell_lost_calls(thread);
	return taken;
}

void heap_thread_catch_up(struct heap_thread *thread, uint64_t ticks)
{
	thread->read_ticks = MAX(thread->read_ticks, ticks);
}

void heap_thread_answer(struct heap_thread *thread)
{
	const struct heap_ring *ring = &thread->ring;
	struct rt_ring *shared = ring->shared;

	if (__atomic_load_n(&shared->mail, __ATOMIC_ACQUIRE) != RT_MAIL_FRAME)
		return;

	const uint64_t unloads = __atomic_load_n(&shared->words[1], __ATOMIC_RELAXED);
	const struct frame_question question = {
		.pid = ring->pid,
		.tid = ring->tid,
		.arena_fd = ring->fd,
		.address = __atomic_load_n(&shared->words[0], __ATOMIC_RELAXED),
		.maps_key = XXH3_64bits_withSeed(&unloads, sizeof(unloads), thread->memory_key)
	};

	shared->words[0] = unwind_rules_answer(thread->heap->rules, &question).bits;
	__atomic_store_n(&shared->mail, RT_MAIL_ANSWER, __ATOMIC_RELEASE);
	futex_wake(&shared->mail);
}
