/*
 * The protocol of MySQL and MariaDB. A command is a packet with the sequence number 0. A client
 * waits for each reply, so one that is not seen to end does so before the next command.
 */
#include "decode/protocols/keywords.h"
#include "decode/protocols/protocol.h"

enum command {
	COM_QUIT = 0x01,
	COM_INIT_DB = 0x02,
	COM_QUERY = 0x03,
	COM_PING = 0x0e,
	COM_BINLOG_DUMP = 0x12,
	COM_STMT_PREPARE = 0x16,
	COM_STMT_EXECUTE = 0x17,
	COM_STMT_SEND_LONG_DATA = 0x18,
	COM_STMT_CLOSE = 0x19,
	COM_STMT_FETCH = 0x1c,
	COM_BINLOG_DUMP_GTID = 0x1e,
	LAST_COMMAND = 0x20,
	COM_STMT_BULK_EXECUTE = 0xfa
};

enum {
	HEADER_BYTES = 4,
	READ_BYTES = 480, /* of a statement, to find its verb */
	PROTOCOL_VERSION = 10,
	TLS_REQUEST_BYTES = 32,
	EOF_PACKET = 0xfe,
	ERROR_PACKET = 0xff,
	MORE_RESULTS = 8,
	STATEMENT_LIMIT = 4096
};

struct packet {
	enum message_status status;
	uint64_t size;
	uint8_t sequence, first;
	struct cursor rest; /* the start of what follows its first byte */
};

static struct packet packet_of(struct cursor bytes)
{
	struct packet packet = { .size = cursor_unsigned(&bytes, 3) };

	packet.sequence = cursor_byte(&bytes);
	packet.rest = bytes.failed ? bytes : cursor_take(&bytes, MIN(packet.size, READ_BYTES));
	packet.status = bytes.failed ? MESSAGE_INCOMPLETE : MESSAGE_READ;
	packet.first = cursor_byte(&packet.rest);
	return packet;
}

/* MySQL 8 puts two counts of attributes before the statement. */
static const char *verb_of(struct cursor statement)
{
	if (cursor_left(&statement) > 2 && !statement.at[0] && statement.at[1] == 1)
		statement.at += 2;
	return keyword_of_sql(statement);
}

static enum message_status recognise(struct cursor bytes)
{
	struct packet packet = packet_of(bytes);

	if (packet.sequence ||
	    (cursor_left(&bytes) > HEADER_BYTES && bytes.at[HEADER_BYTES] > LAST_COMMAND))
		return MESSAGE_BAD;
	if (packet.status != MESSAGE_READ)
		return packet.status;
	/* A statement's id and flags are followed by a count of runs, which is always 1. */
	if (packet.first == COM_STMT_EXECUTE)
		return !cursor_take(&packet.rest, 5).failed && cursor_unsigned(&packet.rest, 4) == 1
			       ? MESSAGE_READ
			       : MESSAGE_BAD;
	return (packet.first == COM_PING && packet.size == 1) ||
			       ((packet.first == COM_QUERY || packet.first == COM_STMT_PREPARE) &&
				verb_of(packet.rest))
		       ? MESSAGE_READ
		       : MESSAGE_BAD;
}

static const char *name_of(struct framing *framing, struct packet packet, const char **prepared)
{
	const char *verb;

	switch (packet.first) {
	case COM_QUERY:
		return (verb = verb_of(packet.rest)) ? verb : "QUERY";
	case COM_STMT_PREPARE:
		*prepared = verb_of(packet.rest);
		return "PREPARE";
	case COM_STMT_EXECUTE:
	case COM_STMT_BULK_EXECUTE:
		verb = map_get(&framing->statements,
			       cursor_unsigned(&packet.rest, sizeof(uint32_t)));
		return verb ? verb : "EXECUTE";
	case COM_STMT_FETCH:
		return "FETCH";
	case COM_INIT_DB:
		return "USE";
	case COM_PING:
		return "PING";
	case COM_STMT_CLOSE:
		map_remove(&framing->statements, cursor_unsigned(&packet.rest, sizeof(uint32_t)));
		return NULL;
	case COM_QUIT:
	case COM_STMT_SEND_LONG_DATA:
		return NULL;
	default:
		return "COMMAND";
	}
}

static struct message read_request(struct framing *framing, struct cursor bytes)
{
	const struct packet packet = packet_of(bytes);
	struct message message = { packet.status, HEADER_BYTES + packet.size };

	if (packet.sequence == 1 && packet.size == TLS_REQUEST_BYTES && !framing->handshake)
		message.sequel = SEQUEL_OTHER_PROTOCOL;
	if (packet.status != MESSAGE_READ || packet.sequence)
		return message;
	if (packet.first > LAST_COMMAND && packet.first != COM_STMT_BULK_EXECUTE)
		return (struct message){ MESSAGE_BAD };
	framing->handshake = true;
	if (packet.first == COM_BINLOG_DUMP || packet.first == COM_BINLOG_DUMP_GTID)
		message.sequel = SEQUEL_NO_REQUESTS;
	message.name = name_of(framing, packet, &message.detail);
	message.begins_request = message.name;
	return message;
}

/* Rows end with an EOF packet, or with an OK packet that has the same first byte. */
static bool ends_rows(struct cursor tail)
{
	for (size_t size = 5; size <= 7 && cursor_left(&tail) >= HEADER_BYTES + size; size += 2) {
		const uint8_t *start = tail.end - HEADER_BYTES - size;
		const struct packet last = packet_of((struct cursor){ start, tail.end });

		if (last.size == size && last.first == EOF_PACKET)
			return !(start[HEADER_BYTES + 3] & MORE_RESULTS);
	}
	return false;
}

static bool ends_reply(struct framing *framing, struct reply_ends ends, const char *prepared)
{
	struct packet first = packet_of(ends.head);
	const bool is_start = first.status == MESSAGE_READ && first.sequence == 1;

	if (is_start && prepared && !first.first && framing->statements.count < STATEMENT_LIMIT)
		map_put(&framing->statements, cursor_unsigned(&first.rest, sizeof(uint32_t)),
			(void *)prepared);
	return (is_start && HEADER_BYTES + first.size == ends.size &&
		(first.first == ERROR_PACKET || (!first.first && !prepared))) ||
	       ends_rows(ends.tail);
}

static bool is_greeting(struct cursor bytes)
{
	struct packet packet = packet_of(bytes);
	const uint8_t digit = cursor_byte(&packet.rest);

	return !packet.sequence && packet.first == PROTOCOL_VERSION && digit >= '1' && digit <= '9';
}

const struct protocol protocol_mysql = { recognise, read_request, .ends_reply = ends_reply,
					 .is_greeting = is_greeting };
