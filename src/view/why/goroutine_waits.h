/* What a goroutine waited for, judged by the reason that Go's runtime gave. */
#pragma once

#include "event/event.h"
#include "store/reader.h"
#include "view/why/explanation.h"

/* The subject is that of the syscall that found nothing to do just before; or empty. */
void goroutine_wait_judge(struct evidence *wait, const struct catalog *catalog,
			  const struct event *event, struct value subject);
/* Takes the time in which it was ready, as evidence with the holder. Some of that was a pause. */
void goroutine_wait_add_ready(struct explanation *out, const struct event *event,
			      struct evidence *held, uint64_t paused_ns);
/* Takes a request's explanation. Until it was read, the poller had something to find. */
void goroutine_waits_blame_poller(struct explanation *out, uint64_t read_ns);
/* If the goroutine that had the CPU was the collector's, the evidence says so instead. */
void goroutine_wait_name_collector(struct evidence *held, struct store_reader *reader);
