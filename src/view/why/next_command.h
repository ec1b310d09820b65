/* The command that looks deeper than an answer does. The caller frees each. */
#pragma once

#include "view/why/answer.h"

/* It shows the thread and the time at the end of the answer's chain of causes. */
char *next_command_for_cause(const struct reading *reading, const struct explanation *explanation);
/* It gives the whole answer for a name: at a time, or if that is 0 for the slowest. */
char *next_command_for_name(const struct reading *reading, const char *name,
			    const struct instance *instance);
