/*
 * The descriptors that weft shares with a program that it launches. While weft holds one, the other
 * side cannot see the program close it.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"

/* The standard streams on which weft has results to print, and which it therefore keeps. */
struct result_streams {
	bool output, errors;
};

struct descriptors {
	ARRAY(int) inherited; /* from 3 up */
	char *errors_link;    /* what /proc shows for standard error, until weft lets go; or NULL */
	pid_t holder;	      /* another process that was last seen to have it, at this number */
	int holder_fd;
	uint64_t check_ns, alone_ns, alone_ticks;
};

/* For results that go to this descriptor. */
struct result_streams result_streams_of(int fd);

/* Call it before weft opens anything that an exec would not close. */
void descriptors_list(struct descriptors *descriptors);

/* Once the program has its own, lets go of all but standard error and the result streams. */
void descriptors_release(struct descriptors *descriptors, struct result_streams kept);

/*
 * Lets go of standard error once the program has. Call it often while the program runs, and with
 * pid 0 while only processes that it started do.
 */
void descriptors_tend(struct descriptors *descriptors, pid_t program);
void descriptors_free(struct descriptors *descriptors);
