#include "view/why/service.h"

#include "base/duration.h"

/* How far around a span of time to look for the reads and writes that bound its work. */
#define MARGIN_NS (2 * NS_PER_MS)
/* This much before a read is only the loop's way to that read. */
#define APPROACH_NS (100 * NS_PER_US)

enum {
	RIVAL_LIMIT = 256
};

DEFINE_ORDER(by_read, struct request, read_ns)

/* UINT64_MAX if it cannot have been made for that request. */
static uint64_t misfit_ns(const struct request *request, const struct request *upstream)
{
	if (request->read_ns > upstream->whole_ns || request->end_ns < upstream->reply_ns ||
	    (upstream->connection && request->connection == upstream->connection))
		return UINT64_MAX;

	const bool shares_thread =
		request->first_tid == upstream->first_tid || request->tid == upstream->tid;

	return (shares_thread ? 0 : UINT64_MAX / 2) +
	       difference_ns(request->read_ns, upstream->start_ns) +
	       difference_ns(request->end_ns, upstream->end_ns);
}

/* Of the requests that were under way throughout, it is the one that fits it most tightly. */
static const struct request *find_caller(const struct service *service,
					 const struct request *upstream)
{
	const struct request *best = service->focus;
	uint64_t best_ns = best ? misfit_ns(best, upstream) : UINT64_MAX;
	size_t index;

	ARRAY_FIND_AFTER(index, service->served.list, read_ns, upstream->whole_ns);
	for (size_t tried = 0; index-- > 0 && tried < RIVAL_LIMIT; tried++) {
		const uint64_t ns = misfit_ns(&service->served.list.items[index], upstream);

		if (ns < best_ns) {
			best = &service->served.list.items[index];
			best_ns = ns;
		}
	}
	return best_ns == UINT64_MAX ? NULL : best;
}

struct service service_load(const struct explainer *explainer, uint32_t pid, uint64_t from_ns,
			    uint64_t to_ns, const struct request *focus)
{
	struct service service = { explainer };
	SCOPED struct request_list all = { 0 };

	request_index_find(explainer->requests, pid, from_ns - MIN(from_ns, MARGIN_NS),
			   to_ns + MARGIN_NS, &all);
	ARRAY_EACH(request, all.list) {
		struct request_list *list =
			request->is_upstream ? &service.upstream : &service.served;

		ARRAY_PUSH(list->list, *request);
	}
	ARRAY_SORT(service.served.list, by_read);
	ARRAY_SORT(service.upstream.list, by_read);
	ARRAY_EACH(request, service.served.list)
		if (focus && request->start_ns == focus->start_ns &&
		    request->end_ns == focus->end_ns && request->tid == focus->tid &&
		    request->schema == focus->schema)
			service.focus = request;
	service.callers = memory_zeroed(service.upstream.list.count + 1, sizeof(struct request *));
	for (size_t i = 0; i < service.upstream.list.count; i++)
		service.callers[i] = find_caller(&service, &service.upstream.list.items[i]);
	return service;
}

void service_free(struct service *service)
{
	free(service->served.list.items);
	free(service->upstream.list.items);
	free(service->callers);
}

DEFINE_ORDER(by_time, struct mark, time_ns)

/* A request that has no reply has no write. */
static void add_marks(struct thread_service *thread, uint32_t tid, const struct request *transfers,
		      const struct request *owner)
{
	const bool is_upstream = transfers->is_upstream,
		   is_answered = !transfers->is_closed && !transfers->is_unfinished;

	if (transfers->first_tid == tid && !is_upstream)
		ARRAY_PUSH(thread->marks, (struct mark){ transfers->read_ns, owner, false });
	if (transfers->first_tid == tid)
		ARRAY_PUSH(thread->marks, (struct mark){ transfers->whole_ns, owner, is_upstream });
	if (transfers->tid == tid && transfers->has_reply)
		ARRAY_PUSH(thread->marks,
			   (struct mark){ transfers->reply_ns, owner, !is_upstream });
	if (transfers->tid == tid && is_answered)
		ARRAY_PUSH(thread->marks, (struct mark){ transfers->end_ns, owner, !is_upstream });
}

/* Pipelined requests share a read. It stands for the focus, or else for the one of the rarest name.
 */
