#include "decode/message_text.h"

#include <sys/socket.h>

#include "base/number.h"
#include "base/text.h"
#include "decode/socket_address.h"

enum {
	WORDS_BEFORE_CONTROL_BYTES = 5, /* in a struct msghdr */
	MESSAGE_COUNT = 2		/* the argument of sendmmsg */
};

void data_text(struct buffer *out, struct piece piece)
{
	text_quote(out, (const char *)piece.bytes.at, cursor_left(&piece.bytes));
	buffer_put_text(out, piece.status == PIECE_CUT ? "..." : "");
}

static void put_vector(struct buffer *out, struct piece spans, struct cursor *rest, size_t word,
		       uint32_t data_bytes)
{
	buffer_put_byte(out, '[');
	for (size_t i = 0; cursor_left(&spans.bytes) >= 2 * word; i++) {
		const uint64_t address = cursor_unsigned(&spans.bytes, word);
		const struct piece data = piece_next(rest);

		buffer_put_text(out, i ? ", { .iov_base: " : "{ .iov_base: ");
		if (data.status == PIECE_UNREADABLE || !data_bytes)
			number_put_hex(out, address);
		else
			data_text(out, piece_cut(data, data_bytes));
		buffer_put_text(out, ", .iov_len: ");
		number_put(out, cursor_unsigned(&spans.bytes, word));
		buffer_put_text(out, " }");
	}
	buffer_put_text(out, spans.status == PIECE_CUT ? ", ...]" : "]");
}

/* Only descriptors and credentials are shown. Other kinds may hold the program's data. */
static void put_control_data(struct buffer *out, uint64_t type, struct cursor data, bool is_cut)
{
	static const char *const credentials[] = { "{ .pid: ", ", .uid: ", ", .gid: " };

	if (type == SCM_RIGHTS) {
		buffer_put_text(out, ", .cmsg_data: [");
		for (size_t i = 0; cursor_left(&data) >= sizeof(int32_t); i++) {
			buffer_put_text(out, i ? ", " : "");
			number_put_signed(out, cursor_signed(&data, sizeof(int32_t)));
		}
		buffer_put_text(out, is_cut ? ", ...]" : "]");
	} else if (type == SCM_CREDENTIALS && cursor_left(&data) >= sizeof(struct ucred)) {
		buffer_put_text(out, ", .cmsg_data: ");
		for (size_t i = 0; i < COUNT_OF(credentials); i++)
			pointee_put_number(out, credentials[i], "",
					   cursor_unsigned(&data, sizeof(int32_t)));
		buffer_put_text(out, " }");
	}
}

/* `left` is the size that the message gives, of which the bytes may be only the start. */
static void put_controls(struct buffer *out, struct cursor bytes, uint64_t left, size_t word)
{
	const size_t head_bytes = word + 2 * sizeof(int32_t);
	const char *separator = "";

	buffer_put_text(out, ", .msg_control: [");
	for (; cursor_left(&bytes) >= head_bytes; separator = ", ") {
		const uint64_t size = cursor_unsigned(&bytes, word),
			       level = cursor_unsigned(&bytes, sizeof(int32_t)),
			       type = cursor_unsigned(&bytes, sizeof(int32_t));

		if (size < head_bytes || size > left || size > INT32_MAX)
			break;

		const size_t data_bytes = MIN(size - head_bytes, cursor_left(&bytes));

		buffer_put_text(out, separator);
		pointee_put_number(out, "{ .cmsg_len: ", "", size);
		pointee_put_number(out, ", .cmsg_level: ", "socket_level", level);
		pointee_put_number(out, ", .cmsg_type: ", level == SOL_SOCKET ? "control_type" : "",
				   type);
		if (level == SOL_SOCKET)
			put_control_data(out, type, cursor_over(bytes.at, data_bytes),
					 data_bytes < size - head_bytes);
		buffer_put_text(out, " }");
		cursor_take(&bytes, MIN(ROUND_UP(size, word) - head_bytes, cursor_left(&bytes)));
		left -= MIN(ROUND_UP(size, word), left);
	}
	if (left >= head_bytes)
		buffer_printf(out, "%s...", separator);
	buffer_put_byte(out, ']');
}

static void put_message(struct buffer *out, const struct pointee *pointee, struct cursor header,
			struct cursor *rest)
{
	const size_t word = pointee_word_bytes(pointee);
	const struct piece name = piece_next(rest), controls = piece_next(rest),
			   spans = piece_next(rest);

	cursor_take(&header, WORDS_BEFORE_CONTROL_BYTES * word);

	const uint64_t control_bytes = cursor_unsigned(&header, word),
		       flags = cursor_unsigned(&header, sizeof(int32_t));

	buffer_put_text(out, "{ ");
	if (cursor_left(&name.bytes) >= sizeof(uint16_t)) {
		buffer_put_text(out, ".msg_name: ");
		socket_address_text(out, name.bytes, name.status == PIECE_CUT);
		buffer_put_text(out, ", ");
	}
	buffer_put_text(out, ".msg_iov: ");
	put_vector(out, spans, rest, word, pointee->argument->data_bytes);
	if (cursor_left(&controls.bytes))
		put_controls(out, controls.bytes, control_bytes, word);
	buffer_put_text(out, ", .msg_controllen: ");
	number_put(out, control_bytes);
	if (flags && pointee->argument->is_output)
		pointee_put_number(out, ", .msg_flags: ", "message", flags);
	buffer_put_text(out, " }");
}

/* The kernel writes msg_len only for the messages that it has moved. */
static void put_messages(struct buffer *out, const struct pointee *pointee)
{
	const struct tasks_syscall *call = pointee->call;
	const uint64_t moved = syscall_has_succeeded(call) ? (uint64_t)call->result : 0,
		       count = pointee->argument->is_output ? moved
							    : (uint32_t)call->args[MESSAGE_COUNT];
	struct cursor rest = pointee->pieces;
	uint64_t done = 0;

	buffer_put_byte(out, '[');
	for (; done < count; done++) {
		struct piece length = piece_next(&rest);
		const struct piece header = piece_next(&rest);

		if (header.status == PIECE_UNREADABLE)
			break;
		buffer_put_text(out, done ? ", { .msg_hdr: " : "{ .msg_hdr: ");
		put_message(out, pointee, header.bytes, &rest);
		if (done < moved && length.status == PIECE_WHOLE)
			pointee_put_number(out, ", .msg_len: ", "",
					   cursor_unsigned(&length.bytes, sizeof(uint32_t)));
		buffer_put_text(out, " }");
	}
	buffer_put_text(out, done == count ? "]" : done ? ", ...]" : "...]");
}

void message_text(struct buffer *out, const struct pointee *pointee)
{
	const enum argument_shape shape = pointee->argument->type->shape;
	struct cursor rest = pointee->pieces;
	const struct piece first = piece_next(&rest);

	if (shape == SHAPE_VECTOR)
		put_vector(out, first, &rest, pointee_word_bytes(pointee),
			   pointee->argument->data_bytes);
	else if (shape == SHAPE_MESSAGE)
		put_message(out, pointee, first.bytes, &rest);
	else
		put_messages(out, pointee);
}
