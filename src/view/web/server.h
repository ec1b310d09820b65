/* `weft view`: serves the page and its answers on loopback, to those who have the link. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* It is not included, since libevent has a `struct event` too. */
struct reading;

struct server_options {
	uint16_t port; /* or 0 for any */
	bool opens_browser;
};

/* Prints the link, and serves until SIGINT, SIGTERM or SIGHUP. */
int server_run(struct reading *reading, const struct server_options *options, struct error *error);
