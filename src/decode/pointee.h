/* What was copied for an argument that points to something. */
#pragma once

#include "decode/pieces.h"
#include "decode/syscall_table.h"

struct pointee {
	const struct syscall_argument *argument;
	const struct tasks_syscall *call;
	size_t index;		  /* of the argument */
	struct cursor pieces;	  /* its own */
	const struct pieces *all; /* for a struct whose layout another argument gives */
};

static inline size_t pointee_word_bytes(const struct pointee *pointee)
{
	return pointee->call->abi == TASKS_ABI_32 ? 4 : 8;
}

/* The first bytes that were copied for another argument. */
static inline struct cursor pointee_neighbour(const struct pointee *pointee, size_t index)
{
	struct cursor list = pointee->all->of[index];

	return piece_next(&list).bytes;
}

/* Appends the text that leads up to a number, and that number in a field's format. */
static inline void pointee_put_number(struct buffer *out, const char *before, const char *format,
				      uint64_t number)
{
	buffer_put_text(out, before);
	field_text(out, &(struct field){ "", FIELD_UNSIGNED, format }, &(struct value){ number });
}
