#include "decode/pointee_text.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>

#include "base/number.h"
#include "base/text.h"
#include "decode/socket_address.h"

#define PID_FS_MAGIC_NUMBER 0x50494446

enum {
	POLL_INPUTS = 2 /* members of struct pollfd */
};

static void put_member(struct buffer *out, const struct member *member,
		       const struct field_style *style, struct cursor bytes)
{
	struct value value = { 0 };

	cursor_take(&bytes, member->offset);
	if (member->field.type == FIELD_TEXT)
		value = (struct value){ strnlen((const char *)bytes.at, member->size),
					(const char *)bytes.at };
	else if (member->field.type == FIELD_SIGNED)
		value.number = (uint64_t)cursor_signed(&bytes, member->size);
	else
		value.number = cursor_unsigned(&bytes, member->size);
	field_style_text(out, style, &value);
}

static void put_struct(struct buffer *out, const struct syscall_argument *argument,
		       struct cursor bytes, size_t member_limit)
{
	const struct member *members = argument->type->members;
	const bool has_names = members[0].field.name[0];

	for (size_t i = 0; i < member_limit && members[i].size; i++) {
		if (has_names) {
			buffer_put_text(out, i ? ", ." : "{ .");
			buffer_put_text(out, members[i].field.name);
			buffer_put_text(out, ": ");
		}
		put_member(out, &members[i], &argument->members[i], bytes);
	}
	if (has_names)
		buffer_put_text(out, " }");
}

static void close_list(struct buffer *out, bool is_cut)
{
	buffer_put_text(out, is_cut ? ", ...]" : "]");
}

/* Beside either of these, the kernel ignores the seconds. */
static const char *special_file_time(const struct argument_type *type, struct cursor bytes)
{
	const struct member *fraction = &type->members[1];

	cursor_take(&bytes, fraction->offset);

	const uint64_t ns = cursor_unsigned(&bytes, fraction->size);

	return ns == UTIME_NOW ? "UTIME_NOW" : ns == UTIME_OMIT ? "UTIME_OMIT" : NULL;
}

/* How many words each call of socketcall() takes, from SYS_SOCKET on. */
static size_t socket_call_words(uint64_t call)
{
	static const char counts[] = "33323334446625533454";

	return call - 1 < strlen(counts) ? (size_t)(counts[call - 1] - '0') : 0;
}

static void put_array(struct buffer *out, const struct syscall_argument *argument,
		      const struct tasks_syscall *call, struct piece piece)
{
	const enum argument_shape shape = argument->type->shape;
	const struct tasks_copy copy = argument->type->copy;
	const size_t limit = shape == SHAPE_CALL_WORDS
				     ? socket_call_words(call->args[0]) * copy.unit
				     : copy.limit;
	const size_t members =
		shape == SHAPE_POLLS && !syscall_has_succeeded(call) ? POLL_INPUTS : MEMBER_LIMIT;

	buffer_put_byte(out, '[');
	for (size_t done = 0; done < limit && cursor_left(&piece.bytes) >= copy.unit;
	     done += copy.unit) {
		const struct cursor item = cursor_take(&piece.bytes, copy.unit);
		const char *word =
			shape == SHAPE_FILE_TIMES ? special_file_time(argument->type, item) : NULL;

		buffer_put_text(out, done ? ", " : "");
		if (word)
			buffer_put_text(out, word);
		else
			put_struct(out, argument, item, members);
	}
	close_list(out, piece.status == PIECE_CUT);
}

static void put_data(struct buffer *out, struct piece piece)
{
	text_quote(out, (const char *)piece.bytes.at, cursor_left(&piece.bytes));
	buffer_put_text(out, piece.status == PIECE_CUT ? "..." : "");
}

static void put_block(struct buffer *out, struct cursor block)
{
	size_t count = 0;

	buffer_put_byte(out, '[');
	for (; cursor_left(&block) && count < TASKS_STRING_LIMIT; count++) {
		const size_t length = strnlen((const char *)block.at, cursor_left(&block));
		const bool is_cut = length >= TASKS_STRING_BYTES || length == cursor_left(&block);

		buffer_put_text(out, count ? ", " : "");
		put_data(out,
			 (struct piece){ cursor_over(block.at, MIN(length, TASKS_STRING_BYTES - 1)),
					 is_cut ? PIECE_CUT : PIECE_WHOLE });
		cursor_take(&block, length + 1);
	}
	close_list(out, cursor_left(&block) || block.failed);
}

static void put_strings(struct buffer *out, struct piece piece, struct cursor rest)
{
	const size_t start = out->size + 1;

	buffer_put_byte(out, '[');
	for (; cursor_left(&rest); piece = piece_next(&rest)) {
		buffer_put_text(out, out->size > start ? ", " : "");
		if (piece.status == PIECE_UNREADABLE)
			buffer_put_byte(out, '?');
		else
			put_data(out, piece);
	}
	close_list(out, piece.status != PIECE_WHOLE || cursor_left(&piece.bytes));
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
			put_data(out, piece_cut(data, data_bytes));
		buffer_put_text(out, ", .iov_len: ");
		number_put(out, cursor_unsigned(&spans.bytes, word));
		buffer_put_text(out, " }");
	}
	close_list(out, spans.status == PIECE_CUT);
}

