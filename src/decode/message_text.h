/* The bytes that a syscall moves, and the vectors and messages that hold them, as text. */
#pragma once

#include "decode/pointee.h"

void data_text(struct buffer *out, struct piece piece);
/* Takes an iovec, a msghdr or an mmsghdr whose first piece could be read. */
void message_text(struct buffer *out, const struct pointee *pointee);
