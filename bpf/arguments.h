/*
 * Copies what a syscall's arguments point to into a draft. It is compiled into the BPF programs and
 * into the ptrace helper, so that both see the same. The includer defines these:
 *
 *   ROUTINE                           a function that the verifier checks once
 *   BOUND(value)                      keeps the compiler from moving a bounds check
 *   read_memory(draft, to, size, address)  0, or negative
 *   read_string(draft, to, size, address)  the size with its zero, or negative
 *   put_file(draft, argument, fd)          declared here
 *   is_tcp(draft, fd)                      declared here
 */
#pragma once

#include "plan.h"

#define PAGE_BYTES 4096
#define LOWEST_ADDRESS PAGE_BYTES
#define MESSAGE_DISCARDS 0x20	/* MSG_TRUNC */
#define RESULT_SLEEP_CUT (-516) /* ERESTART_RESTARTBLOCK */

ROUTINE int put_file(struct tasks_draft *draft, __u32 argument, __u32 fd);
ROUTINE int is_tcp(struct tasks_draft *draft, __u32 fd);

static __always_inline void draft_begin(struct tasks_draft *draft, __u32 fixed_bytes)
{
	draft->used = fixed_bytes;
	__builtin_memset(draft->starts, 0, sizeof(draft->starts));
}

/* Returns room for TASKS_TEXT_BYTES after a piece, or NULL. */
static __always_inline struct tasks_piece *piece_open(struct tasks_draft *draft)
{
	__u64 used = draft->used;

	BOUND(used);
	if (used > TASKS_PIECES_END)
		return NULL;
	BOUND(used);
	return (struct tasks_piece *)(draft->bytes + used);
}

static __always_inline void piece_close(struct tasks_draft *draft, struct tasks_piece *piece,
					__u64 subject, __u32 status, __u64 size)
{
	*piece = (struct tasks_piece){ (__u8)subject, (__u8)status, (__u16)size };
	BOUND(subject);
	if (subject < TASKS_ARG_LIMIT)
		draft->starts[subject] = (__u16)draft->used;
	draft->used += (__u32)(sizeof(*piece) + size);
}

ROUTINE int put_bytes(struct tasks_draft *draft, __u32 subject, __u64 address, __u64 wanted,
		      __u64 limit)
{
	struct tasks_piece *piece = draft ? piece_open(draft) : NULL;
	__u64 size = wanted < limit ? wanted : limit;

	BOUND(size);
	if (!piece || size > TASKS_TEXT_BYTES)
		return -1;
	if (address < LOWEST_ADDRESS || read_memory(draft, piece + 1, size, address) < 0) {
		piece_close(draft, piece, subject, PIECE_UNREADABLE, 0);
		return -1;
	}
	piece_close(draft, piece, subject, size < wanted ? PIECE_CUT : PIECE_WHOLE, size);
	return 0;
}

static __always_inline void put_pages(struct tasks_draft *draft, __u64 at, __u64 end)
{
	for (int i = 0; i <= TASKS_PIECES_END / PAGE_BYTES && at < end; i++) {
		const __u64 size = PAGE_BYTES - at % PAGE_BYTES;

		put_bytes(draft, SUBJECT_STACK, at, end - at, size);
		at += size;
	}
}

ROUTINE int put_string(struct tasks_draft *draft, __u32 subject, __u64 address, __u64 limit)
{
	struct tasks_piece *piece = draft ? piece_open(draft) : NULL;
	char next = 0;

	BOUND(limit);
	if (!piece || limit > TASKS_TEXT_BYTES)
		return -1;

	const long size =
		address < LOWEST_ADDRESS ? -1 : read_string(draft, piece + 1, limit, address);

	if (size == (long)limit)
		read_memory(draft, &next, 1, address + limit - 1);
	/* Older kernels give 0 for an empty string, and not 1. */
	if (size <= 0)
		piece_close(draft, piece, subject, size || !limit ? PIECE_UNREADABLE : PIECE_WHOLE,
			    0);
	else
		piece_close(draft, piece, subject, next ? PIECE_CUT : PIECE_WHOLE, (__u64)size - 1);
	return 0;
}

