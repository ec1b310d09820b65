#include "select/switches.h"

enum {
	REMEMBERED = 4096
};

void trace_switches_add(struct trace_switches *switches, uint32_t rules, uint64_t time_ns)
{
	if (rules & RULE_FINISH)
		switches->finished_ns =
			switches->finished_ns ? MIN(switches->finished_ns, time_ns) : time_ns;
	if (rules & (RULE_TRACE_ON | RULE_TRACE_OFF))
		ARRAY_PUSH(switches->list, (struct trace_switch){ time_ns, rules & RULE_TRACE_ON });
}

DEFINE_ORDER(by_time, struct trace_switch, time_ns)

void trace_switches_sort(struct trace_switches *switches)
{
	ARRAY_SORT(switches->list, by_time);
}

bool trace_switches_are_on(const struct trace_switches *switches, uint64_t time_ns)
{
	size_t after;

	if (switches->finished_ns && time_ns > switches->finished_ns)
		return false;
	ARRAY_FIND_AFTER(after, switches->list, time_ns, time_ns);
	return after ? switches->list.items[after - 1].is_on : !switches->starts_off;
}

uint64_t trace_switches_off_ns(const struct trace_switches *switches, uint64_t until_ns)
{
	struct trace_switch last = { switches->began_ns, !switches->starts_off };
	uint64_t off_ns = switches->off_before_ns;

	until_ns = switches->finished_ns ? MIN(until_ns, switches->finished_ns) : until_ns;
	ARRAY_EACH(next, switches->list) {
		const uint64_t time_ns = MAX(MIN(next->time_ns, until_ns), last.time_ns);

		off_ns += last.is_on ? 0 : time_ns - last.time_ns;
		last = (struct trace_switch){ time_ns, next->is_on };
	}
	return off_ns + (last.is_on ? 0 : until_ns - MIN(last.time_ns, until_ns));
}

/* Some are kept, for a long syscall that began among them. */
void trace_switches_forget(struct trace_switches *switches, uint64_t before_ns)
{
	size_t old;

	ARRAY_FIND_AFTER(old, switches->list, time_ns, before_ns);
	if (old < 2 * REMEMBERED)
		return;
	old -= REMEMBERED;
	switches->off_before_ns =
		trace_switches_off_ns(switches, switches->list.items[old - 1].time_ns);
	switches->began_ns = switches->list.items[old - 1].time_ns;
	switches->starts_off = !switches->list.items[old - 1].is_on;
	ARRAY_REMOVE(switches->list, 0, old);
}

void trace_switches_destroy(struct trace_switches *switches)
{
	if (switches)
		free(switches->list.items);
	free(switches);
}
