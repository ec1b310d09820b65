#include "event/wait_cause.h"

const struct schema schema_wait_cause = {
	.name = "linux:wait-cause",
	.class = EVENT_CAUSE,
	.field_count = 3,
	.fields = { { "cause", FIELD_TEXT, "bare" },
		    { "subject", FIELD_TEXT, "" },
		    { "ns", FIELD_UNSIGNED, "" } },
};

const struct schema schema_runtime_lock = {
	.name = "runtime:lock-wait",
	.class = EVENT_CAUSE,
	.field_count = 4,
	.fields = { { "cause", FIELD_TEXT, "bare" },
		    { "subject", FIELD_TEXT, "" },
		    { "ns", FIELD_UNSIGNED, "" },
		    { "holder_tid", FIELD_UNSIGNED, "" } },
};

const char *const wait_cause_names[] = { "",	      "ready",	      "retransmit",
					 "throttled", "major-fault",  "reclaim",
					 "writeback", "runtime-lock", "woken",
					 "sent",      "paused" };

enum wait_cause wait_cause_of(const struct event *event)
{
	for (enum wait_cause cause = WAIT_READY;
	     cause < WAIT_CAUSE_COUNT && event_is(event, &schema_wait_cause); cause++)
		if (value_is(event->values[WAIT_CAUSE_KIND], wait_cause_names[cause]))
			return cause;
	return WAIT_NO_CAUSE;
}