static __always_inline __u64 word_bytes(const struct tasks_draft *draft)
{
	return 8 >> (draft->syscall.abi & 1);
}

/* Returns 1, which is no address, if it cannot be read. */
ROUTINE __u64 read_word(struct tasks_draft *draft, __u64 address, __u64 index)
{
	__u64 word = 0;

	if (!draft)
		return 1;

	const __u64 size = word_bytes(draft);

	if (draft->syscall.abi & 1)
		return read_memory(draft, &word, 4, address + index * size) < 0 ? 1 : word;
	return read_memory(draft, &word, 8, address + index * size) < 0 ? 1 : word;
}

/* Returns whether the list goes on. */
ROUTINE int put_listed_string(struct tasks_draft *draft, __u32 argument, __u64 list, __u64 index)
{
	const __u64 address = read_word(draft, list, index);

	if (!address || index == TASKS_STRING_LIMIT) {
		put_bytes(draft, argument, list, address != 0, 0);
		return 0;
	}
	put_string(draft, argument, address, TASKS_STRING_BYTES);
	return address != 1;
}

ROUTINE int put_strings(struct tasks_draft *draft, __u32 argument, __u64 list)
{
	for (__u64 i = 0; i <= TASKS_STRING_LIMIT; i++)
		if (!put_listed_string(draft, argument, list, i))
			break;
	return 0;
}

/* Returns how many of the `left` bytes are still left. */
ROUTINE __u64 put_span(struct tasks_draft *draft, __u32 argument, __u64 span, __u64 left)
{
	if (!draft)
		return 0;

	const __u64 length = read_word(draft, span, 1), size = length < left ? length : left;

	put_bytes(draft, argument, read_word(draft, span, 0), size, draft->span_limit);
	return left - size;
}

ROUTINE int put_vector(struct tasks_draft *draft, __u32 argument, __u64 address, __u64 count,
		       __u64 left)
{
	if (!draft)
		return 0;

	const __u64 span_bytes = 2 * word_bytes(draft);

	if (put_bytes(draft, argument, address, (__u32)count * span_bytes,
		      TASKS_VECTOR_LIMIT * span_bytes) < 0)
		return 0;
	for (__u64 i = 0; i < TASKS_VECTOR_LIMIT; i++) {
		BOUND(count);
		if (i >= (__u32)count)
			break;
		left = put_span(draft, argument, address + i * span_bytes, left);
	}
	return 0;
}

/* The members of struct msghdr, each of which takes a word. */
enum {
	MESSAGE_NAME,
	MESSAGE_NAME_BYTES,
	MESSAGE_VECTOR,
	MESSAGE_VECTOR_COUNT,
	MESSAGE_CONTROL,
	MESSAGE_CONTROL_BYTES,
	MESSAGE_WORDS = 7,
	MESSAGE_MOVED_BYTES = MESSAGE_WORDS /* which a struct mmsghdr adds */
};

/* Call it at the entry. A size that cannot be read leaves no room, so that output is not shown. */
static __always_inline void note_room(const struct tasks_draft *draft, struct tasks_syscall *call,
				      const volatile struct tasks_plan *plan)
{
	const __u8 sized = plan->sized;
	const __u64 word = 8 >> (call->abi & 1);
	__u64 address = 0;
	__u32 room = 0;

	(void)draft;
	if (!sized)
		return;
#pragma GCC unroll 5
	for (int i = 1; i < TASKS_ARG_LIMIT; i++) {
		BOUND(address);
		if (sized == i)
			address =
				call->args[i] + (plan->args[i].how == COPY_MESSAGE ||
								 plan->args[i].how == COPY_MESSAGES
							 ? MESSAGE_NAME_BYTES * word
							 : 0);
	}
	call->has_room = address >= LOWEST_ADDRESS &&
			 read_memory(draft, &room, sizeof(room), address) == 0 && room < 0xffff;
	call->room = (__u16)(room < 0xffff ? room : 0xffff);
}

/* The kernel tells the whole size of an address or an option, but writes only what fits. */
static __always_inline __u64 fitting(const struct tasks_draft *draft, __u64 limit)
{
	return draft->syscall.room < limit ? draft->syscall.room : limit;
}

