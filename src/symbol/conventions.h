/* Where the platform's calling convention and Microsoft's put arguments. */
#pragma once

#include "symbol/value_types.h"

enum convention {
	CONVENTION_NATIVE,
	CONVENTION_MICROSOFT,
	CONVENTION_COUNT
};

struct argument_place {
	enum value_place place; /* PLACE_NOWHERE if it takes no room, or lies too far up */
	uint16_t at;
	uint16_t slot;	  /* the word of the stack that the caller keeps for it; or 0 */
	bool is_indirect; /* the place has the address of a copy */
};

/* What the arguments so far have taken. */
struct argument_placer {
	enum convention convention;
	unsigned integers, vectors, stack_words;
};

/* Takes NULL for a function with no result. */
struct argument_placer argument_placer_for(enum convention convention,
					   const struct passing *result);
struct argument_place argument_placer_next(struct argument_placer *placer, struct passing passing);
/* Whether the caller passes a place for such a result. */
bool convention_returns_indirectly(enum convention convention, struct passing result);
