/* A call scan that, where it has much to give, runs ahead on another thread. */
#pragma once

#include "query/call_scan.h"

struct call_feed;

/* These work as those of a scan do. */
struct call_feed *call_feed_open(struct store_reader *reader, const struct task_chunks *chunks,
				 enum call_class class, const struct call_query *query);
size_t call_feed_next(struct call_feed *feed, const struct whole_call **calls);
void call_feed_close(struct call_feed *feed);
