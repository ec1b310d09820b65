/*
 * Each puller gets a stream of its own, which is a recording with marks of time between its chunks.
 * So one that comes late is told just the names that it needs.
 */
#include "remote/push.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "capture/properties.h"
#include "event/clock.h"
#include "remote/clock_probe.h"
#include "remote/target.h"
#include "store/graft.h"

#define MARK_NS (20 * NS_PER_MS)
#define NEXT_PING_NS (20 * NS_PER_MS)
#define PATIENCE_NS (5 * NS_PER_S)

enum {
	PULLER_LIMIT = 16,
	BACKLOG_BYTES = 64 << 20
};

struct outlet {
	struct link link; /* closed for a file, which its writer writes */
	struct graft graft;
	uint64_t dropped, dropped_from_ns, dropped_to_ns;
};

struct push {
	char *target;
	int listener;
	bool is_two_way;
	ARRAY(struct outlet *) outlets;
	uint64_t marked_ns, unheard, dropped;
};

static bool queue_chunk(void *context, const struct chunk_header *header,
			const struct buffer *chunk)
{
	struct outlet *outlet = context;

	if (header->kind != CHUNK_INDEX)
		buffer_put(&outlet->link.out, chunk->data, chunk->size);
	return true;
}

static int begin_stream(struct outlet *outlet, const char *path, struct error *error)
{
	store_writer_discard(outlet->graft.writer);
	graft_free(&outlet->graft);
	outlet->graft = (struct graft){ 0 };

	const int result =
		store_writer_create(path ? path : "/dev/null", &outlet->graft.writer, error);

	if (result < 0)
		return result;
	if (!path) {
		link_put_start(&outlet->link);
		store_writer_overhear(outlet->graft.writer, NULL, queue_chunk, outlet);
	}
	properties_write_machine(outlet->graft.writer, (char *const[]){ NULL });
	store_writer_flush(outlet->graft.writer);
	return 0;
}

static int add_outlet(struct push *push, int fd, const char *path, struct error *error)
{
	struct outlet *outlet = memory_zeroed(1, sizeof(*outlet));

	ARRAY_PUSH(push->outlets, outlet);
	link_open(&outlet->link, fd);
	outlet->link.frame_limit = LINK_GREETING_LIMIT;
	return begin_stream(outlet, path, error);
}

static void remove_outlet(struct push *push, size_t index)
{
	struct outlet *outlet = push->outlets.items[index];

	store_writer_discard(outlet->graft.writer);
	graft_free(&outlet->graft);
	link_close(&outlet->link);
	free(outlet);
	push->outlets.items[index] = push->outlets.items[--push->outlets.count];
}

int push_open(const char *target, struct push **out, struct error *error)
{
	struct push *push = *out = memory_zeroed(1, sizeof(*push));
	struct endpoint endpoint;
	struct stat file;

	*push = (struct push){ .listener = -1, .is_two_way = true };
	if (target_is_tcp(target, &endpoint)) {
		push->listener = socket_listen(&endpoint, error);
		push->target = endpoint_text(&endpoint);
		if (push->listener >= 0)
			notice("pushing on %s", push->target);
		return MIN(push->listener, 0);
	}
	push->target = string_copy(target);
	if (stat(target, &file) < 0 || S_ISREG(file.st_mode)) {
		push->is_two_way = false;
		return add_outlet(push, -1, target, error);
	}
	push->is_two_way = !S_ISFIFO(file.st_mode);

	const int fd = target_open_stream(target, true, error);

	return fd < 0 ? fd : add_outlet(push, fd, NULL, error);
}

static void tell_dropped(struct outlet *outlet)
{
	const struct event loss = event_loss(
		0, outlet->dropped_from_ns, outlet->dropped_to_ns - outlet->dropped_from_ns,
		outlet->dropped, "pushed events", "the link was too slow");

	if (outlet->dropped)
		store_writer_event(outlet->graft.writer, &loss);
	outlet->dropped = 0;
}

void push_event(struct push *push, const struct catalog *catalog, const struct event *event)
{
	push->unheard += !push->outlets.count && event->schema->class != EVENT_LOSS;
	ARRAY_EACH(item, push->outlets) {
		struct outlet *outlet = *item;
		struct event moved = *event;

		if (link_unsent_bytes(&outlet->link) > BACKLOG_BYTES) {
			outlet->dropped_to_ns = event->time_ns + event->duration_ns;
			if (!outlet->dropped++)
				outlet->dropped_from_ns = event->time_ns;
			push->dropped++;
			continue;
		}
		tell_dropped(outlet);
		outlet->graft.from = catalog;
		moved.schema =
			graft_schema(&outlet->graft, (uintptr_t)event->schema, event->schema, NULL);
		graft_event(&outlet->graft, &moved);
		store_writer_event(outlet->graft.writer, &moved);
	}
}

