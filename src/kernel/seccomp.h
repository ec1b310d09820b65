/* Whether a stopped thread's seccomp filters let weft make a syscall in it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* `has_tracers_filter` says that one of the filters is weft's, which forbids nothing. */
bool seccomp_allows(pid_t tid, bool has_tracers_filter, uint64_t number, const uint64_t args[6]);
