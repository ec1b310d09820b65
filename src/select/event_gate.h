/*
 * Filters the kernel's events while recording. They arrive after the calls around them have been
 * filtered, so the gate remembers for a while what each task's filter would have admitted.
 */
#pragma once

#include "base/map.h"
#include "select/step_filter.h"

struct event_gate {
	const struct step_rules *rules;
	struct map tasks;
	uint64_t changed_ns,
		floor_before_ns; /* when the rules last changed, and their floor until then */
};

/* Call this just before the rules change. */
void event_gate_will_change(struct event_gate *gate, const struct step_rules *rules,
			    uint64_t time_ns);
/* From this time on, the task's spans must last `shortest_ns`. See step_filter_event_floor(). */
void event_gate_note(struct event_gate *gate, uint32_t tid, uint64_t time_ns, uint64_t shortest_ns);
/* Give a duration of UINT64_MAX for what no time filter applies to. */
bool event_gate_admits(const struct event_gate *gate, uint32_t tid, uint64_t time_ns,
		       uint64_t duration_ns);
/* No event that ended before this time will come any more. */
void event_gate_forget(struct event_gate *gate, uint64_t before_ns);
void event_gate_free(struct event_gate *gate);
