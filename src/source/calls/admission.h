/* Whether a process would be harmed by having the runtime in it. */
#pragma once

#include "kernel/tracee.h"

/* Returns the reason, or NULL. With `is_forced`, a seccomp filter that cannot be read is risked. */
const char *admission_refusal(const struct tracee *tracee, bool is_attach, bool is_forced);
