/* The spans of applications that do not nest, each with both of its ends. */
#pragma once

#include "query/reading.h"

struct async_span {
	struct event *begin;
	uint64_t end_ns;
	uint32_t end_tid; /* 0 if it never ended */
};

struct async_spans;

struct async_spans *async_spans_open(struct reading *reading);
/* In the order in which they end. Returns NULL at the end. One is valid until the next is taken. */
const struct async_span *async_spans_next(struct async_spans *spans);
void async_spans_close(struct async_spans *spans);
