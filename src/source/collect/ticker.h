/*
 * A thread that reads the polled modules at their rates. The recorder itself cannot keep the time:
 * a large binary's debug information can hold it for seconds.
 */
#pragma once

#include "source/collect/module.h"

struct ticker;

struct ticker *ticker_create(struct pipeline *pipeline);
/* Starts a module, with what it is given. One that fails is left out. */
int ticker_add(struct ticker *ticker, const struct module_type *type, struct polled given,
	       struct error *error);
int ticker_start(struct ticker *ticker, uint64_t now_ns, struct error *error);
/* Writes what has been read. */
void ticker_drain(struct ticker *ticker);
/* Takes a last reading, and writes it. */
void ticker_stop(struct ticker *ticker);
void ticker_destroy(struct ticker *ticker);
