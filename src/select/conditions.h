/* The "if:" of a filter or a trigger, which holds its actions back unless an argument passes. */
#pragma once

#include "select/actions.h"

enum ordering {
	ORDERING_LESS = 1,
	ORDERING_EQUAL = 2,
	ORDERING_GREATER = 4
};

struct condition {
	struct value_spec spec;
	long double number; /* which holds any 64-bit integer exactly */
	const char *name;   /* of an enum's constant, in place of the number; or NULL */
	uint8_t orderings;  /* those of the value to the number that pass */
	uint16_t group;	    /* a bit for each condition of its rule, since all of them must hold */
	struct marks marks;
};

struct conditions {
	size_t count;
	struct condition items[CONDITION_LIMIT];
};

/* Takes what follows "if:". Returns what is wrong, or NULL. The spec points into the text. */
const char *condition_parse(char *text, struct condition *condition);
/* Returns a bit for each of a function's conditions that holds for a call with these values. */
uint16_t conditions_test(const struct conditions *conditions, const struct tested_values *tested,
			 struct cursor values);
/* Adds the actions of the rules whose conditions are all met. */
void conditions_apply(const struct conditions *conditions, uint16_t met, struct marks *marks);
/* Leaves out the values that were taken only for the conditions. */
struct cursor conditions_strip(const struct tested_values *tested, struct cursor values);
