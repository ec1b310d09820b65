/* Takes a recording from `weft record --host`. Only whole, checked chunks reach the file. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"
#include "remote/clock_probe.h"
#include "remote/intake.h"
#include "remote/token.h"

enum {
	SILENCE_LIMIT_S = 60,
	REMEMBERED_DELIVERIES = 4096,
	UNREAD_ANSWER_LIMIT = 1 << 20
};

/* It outlives a connection, so that the sender can resume it. Its id is known only to that sender.
 */
struct delivery {
	uint8_t id[LINK_ID_BYTES];
	char *name;
	ino_t inode;
	uint64_t bytes;
	bool is_whole;
	struct intake *owner; /* or NULL */
};

struct state {
	uint8_t id[LINK_ID_BYTES], challenge[2 * LINK_ID_BYTES];
	char *wanted_name;
	struct delivery *delivery;
	int fd;
};

static void forget(struct depot *depot, size_t index)
{
	free(depot->deliveries.items[index]->name);
	free(depot->deliveries.items[index]);
	ARRAY_REMOVE(depot->deliveries, index, 1);
}

void depot_forget_deliveries(struct depot *depot)
{
	while (depot->deliveries.count)
		forget(depot, depot->deliveries.count - 1);
	free(depot->deliveries.items);
}

static void release(struct state *state)
{
	if (!state->delivery)
		return;
	file_close(state->fd);
	state->delivery->owner = NULL;
	state->delivery = NULL;
}

