/* Tells the runtime how to read a language's frames in one process. */
#pragma once

#include "kernel/remote.h"
#include "source/calls/plan/library.h"

/* Returns false if the module's hooks must stay out, since the runtime serves only one interpreter.
 */
bool language_state_write(struct library *library, const struct known_module *module, uint64_t bias,
			  const struct remote *remote, uint64_t runtime_base);
/* It does nothing for a module with no Go. */
int language_state_write_go(const struct known_module *module, const struct remote *remote,
			    uint64_t runtime_base);
