/* One sender's connection to `weft recv`, in weft's protocol or in uftrace's. */
#pragma once

#include "base/map.h"
#include "remote/inbox.h"
#include "remote/link.h"

/* What the connections share. */
struct depot {
	struct inbox inbox;
	struct buffer token; /* or empty */
	char *clock;
	ARRAY(struct delivery *) deliveries; /* oldest first */
};

struct intake {
	struct depot *depot;
	const struct protocol *protocol; /* NULL until its first byte has come */
	struct link link;
	char *peer;
	uint64_t accepted_ns;
	bool is_admitted, is_over;
	void *state;
};

struct protocol {
	size_t state_bytes;
	uint64_t silence_limit_s;
	/* Takes what the link has read. Returns a negative errno to drop the sender. */
	int (*take)(struct intake *intake, struct error *error);
	/* The connection is over. There is a cause unless that is as it should be. */
	void (*end)(struct intake *intake, const char *cause);
};

extern const struct protocol weft_protocol, uftrace_protocol;

void depot_forget_deliveries(struct depot *depot);
