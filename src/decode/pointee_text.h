/* What a syscall's argument points to, as text: structs, arrays, addresses and vectors. */
#pragma once

#include "decode/pieces.h"
#include "decode/syscall_table.h"

/* Returns false, and writes nothing, if it could not be read. */
bool pointee_text(struct buffer *out, const struct syscall_argument *argument,
		  const struct tasks_syscall *call, struct cursor pieces);
/* What a descriptor refers to, as /proc/PID/fd gives it. */
void referent_text(struct buffer *out, struct piece piece);
