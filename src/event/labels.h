/*
 * The labels of an application's spans. A frame stores each label as two values: the key, and then
 * the label's value.
 */
#pragma once

#include "event/call_value.h"
#include "event/event.h"

#define SPAN_PREFIX "span:"
#define INSTANT_PREFIX "instant:"

/* The name that the application gave, which has neither prefix. */
const char *application_name(const char *name);

/* The type is an enum weft_type. */
struct field label_field(const char *key, uint64_t type);
void label_put(struct buffer *values, const char *key, uint64_t type, struct value value);
/* Takes the value that follows a VALUE_KEY. Both results point into the values. */
bool label_take(struct cursor *values, const struct call_value *key, struct field *field,
		struct value *value);
/* Returns false at the end. */
bool label_next(struct cursor *values, struct field *field, struct value *value);

const char *level_name(uint64_t level);
