/*
 * Answers each of the page's questions in a process of its own. So a slow one holds up no other,
 * and it ends as soon as the page stops waiting for it.
 */
#pragma once

#include <event2/http.h>

#include "base/map.h"

/* Set the first two, and leave the rest zero. */
struct errands {
	struct reading *reading;
	struct event_base *loop;
	struct map by_pid;
};

/* `query` is the part of the address after the question mark; or NULL. */
void errands_start(struct errands *errands, struct evhttp_request *request, const char *name,
		   const char *query);
void errands_cancel(struct errands *errands);
/* Sends any text that the request's output has, and then this one. */
void reply_with(struct evhttp_request *request, int status, const char *type, const char *text);
