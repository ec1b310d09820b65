/* The secret that a sender and a receiver share. It never goes over the link. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"

/* White space around it is not part of it. */
int token_read(struct buffer *token, const char *path, struct error *error);
/* Appends the HMAC-SHA256 of the challenge. */
void token_prove(const struct buffer *token, struct cursor challenge, struct buffer *proof);
bool token_is_proved(const struct buffer *token, struct cursor challenge, struct cursor proof);
