/* What `why` takes from the stacks of a language such as Python. */
#pragma once

#include "query/labels.h"
#include "view/why/explanation.h"

/*
 * The function to blame: the innermost that is the program's own, or else a package's. Returns its
 * index, or the count if none is a language's.
 */
size_t language_stack_owner(const struct catalog *catalog, const uint32_t *functions, size_t count);
/* An event's frames of a language, which have its owner however deep that lies. */
struct shown_stack language_stack_of(const struct catalog *catalog, const struct event *event);
/* Whether it has frames of a language, and none of them is the program's own. */
bool language_stack_is_foreign(const struct catalog *catalog, const struct shown_stack *stack);
/* The function to blame for most of the time that went to the same part and portion; or 0. */
uint32_t language_owner_of(const struct labels *labels, const struct explanation *explanation,
			   const struct evidence *main);
