#include "remote/sender.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/random.h"
#include "base/thread.h"
#include "event/clock.h"
#include "remote/clock_probe.h"
#include "remote/token.h"

#define FIRST_GREETING_NS (10 * NS_PER_S)
#define GREETING_NS (2 * NS_PER_S)
#define PROBE_NS NS_PER_S
#define PING_NS NS_PER_S
#define RETRY_NS (500 * NS_PER_MS)
#define STALL_NS (3 * NS_PER_S)
#define PATIENCE_NS (10 * NS_PER_S)
#define STEP_NS (10 * NS_PER_MS)

enum {
	QUEUE_BYTES = 1 << 20
};

struct sender {
	struct endpoint receiver;
	char *address, *name, *spill_path, *stored_name;
	struct buffer token;
	uint8_t id[LINK_ID_BYTES];
	struct link link;
	int spill_fd;
	uint64_t queued_bytes, stored_bytes;
	uint64_t progress_ns, ping_ns, retry_ns;
	bool is_delivered, is_refused, is_spilling;
	/* The receiver's clock, as first measured, and what has been seen of it since. */
	char *clock, *present_clock;
	struct clock_probe probe;
	struct clock_bounds bounds;
	uint64_t measured_ns;
	pthread_t thread;
	bool has_thread, should_stop;
};

static int refusal(struct sender *sender, struct message *message, struct error *error)
{
	SCOPED char *reason = cursor_string(&message->payload);

	sender->is_refused = !message->header.first_ns;
	error_set(error, EACCES, "%s refused the recording: %s", sender->address, reason);
	return -EACCES;
}

static int await(struct sender *sender, enum message_kind kind, uint64_t deadline_ns,
		 struct message *message, struct error *error)
{
	struct link *link = &sender->link;

	for (;;) {
		while (link_next(link, message)) {
			if (message->header.kind == MESSAGE_REFUSAL)
				return refusal(sender, message, error);
			if (message->header.kind == kind)
				return 0;
		}
		if (link->failure || clock_now_ns() > deadline_ns)
			return error_set(error, EPROTO,
					 "cannot send to %s: %s (is `weft recv` running there?)",
					 sender->address,
					 link->failure ? link_cause(link) : "it does not answer");
		link_exchange(link, STEP_NS);
	}
}

static int greet(struct sender *sender, uint64_t timeout_ns, struct error *error)
{
	const uint64_t deadline_ns = clock_now_ns() + timeout_ns;
	const int fd = socket_connect(&sender->receiver, timeout_ns, error);
	SCOPED struct buffer payload = { 0 };
	struct message message;

	if (fd < 0)
		return fd;
	link_open(&sender->link, fd);
	sender->link.frame_limit = LINK_GREETING_LIMIT;
	link_put_start(&sender->link);
	buffer_put(&payload, sender->id, sizeof(sender->id));
	buffer_put_string(&payload, sender->name);
	link_put(&sender->link, MESSAGE_HELLO, 0, 0, &payload);
	payload.size = 0;

	int result = await(sender, MESSAGE_CHALLENGE, deadline_ns, &message, error);

	if (result == 0) {
		if (sender->token.size)
			token_prove(&sender->token, message.payload, &payload);
		link_put(&sender->link, MESSAGE_PROOF, 0, 0, &payload);
		result = await(sender, MESSAGE_WELCOME, deadline_ns, &message, error);
	}
	if (result < 0) {
		link_close(&sender->link);
		return result;
	}
	free(sender->present_clock);
	free(sender->stored_name);
	sender->present_clock = cursor_string(&message.payload);
	sender->stored_name = cursor_string(&message.payload);
	sender->queued_bytes = sender->stored_bytes = message.header.first_ns;
	sender->is_delivered = message.header.last_ns;
	return 0;
}

static void spill(struct sender *sender, const char *cause)
{
	if (!sender->is_spilling)
		notice("%s; nothing is lost: the recording goes on in %s", cause,
		       sender->spill_path);
	sender->is_spilling = true;
}

static void lose_link(struct sender *sender, const char *verb, const char *cause)
{
	struct error error;

	error_set(&error, EPIPE, "the link to %s has %s (%s)", sender->address, verb, cause);
	spill(sender, error.text);
}

