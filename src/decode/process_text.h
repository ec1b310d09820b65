/* The structs of signals and capabilities whose layout depends on what they hold, as text. */
#pragma once

#include "decode/pointee.h"

void signal_info_text(struct buffer *out, const struct pointee *pointee, struct cursor bytes);
/* Takes the address of a set and its size, and then that set. */
void signal_mask_text(struct buffer *out, const struct pointee *pointee, struct cursor bytes,
		      struct piece set);
/* Returns false, and writes nothing, if the header before it has no known version. */
bool capabilities_text(struct buffer *out, const struct pointee *pointee, struct cursor bytes);
