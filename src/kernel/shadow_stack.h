/* A second stack on which the processor checks return addresses. Arm's is the guarded control
 * stack. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* For a thread in a ptrace stop. */
bool shadow_stack_is_on(pid_t tid);
/* glibc turns it on at start-up, and only when a tunable asks for it. */
bool shadow_stack_is_asked_for(pid_t pid);
