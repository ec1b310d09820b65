#include "source/calls/read/goroutine_calls.h"

#include "source/calls/read/plain_cells.h"

struct goroutine {
	struct nester nester;
	struct family alone;
	uint64_t id;
};

/* Returns NULL if there are too many. */
static struct goroutine *add(const struct nester *thread, uint64_t id)
{
	struct nest_context *shared = thread->shared;
	const uint32_t pid = (uint32_t)thread->pid;
	const struct goroutine_track *track = goroutine_tracks_find(shared->goroutines, pid, id);

	if (!track && shared->goroutines->count >= GOROUTINE_TRACK_LIMIT)
		return NULL;
	if (!track)
		track = goroutine_tracks_add(shared->goroutines, shared->library->pipeline, pid,
					     id);

	struct goroutine *one = map_ensure(&thread->family->goroutines, id, sizeof(*one));

	nester_init(&one->nester, shared, &one->alone, track->tid, 0);
	one->nester.pid = thread->pid;
	one->id = id;
	return one;
}

static void destroy(struct family *process, struct goroutine *one, uint64_t end_ns)
{
	map_remove(&process->goroutines, one->id);
	if (end_ns)
		nester_leave_all(&one->nester, end_ns);
	nester_finish(&one->nester);
	free(one->alone.nesters.items);
	free(one);
}

/* Takes the first cell, and any that are as plain after it. */
static size_t take_some(struct nester *nester, const struct cell *cells, size_t count, uint8_t lap,
			uint64_t until_ns)
{
	const size_t taken = plain_cells_take(nester, cells, count, lap, until_ns);

	return taken ? taken : nester_take(nester, cells, 1, lap, until_ns);
}

size_t goroutine_calls_take(struct nester *thread, uint64_t *id, const struct cell *cells,
			    size_t count, uint8_t lap, uint64_t until_ns)
{
	const struct nest_context *shared = thread->shared;
	uint64_t latest_ns = 0, lost = 0;
	size_t taken = 0;

	for (size_t step; taken < count; taken += step) {
		const struct cell *cell = cells + taken;
		const uint64_t high = __atomic_load_n(&cell->high, __ATOMIC_ACQUIRE),
			       low = __atomic_load_n(&cell->low, __ATOMIC_RELAXED),
			       slot = cell_slot(low, high);
		const uint32_t tag = high >> 32 & (RT_KIND_MASK | RT_FUNCTION_MASK);

		if (!cell_is_written(high, lap) ||
		    (!cell_is_data(high) && nest_time_ns(shared, low) > until_ns))
			break;

		struct goroutine *one = map_get(&thread->family->goroutines, *id);

		step = 1;
		if (tag == (RT_KIND_NOTE | RT_NOTE_GOROUTINE)) {
			shared->catch_up(shared->context, nest_time_ns(shared, low));
			*id = slot;
		} else if (tag == (RT_KIND_NOTE | RT_NOTE_GOROUTINE_END)) {
			if (one)
				destroy(thread->family, one, nest_time_ns(shared, low));
		} else if (tag >= RT_KIND_NOTE || !(slot & RT_SLOT_IS_OFFSET)) {
			step = take_some(thread, cell, count - taken, lap, until_ns);
		} else if (one || (tag < RT_KIND_EXIT && (one = add(thread, *id)))) {
			step = take_some(&one->nester, cell, count - taken, lap, until_ns);
			latest_ns = one->nester.now_ns;
		} else if (tag < RT_KIND_EXIT) {
			latest_ns = nest_time_ns(shared, low);
			lost++;
		}
		if (!step)
			break;
	}
	if (lost)
		nester_lose(thread, lost, latest_ns, "there were too many goroutines");
	thread->now_ns = MAX(thread->now_ns, latest_ns);
	return taken;
}

/* The map must not change while it is walked. */
static void destroy_idle(struct family *process, bool takes_all, uint64_t end_ns)
{
	ARRAY(struct goroutine *) idle = { 0 };
	struct goroutine *one;

	for (size_t at = 0; (one = map_next(&process->goroutines, &at));)
		if (takes_all || !one->nester.stack.frames.count)
			ARRAY_PUSH(idle, one);
	ARRAY_EACH(next, idle)
		destroy(process, *next, end_ns);
	free(idle.items);
}

void goroutine_calls_flush(struct family *process)
{
	struct goroutine *one;

	destroy_idle(process, false, 0);
	for (size_t at = 0; (one = map_next(&process->goroutines, &at));) {
		nester_flush(&one->nester);
		call_encoder_free(&one->nester.out.encoder);
	}
}

void goroutine_calls_each_nester(const struct family *process,
				 void (*visit)(struct nester *nester, void *context), void *context)
{
	struct goroutine *one;

	ARRAY_EACH(nester, process->nesters)
		visit(*nester, context);
	for (size_t at = 0; (one = map_next(&process->goroutines, &at));)
		visit(&one->nester, context);
}

void goroutine_calls_finish(struct family *process, uint64_t exec_ns)
{
	destroy_idle(process, true, exec_ns);
	map_free(&process->goroutines, NULL);
}
