/* An event as a line of JSON. docs/trace.md gives the keys. */
#pragma once

#include "view/trace/trace_line.h"

void trace_json(struct trace_printer *printer, struct buffer *out, const struct event *event);
/* The keys "pid", "tid" and "comm", each after a comma. */
void trace_json_task(struct buffer *out, const struct catalog *catalog, uint32_t tid);
