/* Numbers as text, several times faster than printf. */
#pragma once

#include "base/buffer.h"

void number_put(struct buffer *out, uint64_t value);
void number_put_signed(struct buffer *out, int64_t value);
/* As "%#x" and "%#o". */
void number_put_hex(struct buffer *out, uint64_t value);
void number_put_octal(struct buffer *out, uint64_t value);
/* With three decimals, at the right of at least `width` characters. */
void number_put_thousandths(struct buffer *out, uint64_t thousandths, size_t width);