/* Only whole chunks, so that messages can go between them. Returns whether it has caught up. */
static bool queue_chunks(struct sender *sender)
{
	struct buffer *out = &sender->link.out;
	struct chunk_header header;

	while (link_unsent_bytes(&sender->link) < QUEUE_BYTES) {
		if (file_read_at(sender->spill_fd, &header, sizeof(header), sender->queued_bytes) <
			    0 ||
		    !chunk_header_is_valid(&header))
			return true;

		const size_t size = sizeof(header) + header.stored_bytes;

		if (file_read_at(sender->spill_fd, buffer_reserve(out, size), size,
				 sender->queued_bytes) < 0)
			return true;
		out->size += size;
		sender->queued_bytes += size;
	}
	return false;
}

static void take_message(struct sender *sender, struct message *message)
{
	struct error error;

	if (message->header.kind == MESSAGE_PONG) {
		clock_probe_take(&sender->probe, &sender->link, message);
	} else if (message->header.kind == MESSAGE_REFUSAL) {
		refusal(sender, message, &error);
		sender->is_spilling = false;
		spill(sender, error.text);
	} else if (message->header.kind == MESSAGE_STORED) {
		if (sender->is_spilling)
			notice("the link to %s is back", sender->address);
		sender->is_spilling = false;
		sender->stored_bytes = message->header.first_ns;
		sender->is_delivered = message->header.last_ns;
		sender->progress_ns = sender->link.heard_ns;
	}
}

static void reconnect(struct sender *sender)
{
	struct error error;

	if (sender->is_refused || clock_now_ns() < sender->retry_ns) {
		usleep(STEP_NS / NS_PER_US);
		return;
	}
	if (greet(sender, GREETING_NS, &error) < 0 && sender->is_refused)
		notice("%s", error.text);
	sender->retry_ns = clock_now_ns() + RETRY_NS;
}

static void step(struct sender *sender)
{
	struct link *link = &sender->link;
	struct message message;

	if (link->fd < 0) {
		reconnect(sender);
		return;
	}

	const bool has_caught_up = sender->spill_fd < 0 || queue_chunks(sender);

	if (clock_now_ns() >= sender->ping_ns) {
		link_put(link, MESSAGE_PING, 0, 0, NULL);
		sender->ping_ns = clock_now_ns() + PING_NS;
	}
	link_flush(link);
	link_exchange(link, has_caught_up || link_unsent_bytes(link) ? STEP_NS : 0);
	while (link_next(link, &message))
		take_message(sender, &message);

	const uint64_t silent_ns = clock_now_ns() - link->heard_ns;

	if (link->failure && !sender->is_delivered)
		lose_link(sender, "dropped", link_cause(link));
	else if (silent_ns > STALL_NS)
		lose_link(sender, "stalled", "no answer for 3 s");
	if (link->failure || silent_ns > PATIENCE_NS)
		link_close(link);
}

static void measure_clock(struct sender *sender)
{
	const uint64_t deadline_ns = clock_now_ns() + PROBE_NS;
	const struct clock_bounds *found = &sender->probe.bounds;

	if (sender->link.fd < 0 || sender->is_spilling ||
	    strcmp(sender->clock, sender->present_clock) != 0)
		return;
	clock_probe_begin(&sender->probe, &sender->link);
	while (sender->probe.sent_ns && sender->link.fd >= 0 && clock_now_ns() < deadline_ns)
		step(sender);
	sender->probe.sent_ns = 0;
	/* A single answer may have waited behind the data, and then says little. */
	if (sender->probe.answers < 2)
		return;
	sender->bounds = (struct clock_bounds){ MIN(sender->bounds.low_ns, found->low_ns),
						MAX(sender->bounds.high_ns, found->high_ns) };
	sender->measured_ns = clock_now_ns();
}

