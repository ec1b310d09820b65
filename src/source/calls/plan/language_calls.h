/* Which of a language's functions are traced. Each gets its number when it is first called. */
#pragma once

#include "source/calls/plan/library.h"

/* Recognises a runtime. If the choice wants its language's calls, it finds the hooks for them. */
void language_calls_look_at(struct library *library, struct known_module *module,
			    const struct elf_file *file, const char *path);
/* Whether none of the module's own functions is to be traced. */
bool language_calls_spare(const struct library *library, const struct known_module *module,
			  const struct elf_file *file, const char *path);
/* Takes a description from the runtime. Returns the answer for it, as in runtime/abi.h. */
uint32_t language_calls_answer(struct library *library, struct cursor description, pid_t pid);
