/* A struct sockaddr as text. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

void socket_address_text(struct buffer *out, struct cursor bytes, bool is_cut);

#define PEER_MARK "] to "

/* Takes the end of a struct tasks_pseudo_file. Writes `before` and "ADDRESS:PORT", if it has a
 * peer. */
void socket_peer_text(struct buffer *out, const char *before, struct cursor bytes);
