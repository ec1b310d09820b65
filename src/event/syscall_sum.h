/*
 * Short syscalls of one task and one name that were counted, and not stored. It is an instant, at
 * the end of the last of them.
 */
#pragma once

#include "event/event.h"

enum {
	SYSCALL_SUM_NAME, /* of the syscall's schema */
	SYSCALL_SUM_COUNT,
	SYSCALL_SUM_ERRORS,
	SYSCALL_SUM_TOTAL_NS,
	SYSCALL_SUM_SPREAD_NS, /* they lie in a time of this length, which ends at the event */
	SYSCALL_SUM_FIELD_COUNT,
};

extern const struct schema schema_syscall_sum;

bool event_is_syscall_sum(const struct event *event);
