#include "select/event_gate.h"

struct change {
	uint64_t time_ns, shortest_ns;
};

struct history {
	ARRAY(struct change) changes;
};

void event_gate_will_change(struct event_gate *gate, const struct step_rules *rules,
			    uint64_t time_ns)
{
	gate->floor_before_ns = step_rules_event_floor(rules);
	gate->changed_ns = time_ns;
	gate->rules = rules;
}

void event_gate_note(struct event_gate *gate, uint32_t tid, uint64_t time_ns, uint64_t shortest_ns)
{
	struct history *history = map_ensure(&gate->tasks, tid, sizeof(*history));

	ARRAY_PUSH(history->changes, (struct change){ time_ns, shortest_ns });
}

bool event_gate_admits(const struct event_gate *gate, uint32_t tid, uint64_t time_ns,
		       uint64_t duration_ns)
{
	const struct history *history = map_get(&gate->tasks, tid);
	uint64_t shortest_ns = time_ns < gate->changed_ns ? gate->floor_before_ns
							  : step_rules_event_floor(gate->rules);
	size_t after = 0;

	if (history)
		ARRAY_FIND_AFTER(after, history->changes, time_ns, time_ns);
	if (after)
		shortest_ns = history->changes.items[after - 1].shortest_ns;
	return shortest_ns != NO_EVENT_PASSES && duration_ns >= shortest_ns &&
	       (!gate->rules->switches || trace_switches_are_on(gate->rules->switches, time_ns));
}

void event_gate_forget(struct event_gate *gate, uint64_t before_ns)
{
	size_t after;

	MAP_EACH(struct history, history, gate->tasks) {
		ARRAY_FIND_AFTER(after, history->changes, time_ns, before_ns);
		if (after > 1)
			ARRAY_REMOVE(history->changes, 0, after - 1);
	}
}

static void free_history(void *history)
{
	free(((struct history *)history)->changes.items);
	free(history);
}

void event_gate_free(struct event_gate *gate)
{
	map_free(&gate->tasks, free_history);
}
