/* A block request as an event. */
#pragma once

#include "bpf/collect.h"
#include "event/event.h"

/* The event points to the disk's name. */
struct event disk_event(const struct block_request *request, const char *disk,
			int64_t clock_offset_ns);
