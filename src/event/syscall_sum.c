#include "event/syscall_sum.h"

#include <string.h>

const struct schema schema_syscall_sum = {
	.name = "weft:syscall_sum",
	.class = EVENT_TALLY,
	.field_count = SYSCALL_SUM_FIELD_COUNT,
	.fields = { { "name", FIELD_TEXT, "" },
		    { "count", FIELD_UNSIGNED, "" },
		    { "errors", FIELD_UNSIGNED, "" },
		    { "total_ns", FIELD_UNSIGNED, "" },
		    { "spread_ns", FIELD_UNSIGNED, "" } },
};

/* A weft:tally starts with fields of the same types. */
bool event_is_syscall_sum(const struct event *event)
{
	return event_is(event, &schema_syscall_sum) &&
	       strcmp(event->schema->name, schema_syscall_sum.name) == 0;
}
