/* Keeps the OOM killer from a program that needs the memory that weft has. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct oom_guard {
	bool is_started;
	int fd;
	pid_t child; /* or 0 for an orphan */
};

/* Makes weft the OOM killer's first choice, and starts the guard. Fork the program first. */
struct oom_guard oom_guard_start(bool is_orphan);
/* Without this, the guard ends about half a second after weft. */
void oom_guard_stop(struct oom_guard *guard);
