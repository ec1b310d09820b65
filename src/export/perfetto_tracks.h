/* What a Perfetto trace has beside the threads' slices and states. */
#pragma once

#include "event/request.h"
#include "export/perfetto_annotations.h"
#include "query/reading.h"

static inline uint64_t perfetto_uuid_of(const struct task *task, bool is_process)
{
	return (uint64_t)(is_process ? task->pid : task->tid) * 2 + is_process + 2;
}

/* Whether it is for one of the two functions below. A wait has a length, which a sample cannot
 * show. */
static inline bool perfetto_has_own_track(const struct event *event)
{
	return event_is(event, &schema_counter) || event_is(event, &schema_disk_request) ||
	       event_is_request(event) || event_is(event, &schema_async_end) ||
	       (event->schema->class == EVENT_MARK && perfetto_track_of(event)) ||
	       (event_is(event, &schema_sample) && event->values[SAMPLE_PERIOD].number);
}

/* Counters, the requests of disks and servers, and what applications put on tracks of their own. */
void perfetto_put_tracks(struct reading *reading, uint64_t boot_offset_ns);
void perfetto_put_samples(struct reading *reading, uint64_t boot_offset_ns);
