#include "source/requests/request_events.h"

#include <xxhash.h>

#include "event/request.h"

enum {
	/* Past the first, a new name keeps only its first word. Past the second, it keeps nothing.
	 */
	NAME_LIMIT = 2000,
	SHORT_NAME_LIMIT = 2200
};

static const struct schema *find_schema(struct request_events *events, const char *name,
					bool is_served, size_t limit)
{
	const uint64_t key = XXH3_64bits_withSeed(name, strlen(name), is_served);
	const struct schema *known = map_get(&events->schemas, key);

	if (LIKELY(known) || events->schemas.count >= limit)
		return known;

	struct schema schema = is_served ? schema_request : schema_upstream;
	SCOPED char *whole =
		string_format("%s%s", is_served ? REQUEST_PREFIX : UPSTREAM_PREFIX, name);

	schema.name = whole;
	return pipeline_keep_schema_once(events->sink->pipeline, &events->schemas, key, &schema);
}

static const struct schema *schema_for(struct request_events *events, const char *name,
				       bool is_served)
{
	const struct schema *schema = find_schema(events, name, is_served, NAME_LIMIT);

	if (LIKELY(schema))
		return schema;

	const char *space = strchr(name, ' ');
	SCOPED char *shorter = string_format("%.*s*", space ? (int)(space - name) + 1 : 0, name);

	schema = find_schema(events, shorter, is_served, SHORT_NAME_LIMIT);
	return schema ? schema : find_schema(events, "*", is_served, SIZE_MAX);
}

static struct value time_since(uint64_t start_ns, uint64_t time_ns)
{
	return (struct value){ time_ns - MIN(start_ns, time_ns) };
}

void request_events_write(struct request_events *events, const struct connection_facts *connection,
			  const struct exchange *exchange)
{
	const struct moment *last = &exchange->last,
			    *queued = connection->is_served ? &exchange->first : last;
	const uint64_t start_ns = exchange->first.arrived_ns;
	uint64_t *latest_ns = map_ensure(&events->latest_ns, last->tid, sizeof(*latest_ns));
	struct event event;

	*latest_ns = MAX(*latest_ns, last->time_ns);
	events->served += connection->is_served;
	event.schema = schema_for(events, exchange->name, connection->is_served);
	event.time_ns = *latest_ns + (uint64_t)events->clock_offset_ns;
	event.duration_ns = event.flags = 0;
	event.tid = last->tid;
	event.cpu = EVENT_NO_CPU;
	event.stack = (struct value){ 0 };
	event.values[REQUEST_DURATION_NS] = time_since(start_ns, last->time_ns);
	event.values[REQUEST_QUEUE_NS] =
		time_since(MAX(queued->arrived_ns, start_ns), queued->time_ns);
	event.values[REQUEST_PEER] = connection->peer;
	event.values[REQUEST_BYTES] = (struct value){ exchange->request_bytes };
	event.values[REQUEST_REPLY_BYTES] = (struct value){ exchange->reply_bytes };
	event.values[REQUEST_ENDING] = value_of_text(request_endings[exchange->ending]);
	event.values[REQUEST_IS_UNSURE] = (struct value){ exchange->is_unsure };
	event.values[REQUEST_CONNECTION] = (struct value){ connection->id };
	event.values[REQUEST_FIRST_TID] = (struct value){ exchange->first.tid };
	event.values[REQUEST_WHOLE_NS] = time_since(start_ns, exchange->whole_ns);
	event.values[REQUEST_REPLY_NS] = time_since(start_ns, exchange->reply_ns);
	event.values[REQUEST_LATE_NS] = time_since(last->time_ns, *latest_ns);
	if (event_sink_is_on(events->sink, event.time_ns) &&
	    (!events->sink->trace_gate || trace_gate_admits(events->sink->trace_gate, &event)))
		pipeline_event(events->sink->pipeline, &event);
}

void request_events_free(struct request_events *events)
{
	map_free(&events->schemas, NULL);
	map_free(&events->latest_ns, free);
}
