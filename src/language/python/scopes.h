/* Before 3.11 a code object does not know its class, so that is read from its source. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/*
 * The start of the qualified name of what a line defines, such as "Class." or "outer.<locals>.". It
 * is empty if the source is gone or has changed. The caller frees it.
 */
char *python_scopes_around(pid_t pid, const char *file, uint32_t line, const char *name);
