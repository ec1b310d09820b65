/*
 * A poll looks like a wait for work. But a client that polls while its own request is unanswered
 * waits for that reply, even if the poll times out.
 */
#pragma once

#include "store/event_scan.h"
#include "view/why/explanation.h"

/* All zeroes is empty. */
struct awaited_replies {
	struct event_scan scan; /* at the thread's next request to end */
	bool is_open, has_request;
};

/* Judges such a poll again. The thread's waits come in order. */
void awaited_replies_judge(struct awaited_replies *replies, struct store_reader *reader,
			   const struct explanation *out, struct evidence *wait);
void awaited_replies_free(struct awaited_replies *replies);
