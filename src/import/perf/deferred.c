#include "import/perf/deferred.h"

struct deferring_task {
	struct buffer waiting; /* for each sample, its members' growth and then its body */
	uint64_t awaited_cookie, known_cookie;
	struct buffer known_frames;
};

static struct deferring_task *task_of(struct perf_deferred *deferred, uint32_t tid)
{
	return map_ensure(&deferred->tasks, tid, sizeof(struct deferring_task));
}

/* Returns whether it has all its frames. */
static bool complete(const struct deferring_task *task, struct perf_sample *sample)
{
	if (sample->cookie && sample->cookie == task->known_cookie)
		sample->stack.user_frames =
			cursor_over(task->known_frames.data, task->known_frames.size);
	return !sample->cookie || sample->cookie == task->known_cookie;
}

/* Returns how many lack their user frames. */
static uint64_t release(const struct perf_deferred *deferred, struct deferring_task *task)
{
	struct perf_sample sample;
	struct perf_counts growth;
	uint64_t unmatched = 0;

	for (struct cursor rest = cursor_over(task->waiting.data, task->waiting.size);
	     cursor_left(&rest);) {
		const struct cursor members = cursor_sized(&rest);

		growth.count = cursor_left(&members) / sizeof(growth.members[0]);
		if (members.at)
			memcpy(growth.members, members.at, cursor_left(&members));
		if (!perf_sample_read(&sample, deferred->events->session, PERF_RECORD_SAMPLE,
				      cursor_sized(&rest)))
			continue;
		unmatched += !complete(task, &sample);
		perf_counted_put(deferred->events, &sample, &growth);
	}
	task->waiting.size = 0;
	return unmatched;
}

void perf_deferred_put(struct perf_deferred *deferred, struct perf_sample *sample,
		       struct cursor body, const struct perf_counts *growth)
{
	struct deferring_task *task = sample->cookie ? task_of(deferred, sample->tid)
						     : map_get(&deferred->tasks, sample->tid);

	if (sample->cookie && sample->cookie != task->awaited_cookie) {
		deferred->unmatched += release(deferred, task);
		task->awaited_cookie = sample->cookie;
	}
	if (!task || (!task->waiting.size && complete(task, sample))) {
		perf_counted_put(deferred->events, sample, growth);
		return;
	}
	buffer_put_sized(&task->waiting, growth->members,
			 growth->count * sizeof(growth->members[0]));
	buffer_put_sized(&task->waiting, body.at, cursor_left(&body));
}

void perf_deferred_take_chain(struct perf_deferred *deferred, uint32_t tid, struct cursor body)
{
	const uint64_t cookie = cursor_unsigned(&body, 8), count = cursor_unsigned(&body, 8);

	if (body.failed || count > cursor_left(&body) / sizeof(uint64_t)) {
		deferred->events->session->is_damaged = true;
		return;
	}

	struct deferring_task *task = task_of(deferred, tid);

	task->known_cookie = cookie;
	task->known_frames.size = 0;
	buffer_put(&task->known_frames, body.at, count * sizeof(uint64_t));
	if (cookie == task->awaited_cookie)
		release(deferred, task);
}

static void free_task(void *pointer)
{
	struct deferring_task *task = pointer;

	buffer_free(&task->waiting);
	buffer_free(&task->known_frames);
	free(task);
}

void perf_deferred_end_stack(struct perf_deferred *deferred, uint32_t tid)
{
	struct deferring_task *task = map_remove(&deferred->tasks, tid);

	if (!task)
		return;
	release(deferred, task);
	free_task(task);
}

void perf_deferred_finish(struct perf_deferred *deferred)
{
	const struct perf_events *events = deferred->events;

	MAP_EACH(struct deferring_task, task, deferred->tasks)
		deferred->unmatched += release(deferred, task);
	map_free(&deferred->tasks, free_task);

	const struct event loss =
		event_loss(events->first_pid, events->latest_ns, 0, deferred->unmatched,
			   "user stacks", "the file lacks their deferred call chains");

	if (deferred->unmatched)
		pipeline_event(events->pipeline, &loss);
}
