/* Reads a question from its address, and answers it. */
#pragma once

#include <sys/types.h>

struct error;
struct reading;

/* `query` is the part of an address after its `?`. The answer goes to the reading's output. */
int asking_answer(struct reading *reading, const char *name, const char *query,
		  struct error *error);

/* For a child of `server`. It writes the answer. Or it exits with 1, after a last line that says
 * why. */
void asking_answer_and_exit(struct reading *reading, const char *name, const char *query, int fd,
			    pid_t server) __attribute__((noreturn));
