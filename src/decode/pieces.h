/*
 * Finds the pieces of a syscall's record, which are the bytes copied for each argument. See
 * bpf/records.h.
 */
#pragma once

#include "base/cursor.h"
#include "bpf/records.h"

struct piece {
	struct cursor bytes;
	enum tasks_piece_status status;
};

static inline bool syscall_has_result(const struct tasks_syscall *call)
{
	return !(call->head.flags & (TASKS_UNFINISHED | TASKS_UNDER_WAY));
}

static inline bool syscall_has_succeeded(const struct tasks_syscall *call)
{
	return syscall_has_result(call) && call->result >= 0;
}

/* A subject's pieces lie together. */
struct pieces {
	struct cursor of[SUBJECT_COUNT];
};

static inline void pieces_find(struct pieces *pieces, struct cursor all)
{
	for (size_t i = 0; i < SUBJECT_COUNT; i++)
		pieces->of[i].at = pieces->of[i].end = NULL;
	while (cursor_left(&all) >= sizeof(struct tasks_piece)) {
		const uint8_t *start = all.at, subject = cursor_byte(&all);

		cursor_byte(&all);
		if (cursor_take(&all, cursor_unsigned(&all, sizeof(uint16_t))).failed ||
		    subject >= SUBJECT_COUNT)
			return;
		pieces->of[subject] =
			(struct cursor){ pieces->of[subject].at ? pieces->of[subject].at : start,
					 all.at };
	}
}

/* After the last, it gives ones that are unreadable. */
static inline struct piece piece_next(struct cursor *list)
{
	if (!cursor_left(list))
		return (struct piece){ .status = PIECE_UNREADABLE };
	cursor_byte(list);

	const uint8_t status = cursor_byte(list);

	return (struct piece){ cursor_take(list, cursor_unsigned(list, sizeof(uint16_t))), status };
}

static inline struct piece piece_cut(struct piece piece, size_t limit_bytes)
{
	if (cursor_left(&piece.bytes) <= limit_bytes)
		return piece;
	return (struct piece){ cursor_take(&piece.bytes, limit_bytes), PIECE_CUT };
}

static inline bool pieces_are_all_read(struct cursor list)
{
	while (cursor_left(&list))
		if (piece_next(&list).status == PIECE_UNREADABLE)
			return false;
	return true;
}
