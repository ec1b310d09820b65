/* A goroutine is a task. Its id is one that no thread can have, and its name has the runtime's id.
 */
#pragma once

#include "event/catalog.h"
#include "event/event.h"

#define GOROUTINE_PREFIX "goroutine "
#define COLLECTION_REASON "garbage collection"
#define POLLER_REASON "IO wait"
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

struct goroutine_reason {
	const char *start, *shown; /* the first is how the runtime's text starts */
	enum {
		REASON_OTHER,
		REASON_POLLER,
		REASON_SLEEP,
		REASON_MUTEX,
		REASON_CHANNEL, /* which a timer may send to */
		REASON_TASK,
	} kind;
};

/* Never NULL. */
const struct goroutine_reason *goroutine_reason_of(const char *text);
