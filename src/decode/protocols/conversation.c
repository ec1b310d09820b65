/*
 * Each direction is read as a protocol's messages, for as long as their starts are seen. Once a
 * direction is lost, turns take the place of the framing: a request is all that comes before the
 * next reply, and a reply all that comes before the next request. Each new turn is a chance to
 * recognise the protocol again, which is also how a connection is joined in the middle.
 */
#include "decode/protocols/conversation.h"

#include "base/duration.h"

enum {
	START_LIMIT_BYTES = 16 << 10,
	OPEN_LIMIT = 1 << 16
};

/* A request by turns starts anew after such a pause, since its first part may need no reply. */
#define PAUSE_NS (100 * NS_PER_MS)
#define QUIET_NS (800 * NS_PER_MS)
/* What first follows a TLS handshake may be only tickets for later ones. */
#define QUIET_AFTER_HANDSHAKE_NS (60 * NS_PER_S)
/* If a handshake waited this long, the request that follows at once has waited for it. */
#define SLOW_ACCEPT_NS (10 * NS_PER_MS)

static const struct protocol *const protocols[] = { &protocol_http, &protocol_redis, &protocol_tls,
						    &protocol_postgres, &protocol_mysql };

static struct exchange *oldest(const struct conversation *conversation)
{
	return conversation_is_waiting(conversation)
		       ? &conversation->open.items[conversation->first_open]
		       : NULL;
}

static struct exchange *newest(const struct conversation *conversation)
{
	return conversation_is_waiting(conversation)
		       ? &conversation->open.items[conversation->open.count - 1]
		       : NULL;
}

static bool goes_by_turns(const struct conversation *conversation)
{
	return !conversation->protocol || conversation->protocol->hides_framing;
}

static void drop_oldest(struct conversation *conversation)
{
	if (2 * ++conversation->first_open < conversation->open.count)
		return;
	ARRAY_REMOVE(conversation->open, 0, conversation->first_open);
	conversation->first_open = 0;
}

static void end_oldest(struct conversation *conversation)
{
	conversation->answered += oldest(conversation)->ending == EXCHANGE_ANSWERED;
	conversation->take(conversation->context, oldest(conversation));
	drop_oldest(conversation);
}

static void restart(struct message_stream *stream, struct message_place *place)
{
	stream->start.size = stream->left = 0;
	stream->is_lost = false;
	*place = (struct message_place){ 0 };
}

/* Of several, it is not known which part of what was sent belongs to each. */
static void end_lost_replies(struct conversation *conversation, bool is_unsure)
{
	struct exchange *exchange = oldest(conversation);

	is_unsure |= exchange && exchange != newest(conversation) && exchange[1].reply_ns;
	while ((exchange = oldest(conversation)) && exchange->reply_ns) {
		exchange->last = conversation->last_reply;
		exchange->is_unsure |= is_unsure;
		end_oldest(conversation);
	}
	if (!exchange)
		restart(&conversation->replies, &conversation->framing.reply);
}

static void set_name(struct exchange *exchange, const char *name)
{
	if (exchange && name)
		memcpy(exchange->name, name, strlen(name) + 1);
}

static void begin_request(struct conversation *conversation, struct moment moment,
			  const char *detail)
{
	if (conversation->replies.is_lost)
		end_lost_replies(conversation, false);
	if (conversation->open.count - conversation->first_open == OPEN_LIMIT) {
		oldest(conversation)->is_unsure = true;
		end_oldest(conversation);
	}

	struct exchange *last = newest(conversation);

	if (conversation_is_waiting(conversation) && !last->reply_ns &&
	    goes_by_turns(conversation)) {
		if (moment.arrived_ns > last->whole_ns + PAUSE_NS)
			last->first = moment;
		return;
	}
	if (conversation->queued_since_ns && moment.arrived_ns < conversation->latest_ns + PAUSE_NS)
		moment.arrived_ns = MIN(moment.arrived_ns, conversation->queued_since_ns);
	conversation->queued_since_ns = 0;
	conversation->begun++;
	ARRAY_PUSH(conversation->open,
		   (struct exchange){ moment, moment, moment.time_ns, .detail = detail,
				      .is_unsure = goes_by_turns(conversation) });
	set_name(newest(conversation), conversation->plain_name);
}

static void count_request_bytes(struct conversation *conversation, const struct moment *moment,
				uint64_t size)
{
	struct exchange *exchange = newest(conversation);

	if (!exchange)
		return;
	exchange->request_bytes += size;
	if (!exchange->reply_ns) {
		exchange->whole_ns = moment->time_ns;
		exchange->last = *moment;
	}
}

static void count_reply_bytes(struct conversation *conversation, const struct moment *moment,
			      uint64_t size)
{
	struct exchange *exchange = oldest(conversation);

	if (!exchange)
		return;
	exchange->reply_bytes += size;
	exchange->reply_ns = exchange->reply_ns ? exchange->reply_ns : moment->time_ns;
	exchange->last = *moment;
}

