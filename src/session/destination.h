/*
 * Where a session's events go: to a live view, or to a file. The file may be written whole,
 * rotated, or written by the flight recorder.
 */
#pragma once

#include "event/clock.h"
#include "session/flight.h"

/* For one that sends the file on. It begins after the last fork, and ends before the file does. */
struct destination_follower {
	void (*begin)(void *context, struct pipeline *pipeline);
	void (*end)(void *context, struct pipeline *pipeline);
	void *context;
};

struct destination_options {
	const char *path;	   /* of the recording; or NULL */
	struct pipeline *live;	   /* the caller's, in its place; or NULL for neither */
	char *const *command_line; /* weft's own, to be stored; or NULL for no description */
	const struct property *properties; /* more to store, up to one with no key; or NULL */
	const char *clock_name;		   /* of --clock; or NULL */
	clockid_t shown_clock;
	struct flight_options flight;
	uint64_t rotate_bytes; /* or 0 */
	uint32_t kept_files;
	struct destination_follower follower; /* or zeroes */
	bool hides_losses;		      /* because a view is about to show them */
};

struct destination {
	const struct destination_options *options;
	struct pipeline *pipeline;
	struct flight *flight;			/* or NULL */
	uint64_t file_from_ns, file_base_bytes; /* of a rotated file */
	struct clock_watch suspends;
};

int destination_open(struct destination *destination, const struct destination_options *options,
		     struct error *error);
uint64_t destination_bytes(const struct destination *destination);
/* How often the sources should be flushed, at the least. */
uint64_t destination_flush_ns(const struct destination *destination);
bool destination_is_full(const struct destination *destination);
/* Call it after each flush of the sources. Returns whether to go on. */
bool destination_after_flush(struct destination *destination, uint64_t now_ns, bool is_idle);
void destination_note_end(struct destination *destination);
/* Writes all that is due, once the sources have stopped. */
void destination_settle(struct destination *destination);
/* Ends the file. If the session has failed, removes it. Returns the result. */
int destination_close(struct destination *destination, int result, struct error *error);
