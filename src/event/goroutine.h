/* A goroutine is a task. Its id is one that no thread can have, and its name has the runtime's id.
 */
#pragma once

#include "event/catalog.h"
#include "event/event.h"

#define GOROUTINE_PREFIX "goroutine "
#define LOST_SWITCHES "switches of goroutines"

enum {
	FIRST_GOROUTINE_TID = 5000000,
	/* As the runtime names it, such as "chan receive". It is empty if it only lacked a thread.
	 */
	GOROUTINE_WAIT_REASON = SCHED_FIELD_COUNT,
};

/* It starts with the fields of schema_schedule. */
extern const struct schema schema_goroutine_wait;

static inline bool task_is_goroutine(uint32_t tid)
{
	return tid % HOST_ID_STEP > FIRST_GOROUTINE_TID;
}

/* A goroutine also has the waits of its thread, which are on a CPU. */
static inline bool event_is_goroutine_wait(const struct event *event)
{
	return event_is(event, &schema_goroutine_wait) && event->cpu == EVENT_NO_CPU &&
	       task_is_goroutine(event->tid);
}
