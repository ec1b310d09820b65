/* C's integer and string expressions over the fields of an event. docs/selectors.md has the
 * language. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "event/catalog.h"

struct expression;

/* What the functions need. The names that these give last as long as the world. */
struct expression_world {
	const struct catalog *catalog;
	const char *(*kernel_symbol)(void *context, uint64_t address);
	void *context;
	struct buffer *out; /* of printf */
	uint32_t id_base;   /* takes a pulled event's ids to those of the catalog */
};

/* A part of what the user typed, and the column at which it starts there. */
struct typed_text {
	char *text;    /* or NULL */
	size_t column; /* or 0, for errors that give none */
};

/* With no schema, it only checks the syntax, and the result cannot be run. */
int expression_compile(struct typed_text source, const struct schema *schema,
		       struct expression **expression, struct error *error);
bool expression_is_text(const struct expression *expression);
bool expression_is_signed(const struct expression *expression);
/* Whether it calls a function that needs more of the world than its catalog. It may be NULL. */
bool expression_needs_reader(const struct expression *expression);
/* A text lasts as long as the event. */
struct value expression_run(const struct expression *expression, const struct event *event,
			    const struct expression_world *world);
void expression_free(struct expression *expression);

/* One with no fields, such as "1.5ms" or "4K". */
int expression_constant(const char *text, int64_t *value, struct error *error);
