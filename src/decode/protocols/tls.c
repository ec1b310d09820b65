/* TLS shows only its records. Those of handshakes and alerts are no part of a request or a reply.
 */
#include "decode/protocols/protocol.h"

enum record_type {
	CHANGE_CIPHER = 20,
	ALERT,
	HANDSHAKE,
	APPLICATION_DATA
};

/* Version 1.3 disguises the end of its handshake, and its alerts, as data. */
enum handshake {
	NONE_SEEN,
	HELLO_SEEN,
	CIPHER_CHANGED
};

enum {
	HEADER_BYTES = 5,
	LONGEST_RECORD = (1 << 14) + 2048,
	DISGUISED_ALERT_BYTES = HEADER_BYTES + 19
};

static struct message record_of(struct cursor bytes)
{
	const uint8_t type = cursor_byte(&bytes);
	const uint64_t version = cursor_ordered(&bytes, sizeof(uint16_t), true),
		       size = cursor_ordered(&bytes, sizeof(uint16_t), true);

	if (type < CHANGE_CIPHER || type > APPLICATION_DATA)
		return (struct message){ MESSAGE_BAD };
	if (bytes.failed)
		return (struct message){ MESSAGE_INCOMPLETE };
	return version >= 0x300 && version <= 0x303 && size <= LONGEST_RECORD
		       ? message_of_size(HEADER_BYTES + size)
		       : (struct message){ MESSAGE_BAD };
}

static enum message_status recognise(struct cursor bytes)
{
	return record_of(bytes).status;
}

static struct message read_request(struct framing *framing, struct cursor bytes)
{
	struct message message = record_of(bytes);
	const enum handshake before = framing->handshake;

	if (message.status != MESSAGE_READ || *bytes.at == ALERT)
		return message;
	if (*bytes.at == APPLICATION_DATA) {
		message.begins_request =
			before == NONE_SEEN && message.size != DISGUISED_ALERT_BYTES;
		message.name = message.begins_request ? "TLS" : NULL;
		framing->handshake = NONE_SEEN;
	} else {
		framing->handshake = *bytes.at == CHANGE_CIPHER ? CIPHER_CHANGED
				     : before == CIPHER_CHANGED ? NONE_SEEN
								: HELLO_SEEN;
	}
	return message;
}

static bool is_aside(struct reply_ends ends)
{
	const struct message first =
		cursor_left(&ends.head) ? record_of(ends.head) : (struct message){ MESSAGE_BAD };

	return first.status == MESSAGE_READ && first.size == ends.size &&
	       (*ends.head.at != APPLICATION_DATA || first.size == DISGUISED_ALERT_BYTES);
}

const struct protocol protocol_tls = { recognise, read_request, .is_aside = is_aside,
				       .hides_framing = true };
