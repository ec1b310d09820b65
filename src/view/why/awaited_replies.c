#include "view/why/awaited_replies.h"

#include "base/text.h"
#include "event/request.h"
#include "view/why/waits.h"

/* A thread that also serves has other things to wait for. Its own requests tell of its upstreams.
 */
static struct chunk_range requests_of_client(const struct task_chunks *chunks, uint64_t from_ns)
{
	const struct chunk_range served = chunk_range_of(chunks, CHUNK_EVENTS, EVENT_REQUEST);

	return served.first < served.end
		       ? (struct chunk_range){ 0 }
		       : chunk_range_within(chunk_range_of(chunks, CHUNK_EVENTS, EVENT_UPSTREAM),
					    from_ns, UINT64_MAX);
}

/* One that was under way when the wait began; or NULL. A closed one may seem to end during it. */
static const struct event *request_around(struct awaited_replies *replies,
					  struct store_reader *reader,
					  const struct explanation *out,
					  const struct evidence *wait)
{
	const struct event *request = &replies->scan.event;

	if (!replies->is_open) {
		replies->scan.chunks = requests_of_client(store_reader_task(reader, out->task->tid),
							  wait->from_ns);
		replies->has_request = event_scan_next(&replies->scan, reader);
		replies->is_open = true;
	}
	while (replies->has_request &&
	       (!event_is_request(request) || request_end_ns(request) <= wait->from_ns))
		replies->has_request = event_scan_next(&replies->scan, reader);
	return replies->has_request && request_start_ns(request) <= wait->from_ns ? request : NULL;
}

void awaited_replies_judge(struct awaited_replies *replies, struct store_reader *reader,
			   const struct explanation *out, struct evidence *wait)
{
	const bool is_tick = wait_is_tick(wait);
	const struct event *request = is_tick || (wait->is_idle && wait->part == PART_NETWORK)
					      ? request_around(replies, reader, out, wait)
					      : NULL;

	if (!request)
		return;

	const struct value peer = request->values[REQUEST_PEER];
	const uint64_t reply_ns = request->values[REQUEST_REPLY_NS].number;

	if (!is_tick) {
		wait->is_idle = wait->peer && !value_is(peer, wait->peer);
	} else if (!reply_ns || wait->to_ns <= request_start_ns(request) + reply_ns) {
		wait->part = PART_NETWORK;
		wait->is_idle = false;
		wait->remark = NULL;
		wait->peer = peer.number ? value_escaped(peer) : NULL;
	}
}

void awaited_replies_free(struct awaited_replies *replies)
{
	event_scan_free(&replies->scan);
}
