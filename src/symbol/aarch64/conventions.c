/* Windows on Arm differs only for variadic functions, so both conventions are placed alike. */
#include "symbol/conventions.h"

#include "arch/machine.h"

enum {
	PAIR_BYTES = 16
};

bool convention_returns_indirectly(enum convention convention, struct passing result)
{
	(void)convention;
	return result.way == PASS_REFERENCE;
}

/* The place for a result is passed in x8, which no argument uses. */
struct argument_placer argument_placer_for(enum convention convention, const struct passing *result)
{
	(void)result;
	return (struct argument_placer){ convention };
}

struct argument_place argument_placer_next(struct argument_placer *placer, struct passing passing)
{
	const bool is_indirect = passing.way == PASS_REFERENCE;
	const unsigned unit = passing.alignment >= PAIR_BYTES ? 2 : 1,
		       count = passing.vectors + passing.integers,
		       limit = passing.vectors ? VALUE_VECTORS : VALUE_REGISTERS;
	unsigned *used = passing.vectors ? &placer->vectors : &placer->integers;
	const unsigned first = passing.vectors ? *used : ROUND_UP(*used, unit);

	if (!count)
		return (struct argument_place){ PLACE_NOWHERE };
	/* Once an argument has not fitted, no later one gets a register of its kind. */
	*used = MIN(first + count, limit);
	if (first + count <= limit)
		return (struct argument_place){ passing.vectors ? PLACE_VECTOR : PLACE_REGISTER,
						(uint16_t)first, .is_indirect = is_indirect };

	const unsigned word = ROUND_UP(placer->stack_words, unit);

	placer->stack_words = word + (unsigned)(ROUND_UP(passing.size, WORD_BYTES) / WORD_BYTES);
	if (word >= UINT16_MAX)
		return (struct argument_place){ PLACE_NOWHERE };
	return (struct argument_place){ PLACE_STACK, (uint16_t)(word + 1), (uint16_t)(word + 1),
					is_indirect };
}
