#include "decode/pointee_text.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <net/if.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/number.h"
#include "base/text.h"
#include "decode/message_text.h"
#include "decode/process_text.h"
#include "decode/socket_address.h"

#define PID_FS_MAGIC_NUMBER 0x50494446

enum {
	POLL_INPUTS = 2, /* members of struct pollfd */
	PAGE_BYTES = 4096,
	WAITID_INFO = 2, /* these two are arguments */
	WAITID_OPTIONS = 3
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

static void put_block(struct buffer *out, struct cursor block)
{
	size_t count = 0;

	buffer_put_byte(out, '[');
	for (; cursor_left(&block) && count < TASKS_STRING_LIMIT; count++) {
		const size_t length = strnlen((const char *)block.at, cursor_left(&block));
		const bool is_cut = length >= TASKS_STRING_BYTES || length == cursor_left(&block);

		buffer_put_text(out, count ? ", " : "");
		data_text(out, (struct piece){
				       cursor_over(block.at, MIN(length, TASKS_STRING_BYTES - 1)),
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
			data_text(out, piece);
	}
	close_list(out, piece.status != PIECE_WHOLE || cursor_left(&piece.bytes));
}

/* Returns UINT64_MAX if all that was copied counts. */
static uint64_t count_of(const struct pointee *pointee)
{
	const struct tasks_syscall *call = pointee->call;
	const __u64 *own = &call->args[pointee->index];

	switch (pointee->argument->type->count) {
	case COUNT_FIRST:
		return (uint32_t)call->args[0];
	case COUNT_GROUPS:
		return (uint32_t)call->args[0] ? (uint64_t)call->result : 0;
	case COUNT_RESULT:
		return (uint64_t)call->result;
	case COUNT_MASK_BYTES:
		return 8 *
		       (pointee->argument->is_output ? (uint64_t)call->result : (uint32_t)own[-1]);
	case COUNT_NODES:
		return own[1] - (own[1] > 0);
	case COUNT_PAGES:
		return own[-1] / PAGE_BYTES + (own[-1] % PAGE_BYTES > 0);
	case COUNT_BEFORE:
		return own[-1];
	default:
		return UINT64_MAX;
	}
}

static struct piece counted_part(const struct pointee *pointee, struct piece piece)
{
	const uint64_t count = count_of(pointee), unit = pointee->argument->type->copy.unit;

	if (pointee->argument->type->count == COUNT_COPIED)
		return piece;
	if (count > cursor_left(&piece.bytes) / unit)
		return (struct piece){ piece.bytes, PIECE_CUT };
	return (struct piece){ cursor_take(&piece.bytes, count * unit), PIECE_WHOLE };
}

static void put_bit_set(struct buffer *out, struct cursor bytes, uint64_t count)
{
	const size_t start = out->size + 1;

	buffer_put_byte(out, '[');
	for (size_t bit = 0; bit < MIN(8 * cursor_left(&bytes), count); bit++) {
		if (bytes.at[bit / 8] >> bit % 8 & 1) {
			buffer_put_text(out, out->size > start ? " " : "");
			number_put(out, bit);
		}
	}
	close_list(out, count > 8 * cursor_left(&bytes));
}

static bool is_written(const struct pointee *pointee)
{
	const struct argument_type *type = pointee->argument->type;

	if (type->need == NEEDS_CHILD) {
		struct cursor info = pointee_neighbour(pointee, WAITID_INFO);

		return cursor_unsigned(&info, sizeof(int32_t)) ||
		       !(pointee->call->args[WAITID_OPTIONS] & WNOHANG);
	}
	return type->need != NEEDS_PID || pointee->call->result;
}

/* A syscall that fails leaves the size that the program gave. */
static bool put_room(struct buffer *out, const struct pointee *pointee)
{
	const enum argument_shape shape = pointee->argument->type->shape;
	const struct tasks_syscall *call = pointee->call;

	if (!call->has_room || syscall_has_succeeded(call))
		return false;
	if (shape == SHAPE_SIZE)
		buffer_printf(out, "[%u]", call->room);
	else if (shape == SHAPE_MESSAGE)
		buffer_printf(out, "{ .msg_namelen: %u }", call->room);
	return shape == SHAPE_SIZE || shape == SHAPE_MESSAGE;
}

static bool put_option(struct buffer *out, struct piece piece, uint32_t data_bytes)
{
	const size_t size = cursor_left(&piece.bytes);

	if (size == sizeof(int32_t) && piece.status == PIECE_WHOLE)
		buffer_printf(out, "[%" PRId64 "]", cursor_signed(&piece.bytes, size));
	else if (data_bytes && (size || piece.status != PIECE_CUT))
		data_text(out, piece_cut(piece, data_bytes));
	else
		return false;
	return true;
}

static void put_interface(struct buffer *out, struct cursor bytes)
{
	const struct cursor name = cursor_take(&bytes, IFNAMSIZ);

	buffer_put_text(out, "{ .ifr_name: ");
	text_quote(out, (const char *)name.at, strnlen((const char *)name.at, IFNAMSIZ));
	buffer_put_text(out, ", .ifr_addr: ");
	socket_address_text(out, cursor_take(&bytes, sizeof(struct sockaddr)), false);
	buffer_put_text(out, " }");
}

/* The fewest bytes that can be shown. */
static size_t least_bytes(const struct argument_type *type)
{
	if (type->shape == SHAPE_ADDRESS)
		return sizeof(uint16_t);
	return type->copy.how == COPY_FIXED ? type->copy.limit : 0;
}

bool pointee_text(struct buffer *out, const struct pointee *pointee)
{
	const struct syscall_argument *argument = pointee->argument;
	const enum argument_shape shape = argument->type->shape;
	struct cursor rest = pointee->pieces;
	struct piece first = piece_next(&rest);

	if (first.status == PIECE_UNREADABLE && !(shape == SHAPE_STRINGS && cursor_left(&rest)))
		return put_room(out, pointee);
	if (cursor_left(&first.bytes) < least_bytes(argument->type) || !is_written(pointee))
		return false;
	switch (shape) {
	case SHAPE_STRUCT:
		put_struct(out, argument, first.bytes, MEMBER_LIMIT);
		return true;
	case SHAPE_OPTION:
		return put_option(out, first, argument->data_bytes);
	case SHAPE_ADDRESS:
		socket_address_text(out, first.bytes, first.status == PIECE_CUT);
		return true;
	case SHAPE_STRINGS:
		if (first.status == PIECE_BLOCK)
			put_block(out, first.bytes);
		else
			put_strings(out, first, rest);
		return true;
	case SHAPE_VECTOR:
	case SHAPE_MESSAGE:
	case SHAPE_MESSAGES:
		message_text(out, pointee);
		return true;
	case SHAPE_BIT_SET:
		put_bit_set(out, first.bytes, count_of(pointee));
		return true;
	case SHAPE_SIZE:
		buffer_printf(out, "[%" PRId64 "]", cursor_signed(&first.bytes, sizeof(int32_t)));
		return true;
	case SHAPE_SIGNAL_INFO:
		signal_info_text(out, pointee, first.bytes);
		return true;
	case SHAPE_SIGNAL_MASK:
		signal_mask_text(out, pointee, first.bytes, piece_next(&rest));
		return true;
	case SHAPE_CAPABILITIES:
		return capabilities_text(out, pointee, first.bytes);
	case SHAPE_INTERFACE:
		put_interface(out, first.bytes);
		return true;
	case SHAPE_UNUSED:
		return false;
	default:
		put_array(out, argument, pointee->call, counted_part(pointee, first));
		return true;
	}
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
