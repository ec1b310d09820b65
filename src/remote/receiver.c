#include "remote/receiver.h"

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "event/clock.h"
#include "remote/intake.h"
#include "remote/token.h"

enum {
	CONNECTION_LIMIT = 256,
	GREETING_LIMIT_S = 10,
	UFTRACE_FIRST_BYTE = 0xfa
};

struct receiver {
	struct depot depot;
	int listener;
	ARRAY(struct intake *) intakes; /* oldest first */
};

int receiver_create(const struct receiver_options *options, struct receiver **out,
		    struct error *error)
{
	struct receiver *receiver = *out = memory_zeroed(1, sizeof(*receiver));
	struct depot *depot = &receiver->depot;

	receiver->listener = depot->inbox.fd = -1;
	depot->clock = clock_identity();

	const int result =
		options->token_path ? token_read(&depot->token, options->token_path, error) : 0;

	return result < 0 ? result
			  : inbox_open(&depot->inbox, options->directory, options->command, error);
}

int receiver_listen(struct receiver *receiver, struct endpoint endpoint, struct error *error)
{
	if ((receiver->listener = socket_listen(&endpoint, error)) < 0)
		return receiver->listener;

	SCOPED char *address = endpoint_text(&endpoint);

	notice("listening on %s", address);
	return 0;
}

static void drop(struct receiver *receiver, size_t index, const char *cause)
{
	struct intake *intake = receiver->intakes.items[index];

	link_flush(&intake->link);
	if (intake->protocol)
		intake->protocol->end(intake, cause);
	else
		notice("dropped %s: %s", intake->peer, cause);
	link_close(&intake->link);
	free(intake->state);
	free(intake->peer);
	free(intake);
	ARRAY_REMOVE(receiver->intakes, index, 1);
}

/* Connections that never greet cannot keep a sender out. */
static void make_room(struct receiver *receiver)
{
	SCOPED struct buffer reason = { 0 };
	size_t index = 0;

	while (receiver->intakes.items[index]->is_admitted)
		index++;

	struct intake *intake = receiver->intakes.items[index];
	SCOPED char *cause = string_format("there are already %d connections", CONNECTION_LIMIT);

	buffer_put_string(&reason, cause);
	link_put_start(&intake->link);
	link_put(&intake->link, MESSAGE_REFUSAL, true, 0, &reason);
	drop(receiver, index, cause);
}

void receiver_add(struct receiver *receiver, int fd, const struct endpoint *peer)
{
	struct intake *intake = memory_zeroed(1, sizeof(*intake));

	*intake = (struct intake){ &receiver->depot, .peer = endpoint_text(peer),
				   .accepted_ns = clock_now_ns() };
	link_open(&intake->link, fd);
	intake->link.frame_limit = LINK_GREETING_LIMIT;
	ARRAY_PUSH(receiver->intakes, intake);
	if (receiver->intakes.count > CONNECTION_LIMIT)
		make_room(receiver);
}

static int serve(struct intake *intake, struct error *error)
{
	struct link *link = &intake->link;
	int result = 0;

	if (link_fill(link)) {
		if (!intake->protocol) {
			intake->protocol = link->in.data[0] == UFTRACE_FIRST_BYTE
						   ? &uftrace_protocol
						   : &weft_protocol;
			intake->state = memory_zeroed(1, intake->protocol->state_bytes);
		}
		result = intake->protocol->take(intake, error);
	}
	link_flush(link);
	return result == 0 && link->failure ? error_set(error, EPIPE, "%s", link_cause(link))
					    : result;
}

static int check_time(const struct intake *intake, uint64_t now_ns, struct error *error)
{
	const uint64_t limit_s =
		intake->is_admitted ? intake->protocol->silence_limit_s : GREETING_LIMIT_S;

	if (now_ns <= (intake->is_admitted ? intake->link.heard_ns : intake->accepted_ns) +
			      limit_s * NS_PER_S)
		return 0;
	return error_set(error, ETIMEDOUT, "it was silent for %" PRIu64 " s", limit_s);
}

size_t receiver_step(struct receiver *receiver, int timeout_ms)
{
	const size_t count = receiver->intakes.count;
	struct pollfd waits[CONNECTION_LIMIT + 1];
	struct error error;

	for (size_t i = 0; i < count; i++) {
		const struct link *link = &receiver->intakes.items[i]->link;

		waits[i] = (struct pollfd){ link->fd,
					    link_unsent_bytes(link) ? POLLIN | POLLOUT : POLLIN };
	}
	waits[count] = (struct pollfd){ receiver->listener, POLLIN };
	if (poll(waits, count + 1, timeout_ms) < 0)
		return count;

	const uint64_t now_ns = clock_now_ns();

	for (size_t i = count; i-- > 0;) {
		struct intake *intake = receiver->intakes.items[i];

		if (!intake->is_over && ((waits[i].revents && serve(intake, &error) < 0) ||
					 check_time(intake, now_ns, &error) < 0))
			drop(receiver, i, error.text);
		else if (intake->is_over)
			drop(receiver, i, "it has finished");
	}

	struct endpoint peer;
	const int fd = waits[count].revents ? socket_accept(receiver->listener, &peer) : -EAGAIN;

	if (fd >= 0)
		receiver_add(receiver, fd, &peer);
	else if (fd == -EMFILE || fd == -ENFILE)
		usleep(NS_PER_MS / NS_PER_US);
	inbox_tend_commands(&receiver->depot.inbox);
	return receiver->intakes.count;
}

void receiver_destroy(struct receiver *receiver)
{
	if (!receiver)
		return;
	file_close(receiver->listener);
	while (receiver->intakes.count)
		drop(receiver, receiver->intakes.count - 1, "the receiver is stopping");
	inbox_close(&receiver->depot.inbox);
	depot_forget_deliveries(&receiver->depot);
	buffer_free(&receiver->depot.token);
	free(receiver->depot.clock);
	free(receiver->intakes.items);
	free(receiver);
}