/* What no one has begun to read is stale by now. */
static void restart(struct push *push, struct outlet *outlet)
{
	struct error ignored;

	store_writer_flush(outlet->graft.writer);
	if (!outlet->link.has_sent) {
		push->unheard += store_writer_event_count(outlet->graft.writer);
		outlet->link.out.size = 0;
	}
	outlet->link.failure = begin_stream(outlet, NULL, &ignored);
}

/* Returns whether the puller is measuring our clock. */
static bool take_requests(struct push *push, struct outlet *outlet)
{
	struct link *link = &outlet->link;
	struct message message;
	bool is_measured = false;

	while (link_next(link, &message) && link_unsent_bytes(link) <= 2 * BACKLOG_BYTES) {
		/* A device does not say when a new puller has come, so the puller does. */
		if (message.header.kind == MESSAGE_START && push->listener < 0) {
			restart(push, outlet);
		} else if (message.header.kind == MESSAGE_PING) {
			clock_probe_answer(link, &message);
			is_measured = true;
		}
	}
	return is_measured;
}

static void serve(struct push *push, struct outlet *outlet)
{
	struct link *link = &outlet->link;

	if (push->is_two_way)
		link_fill(link);
	/* An answer that waited for the next round would make a poor measure. */
	for (size_t i = 0; take_requests(push, outlet) && i < CLOCK_PROBE_PINGS; i++)
		link_exchange(link, NEXT_PING_NS);
	if (!link->is_socket && link->fault)
		link_find_start(link);
	/* A virtio port reads as ended while no one is at its other end. */
	if (!link->is_socket && link->failure == -EPIPE)
		link->failure = 0;
	link_flush(link);
}

static void accept_pullers(struct push *push)
{
	struct endpoint peer;
	struct error error;

	for (int fd; push->listener >= 0 && (fd = socket_accept(push->listener, &peer)) >= 0;) {
		if (push->outlets.count == PULLER_LIMIT) {
			notice("dropped %s: %s already has %d pullers", peer.host, push->target,
			       PULLER_LIMIT);
			close(fd);
		} else if (add_outlet(push, fd, NULL, &error) < 0) {
			notice("%s", error.text);
			remove_outlet(push, push->outlets.count - 1);
		}
	}
}

void push_mark(struct push *push, uint64_t time_ns)
{
	const bool is_due = clock_now_ns() >= push->marked_ns + MARK_NS;

	push->marked_ns = is_due ? clock_now_ns() : push->marked_ns;
	accept_pullers(push);
	for (size_t i = push->outlets.count; i-- > 0;) {
		struct outlet *outlet = push->outlets.items[i];

		if (is_due && link_unsent_bytes(&outlet->link) <= BACKLOG_BYTES) {
			tell_dropped(outlet);
			store_writer_flush(outlet->graft.writer);
			store_writer_chunk(
				outlet->graft.writer,
				(struct chunk_header){ .kind = MESSAGE_MARK, .first_ns = time_ns },
				NULL, NULL);
		}
		if (outlet->link.fd >= 0)
			serve(push, outlet);
		if (outlet->link.failure && outlet->link.failure != -EPIPE &&
		    outlet->link.failure != -ECONNRESET)
			notice("dropped a puller of %s: %s", push->target,
			       link_cause(&outlet->link));
		if (outlet->link.failure)
			remove_outlet(push, i);
	}
}

static void drain(const struct push *push, struct link *link)
{
	for (uint64_t moved_ns = clock_now_ns(); link_unsent_bytes(link) && !link->failure &&
						 clock_now_ns() < moved_ns + PATIENCE_NS;) {
		if (link_flush(link))
			moved_ns = clock_now_ns();
		else
			usleep(NS_PER_MS / NS_PER_US);
	}
	if (link_unsent_bytes(link)) {
		notice("the last %zu bytes of events never reached %s", link_unsent_bytes(link),
		       push->target);
		return;
	}
	/* To close a socket with a ping unread would reset it, and lose what it has not yet sent.
	 */
	if (link->is_socket && shutdown(link->fd, SHUT_WR) == 0)
		for (const uint64_t end_ns = clock_now_ns() + PATIENCE_NS;
		     !link->failure && clock_now_ns() < end_ns; link->taken = link->in.size)
			link_exchange(link, MARK_NS);
}

int push_finish(struct push *push, struct error *error)
{
	int result = 0;

	ARRAY_EACH(item, push->outlets) {
		struct outlet *outlet = *item;

		tell_dropped(outlet);

		const int finished = store_writer_finish(outlet->graft.writer, error);

		result = MIN(result, finished);
		outlet->graft.writer = NULL;
		drain(push, &outlet->link);
	}
	if (push->unheard)
		notice("%" PRIu64 " events were not pushed, since no one was pulling from %s",
		       push->unheard, push->target);
	if (push->dropped)
		notice("lost %" PRIu64 " pushed events (the link to %s was too slow)",
		       push->dropped, push->target);
	return result;
}

void push_close(struct push *push)
{
	if (!push)
		return;
	while (push->outlets.count)
		remove_outlet(push, 0);
	file_close(push->listener);
	free(push->outlets.items);
	free(push->target);
	free(push);
}
