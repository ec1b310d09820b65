/*
 * Where a uretprobe must not go. The kernel replaces the word at the top of the stack with an
 * address of its own, and expects each thread to return through those once each, last in first out.
 * Anything else that reads the word finds no function there, and any other order of returns is
 * fatal.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct return_sites;

/* Fails, with the cause, if no function of the file can have one. The probe's name is for that. */
int return_sites_open(const char *path, const char *probe, struct return_sites **sites,
		      struct error *error);
/* The same for the function at an offset in the file. */
int return_sites_check(const struct return_sites *sites, uint64_t offset, const char *probe,
		       struct error *error);
void return_sites_close(struct return_sites *sites);

/* A tracepoint may be a uretprobe that someone defined in tracefs, which using it would set. */
int return_probes_check_tracepoint(uint64_t id, struct error *error);
