/*
 * libweft's parts. The path of a span calls no libc and takes no lock, so it is safe in a signal
 * handler and adds no calls to a recording.
 */
#pragma once

#include <stdbool.h>
#include <weft.h>

#include "cells.h"

/* sites.c */
enum {
	SITE_MUTED,
	SITE_UNPLACED
}; /* no site has these numbers */
/* Its number on the host's board, with SPAN_ASYNC if its spans are. */
uint32_t site_find(const struct span_host *host, const struct weft_site *site,
		   const struct weft_label *labels, uint32_t count);

static inline uint32_t text_length(const char *text, uint32_t limit)
{
	uint32_t length = 0;

	while (text && length < limit && text[length])
		length++;
	return length;
}

/* session.c: recording for a collector. One thread at a time starts and stops it. */
extern struct span_link recorder_link;
extern struct session {
	struct span_host host;
	struct span_layout layout;
} sessions[2];

static inline const struct span_host *host_of(uint32_t epoch)
{
	return epoch & 1 ? &recorder_link.host : &sessions[epoch / 2 % 2].host;
}

/* Returns why it cannot, or NULL. */
const char *session_start(int memory_fd, const struct span_layout *layout, const char *filter);
void session_stop(void);
