/* Which of a language's functions are traced. Each gets its number when it is first called. */
#pragma once

#include "source/calls/plan/library.h"

/* Takes a description from the runtime. Returns the answer for it, as in runtime/abi.h. */
uint32_t language_calls_answer(struct library *library, struct cursor description, pid_t pid);
