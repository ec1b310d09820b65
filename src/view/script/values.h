/* The arguments and the result of a call, with the types that uftrace gives a script. */
#pragma once

#include "base/cursor.h"
#include "view/script/interpreter.h"

/* All zeroes is empty. */
struct script_values {
	ARRAY(struct script_value) list;
	struct buffer texts; /* of all the values, in order */
};

/* Replaces those that it held. */
void script_values_read(struct script_values *values, struct cursor stored);
void script_values_free(struct script_values *values);
