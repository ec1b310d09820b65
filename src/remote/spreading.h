/* Starts the pushes and pulls that a list of selectors asks for, and connects them to its feed. */
#pragma once

#include "pipeline/feed.h"

struct spreading_options {
	const struct selector_list *selectors;
	struct feed *feed;
	struct pipeline *pipeline; /* that the feed listens to; NULL for a recording */
	bool has_offset;
	int64_t offset_ns;
};

struct spreading;

/* Close it even if this fails. */
int spreading_open(const struct spreading_options *options, struct spreading **spreading,
		   struct error *error);
/* Call it before each release of the feed. Returns whether anything came. */
bool spreading_pull(struct spreading *spreading);
/* Call it after each. */
void spreading_mark(struct spreading *spreading, uint64_t released_ns);
bool spreading_pulls_have_ended(const struct spreading *spreading);
/* Waits briefly for what was pushed up to now. Returns the latest time that was pulled. */
uint64_t spreading_catch_up(struct spreading *spreading);
/* Ends what is pushed. */
int spreading_finish(struct spreading *spreading, struct error *error);
void spreading_close(struct spreading *spreading);