static bool reopen(struct intake *intake, const struct delivery *delivery)
{
	struct state *state = intake->state;
	struct stat file;

	state->fd = delivery->is_whole ? -1
				       : openat(intake->depot->inbox.fd, delivery->name,
						O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (delivery->is_whole || (fstat(state->fd, &file) == 0 && file.st_ino == delivery->inode &&
				   (uint64_t)file.st_size == delivery->bytes))
		return true;
	file_close(state->fd);
	return false;
}

/* The sender may know before we do that its last connection is dead. */
static struct delivery *resume(struct intake *intake)
{
	const struct state *state = intake->state;
	struct depot *depot = intake->depot;

	for (size_t i = 0; i < depot->deliveries.count; i++) {
		struct delivery *delivery = depot->deliveries.items[i];

		if (memcmp(delivery->id, state->id, sizeof(state->id)) != 0)
			continue;
		if (delivery->owner) {
			delivery->owner->is_over = true;
			release(delivery->owner->state);
		}
		if (reopen(intake, delivery))
			return delivery;
		forget(depot, i);
		break;
	}
	return NULL;
}

static int begin_delivery(struct intake *intake, struct error *error)
{
	const struct file_header header = file_header_make();
	struct depot *depot = intake->depot;
	struct state *state = intake->state;
	struct delivery made = { .bytes = sizeof(header) };
	struct stat file = { 0 };

	state->fd = inbox_create(&depot->inbox, state->wanted_name, false, &made.name, error);
	if (state->fd < 0) {
		free(made.name);
		return state->fd;
	}
	fstat(state->fd, &file);
	made.inode = file.st_ino;
	memcpy(made.id, state->id, sizeof(made.id));
	for (size_t i = 0; depot->deliveries.count >= REMEMBERED_DELIVERIES; i++)
		if (!depot->deliveries.items[i]->owner)
			forget(depot, i);
	ARRAY_PUSH(depot->deliveries, state->delivery = memory_copy(&made, sizeof(made)));

	const int result = file_write_all(state->fd, &header, sizeof(header));

	return result < 0 ? error_system(error, -result, "cannot write %s", made.name) : 0;
}

static int admit(struct intake *intake, struct cursor proof, struct error *error)
{
	const struct depot *depot = intake->depot;
	struct state *state = intake->state;
	SCOPED struct buffer welcome = { 0 };

	if (depot->token.size &&
	    !token_is_proved(&depot->token, cursor_over(state->challenge, sizeof(state->challenge)),
			     proof))
		return error_set(error, EACCES,
				 cursor_left(&proof) ? "the token is wrong"
						     : "a token is needed (give --token-file)");

	const bool resumes = (state->delivery = resume(intake));
	const int result = resumes ? 0 : begin_delivery(intake, error);

	if (result < 0)
		return result;
	state->delivery->owner = intake;
	intake->is_admitted = true;
	intake->link.frame_limit = LINK_FRAME_LIMIT;
	notice("%s %s from %s", resumes ? "resuming" : "receiving", state->delivery->name,
	       intake->peer);
	buffer_put_string(&welcome, depot->clock);
	buffer_put_string(&welcome, state->delivery->name);
	link_put(&intake->link, MESSAGE_WELCOME, state->delivery->bytes, state->delivery->is_whole,
		 &welcome);
	return 0;
}

static int take_greeting(struct intake *intake, struct message *message, struct error *error)
{
	struct state *state = intake->state;

	if (message->header.kind == MESSAGE_START)
		return 0;
	if (message->header.kind == MESSAGE_PROOF && state->wanted_name)
		return admit(intake, message->payload, error);

	const struct cursor id = cursor_take(&message->payload, sizeof(state->id));

	if (message->header.kind != MESSAGE_HELLO || state->wanted_name || id.failed)
		return error_set(error, EPROTO, "it did not greet as `weft record --host` does");
	memcpy(state->id, id.at, sizeof(state->id));
	state->wanted_name = cursor_string(&message->payload);
	random_fill(state->challenge, sizeof(state->challenge));
	link_put_start(&intake->link);
	link_put(&intake->link, MESSAGE_CHALLENGE, 0, 0,
		 &(struct buffer){ state->challenge, sizeof(state->challenge) });
	return 0;
}

static int store(struct intake *intake, const struct message *message, struct error *error)
{
	const struct state *state = intake->state;
	struct delivery *delivery = state->delivery;
	const size_t size = cursor_left(&message->whole);

	if (delivery->is_whole || message->header.kind == MESSAGE_START)
		return error_set(error, EPROTO, "it sent more than one recording");

	const int result = file_write_at(state->fd, message->whole.at, size, delivery->bytes);

	if (result < 0)
		return error_system(error, -result, "cannot write %s", delivery->name);
	delivery->bytes += size;
	delivery->is_whole = message->header.kind == CHUNK_END;
	if (delivery->is_whole) {
		notice("stored %s (%" PRIu64 " bytes)", delivery->name, delivery->bytes);
		inbox_deliver(&intake->depot->inbox, delivery->name);
	}
	return 0;
}

static int take(struct intake *intake, struct error *error)
{
	const struct state *state = intake->state;
	struct link *link = &intake->link;
	struct message message;
	bool has_news = false;
	int result = 0;

	while (result == 0 && link_next(link, &message)) {
		if (!intake->is_admitted) {
			result = take_greeting(intake, &message, error);
		} else if (message.header.kind == MESSAGE_PING) {
			clock_probe_answer(link, &message);
		} else if (message.header.kind < MESSAGE_HELLO) {
			result = store(intake, &message, error);
			has_news = true;
		}
	}

	const struct cursor rest = link_unread(link);

	/* Also for a part of a chunk, so that a slow link does not look like a stalled one. */
	if (intake->is_admitted && (has_news || cursor_left(&rest)))
		link_put(link, MESSAGE_STORED, state->delivery->bytes, state->delivery->is_whole,
			 NULL);
	if (result == 0 && link_unsent_bytes(link) > UNREAD_ANSWER_LIMIT)
		return error_set(error, EPROTO, "it does not read its answers");
	if (result < 0) {
		SCOPED struct buffer reason = { 0 };

		buffer_put_string(&reason, error->text);
		link_put(link, MESSAGE_REFUSAL, 0, 0, &reason);
	}
	return result;
}

/* A sender that could not start its program has sent nothing, and leaves nothing. */
static void end(struct intake *intake, const char *cause)
{
	struct state *state = intake->state;
	const struct delivery *delivery = state->delivery;

	if (delivery && delivery->bytes == sizeof(struct file_header)) {
		unlinkat(intake->depot->inbox.fd, delivery->name, 0);
		notice("dropped %s: %s; it had sent nothing of %s", intake->peer, cause,
		       delivery->name);
	} else if (delivery && !delivery->is_whole) {
		notice("dropped %s: %s; %s is cut short at %" PRIu64 " bytes", intake->peer, cause,
		       delivery->name, delivery->bytes);
	} else if (!intake->is_admitted) {
		notice("dropped %s: %s", intake->peer, cause);
	}
	release(state);
	free(state->wanted_name);
}

const struct protocol weft_protocol = { sizeof(struct state), SILENCE_LIMIT_S, take, end };