static void begin_plain_request(struct conversation *conversation, uint64_t size)
{
	struct message_stream *stream = &conversation->requests;

	conversation->protocol = NULL;
	conversation->is_recognised = false;
	stream->is_lost = true;
	begin_request(conversation, stream->moment, NULL);
	count_request_bytes(conversation, &stream->moment, size);
	stream->start.size = 0;
}

/* `size` is what is left of the transfer. */
static void lose_requests(struct conversation *conversation, const struct moment *moment,
			  uint64_t size)
{
	struct exchange *last = newest(conversation);

	if (!conversation->is_recognised || !last) {
		begin_plain_request(conversation, size);
		return;
	}
	last->is_unsure = conversation->requests.is_lost = true;
	count_request_bytes(conversation, moment, size);
}

static enum message_status recognise(struct conversation *conversation, struct cursor bytes)
{
	enum message_status best = MESSAGE_BAD;

	for (size_t i = 0; i < COUNT_OF(protocols); i++) {
		const enum message_status status = protocols[i]->recognise(bytes);

		if (status == MESSAGE_READ) {
			conversation->replies.is_lost |= conversation->protocol != protocols[i];
			conversation->protocol = protocols[i];
			conversation->is_recognised = true;
			return status;
		}
		best = MAX(best, status);
	}
	return best;
}

static struct message read_request(struct conversation *conversation, struct cursor bytes)
{
	const enum message_status status =
		conversation->is_recognised ? MESSAGE_READ : recognise(conversation, bytes);
	const struct message message =
		status == MESSAGE_READ
			? conversation->protocol->read_request(&conversation->framing, bytes)
			: (struct message){ status };

	if (message.status != MESSAGE_READ)
		return message;
	conversation->had_handshake |= !message.begins_request && !conversation->begun;
	if (message.begins_request)
		begin_request(conversation, conversation->requests.moment, message.detail);
	set_name(newest(conversation), message.name);
	return message;
}

static struct message read_reply(struct conversation *conversation, struct cursor bytes)
{
	struct exchange *exchange = oldest(conversation);
	const struct message message = conversation->protocol->read_reply(
		&conversation->framing, bytes, exchange ? exchange->detail : NULL);

	set_name(exchange, message.name);
	return message;
}

static void end_message(struct conversation *conversation, const struct message *message,
			bool is_reply)
{
	if (is_reply && message->ends_reply && conversation_is_waiting(conversation))
		end_oldest(conversation);
	conversation->is_ignored |= message->sequel == SEQUEL_NO_REQUESTS;
	if (message->sequel == SEQUEL_OTHER_PROTOCOL) {
		conversation->is_recognised = false;
		conversation->replies.is_lost = true;
		conversation->framing.handshake = 0;
	}
}

/* What is left of a transfer: the bytes that were seen, and then those that were not. */
struct remainder {
	struct cursor seen;
	uint64_t unseen;
};

static void pass_message(struct conversation *conversation, struct message_stream *stream,
			 const struct transfer *transfer, struct remainder *rest)
{
	const uint64_t seen = MIN(stream->left, cursor_left(&rest->seen)),
		       unseen = MIN(stream->left - seen, rest->unseen);

	rest->seen.at = seen ? rest->seen.at + seen : rest->seen.at;
	rest->unseen -= unseen;
	stream->left -= seen + unseen;
	if (transfer->is_reply)
		count_reply_bytes(conversation, &transfer->moment, seen + unseen);
	else if (stream->message.begins_request || !goes_by_turns(conversation))
		count_request_bytes(conversation, &transfer->moment, seen + unseen);
	if (!stream->left)
		end_message(conversation, &stream->message, transfer->is_reply);
}

/* Returns the size of what could not be read. */
static uint64_t read_messages(struct conversation *conversation, struct message_stream *stream,
			      const struct transfer *transfer)
{
	struct remainder rest = { transfer->bytes.head,
				  transfer->bytes.size - cursor_left(&transfer->bytes.head) };
	SCOPED struct buffer joined = stream->start;

	stream->start = (struct buffer){ 0 };
	if (joined.size) {
		buffer_put(&joined, rest.seen.at, cursor_left(&rest.seen));
		rest.seen = cursor_over(joined.data, joined.size);
	}
	for (bool is_joined = joined.size; !conversation->is_ignored; is_joined = false) {
		if (stream->left)
			pass_message(conversation, stream, transfer, &rest);
		if (!is_joined)
			stream->moment = transfer->moment;
		if (!cursor_left(&rest.seen) || stream->is_lost)
			break;
		stream->message = transfer->is_reply ? read_reply(conversation, rest.seen)
						     : read_request(conversation, rest.seen);
		if (stream->message.status == MESSAGE_INCOMPLETE && !rest.unseen &&
		    cursor_left(&rest.seen) <= START_LIMIT_BYTES) {
			buffer_put(&stream->start, rest.seen.at, cursor_left(&rest.seen));
			return 0;
		}
		if (stream->message.status != MESSAGE_READ)
			break;
		stream->left = stream->message.size;
	}
	return conversation->is_ignored ? 0 : cursor_left(&rest.seen) + rest.unseen;
}

