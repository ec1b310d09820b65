/* A field's value as people read it, following its format. The result is safe to print. */
#pragma once

#include "base/buffer.h"
#include "event/event.h"

void field_text(struct buffer *out, const struct field *field, const struct value *value);
