#include "pipeline/sink.h"

bool event_sink_admits(const struct event_sink *sink, uint32_t tid, uint64_t time_ns,
		       uint64_t duration_ns)
{
	if (sink->gate.rules && sink->catch_up)
		sink->catch_up(sink->context, time_ns);
	return !sink->gate.rules || event_gate_admits(&sink->gate, tid, time_ns, duration_ns);
}

bool event_sink_is_on(const struct event_sink *sink, uint64_t time_ns)
{
	if (!sink->gate.rules || !sink->gate.rules->switches)
		return true;
	if (sink->catch_up)
		sink->catch_up(sink->context, time_ns);
	return trace_switches_are_on(sink->gate.rules->switches, time_ns);
}

void event_sink_put(const struct event_sink *sink, struct event *event)
{
	const struct schema *schema = event->schema;

	if ((sink->hidden_classes >> schema->class & 1) ||
	    (sink->hides_preemption && schema == &schema_preempted) ||
	    (sink->trace_gate && !trace_gate_admits(sink->trace_gate, event)))
		return;
	if (schema->class <= EVENT_NOTE ||
	    event_sink_admits(sink, event->tid, event->time_ns,
			      schema->is_span ? event->duration_ns : UINT64_MAX))
		pipeline_event(sink->pipeline, event);
}