/* Takes the start of a protocol's name: TCP, TCPv6, MPTCP or MPTCPv6. */
static __always_inline int names_tcp(const char *name)
{
	return (name[0] == 'T' && name[1] == 'C' && name[2] == 'P') ||
	       (name[0] == 'M' && name[1] == 'P' && name[2] == 'T');
}

/* With MSG_TRUNC, TCP throws the bytes away, and writes none. */
static __always_inline int is_discarded(struct tasks_draft *draft, __u64 flags)
{
	return (flags & MESSAGE_DISCARDS) && is_tcp(draft, (__u32)draft->syscall.args[0]);
}

/* `left` is how many of its bytes count, and `name_limit` how many of its address. */
ROUTINE int put_message(struct tasks_draft *draft, __u32 argument, __u64 address, __u64 left,
			__u64 name_limit)
{
	if (!draft)
		return -1;
	if (put_bytes(draft, argument, address, MESSAGE_WORDS * word_bytes(draft), ~0U) < 0)
		return -1;
	put_bytes(draft, argument, read_word(draft, address, MESSAGE_NAME),
		  (__u32)read_word(draft, address, MESSAGE_NAME_BYTES), name_limit);

	const __u64 control_bytes = read_word(draft, address, MESSAGE_CONTROL_BYTES);

	put_bytes(draft, argument, control_bytes ? read_word(draft, address, MESSAGE_CONTROL) : 0,
		  control_bytes, TASKS_CONTROL_BYTES);
	put_vector(draft, argument, read_word(draft, address, MESSAGE_VECTOR),
		   read_word(draft, address, MESSAGE_VECTOR_COUNT), left);
	return 0;
}

/* Each message follows its msg_len. Only the first one's room for an address is known. */
static __always_inline void put_messages(struct tasks_draft *draft, __u32 argument, __u64 address,
					 int is_output)
{
	const struct tasks_syscall *call = &draft->syscall;

	for (__u64 i = 0; i < TASKS_MESSAGE_LIMIT; i++) {
		if (i >= (is_output ? (__u64)call->result : (__u32)call->args[2]))
			break;
		put_bytes(draft, argument, address + MESSAGE_MOVED_BYTES * word_bytes(draft),
			  sizeof(__u32), sizeof(__u32));

		const __u64 left = !is_output ? ~0ULL
				   : is_discarded(draft, call->args[3])
					   ? 0
					   : (__u32)read_word(draft, address, MESSAGE_MOVED_BYTES);

		if (put_message(draft, argument, address, left,
				!is_output ? TASKS_ADDRESS_BYTES
				: i	   ? 0
					   : fitting(draft, TASKS_ADDRESS_BYTES)) < 0)
			break;
		address += (MESSAGE_WORDS + 1) * word_bytes(draft);
	}
}

/* Returns how many of the bytes lie before a page that cannot be read. They are less than a page.
 */
static __always_inline __u64 mapped_bytes(struct tasks_draft *draft, __u64 address, __u64 size)
{
	const __u64 near = PAGE_BYTES - address % PAGE_BYTES;
	char byte;

	(void)draft;
	return near < size && read_memory(draft, &byte, 1, address + near) < 0 ? near : size;
}

/* A function that is verified alone takes no struct by value. */
union packed_copy {
	__u32 packed;
	struct tasks_copy copy;
};

