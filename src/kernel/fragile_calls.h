/* A few blocked syscalls cannot be resumed after a stop, so weft stops no process that is in one.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

bool fragile_calls_are_under_way(pid_t pid);
/*
 * Waits a little while for every thread to be out of them, and calls `serve` meanwhile if it is
 * not NULL. Gives -EWOULDBLOCK, and names the thread and its call, if one is still there.
 */
int fragile_calls_await(pid_t pid, void (*serve)(void *context), void *context,
			struct error *error);
