/*
 * A copy of an event with its strings, to keep after the call that delivered it. The schema must
 * outlive the copy.
 */
#pragma once

#include "base/buffer.h"
#include "event/event.h"

void event_pack(struct buffer *out, const struct event *event);
/* The texts point into the bytes. */
void event_unpack(struct event *event, const uint8_t *bytes);
/* For the caller to free. */
struct event *event_copy(const struct event *event);
