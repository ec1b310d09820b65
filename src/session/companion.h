/* A small process that weft forks to stay beside it. The two share a socket. */
#pragma once

#include <sys/types.h>

struct companion_options {
	const char *name; /* not "weft", so that `pkill weft` and `pidof weft` pass it by */
	/* It runs with every signal blocked and no other descriptor. The process ends with it. */
	void (*run)(int fd, void *context);
	void *context;
};

/* Returns weft's end of the socket, or a negative errno. With no `child`, it starts an orphan. */
int companion_start(const struct companion_options *options, pid_t *child);
