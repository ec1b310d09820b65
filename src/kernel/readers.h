/* The processes that carry a descriptor's output, and so make syscalls for each line of it. */
#pragma once

#include "kernel/proc.h"

/* Adds the readers of a pipe, socket or terminal, then the readers of their output, and so on. */
void readers_find(int fd, struct pid_list *readers);
