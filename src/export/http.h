/* POST requests, through libcurl. That is loaded only here, since it slows every start. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct http;

/* Close it even if this fails. */
int http_open(const char *url, struct http **http, struct error *error);
/* The URL's scheme, host and port, with no password. */
const char *http_server(const struct http *http);
/* Replaces the answer. It returns -EAGAIN for a failure that may pass. */
int http_post(struct http *http, const struct buffer *body, struct buffer *answer,
	      struct error *error);
void http_close(struct http *http);
