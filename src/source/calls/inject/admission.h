/* Decides whether the runtime can be put into a process without harming it. */
#pragma once

#include "kernel/tracee.h"
#include "source/calls/plan/choice.h"

/* Returns the reason, or NULL. With --force, a seccomp filter that cannot be read is risked. */
const char *admission_refusal(struct tracee *tracee, bool is_attach, const struct choice *choice);
