/*
 * Each puller gets a stream of its own, which is a recording with marks of time between its chunks.
 * So one that comes late is told just the names that it needs.
 */
#include "remote/push.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "event/clock.h"
#include "pipeline/event_copier.h"
#include "remote/clock_probe.h"
#include "remote/target.h"
#include "session/properties.h"

#define MARK_NS (20 * NS_PER_MS)
#define NEXT_PING_NS (20 * NS_PER_MS)
#define PATIENCE_NS (5 * NS_PER_S)

enum {
	PULLER_LIMIT = 16,
	BACKLOG_BYTES = 64 << 20
};

struct output {
	struct link link; /* closed for a file, which its pipeline writes */
	struct event_copier copier;
	uint64_t dropped, dropped_from_ns, dropped_to_ns;
};

struct push {
	char *target;
	int listener;
	bool is_two_way;
	ARRAY(struct output *) outputs;
	uint64_t marked_ns, unheard, dropped;
};

static bool queue_chunk(void *context, const struct chunk_header *header,
			const struct buffer *chunk)
{
	struct output *output = context;

	if (header->kind != CHUNK_INDEX)
		buffer_put(&output->link.out, chunk->data, chunk->size);
	return true;
}

static int begin_stream(struct output *output, const char *path, struct error *error)
{
	pipeline_discard(output->copier.pipeline);
	event_copier_free(&output->copier);
	output->copier = (struct event_copier){ 0 };

	const int result =
		pipeline_create_file(path ? path : "/dev/null", &output->copier.pipeline, error);

	if (result < 0)
		return result;
	if (!path) {
		link_put_start(&output->link);
		store_writer_hold(pipeline_file(output->copier.pipeline), queue_chunk, output);
	}
	properties_write_machine(output->copier.pipeline, (char *const[]){ NULL });
	pipeline_flush(output->copier.pipeline);
	return 0;
}

static int add_output(struct push *push, int fd, const char *path, struct error *error)
{
	struct output *output = memory_zeroed(1, sizeof(*output));

	ARRAY_PUSH(push->outputs, output);
	link_open(&output->link, fd);
	output->link.frame_limit = LINK_GREETING_LIMIT;
	return begin_stream(output, path, error);
}

static void remove_output(struct push *push, size_t index)
{
	struct output *output = push->outputs.items[index];

	pipeline_discard(output->copier.pipeline);
	event_copier_free(&output->copier);
	link_close(&output->link);
	free(output);
	push->outputs.items[index] = push->outputs.items[--push->outputs.count];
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
		return add_output(push, -1, target, error);
	}
	push->is_two_way = !S_ISFIFO(file.st_mode);

	const int fd = target_open_stream(target, true, error);

	return fd < 0 ? fd : add_output(push, fd, NULL, error);
}

static void tell_dropped(struct output *output)
{
	const struct event loss = event_loss(
		0, output->dropped_from_ns, output->dropped_to_ns - output->dropped_from_ns,
		output->dropped, "pushed events", "the link was too slow");

	if (output->dropped)
		pipeline_event(output->copier.pipeline, &loss);
	output->dropped = 0;
}

void push_event(struct push *push, const struct catalog *catalog, const struct event *event)
{
	push->unheard += !push->outputs.count && event->schema->class != EVENT_LOSS;
	ARRAY_EACH(item, push->outputs) {
		struct output *output = *item;
		struct event moved = *event;

		if (link_unsent_bytes(&output->link) > BACKLOG_BYTES) {
			output->dropped_to_ns = event->time_ns + event->duration_ns;
			if (!output->dropped++)
				output->dropped_from_ns = event->time_ns;
			push->dropped++;
			continue;
		}
		tell_dropped(output);
		output->copier.from = catalog;
		moved.schema = event_copier_schema(&output->copier, (uintptr_t)event->schema,
						   event->schema, NULL);
		event_copier_event(&output->copier, &moved);
		pipeline_event(output->copier.pipeline, &moved);
	}
}

/* What no one has begun to read is stale by now. */
static void restart(struct push *push, struct output *output)
{
	struct error ignored;

	pipeline_flush(output->copier.pipeline);
	if (!output->link.has_sent) {
		push->unheard += pipeline_event_count(output->copier.pipeline);
		output->link.out.size = 0;
	}
	output->link.failure = begin_stream(output, NULL, &ignored);
}

/* Returns whether the puller is measuring our clock. */
static bool take_requests(struct push *push, struct output *output)
{
	struct link *link = &output->link;
	struct message message;
	bool is_measured = false;

	while (link_next(link, &message) && link_unsent_bytes(link) <= 2 * BACKLOG_BYTES) {
		/* A device does not say when a new puller has come, so the puller does. */
		if (message.header.kind == MESSAGE_START && push->listener < 0) {
			restart(push, output);
		} else if (message.header.kind == MESSAGE_PING) {
			clock_probe_answer(link, &message);
			is_measured = true;
		}
	}
	return is_measured;
}

static void serve(struct push *push, struct output *output)
{
	struct link *link = &output->link;

	if (push->is_two_way)
		link_fill(link);
	/* An answer that waited for the next round would make a poor measure. */
	for (size_t i = 0; take_requests(push, output) && i < CLOCK_PROBE_PINGS; i++)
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
		if (push->outputs.count == PULLER_LIMIT) {
			notice("dropped %s: %s already has %d pullers", peer.host, push->target,
			       PULLER_LIMIT);
			close(fd);
		} else if (add_output(push, fd, NULL, &error) < 0) {
			notice("%s", error.text);
			remove_output(push, push->outputs.count - 1);
		}
	}
}

void push_mark(struct push *push, uint64_t time_ns)
{
	const bool is_due = clock_now_ns() >= push->marked_ns + MARK_NS;

	push->marked_ns = is_due ? clock_now_ns() : push->marked_ns;
	accept_pullers(push);
	for (size_t i = push->outputs.count; i-- > 0;) {
		struct output *output = push->outputs.items[i];

		if (is_due && link_unsent_bytes(&output->link) <= BACKLOG_BYTES) {
			tell_dropped(output);
			pipeline_flush(output->copier.pipeline);
			pipeline_chunk(
				output->copier.pipeline,
				(struct chunk_header){ .kind = MESSAGE_MARK, .first_ns = time_ns },
				NULL, NULL);
		}
		if (output->link.fd >= 0)
			serve(push, output);
		if (output->link.failure && output->link.failure != -EPIPE &&
		    output->link.failure != -ECONNRESET)
			notice("dropped a puller of %s: %s", push->target,
			       link_cause(&output->link));
		if (output->link.failure)
			remove_output(push, i);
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

	ARRAY_EACH(item, push->outputs) {
		struct output *output = *item;

		tell_dropped(output);

		const int finished = pipeline_finish(output->copier.pipeline, error);

		result = MIN(result, finished);
		output->copier.pipeline = NULL;
		drain(push, &output->link);
	}
	if (push->unheard)
		notice("%" PRIu64 " events were not pushed, since no one was pulling from %s",
		       push->unheard, push->target);
	if (push->dropped)
		notice("lost %" PRIu64 " pushed event%s (the link to %s was too slow)",
		       push->dropped, push->dropped == 1 ? "" : "s", push->target);
	return result;
}

void push_close(struct push *push)
{
	if (!push)
		return;
	while (push->outputs.count)
		remove_output(push, 0);
	file_close(push->listener);
	free(push->outputs.items);
	free(push->target);
	free(push);
}