static void take_request(struct conversation *conversation, const struct transfer *transfer)
{
	struct message_stream *stream = &conversation->requests;
	const struct exchange *last = newest(conversation);

	if (!stream->is_lost) {
		const uint64_t unread = read_messages(conversation, stream, transfer);

		if (unread)
			lose_requests(conversation, &transfer->moment, unread);
		return;
	}
	if (!last || goes_by_turns(conversation))
		begin_request(conversation, transfer->moment, NULL);
	count_request_bytes(conversation, &transfer->moment, transfer->bytes.size);
}

static void take_lost_reply(struct conversation *conversation, const struct transfer *transfer,
			    uint64_t size)
{
	const struct protocol *protocol = conversation->protocol;
	const struct exchange *first = oldest(conversation);

	conversation->replies.is_lost = true;
	for (struct exchange *one = newest(conversation); first && one > first && !one->reply_ns;
	     one--)
		one->reply_ns = transfer->moment.time_ns;
	count_reply_bytes(conversation, &transfer->moment, size);
	if (protocol && protocol->ends_reply &&
	    protocol->ends_reply(&conversation->framing, transfer->bytes,
				 first ? first->detail : NULL))
		end_lost_replies(conversation, false);
}

static void take_reply(struct conversation *conversation, const struct transfer *transfer)
{
	struct message_stream *requests = &conversation->requests;

	for (size_t i = 0; !conversation->transfers && i < COUNT_OF(protocols); i++) {
		if (protocols[i]->is_greeting && protocols[i]->is_greeting(transfer->bytes.head)) {
			conversation->protocol = protocols[i];
			conversation->is_recognised = true;
		}
	}
	if (!conversation->is_recognised && requests->start.size)
		begin_plain_request(conversation, requests->start.size);

	const struct protocol *protocol = conversation->protocol;

	if (protocol && protocol->is_aside && protocol->is_aside(transfer->bytes))
		return;
	conversation->last_reply = transfer->moment;
	if (requests->is_lost) {
		restart(requests, &conversation->framing.request);
		conversation->is_recognised = false;
	}

	const uint64_t unread =
		protocol && protocol->read_reply && !conversation->replies.is_lost
			? read_messages(conversation, &conversation->replies, transfer)
			: transfer->bytes.size;

	if (unread)
		take_lost_reply(conversation, transfer, unread);
}

void conversation_take(struct conversation *conversation, const struct transfer *transfer)
{
	const struct moment *moment = &transfer->moment;
	const uint64_t since_ns = transfer->is_reply ? transfer->opened_ns : moment->arrived_ns;

	if (conversation->is_ignored)
		return;
	if (!conversation->transfers && since_ns && moment->time_ns >= since_ns + SLOW_ACCEPT_NS)
		conversation->queued_since_ns = since_ns;
	if (transfer->is_reply)
		take_reply(conversation, transfer);
	else
		take_request(conversation, transfer);
	conversation->transfers++;
	conversation->latest_ns = moment->time_ns;
	if (conversation->is_ignored)
		conversation->open.count = conversation->first_open = 0;
}

void conversation_tend(struct conversation *conversation, uint64_t now_ns)
{
	const bool follows_handshake = conversation->had_handshake && !conversation->answered &&
				       goes_by_turns(conversation);

	if (conversation->replies.is_lost && conversation_is_waiting(conversation) &&
	    now_ns > conversation->last_reply.time_ns +
			     (follows_handshake ? QUIET_AFTER_HANDSHAKE_NS : QUIET_NS))
		end_lost_replies(conversation, true);
}

void conversation_end(struct conversation *conversation, enum exchange_ending ending,
		      uint64_t now_ns)
{
	/* Only its connection's end can end a message so long. */
	const bool ends_by_closing =
		ending == EXCHANGE_CLOSED && conversation->replies.left > UINT64_C(1) << 60;

	if (conversation->replies.is_lost)
		end_lost_replies(conversation, ending == EXCHANGE_UNFINISHED);
	else if (ends_by_closing && conversation_is_waiting(conversation))
		end_oldest(conversation);
	for (struct exchange *exchange; (exchange = oldest(conversation));) {
		/* What has had no reply in an unknown protocol may have needed none. */
		if (goes_by_turns(conversation) &&
		    (ending == EXCHANGE_CLOSED || !conversation->answered)) {
			drop_oldest(conversation);
			continue;
		}
		exchange->ending = ending;
		exchange->is_unsure |= ending == EXCHANGE_CLOSED;
		exchange->last.arrived_ns = exchange->last.time_ns =
			MAX(exchange->last.time_ns, now_ns);
		end_oldest(conversation);
	}
	conversation_free(conversation);
}

void conversation_free(struct conversation *conversation)
{
	buffer_free(&conversation->requests.start);
	buffer_free(&conversation->replies.start);
	map_free(&conversation->framing.statements, NULL);
	free(conversation->open.items);
}

bool conversation_is_blank(const struct conversation *conversation)
{
	return !conversation_is_waiting(conversation) && !conversation->is_ignored &&
	       !conversation->framing.statements.count && !conversation->requests.start.size &&
	       !conversation->requests.left && conversation->begun;
}
