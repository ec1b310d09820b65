#include "source/calls/calls.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <stddef.h>
#include <unistd.h>

#include "base/duration.h"
#include "source/calls/calls_state.h"
#include "source/calls/inject/mailbox.h"
#include "source/calls/inject/sharing.h"
#include "source/calls/inject/thinning.h"
#include "source/calls/plan/misses.h"
#include "source/calls/read/ring.h"

#define POLL_NS (5 * NS_PER_MS)

enum {
	BUSY_BYTES = RT_RING_BYTES / 8
};

static void tell_listened(const struct choice *choice, struct pipeline *pipeline)
{
	struct buffer names = { 0 };

	ARRAY_EACH(named, choice->named)
		buffer_printf(&names, "%s%s", names.size ? "\n" : "", named->pattern.text);
	if (names.size)
		pipeline_property(pipeline, "calls.listened", "%s", buffer_string(&names));
	buffer_free(&names);
}

static void catch_up(void *calls, uint64_t time_ns)
{
	calls_catch_up(calls, time_ns);
}

static int open_calls(struct source_context *context, void **source, struct error *error)
{
	const struct calls_options *options = context->options->calls;

	(void)error;
	if (!options)
		return 0;

	const struct choice *choice = options->choice;
	struct pipeline *pipeline = context->sink.pipeline;
	/* It learns from the calls what the filters admit. */
	struct event_gate *gate = context->sink.gate.rules ? &context->sink.gate : NULL;
	struct calls *calls = *source = memory_zeroed(1, sizeof(*calls));
	const bool uses_tsc = !options->avoids_tsc && clock_tsc_is_reliable();

	calls->context = context;
	context->sink.catch_up = catch_up;
	context->sink.context = calls;
	calls->library = (struct library){ .pipeline = pipeline,
					   .choice = options->choice,
					   .symbol_directory = options->symbol_directory };
	calls->resident =
		(struct resident_options){ options->drops_when_full, !uses_tsc, choice->watches_cpu,
					   choice_wants_values(choice) };
	for (size_t number = 1; options->handles_signals && number < NSIG; number++)
		calls->resident.trigger_signals |= (uint64_t)(choice->signal_rules[number] != 0)
						   << (number - 1);
	calls->nesting = (struct nest_context){ .has_values = choice_wants_values(choice),
						.estimates_returns = choice->estimates_returns,
						.library = &calls->library,
						.clock = &calls->clock,
						.rules = &choice->steps,
						.gate = gate,
						.max_depth = options->max_depth };
	tick_clock_init(&calls->clock, uses_tsc);
	budget_init(&calls->budget, options->overhead, uses_tsc);
	if (gate)
		pipeline_property(pipeline, "is_filtered", "true");
	pipeline_property(pipeline, "calls.clock", "%s", uses_tsc ? "tsc" : "vdso");
	if (step_rules_need_filter(&choice->steps))
		pipeline_property(pipeline, "calls.filtered", "true");
	tell_listened(choice, pipeline);
	pipeline_property(pipeline, "pattern", "%s", options->choice->is_glob ? "glob" : "regex");
	/* When this thread dies, the kernel marks each arena on the list, and no process waits for
	 * it. */
	calls->robust = (struct robust_list_head){ .list.next = &calls->robust.list,
						   .futex_offset = ARENA_ROBUST_OFFSET };
	syscall(SYS_set_robust_list, &calls->robust, sizeof(calls->robust));
	return 0;
}

int calls_add_arena(struct calls *calls, int fd, pid_t pid, struct arena **out)
{
	const int result = fd < 0 ? fd : arena_create(fd, pid, &calls->nesting, &calls->clock, out);

	if (result < 0)
		return result;

	struct robust_list *entry = (struct robust_list *)arena_robust_entry(*out);

	entry->next = calls->robust.list.next;
	__atomic_store_n(&calls->robust.list.next, entry, __ATOMIC_RELEASE);
	__atomic_store_n(&(*out)->control->owner, (uint32_t)gettid(), __ATOMIC_RELEASE);
	(*out)->has_budget = calls->budget.share > 0;
	ARRAY_PUSH(calls->arenas, *out);
	return 0;
}

static void remove_arena(struct calls *calls, size_t index)
{
	struct arena *arena = calls->arenas.items[index];
	const struct robust_list *entry = (struct robust_list *)arena_robust_entry(arena);
	struct robust_list *before = &calls->robust.list;

	__atomic_store_n(&arena->control->owner, 0, __ATOMIC_SEQ_CST);
	while (before->next != entry)
		before = before->next;
	before->next = entry->next;
	calls->arenas.items[index] = calls->arenas.items[--calls->arenas.count];
	arena_destroy(arena);
}

