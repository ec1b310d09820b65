/* TCP endpoints, as users type them. Every descriptor is non-blocking. */
#pragma once

#include <netdb.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define LOOPBACK "127.0.0.1"

struct endpoint {
	char host[NI_MAXHOST];
	uint16_t port;
};

/* "HOST", "HOST:PORT", "PORT", an IPv6 address or "[IPv6]:PORT". What is left out stays as it was.
 */
bool endpoint_parse(struct endpoint *endpoint, const char *text);
/* The caller frees it. */
char *endpoint_text(const struct endpoint *endpoint);

/* Each returns a descriptor. A port of 0 becomes the one that the kernel chose. */
int socket_listen(struct endpoint *endpoint, struct error *error);
int socket_accept(int listener, struct endpoint *peer);
int socket_connect(const struct endpoint *endpoint, uint64_t timeout_ns, struct error *error);
int socket_connect_path(const char *path, struct error *error);