static void merge_marks(struct thread_service *thread, const struct service *service)
{
	SCOPED uint64_t *counts = memory_zeroed(
		service->explainer->reading->labels.catalog->schemas.count, sizeof(*counts));
	size_t kept = 0;

	ARRAY_EACH(request, service->served.list)
		counts[request->schema]++;
	ARRAY_EACH(mark, thread->marks) {
		struct mark *last = kept ? &thread->marks.items[kept - 1] : NULL;

		if (!last || last->time_ns != mark->time_ns)
			thread->marks.items[kept++] = *mark;
		else if (last->request != service->focus &&
			 (mark->request == service->focus ||
			  counts[mark->request->schema] < counts[last->request->schema]))
			*last = *mark;
	}
	thread->marks.count = kept;
}

struct division {
	struct thread_service *thread;
	uint64_t now_ns, to_ns;
};

static void give_until(struct division *division, uint64_t until_ns, const struct request *request,
		       bool is_unsure)
{
	until_ns = MIN(until_ns, division->to_ns);
	if (until_ns <= division->now_ns)
		return;
	ARRAY_PUSH(division->thread->shifts,
		   (struct shift){ division->now_ns, until_ns, request, is_unsure });
	division->now_ns = until_ns;
}

/* Either mark may have no request. */
static void divide_between(struct division *division, struct mark before, struct mark after)
{
	const struct thread_waits *idle = &division->thread->idle;
	const struct request *taken = before.is_write ? NULL : before.request;
	size_t first, end;

	ARRAY_FIND_AFTER(first, idle->list, start_ns, before.time_ns);
	ARRAY_FIND_AFTER(end, idle->list, start_ns, after.time_ns);
	if (before.request == after.request || (taken && taken->is_unfinished && !after.request) ||
	    (first == end && after.is_write)) {
		give_until(division, after.time_ns, after.request ? after.request : taken,
			   taken && after.request && taken != after.request);
		return;
	}

	const struct thread_wait *last = first < end ? &idle->list.items[end - 1] : NULL;
	const uint64_t busy_ns = last ? last->end_ns : before.time_ns;

	give_until(division,
		   last	   ? idle->list.items[first].start_ns
		   : taken ? after.time_ns
			   : 0,
		   taken, false);
	if (last) {
		give_until(division, last->woken_ns, NULL, false);
		give_until(division, last->end_ns, after.request, false);
	}
	give_until(division, after.time_ns,
		   after.is_write || after.time_ns - MIN(busy_ns, after.time_ns) < APPROACH_NS
			   ? after.request
			   : NULL,
		   false);
}

static struct thread_waits load_idle(struct store_reader *reader, const struct task_chunks *chunks,
				     uint64_t from_ns, uint64_t to_ns)
{
	struct thread_waits waits = thread_waits_load(reader, chunks, from_ns, to_ns);
	size_t kept = 0;

	thread_waits_find_polls(&waits, reader, chunks);
	ARRAY_EACH(wait, waits.list)
		if (wait->is_in_poll)
			waits.list.items[kept++] = *wait;
	waits.list.count = kept;
	return waits;
}

struct thread_service thread_service_load(const struct service *service,
					  const struct task_chunks *chunks, uint64_t from_ns,
					  uint64_t to_ns)
{
	struct thread_service thread = { 0 };
	struct division division = { &thread, from_ns, to_ns };
	struct mark before = { 0 };
	size_t next;

	ARRAY_EACH(request, service->served.list)
		add_marks(&thread, chunks->task->tid, request, request);
	for (size_t i = 0; i < service->upstream.list.count; i++)
		if (service->callers[i])
			add_marks(&thread, chunks->task->tid, &service->upstream.list.items[i],
				  service->callers[i]);
	ARRAY_SORT(thread.marks, by_time);
	merge_marks(&thread, service);
	ARRAY_FIND_AFTER(next, thread.marks, time_ns, from_ns);
	before = next ? thread.marks.items[next - 1] : before;
	thread.idle = load_idle(service->explainer->reading->reader, chunks,
				next ? before.time_ns : from_ns, to_ns);
	for (; next < thread.marks.count && division.now_ns < to_ns;
	     before = thread.marks.items[next++])
		divide_between(&division, before, thread.marks.items[next]);
	divide_between(&division, before, (struct mark){ to_ns });
	return thread;
}

void thread_service_free(struct thread_service *thread)
{
	free(thread->marks.items);
	free(thread->idle.list.items);
	free(thread->shifts.items);
}
