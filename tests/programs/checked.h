/* Ends the program if a call has failed. */
#pragma once

#include <err.h>

static inline long checked(long result)
{
	if (result < 0)
		err(1, NULL);
	return result;
}