static void stop(void *source, enum source_ending ending)
{
	struct calls *calls = source;

	(void)ending;
	calls_detach(calls);
	while (calls->arenas.count)
		remove_arena(calls, calls->arenas.count - 1);
	syscall(SYS_set_robust_list, NULL, sizeof(calls->robust));
	budget_finish(&calls->budget, &calls->library);
	if (calls->library.modules.count)
		misses_tell(&calls->library);
	if (calls->library.skipped.count)
		notice("%zu of the chosen functions could not be patched safely (see `weft info "
		       "--patches`)",
		       calls->library.skipped.count);
	map_free(&calls->sharing.stopped, free);
	library_free(&calls->library);
	free(calls->arenas.items);
	free(calls);
}

/* One thread's trigger switches tracing for all, so their cells are then taken in time order. */
static uint64_t drain_in_order(struct calls *calls, uint64_t until_ns)
{
	for (uint64_t total = 0, bytes = 0;; total += bytes) {
		uint64_t first_ns = UINT64_MAX, second_ns = until_ns;

		struct ring *first = NULL;

		ARRAY_EACH(arena, calls->arenas) {
			arena_adopt_rings(*arena);
			ARRAY_EACH(ring, (*arena)->rings) {
				const uint64_t next_ns = ring_next_ns(*ring);

				if ((*arena)->nesting.stopped_ns &&
				    next_ns > (*arena)->nesting.stopped_ns)
					continue;
				second_ns = MIN(second_ns, MAX(first_ns, next_ns));
				if (next_ns < first_ns)
					first_ns = next_ns, first = *ring;
			}
		}
		if (!first || !(bytes = ring_drain(first, second_ns, false)))
			return total;
	}
}

bool calls_read_rings(struct calls *calls, uint64_t until_ns)
{
	bool is_busy = false;

	tick_clock_update(&calls->clock);
	if (calls->nesting.rules->switches) {
		until_ns = MIN(until_ns, calls->clock.latest.ns);
		is_busy = drain_in_order(calls, until_ns) >= BUSY_BYTES;
	}
	ARRAY_EACH(arena, calls->arenas)
		is_busy |= arena_drain(*arena, until_ns) >= BUSY_BYTES;
	return is_busy;
}

void calls_catch_up(struct calls *calls, uint64_t time_ns)
{
	if (time_ns <= calls->caught_up_ns)
		return;
	calls->caught_up_ns = clock_now_ns();
	calls_read_rings(calls, calls->caught_up_ns);
}

static uint64_t drain(void *source, uint64_t now_ns)
{
	struct calls *calls = source;

	ARRAY_EACH(arena, calls->arenas)
		(*arena)->doorbell_seen =
			__atomic_load_n(&(*arena)->control->doorbell, __ATOMIC_ACQUIRE);

	const bool is_busy = calls_read_rings(calls, UINT64_MAX);

	ARRAY_EACH(arena, calls->arenas) {
		mailbox_serve(calls, *arena, 0);
		if (arena_wants_sweep(*arena))
			arena_sweep(*arena, false);
	}
	sharing_watch(calls);
	if (budget_is_due(&calls->budget, clock_now_ns()))
		thinning_keep_budget(calls, clock_now_ns());
	return now_ns + (is_busy ? 0 : POLL_NS);
}

static bool is_following(void *source)
{
	struct calls *calls = source;

	for (size_t i = calls->arenas.count; i-- > 0;)
		if (!arena_has_writers(calls->arenas.items[i])) {
			calls_catch_up(calls, clock_now_ns());
			remove_arena(calls, i);
		}
	return calls->arenas.count > 0;
}

/* It also frees what ended tasks held. */
static void flush(void *source)
{
	struct calls *calls = source;

	is_following(calls);
	ARRAY_EACH(arena, calls->arenas)
		arena_sweep(*arena, true);
}

/* A thread has asked for room or for an answer since the last drain. */
static bool is_needed(const void *source)
{
	const struct calls *calls = source;

	ARRAY_EACH(arena, calls->arenas)
		if (__atomic_load_n(&(*arena)->control->doorbell, __ATOMIC_ACQUIRE) !=
		    (*arena)->doorbell_seen)
			return true;
	return false;
}

static void watch(const void *source, struct futex_watches *watches)
{
	ARRAY_EACH(arena, ((const struct calls *)source)->arenas)
		ARRAY_PUSH(watches->list, (struct futex_watch){ &(*arena)->control->doorbell,
								(*arena)->doorbell_seen });
}

const struct source_type calls_source = {
	.open = open_calls,
	.enter = calls_enter,
	.drain = drain,
	.flush = flush,
	.watch = watch,
	.is_needed = is_needed,
	.is_following = is_following,
	.stop = stop,
	.stops_slowly = true,
};
