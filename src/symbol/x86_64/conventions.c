#include "symbol/conventions.h"

#include "arch/machine.h"

enum {
	MICROSOFT_REGISTERS = 4
};

static bool fits_microsoft_word(struct passing passing)
{
	return passing.way != PASS_REFERENCE && passing.size <= 8 &&
	       !(passing.size & (passing.size - 1));
}

bool convention_returns_indirectly(enum convention convention, struct passing result)
{
	if (convention == CONVENTION_NATIVE)
		return result.way == PASS_MEMORY || result.way == PASS_REFERENCE;
	/* A 128-bit integer or vector comes back in xmm0. */
	return !fits_microsoft_word(result) &&
	       (result.is_aggregate || result.way != PASS_REGISTERS || result.alignment != 16);
}

struct argument_placer argument_placer_for(enum convention convention, const struct passing *result)
{
	return (struct argument_placer){ convention, result && convention_returns_indirectly(
								       convention, *result) };
}

static struct argument_place on_stack(unsigned word, bool is_indirect)
{
	if (word >= UINT16_MAX)
		return (struct argument_place){ PLACE_NOWHERE };
	return (struct argument_place){ PLACE_STACK, (uint16_t)(word + 1), (uint16_t)(word + 1),
					is_indirect };
}

static struct argument_place next_system_v(struct argument_placer *placer, struct passing passing)
{
	const bool is_indirect = passing.way == PASS_REFERENCE;

	if ((passing.way == PASS_REGISTERS || is_indirect) &&
	    placer->integers + passing.integers <= VALUE_REGISTERS &&
	    placer->vectors + passing.vectors <= VALUE_VECTORS) {
		const struct argument_place place = {
			passing.integers  ? PLACE_REGISTER
			: passing.vectors ? PLACE_VECTOR
					  : PLACE_NOWHERE,
			(uint16_t)(passing.integers ? placer->integers : placer->vectors),
			.is_indirect = is_indirect
		};

		placer->integers += passing.integers;
		placer->vectors += passing.vectors;
		return place;
	}

	const unsigned word =
		ROUND_UP(placer->stack_words, (unsigned)MAX(passing.alignment / 8, 1));

	placer->stack_words = word + (unsigned)MIN(ROUND_UP(passing.size, 8) / 8, UINT16_MAX);
	return on_stack(word, is_indirect);
}

/* Each argument takes one word of the stack. The first four come in registers in place of it. */
static struct argument_place next_microsoft(struct argument_placer *placer, struct passing passing)
{
	static const uint16_t rcx_rdx_r8_r9[MICROSOFT_REGISTERS] = { 3, 2, 4, 5 };
	const unsigned position = placer->integers++;
	struct argument_place place = on_stack(position, !fits_microsoft_word(passing));
	const bool is_float = passing.vectors && !passing.is_aggregate && !place.is_indirect;

	if (position < MICROSOFT_REGISTERS) {
		place.place = is_float ? PLACE_VECTOR : PLACE_REGISTER;
		place.at = is_float ? (uint16_t)position : rcx_rdx_r8_r9[position];
	}
	return place;
}

struct argument_place argument_placer_next(struct argument_placer *placer, struct passing passing)
{
	return placer->convention == CONVENTION_NATIVE ? next_system_v(placer, passing)
						       : next_microsoft(placer, passing);
}
