/* A struct sockaddr as text. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

void socket_address_text(struct buffer *out, struct cursor bytes);
