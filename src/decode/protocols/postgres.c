/*
 * PostgreSQL's protocol, version 3. A request is a Query, or the messages up to a Sync. Its reply
 * ends with ReadyForQuery.
 */
#include <xxhash.h>

#include "decode/protocols/keywords.h"
#include "decode/protocols/protocol.h"

enum phase {
	AT_START,
	IN_BATCH, /* of the extended protocol's messages */
	IN_NAMED_BATCH
};

enum {
	HEADER_BYTES = 5,
	READ_BYTES = 480, /* of a statement, to find its verb */
	LONGEST_STARTUP = 10000,
	LONGEST_MESSAGE = 1 << 30,
	VERSION_3 = 3,
	NEGOTIATION = 1234, /* for TLS or GSSAPI, or a cancellation */
	STATEMENT_LIMIT = 4096
};

#define READY_FOR_QUERY "Z\0\0\0\5"

/* The first message has no type, and its length starts with a zero. */
static struct message read_startup(struct cursor bytes)
{
	const uint64_t size = cursor_ordered(&bytes, sizeof(uint32_t), true),
		       major = cursor_ordered(&bytes, sizeof(uint16_t), true);

	if (bytes.failed)
		return (struct message){ MESSAGE_INCOMPLETE };
	if (size < 2 * sizeof(uint32_t) || size > LONGEST_STARTUP ||
	    (major != VERSION_3 && major != NEGOTIATION))
		return (struct message){ MESSAGE_BAD };
	return (struct message){ MESSAGE_READ, size,
				 .sequel = major == NEGOTIATION ? SEQUEL_OTHER_PROTOCOL
								: SEQUEL_SAME };
}

/* `types` lists those that it may have. Leaves the start of its body in `bytes`. */
static struct message take_message(struct cursor *bytes, const char *types, size_t read_bytes)
{
	const uint8_t type = cursor_byte(bytes);
	const uint64_t length = cursor_ordered(bytes, sizeof(uint32_t), true);

	if (!type || !strchr(types, type) ||
	    (!bytes->failed && (length < sizeof(uint32_t) || length > LONGEST_MESSAGE)))
		return (struct message){ MESSAGE_BAD };
	if (!bytes->failed)
		*bytes = cursor_take(bytes, MIN(length - sizeof(uint32_t), read_bytes));
	return bytes->failed ? (struct message){ MESSAGE_INCOMPLETE } : message_of_size(1 + length);
}

static enum message_status recognise(struct cursor bytes)
{
	const uint8_t type = *bytes.at;

	if (!type)
		return read_startup(bytes).status;
	if (cursor_left(&bytes) > 1 && bytes.at[1])
		return MESSAGE_BAD;

	const struct message message = take_message(&bytes, "QPB", READ_BYTES);

	if (message.status != MESSAGE_READ)
		return message.status;
	if (type != 'Q')
		cursor_terminated(&bytes);
	if (type == 'B')
		cursor_terminated(&bytes);
	/* In a Bind, a count of formats follows the two names. */
	return !bytes.failed && (type == 'B' ? bytes_end_with(cursor_take(&bytes, 1), "", 1)
					     : keyword_of_sql(bytes) != NULL)
		       ? MESSAGE_READ
		       : MESSAGE_BAD;
}

static uint64_t take_statement(struct cursor *body)
{
	const char *name = cursor_terminated(body);

	return XXH3_64bits(name, strlen(name));
}

static const char *verb_of(struct cursor statement)
{
	const char *verb = keyword_of_sql(statement);

	return verb ? verb : "QUERY";
}

static const char *read_parse(struct framing *framing, struct cursor body)
{
	const uint64_t key = take_statement(&body);

	if (framing->statements.count == STATEMENT_LIMIT)
		map_free(&framing->statements, NULL);
	map_put(&framing->statements, key, (void *)verb_of(body));
	return "PREPARE";
}

/* A batch takes the name of its first statement, unless that only starts a transaction. */
static const char *read_bind(struct framing *framing, struct cursor body)
{
	cursor_terminated(&body);

	const char *verb = map_get(&framing->statements, take_statement(&body));

	framing->request.phase = verb && strcmp(verb, "BEGIN") == 0 ? IN_BATCH : IN_NAMED_BATCH;
	return verb ? verb : "EXECUTE";
}

static struct message read_request(struct framing *framing, struct cursor bytes)
{
	const uint8_t type = *bytes.at;
	const uint32_t phase = framing->request.phase;

	if (!type)
		return read_startup(bytes);

	struct message message =
		take_message(&bytes, "QPBDECHSFdcfpX", strchr("QPB", type) ? READ_BYTES : 0);

	if (message.status != MESSAGE_READ || strchr("dcfpX", type))
		return message;
	message.begins_request = phase == AT_START;
	framing->request.phase = strchr("QSF", type) ? AT_START : MAX(phase, IN_BATCH);

	const char *name = type == 'Q'				    ? verb_of(bytes)
			   : type == 'P'			    ? read_parse(framing, bytes)
			   : type == 'B' && phase != IN_NAMED_BATCH ? read_bind(framing, bytes)
			   : phase == AT_START			    ? "EXECUTE"
								    : NULL;

	message.name = phase == IN_NAMED_BATCH || (type == 'P' && phase != AT_START) ? NULL : name;
	if (type == 'Q' && bytes_start_with(bytes, "START_REPLICATION"))
		message.sequel = SEQUEL_NO_REQUESTS;
	return message;
}

static struct message read_reply(struct framing *framing, struct cursor bytes, const char *detail)
{
	const uint8_t type = *bytes.at;
	struct message message = take_message(&bytes, "DTCZ123AEGHIKNRSVWcdnstv", 0);

	(void)framing;
	(void)detail;
	message.ends_reply = type == 'Z';
	return message;
}

static bool ends_reply(struct framing *framing, struct reply_ends ends, const char *detail)
{
	(void)framing;
	(void)detail;
	/* The transaction's state is the last byte. */
	ends.tail.end -= cursor_left(&ends.tail) > 0;
	return bytes_end_with(ends.tail, READY_FOR_QUERY, HEADER_BYTES);
}

const struct protocol protocol_postgres = { recognise, read_request, read_reply, ends_reply };
