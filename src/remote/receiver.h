/* `weft recv`: one loop serves every sender, and none can make it wait. */
#pragma once

#include "remote/socket.h"

struct receiver_options {
	const char *directory;
	const char *command, *token_path; /* each may be NULL */
};

struct receiver;

/* Destroy it even if this fails. */
int receiver_create(const struct receiver_options *options, struct receiver **receiver,
		    struct error *error);
int receiver_listen(struct receiver *receiver, struct endpoint endpoint, struct error *error);
/* It takes the descriptor, which must not block. */
void receiver_add(struct receiver *receiver, int fd, const struct endpoint *peer);
/* One round, which ends early at a signal. Returns how many connections there are. */
size_t receiver_step(struct receiver *receiver, int timeout_ms);
void receiver_destroy(struct receiver *receiver);