ROUTINE int put_argument(struct tasks_draft *draft, __u64 index, __u32 packed)
{
	const struct tasks_copy copy = (union packed_copy){ packed }.copy;

	BOUND(index);
	if (!draft || index >= TASKS_ARG_LIMIT)
		return 0;

	const struct tasks_syscall *call = &draft->syscall;
	/* After the last argument comes the result, which no plan uses in this way. */
	const __u64 *values = (const __u64 *)(draft->bytes + sizeof(call->head)) + index;
	const __u64 left = copy.when == WHEN_SUCCESS ? (__u64)call->result : ~0ULL;
	const __u32 argument = (__u32)index;
	__u64 value = values[0], count = 1;

	if (copy.how == COPY_FILE)
		return (__s32)value < 0 ? 0 : put_file(draft, argument, (__u32)value);
	if (value < LOWEST_ADDRESS)
		return 0;
	draft->span_limit = copy.limit;
	switch (copy.how) {
	case COPY_STRING:
		return put_string(draft, argument, value, copy.limit);
	case COPY_STRINGS:
		return put_strings(draft, argument, value);
	case COPY_VECTOR:
		return put_vector(draft, argument, value, values[1], left);
	case COPY_MESSAGE:
		if (copy.when != WHEN_SUCCESS)
			return put_message(draft, argument, value, left, TASKS_ADDRESS_BYTES);
		return put_message(draft, argument, value,
				   is_discarded(draft, call->args[2]) ? 0 : left,
				   fitting(draft, TASKS_ADDRESS_BYTES));
	case COPY_MESSAGES:
		put_messages(draft, argument, value, copy.when == WHEN_SUCCESS);
		return 0;
	case COPY_UP_TO:
		return put_bytes(draft, argument, value, mapped_bytes(draft, value, copy.limit),
				 copy.limit);
	case COPY_INDIRECT:
		put_bytes(draft, argument, value, 2 * word_bytes(draft), ~0U);
		value = read_word(draft, value, 0);
		return value ? put_bytes(draft, argument, value, copy.unit, copy.unit) : 0;
	case COPY_FIXED:
		return put_bytes(draft, argument, value, copy.limit, copy.limit);
	case COPY_COUNTED:
		count = (__u32)values[1];
		break;
	case COPY_RECEIVED:
	case COPY_RETURNED:
		if (copy.how == COPY_RECEIVED && is_discarded(draft, call->args[3]))
			return 0;
		/* recvfrom can return more than it wrote, and getxattr only a size. */
		count = (__u64)call->result < values[1] ? (__u64)call->result : values[1];
		if (call->result && !count)
			return 0;
		break;
	case COPY_POINTED:
		count = 0;
		read_memory(draft, &count, sizeof(__u32), values[1]);
		return put_bytes(draft, argument, value, count, fitting(draft, copy.limit));
	default:
		count = ((__u32)call->args[0] + 7) / 8;
	}
	return put_bytes(draft, argument, value, count * copy.unit, copy.limit);
}

/* Returns whether to copy an argument for the record that is in the draft. */
static __always_inline int is_due(const struct tasks_syscall *call, struct tasks_copy copy)
{
	if (copy.when == WHEN_SUCCESS)
		return !(call->head.flags & TASKS_UNDER_WAY) && call->result >= 0;
	if (copy.when == WHEN_INTERRUPTED)
		return !(call->head.flags & TASKS_UNDER_WAY) && call->result == RESULT_SLEEP_CUT;
	/* By now it may be another file, or changed. Strings may only now have been faulted in. */
	if (call->head.flags & TASKS_HAS_ENTRY)
		return copy.how == COPY_STRINGS ||
		       (copy.how != COPY_FILE && copy.when != WHEN_EARLY);
	return copy.when != WHEN_EARLY || (call->head.flags & TASKS_UNDER_WAY);
}

/* Whether the syscall writes over an input, as sigprocmask(how, &set, &set) does. */
static __always_inline int has_shared_place(const struct tasks_syscall *call,
					    const volatile struct tasks_plan *plan)
{
	const __u8 twin = plan->twin;

#pragma GCC unroll 3
	for (int i = 1; i <= TASKS_LAST_TWIN; i++)
		if (twin == i)
			return call->args[i] && call->args[i] == call->args[i - 1];
	return 0;
}

static __always_inline void put_arguments(struct tasks_draft *draft,
					  const volatile struct tasks_plan *plan)
{
	for (__u64 i = 0; i < TASKS_ARG_LIMIT; i++) {
		union packed_copy given = { ((const volatile __u32 *)plan->args)[i] };

		if (i + 1 == plan->twin && (draft->head.flags & TASKS_HAS_ENTRY) &&
		    has_shared_place(&draft->syscall, plan))
			given.copy.when = WHEN_EARLY;
		if (given.packed && is_due(&draft->syscall, given.copy))
			put_argument(draft, i, given.packed);
	}
	if (plan->names_result && !(draft->head.flags & TASKS_UNDER_WAY) &&
	    draft->syscall.result >= 0)
		put_file(draft, SUBJECT_RESULT, (__u32)draft->syscall.result);
}
