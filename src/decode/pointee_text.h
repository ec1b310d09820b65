/* What a syscall's argument points to, as text: structs, arrays, addresses and vectors. */
#pragma once

#include "decode/pointee.h"

/* Returns false, and writes nothing, if it could not be read. */
bool pointee_text(struct buffer *out, const struct pointee *pointee);
/* What a descriptor refers to, as /proc/PID/fd gives it. */
void referent_text(struct buffer *out, struct piece piece);