/* Beside the recording's name, if that can be written. */
static char *choose_spill_path(const struct sender *sender, const char *path)
{
	SCOPED char *copy = string_copy(path), *beside = realpath(dirname(copy), NULL);
	uint32_t tag;

	random_fill(&tag, sizeof(tag));

	return string_format("%s/%.200s.spill-%08" PRIx32,
			     beside && eaccess(beside, W_OK) == 0 ? beside
								  : file_temporary_directory(),
			     sender->name, tag);
}

int sender_open(const struct sender_options *options, struct sender **out, struct error *error)
{
	struct sender *sender = *out = memory_zeroed(1, sizeof(*sender));
	SCOPED char *copy = string_copy(options->name);

	*sender = (struct sender){ options->receiver,
				   endpoint_text(&options->receiver),
				   string_copy(basename(copy)),
				   .link.fd = -1,
				   .spill_fd = -1,
				   .bounds = { INT64_MAX, INT64_MIN } };
	random_fill(sender->id, sizeof(sender->id));
	sender->spill_path = choose_spill_path(sender, options->name);

	int result =
		options->token_path ? token_read(&sender->token, options->token_path, error) : 0;

	if (result < 0 || (result = greet(sender, FIRST_GREETING_NS, error)) < 0)
		return result;
	sender->clock = string_copy(sender->present_clock);
	measure_clock(sender);
	return 0;
}

const char *sender_spill_path(const struct sender *sender)
{
	return sender->spill_path;
}

static void write_clock(const struct sender *sender, struct pipeline *pipeline)
{
	if (!sender->measured_ns)
		return;
	pipeline_property(pipeline, "link.clock", "%s", sender->clock);
	pipeline_property(pipeline, "link.offset_ns", "%" PRId64,
			  clock_bounds_middle_ns(sender->bounds));
	pipeline_property(pipeline, "link.uncertainty_ns", "%" PRIu64,
			  clock_bounds_error_ns(sender->bounds));
	pipeline_property(pipeline, "link.measured_ns", "%" PRIu64, sender->measured_ns);
}

static void *run(void *context)
{
	struct sender *sender = context;

	while (!__atomic_load_n(&sender->should_stop, __ATOMIC_RELAXED))
		step(sender);
	return NULL;
}

void sender_begin(void *context, struct pipeline *pipeline)
{
	struct sender *sender = context;
	write_clock(sender, pipeline);
	sender->spill_fd = open(sender->spill_path, O_RDONLY | O_CLOEXEC);
	if (sender->spill_fd < 0) {
		notice("cannot send %s: %s", sender->spill_path, strerror(errno));
		return;
	}
	sender->link.heard_ns = clock_now_ns();
	sender->has_thread = thread_start(&sender->thread, run, sender) == 0;
}

static void stop_thread(struct sender *sender)
{
	__atomic_store_n(&sender->should_stop, true, __ATOMIC_RELAXED);
	if (sender->has_thread)
		pthread_join(sender->thread, NULL);
	sender->has_thread = false;
}

void sender_end(void *context, struct pipeline *pipeline)
{
	struct sender *sender = context;

	stop_thread(sender);
	measure_clock(sender);
	write_clock(sender, pipeline);
}

void sender_finish(struct sender *sender)
{
	stop_thread(sender);
	if (sender->spill_fd < 0)
		return;
	for (sender->progress_ns = clock_now_ns();
	     !sender->is_delivered && !sender->is_refused &&
	     clock_now_ns() < sender->progress_ns + PATIENCE_NS;)
		step(sender);
	if (!sender->is_delivered) {
		notice("%s has only the first %" PRIu64 " bytes; the whole recording is in %s",
		       sender->address, sender->stored_bytes, sender->spill_path);
		return;
	}
	unlink(sender->spill_path);
	if (strcmp(sender->name, sender->stored_name) != 0)
		notice("%s already had %s, and stored this recording as %s", sender->address,
		       sender->name, sender->stored_name);
}

void sender_destroy(struct sender *sender)
{
	if (!sender)
		return;
	stop_thread(sender);
	link_close(&sender->link);
	file_close(sender->spill_fd);
	buffer_free(&sender->token);
	free(sender->address);
	free(sender->name);
	free(sender->spill_path);
	free(sender->stored_name);
	free(sender->clock);
	free(sender->present_clock);
	free(sender);
}
