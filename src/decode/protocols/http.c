/* HTTP/1.0 and 1.1, as in RFC 9112. A message here is a line, with any body that it announces. */
#include <ctype.h>
#include <strings.h>

#include "decode/protocols/http_name.h"
#include "decode/protocols/keywords.h"

enum phase {
	AT_START,
	AT_HEADERS,
	AT_CHUNK,
	AT_TRAILERS
};

enum {
	HAS_LENGTH = 1,
	IS_CHUNKED = 2,
	HAS_NO_BODY = 4,
	IS_INTERIM = 8,
	SWITCHES = 16,
	LONGEST_METHOD = 9
};

#define VERSION "HTTP/1."
#define LONGEST_BODY (UINT64_C(1) << 62)

static const char *const methods[] = { "GET",	    "POST",    "PUT",	  "HEAD",   "DELETE",
				       "PATCH",	    "OPTIONS", "CONNECT", "TRACE",  "QUERY",
				       "PURGE",	    "COPY",    "MOVE",	  "MKCOL",  "PROPFIND",
				       "PROPPATCH", "LOCK",    "UNLOCK",  "REPORT", "SEARCH",
				       NULL };

/* Returns the method, and leaves the target in `line`; or NULL. */
static const char *take_request_line(struct cursor *line)
{
	const size_t suffix = strlen(" " VERSION "1");
	const char *method = keyword_take(line, methods);

	if (!method || cursor_byte(line) != ' ' || cursor_left(line) <= suffix ||
	    memcmp(line->end - suffix, " " VERSION, suffix - 1) != 0)
		return NULL;
	line->end -= suffix;
	return method;
}

static enum message_status recognise(struct cursor bytes)
{
	struct cursor rest = bytes, line = take_line(&rest);

	if (!line.failed)
		return take_request_line(&line) ? MESSAGE_READ : MESSAGE_BAD;

	const size_t size = cursor_left(&bytes);

	return keyword_take(&bytes, methods) || (!cursor_left(&bytes) && size < LONGEST_METHOD)
		       ? MESSAGE_INCOMPLETE
		       : MESSAGE_BAD;
}

/* Returns false if it has no digit. */
static bool take_number(struct cursor text, unsigned base, uint64_t *number)
{
	while (cursor_left(&text) && isblank(*text.at))
		text.at++;

	const uint8_t *first = text.at;

	for (*number = 0; cursor_left(&text) && *number < LONGEST_BODY / base &&
			  (base == 16 ? isxdigit(*text.at) : isdigit(*text.at));
	     text.at++)
		*number = *number * base + (uint64_t)(isdigit(*text.at)
							      ? *text.at - '0'
							      : tolower(*text.at) - 'a' + 10);
	return text.at > first;
}

static bool take_header(struct cursor *line, const char *name)
{
	return cursor_left(line) >= strlen(name) && tolower(*line->at) == *name &&
	       strncasecmp((const char *)line->at, name, strlen(name)) == 0 &&
	       !cursor_take(line, strlen(name)).failed;
}

static void read_header(struct message_place *place, struct cursor line)
{
	if (take_header(&line, "content-length:") && take_number(line, 10, &place->count))
		place->flags |= HAS_LENGTH;
	else if (take_header(&line, "transfer-encoding:"))
		place->flags |= IS_CHUNKED;
}

/* A reply that says nothing of its length ends with its connection. */
static void end_headers(struct message_place *place, struct message *message, bool is_reply)
{
	const uint32_t flags = place->flags;

	if ((flags & IS_CHUNKED) && !(flags & HAS_NO_BODY)) {
		place->phase = AT_CHUNK;
		return;
	}
	if (!(flags & HAS_NO_BODY))
		message->size += flags & HAS_LENGTH ? place->count : is_reply ? LONGEST_BODY : 0;
	message->ends_reply = !(flags & IS_INTERIM);
	message->sequel = flags & SWITCHES ? SEQUEL_OTHER_PROTOCOL : SEQUEL_SAME;
	*place = (struct message_place){ 0 };
}

/* For any line but the first. */
static void read_line(struct message_place *place, struct cursor line, struct message *message,
		      bool is_reply)
{
	uint64_t size;

	if (place->phase == AT_CHUNK && !take_number(line, 16, &size)) {
		message->status = MESSAGE_BAD;
	} else if (place->phase == AT_CHUNK) {
		message->size += size ? size + strlen("\r\n") : 0;
		place->phase = size ? AT_CHUNK : AT_TRAILERS;
	} else if (cursor_left(&line)) {
		read_header(place, line);
	} else if (place->phase == AT_HEADERS) {
		end_headers(place, message, is_reply);
	} else {
		message->ends_reply = true;
		*place = (struct message_place){ 0 };
	}
}

static struct message take_message(struct cursor bytes, struct cursor *line)
{
	const uint8_t *start = bytes.at;

	*line = take_line(&bytes);
	return line->failed ? (struct message){ MESSAGE_INCOMPLETE }
			    : message_of_size((uint64_t)(bytes.at - start));
}

static struct message read_request(struct framing *framing, struct cursor bytes)
{
	struct cursor line;
	struct message message = take_message(bytes, &line);

	if (!line.failed && framing->request.phase != AT_START) {
		read_line(&framing->request, line, &message, false);
	} else if (cursor_left(&line)) {
		if (!(message.detail = take_request_line(&line)))
			return (struct message){ MESSAGE_BAD };
		http_name_write(framing->name, message.detail, line);
		message.name = framing->name;
		message.begins_request = true;
		framing->request.phase = AT_HEADERS;
	}
	return message;
}

static uint32_t flags_of_status(uint64_t status, const char *method)
{
	if (status == 101 || (status / 100 == 2 && method && strcmp(method, "CONNECT") == 0))
		return HAS_NO_BODY | SWITCHES;
	if (status / 100 == 1)
		return HAS_NO_BODY | IS_INTERIM;
	return status == 204 || status == 304 || (method && strcmp(method, "HEAD") == 0)
		       ? HAS_NO_BODY
		       : 0;
}

static struct message read_reply(struct framing *framing, struct cursor bytes, const char *method)
{
	struct cursor line;
	struct message message = take_message(bytes, &line);
	uint64_t status;

	if (line.failed)
		return message;
	if (framing->reply.phase != AT_START)
		read_line(&framing->reply, line, &message, true);
	else if (bytes_start_with(cursor_take(&line, strlen(VERSION "1")), VERSION) &&
		 take_number(line, 10, &status))
		framing->reply =
			(struct message_place){ AT_HEADERS, flags_of_status(status, method) };
	else
		message.status = MESSAGE_BAD;
	return message;
}

static bool ends_reply(struct framing *framing, struct reply_ends ends, const char *method)
{
	static const char last_chunk[] = "\r\n0\r\n\r\n";

	(void)framing;
	(void)method;
	return bytes_end_with(ends.tail, last_chunk, strlen(last_chunk)) ||
	       (ends.size == strlen(last_chunk + 2) && bytes_start_with(ends.head, last_chunk + 2));
}

const struct protocol protocol_http = { recognise, read_request, read_reply, ends_reply };
