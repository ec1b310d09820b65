#include "cli/commands/sums_notice.h"

#include <inttypes.h>

#include "base/text.h"
#include "event/syscall_sum.h"
#include "query/event_walk.h"

struct wanted {
	const struct selector_list *selectors;
	const struct trace_choice *choice;
	uint64_t count;
};

static bool is_wanted(const struct wanted *wanted, const char *name)
{
	if (!wanted->selectors)
		return trace_choice_of(wanted->choice,
				       &(struct schema){ .name = name, .class = EVENT_SYSCALL })
			.is_shown;
	ARRAY_EACH(selector, wanted->selectors->items)
		if (selector_matches(selector, name, EVENT_SYSCALL))
			return true;
	return false;
}

static bool wants_syscalls(const struct wanted *wanted)
{
	if (!wanted->selectors)
		return wanted->choice->shows_syscalls;
	ARRAY_EACH(selector, wanted->selectors->items)
		if (selector->kind == SELECT_SYSCALL)
			return true;
	return false;
}

static void add_sum(void *context, const struct task *task, const struct event *event)
{
	struct wanted *wanted = context;

	(void)task;
	if (!event_is_syscall_sum(event))
		return;

	char *name = value_escaped(event->values[SYSCALL_SUM_NAME]);

	if (is_wanted(wanted, name))
		wanted->count += event->values[SYSCALL_SUM_COUNT].number;
	free(name);
}

void sums_notice(const struct reading *reading, const struct selector_list *selectors,
		 const struct trace_choice *choice)
{
	struct wanted wanted = { selectors, choice };
	struct reading whole = *reading;

	whole.rules.hidden_classes = 0;
	event_walk(&whole, 1U << EVENT_TALLY, add_sum, &wanted);
	if (wanted.count)
		notice("%" PRIu64 " short syscalls were only summed, and are left out here (record "
		       "with --overhead none to keep each)",
		       wanted.count);
	if (catalog_property(reading->labels.catalog, "kernel.unhooked_ns") &&
	    wants_syscalls(&wanted))
		notice("while the server was busy, only the syscalls that waited were recorded, "
		       "and "
		       "with no results (record with --overhead none to keep each)");
}
