/*
 * Gives each goroutine a nester of its own. A goroutine goes from thread to thread, so before its
 * cells are taken from one ring, the other rings are read up to that time.
 */
#pragma once

#include "source/calls/read/nester.h"

/* As nester_take(), for a thread that may run Go. `id` is of the goroutine that it last told of. */
size_t goroutine_calls_take(struct nester *thread, uint64_t *id, const struct cell *cells,
			    size_t count, uint8_t lap, uint64_t until_ns);
/* Writes out what the goroutines of a process have buffered, and frees those with no open call. */
void goroutine_calls_flush(struct family *process);
/* Visits the nesters of a process's threads, and then those of its goroutines. */
void goroutine_calls_each_nester(const struct family *process,
				 void (*visit)(struct nester *nester, void *context),
				 void *context);
/* With a time, it also closes their frames, as an exec does. */
void goroutine_calls_finish(struct family *process, uint64_t exec_ns);
