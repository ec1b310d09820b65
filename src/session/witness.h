/*
 * Nothing in a signal says whether it was sent to one process or to its group, as `kill %1` does. A
 * witness is an idle process in weft's group, which gets only the second kind.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Returns a descriptor, or a negative number. */
int witness_start(void);
/* Without this, the witness ends with weft. */
void witness_stop(int fd);
/* Whether it got this signal from this sender too, since it was last asked. Safe in a handler. */
bool witness_got(int fd, int signal, pid_t sender);
