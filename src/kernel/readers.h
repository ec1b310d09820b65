/*
 * Finds the processes that read a descriptor's output, such as a terminal or a pager. They make
 * syscalls for each line, so a trace of the machine leaves them out.
 */
#pragma once

#include "kernel/proc.h"

/* Adds the readers of a pipe, socket or terminal, then the readers of their output, and so on. */
void readers_find(int fd, struct pid_list *readers);