static void put_message(struct buffer *out, struct cursor header, struct cursor rest, size_t word,
			uint32_t data_bytes)
{
	const struct piece name = piece_next(&rest), spans = piece_next(&rest);

	buffer_put_text(out, "{ ");
	if (cursor_left(&name.bytes) >= sizeof(uint16_t)) {
		buffer_put_text(out, ".msg_name: ");
		socket_address_text(out, name.bytes, name.status == PIECE_CUT);
		buffer_put_text(out, ", ");
	}
	buffer_put_text(out, ".msg_iov: ");
	put_vector(out, spans, &rest, word, data_bytes);
	cursor_take(&header, 5 * word);
	buffer_put_text(out, ", .msg_controllen: ");
	number_put(out, cursor_unsigned(&header, word));
	buffer_put_text(out, " }");
}

static void put_fd_set(struct buffer *out, struct piece piece, size_t count)
{
	const size_t start = out->size + 1;

	buffer_put_byte(out, '[');
	for (size_t fd = 0; fd < MIN(8 * cursor_left(&piece.bytes), count); fd++) {
		if (piece.bytes.at[fd / 8] >> fd % 8 & 1) {
			buffer_put_text(out, out->size > start ? " " : "");
			number_put(out, fd);
		}
	}
	close_list(out, piece.status == PIECE_CUT);
}

bool pointee_text(struct buffer *out, const struct syscall_argument *argument,
		  const struct tasks_syscall *call, struct cursor pieces)
{
	const enum argument_shape shape = argument->type->shape;
	const size_t word = call->abi == TASKS_ABI_32 ? 4 : 8;
	struct piece first = piece_next(&pieces);
	const size_t size = cursor_left(&first.bytes);

	if ((first.status == PIECE_UNREADABLE &&
	     !(shape == SHAPE_STRINGS && cursor_left(&pieces))) ||
	    (shape == SHAPE_STRUCT && size < argument->type->copy.limit) ||
	    (shape == SHAPE_ADDRESS && size < sizeof(uint16_t)) ||
	    (shape == SHAPE_STATUS && !call->result) ||
	    (shape == SHAPE_OPTION && !size && first.status == PIECE_CUT) || shape == SHAPE_UNUSED)
		return false;
	if (shape == SHAPE_STRUCT)
		put_struct(out, argument, first.bytes, MEMBER_LIMIT);
	else if (shape == SHAPE_ARRAY || shape >= SHAPE_POLLS)
		put_array(out, argument, call, first);
	else if (shape == SHAPE_ADDRESS)
		socket_address_text(out, first.bytes, first.status == PIECE_CUT);
	else if (shape == SHAPE_STRINGS && first.status == PIECE_BLOCK)
		put_block(out, first.bytes);
	else if (shape == SHAPE_STRINGS)
		put_strings(out, first, pieces);
	else if (shape == SHAPE_VECTOR)
		put_vector(out, first, &pieces, word, argument->data_bytes);
	else if (shape == SHAPE_MESSAGE)
		put_message(out, first.bytes, pieces, word, argument->data_bytes);
	else if (shape == SHAPE_FD_SET)
		put_fd_set(out, first, (uint32_t)call->args[0]);
	else if (size == sizeof(int32_t) && first.status == PIECE_WHOLE)
		buffer_printf(out, "[%" PRId64 "]", cursor_signed(&first.bytes, size));
	else if (argument->data_bytes)
		put_data(out, piece_cut(first, argument->data_bytes));
	else
		return false;
	return true;
}

static void put_pseudo_file(struct buffer *out, struct cursor bytes)
{
	const uint64_t magic = cursor_unsigned(&bytes, sizeof(magic)),
		       inode = cursor_unsigned(&bytes, sizeof(inode));
	struct cursor named = cursor_take(&bytes, sizeof(((struct tasks_pseudo_file *)NULL)->name));
	const char *name = cursor_terminated(&named);

	if (magic == SOCKFS_MAGIC || magic == PIPEFS_MAGIC || magic == NSFS_MAGIC) {
		buffer_put_text(out, magic == SOCKFS_MAGIC   ? "socket"
				     : magic == PIPEFS_MAGIC ? "pipe"
							     : name);
		buffer_put_text(out, ":[");
		number_put(out, inode);
		buffer_put_byte(out, ']');
		socket_peer_text(out, " to ", bytes);
	} else if (magic == ANON_INODE_FS_MAGIC || magic == PID_FS_MAGIC_NUMBER) {
		buffer_put_text(out, "anon_inode:");
		buffer_put_text(out, magic == ANON_INODE_FS_MAGIC ? name : "[pidfd]");
	} else {
		buffer_printf(out, "/%s (deleted)", name);
	}
}

void referent_text(struct buffer *out, struct piece piece)
{
	if (piece.status == PIECE_PSEUDO) {
		put_pseudo_file(out, piece.bytes);
		return;
	}
	buffer_put_text(out, piece.status == PIECE_CUT ? "..." : "");
	buffer_put(out, piece.bytes.at, cursor_left(&piece.bytes));
	buffer_put_text(out, piece.status == PIECE_DELETED ? " (deleted)" : "");
}
