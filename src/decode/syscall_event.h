/* Turns a syscall's registers, and the pieces copied for it, into the fields of an event. */
#pragma once

#include "decode/pieces.h"
#include "decode/syscall_table.h"

/* All zeroes is ready. */
struct syscall_decoder {
	struct syscall_table table;
	struct buffer texts[TASKS_ARG_LIMIT], result_text;
};

/*
 * Sets the event's schema and values, which last until the next call. `early` has the pieces of a
 * record made at the entry, or is NULL.
 */
void syscall_decode(struct syscall_decoder *decoder, const struct tasks_syscall *call,
		    const struct pieces *pieces, const struct pieces *early, struct event *event);
void syscall_decoder_free(struct syscall_decoder *decoder);

/* The first descriptor's referent, or else the first path. It is empty if there is none. */
struct value syscall_subject(const struct event *syscall, bool takes_paths);
