/* RESP 2 and 3. A message is one element, and a place counts the elements that are still to come.
 */
#include <ctype.h>

#include "base/text.h"
#include "decode/protocols/keywords.h"
#include "decode/protocols/protocol.h"

enum phase {
	AT_START,
	AT_NAME,
	AT_REST,
	IN_PUSH /* which answers no request */
};

enum {
	NAME_BYTES = 24,
	DIGIT_LIMIT = 12
};

/* A command may also be typed as a line. Other protocols' lines start with other words. */
static const char *const typed_commands[] = {
	"PING",	  "GET",    "SET",	"KEYS",	  "DEL",   "INCR",  "DECR",  "MGET", "MSET",
	"EXISTS", "EXPIRE", "SCAN",	"HGET",	  "HSET",  "LPUSH", "RPUSH", "LPOP", "RPOP",
	"SADD",	  "ZADD",   "LRANGE",	"DBSIZE", "DEBUG", "INFO",  "ECHO",  "EVAL", "MULTI",
	"EXEC",	  "CONFIG", "FLUSHALL", "SAVE",	  "BLPOP", NULL
};

/* Takes a type's letter, a number and the end of the line. A negative number is a null: 0. */
static enum message_status take_count(struct cursor *bytes, uint64_t *count, bool *is_null)
{
	size_t digits = 0;

	cursor_byte(bytes);
	if ((*is_null = bytes_start_with(*bytes, "-")))
		bytes->at++;
	for (*count = 0; cursor_left(bytes) && isdigit(*bytes->at) && digits < DIGIT_LIMIT;
	     digits++)
		*count = *count * 10 + (uint64_t)(*bytes->at++ - '0');
	*count = *is_null ? 0 : *count;
	if (cursor_left(bytes) < strlen("\r\n"))
		return !cursor_left(bytes) || *bytes->at == '\r' ? MESSAGE_INCOMPLETE : MESSAGE_BAD;
	return digits && bytes_start_with(cursor_take(bytes, strlen("\r\n")), "\r\n") ? MESSAGE_READ
										      : MESSAGE_BAD;
}

static struct message read_typed(struct cursor bytes)
{
	struct cursor rest = bytes, line = take_line(&rest), word = line.failed ? bytes : line;
	const char *name = keyword_take(&word, typed_commands);

	if (!name || (cursor_left(&word) && !isspace(*word.at)))
		return (struct message){ MESSAGE_BAD };
	return line.failed ? (struct message){ MESSAGE_INCOMPLETE }
			   : (struct message){ MESSAGE_READ, (uint64_t)(rest.at - bytes.at), true,
					       .name = name };
}

static enum message_status recognise(struct cursor bytes)
{
	uint64_t count;
	bool is_null;

	if (*bytes.at != '*')
		return read_typed(bytes).status;

	const enum message_status status = take_count(&bytes, &count, &is_null);

	if (status != MESSAGE_READ || !cursor_left(&bytes))
		return MIN(status, MESSAGE_INCOMPLETE);
	return *bytes.at == '$' ? take_count(&bytes, &count, &is_null) : MESSAGE_BAD;
}

static void take_name(struct framing *framing, struct cursor text, struct message *message)
{
	static const char *const of_replicas[] = { "PSYNC", "SYNC", "REPLCONF", "MONITOR", NULL };
	size_t size = 0;

	for (; text.at < text.end; text.at++) {
		if (*text.at >= 0x80 || !(isalpha(*text.at) || *text.at == '.' || *text.at == '_'))
			return;
		framing->name[size++] = (char)toupper(*text.at);
	}
	framing->name[size] = 0;
	message->name = size ? framing->name : NULL;
	if (size >= strlen("SYNC") && text_is_one_of(framing->name, of_replicas))
		message->sequel = SEQUEL_NO_REQUESTS;
}

static struct message read_request(struct framing *framing, struct cursor bytes)
{
	struct message_place *place = &framing->request;
	const uint8_t *start = bytes.at;
	uint64_t count;
	bool is_null;

	if (place->phase == AT_START && (*start == '\r' || *start == '\n'))
		return message_of_size(1);
	if (place->phase == AT_START && *start != '*')
		return read_typed(bytes);

	struct message message = { place->phase == AT_START || *start == '$'
					   ? take_count(&bytes, &count, &is_null)
					   : MESSAGE_BAD };

	if (message.status != MESSAGE_READ)
		return message;
	message.size = (uint64_t)(bytes.at - start);
	if (place->phase == AT_START) {
		*place = (struct message_place){ count ? AT_NAME : AT_START, .count = count };
		message.begins_request = count;
		message.name = count ? "UNKNOWN" : NULL;
		return message;
	}
	if (place->phase == AT_NAME && count <= NAME_BYTES && cursor_left(&bytes) < count)
		return (struct message){ MESSAGE_INCOMPLETE };
	if (place->phase == AT_NAME && count <= NAME_BYTES)
		take_name(framing, cursor_take(&bytes, count), &message);
	message.size += count + strlen("\r\n");
	place->phase = --place->count ? AT_REST : AT_START;
	return message;
}

/* Sets how many elements it holds. */
static struct message read_element(struct cursor bytes, uint64_t *children)
{
	const uint8_t *start = bytes.at, type = *start;
	const bool is_string = type == '$' || type == '=' || type == '!';
	struct message message = { MESSAGE_BAD };
	uint64_t count = 0;
	bool is_null = false;

	if (type && strchr("+-:_,#(", type))
		message.status = take_line(&bytes).failed ? MESSAGE_INCOMPLETE : MESSAGE_READ;
	else if (is_string || (type && strchr("*~%|>", type)))
		message.status = take_count(&bytes, &count, &is_null);
	message.size = (uint64_t)(bytes.at - start) + (is_string && !is_null ? count + 2 : 0);
	*children = is_string ? 0 : type == '%' ? 2 * count : type == '|' ? 2 * count + 1 : count;
	return message;
}

static struct message read_reply(struct framing *framing, struct cursor bytes, const char *detail)
{
	struct message_place *place = &framing->reply;
	uint64_t children;
	struct message message = read_element(bytes, &children);

	(void)detail;
	if (message.status != MESSAGE_READ)
		return message;
	if (place->phase == AT_START) {
		*place = (struct message_place){ *bytes.at == '>' ? IN_PUSH : AT_REST, .count = 1 };
		/* What was sent in a command's place may have been anything. */
		message.name = bytes_start_with(bytes, "-ERR unknown command") ? "UNKNOWN" : NULL;
	}
	place->count += children - 1;
	message.ends_reply = !place->count && place->phase != IN_PUSH;
	place->phase = place->count ? place->phase : AT_START;
	return message;
}

const struct protocol protocol_redis = { recognise, read_request, read_reply };
