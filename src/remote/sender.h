/*
 * Sends a recording to `weft recv` as it is written. The recorder only ever writes to a local file,
 * which a thread sends on, so no fault of the link can hold the program up. The file is removed
 * once the receiver has it all.
 */
#pragma once

#include "pipeline/pipeline.h"
#include "remote/socket.h"

struct sender_options {
	struct endpoint receiver;
	const char *name;	/* a path, whose last part the receiver gets */
	const char *token_path; /* or NULL */
};

struct sender;

/* Connects, and is admitted. Destroy it even if this fails. */
int sender_open(const struct sender_options *options, struct sender **sender, struct error *error);
/* Where to write the recording. */
const char *sender_spill_path(const struct sender *sender);

/* Call the first once no more processes will be forked, and the second just before the pipeline is
 * finished. Each tells the pipeline the receiver's clock. */
void sender_begin(void *sender, struct pipeline *pipeline);
void sender_end(void *sender, struct pipeline *pipeline);
/* Sends the rest for as long as that makes progress, or else says where the file is. */
void sender_finish(struct sender *sender);
void sender_destroy(struct sender *sender);
