/* The parts of a track event that hold text and fields. */
#pragma once

#include "base/buffer.h"
#include "event/event.h"

void perfetto_put_text(struct buffer *out, uint32_t field, struct value text);
/* As an annotation; or as a flow or the category, if its format says so. */
void perfetto_put_field(struct buffer *out, const struct field *field, const struct value *value);
/* The same for a value that has no format. */
void perfetto_annotate(struct buffer *out, const char *name, enum field_type type,
		       struct value value);
/* A message of a log is named by its text. */
struct value perfetto_title_of(const struct event *event);
/* The field that names its track, or NULL. */
const struct value *perfetto_track_of(const struct event *event);
