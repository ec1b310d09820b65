/* An event as one line of text, without its end. */
#pragma once

#include "base/buffer.h"
#include "event/event.h"

/* A syscall reads like a call. Anything else is a comment. */
void event_line(struct buffer *out, const struct event *event, bool has_color);
/* The same, without the marks of a comment. */
void event_describe(struct buffer *out, const struct event *event);
