/* What push= and pull= name: "[HOST:]PORT", or the path of a device, a socket, a pipe or a file. */
#pragma once

#include "base/text.h"
#include "remote/socket.h"

/* With no host, it is loopback. Anything that has a slash, or no port, is a path. */
static inline bool target_is_tcp(const char *target, struct endpoint *endpoint)
{
	const char *colon = strrchr(target, ':'), *port = colon ? colon + 1 : target;

	*endpoint = (struct endpoint){ LOOPBACK };
	return !strchr(target, '/') && text_is_digits(port) && endpoint_parse(endpoint, target);
}

/* Opens a device, a socket or a pipe. A terminal is made to pass every byte. */
int target_open_stream(const char *path, bool writes, struct error *error);
