/* The flight recorder: it keeps the last moments, and decides when they go into the file. */
#pragma once

#include "pipeline/pipeline.h"
#include "select/binding.h"

struct flight_options {
	uint64_t window_ns; /* 0 for an ordinary recording */
	uint64_t most_saves;
	struct selection *save_on; /* or NULL */
};

struct flight;

/* Call it before the sources start. */
struct flight *flight_create(const struct flight_options *options, struct pipeline *pipeline);
/* How often the sources should be flushed, at the least. */
uint64_t flight_flush_ns(const struct flight *flight);
void flight_ask(struct flight *flight, const char *reason, uint64_t time_ns);
/* Call it after the sources have been read up to a time, and flushed. Returns whether to go on. */
bool flight_after_flush(struct flight *flight, uint64_t whole_until_ns, bool is_idle);
/* Makes the saves that are still due. */
void flight_finish(struct flight *flight);
void flight_destroy(struct flight *flight);
