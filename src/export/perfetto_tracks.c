#include "export/perfetto_tracks.h"

#include <inttypes.h>
#include <xxhash.h>

#include "export/perfetto_fields.h"
#include "export/protobuf.h"
#include "query/event_walk.h"

/* When each of a track's rows of slices is free again. */
struct rows {
	ARRAY(uint64_t) ends_ns;
};

struct row {
	struct rows *rows;
	size_t index;
	uint64_t uuid;
};

struct tracks {
	struct reading *reading;
	struct buffer *out;
	uint64_t boot_offset_ns;
	struct map described, rows, open_spans;
};

static void put_unit(struct tracks *tracks, struct value unit)
{
	static const char *const known[] = { "ns", "count", "bytes" };
	size_t index = 0;

	while (index < COUNT_OF(known) && !value_is(unit, known[index]))
		index++;
	if (index < COUNT_OF(known))
		proto_number(tracks->out, COUNTER_KNOWN_UNIT, index + 1);
	else
		perfetto_put_text(tracks->out, COUNTER_UNIT_NAME, unit);
}

/* Describes the track, the first time. With a unit, it is a counter's. */
static uint64_t track_for(struct tracks *tracks, uint64_t parent, struct value name,
			  uint64_t instance, const struct value *unit)
{
	const uint64_t uuid = XXH3_64bits_withSeed(name.text, name.number,
						   parent * 0x9e3779b97f4a7c15 + instance) |
			      UINT64_C(1) << 62;

	if (map_get(&tracks->described, uuid))
		return uuid;
	map_put(&tracks->described, uuid, tracks);
	PROTO_MESSAGE(tracks->out, TRACE_PACKET)
		PROTO_MESSAGE(tracks->out, PACKET_TRACK_DESCRIPTOR) {
			proto_number(tracks->out, DESCRIPTOR_UUID, uuid);
			if (parent)
				proto_number(tracks->out, DESCRIPTOR_PARENT, parent);
			perfetto_put_text(tracks->out, DESCRIPTOR_NAME, name);
			if (unit)
				PROTO_MESSAGE(tracks->out, DESCRIPTOR_COUNTER)
					put_unit(tracks, *unit);
		}
	return uuid;
}

/* In a merged recording, what belongs to a machine goes under a track with its name. */
static uint64_t host_track(struct tracks *tracks, const struct task *task)
{
	const struct host *host = catalog_merged_host(tracks->reading->labels.catalog, task->tid);

	return host ? track_for(tracks, 0, value_of_text(host->name), 0, NULL) : 0;
}

struct opened {
	size_t packet, body;
};

static struct opened open_event(const struct tracks *tracks, uint64_t uuid, uint64_t time_ns,
				uint32_t type)
{
	struct opened marks = { proto_open(tracks->out, TRACE_PACKET) };

	proto_number(tracks->out, PACKET_TIMESTAMP, time_ns + tracks->boot_offset_ns);
	proto_number(tracks->out, PACKET_SEQUENCE, SEQUENCE_OF_TRACKS);
	marks.body = proto_open(tracks->out, PACKET_TRACK_EVENT);
	proto_number(tracks->out, TRACK_EVENT_TYPE, type);
	proto_number(tracks->out, TRACK_EVENT_TRACK, uuid);
	return marks;
}

static void close_event(const struct tracks *tracks, struct opened marks)
{
	proto_close(tracks->out, marks.body);
	proto_close(tracks->out, marks.packet);
}

static void put_counter(struct tracks *tracks, const struct task *task, const struct event *event)
{
	const struct value *values = event->values;
	const int64_t thousandths = (int64_t)values[COUNTER_VALUE].number;
	uint64_t parent =
		value_is(values[COUNTER_SCOPE], "host")
			? host_track(tracks, task)
			: perfetto_uuid_of(task, value_is(values[COUNTER_SCOPE], "process"));

	if (values[COUNTER_GROUP].number)
		parent = track_for(tracks, parent, values[COUNTER_GROUP],
				   values[COUNTER_INSTANCE].number, NULL);

	const uint64_t uuid =
		track_for(tracks, parent, value_of_text(schema_own_name(event->schema)), 0,
			  &values[COUNTER_UNIT]);
	const struct opened marks = open_event(tracks, uuid, event->time_ns, TYPE_COUNTER);

	if (thousandths % 1000)
		proto_double(tracks->out, TRACK_EVENT_DOUBLE_COUNTER, (double)thousandths / 1000);
	else
		proto_number(tracks->out, TRACK_EVENT_COUNTER, (uint64_t)(thousandths / 1000));
	close_event(tracks, marks);
}

/* Slices of one track must not overlap, so each takes the first row that is free. */
static struct row row_for(struct tracks *tracks, uint64_t parent, struct value name,
			  uint64_t start_ns, uint64_t end_ns)
{
	const uint64_t first = track_for(tracks, parent, name, 0, NULL);
	struct rows *rows = map_ensure(&tracks->rows, first, sizeof(*rows));
	size_t row = 0;

	while (row < rows->ends_ns.count && rows->ends_ns.items[row] >= start_ns)
		row++;
	if (row == rows->ends_ns.count)
		ARRAY_PUSH(rows->ends_ns, 0);
	rows->ends_ns.items[row] = end_ns;
	return (struct row){ rows, row, track_for(tracks, parent, name, row, NULL) };
}

static void put_disk_request(struct tracks *tracks, const struct task *task,
			     const struct event *event)
{
	static const char *const units[] = { "B", "KiB", "MiB" };
	const struct value *values = event->values;
	const uint64_t start_ns =
			       event->time_ns - MIN(values[DISK_ATTEMPT_NS].number, event->time_ns),
		       bytes = values[DISK_BYTES].number;
	const uint64_t uuid =
		row_for(tracks,
			track_for(tracks, host_track(tracks, task), values[DISK_DEVICE], 0, NULL),
			value_of_text("requests"), start_ns, event->time_ns)
			.uuid;
	const size_t unit = bytes % (1 << 10) ? 0 : bytes % (1 << 20) ? 1 : 2;
	const int length = (int)values[DISK_OPERATION].number;
	SCOPED char *name =
		bytes ? string_format("%.*s %" PRIu64 " %s", length, values[DISK_OPERATION].text,
				      bytes >> 10 * unit, units[unit])
		      : string_format("%.*s", length, values[DISK_OPERATION].text);
	const struct opened marks = open_event(tracks, uuid, start_ns, TYPE_BEGIN);

	perfetto_put_text(tracks->out, TRACK_EVENT_NAME, value_of_text(name));
	for (uint32_t i = DISK_BYTES; i < DISK_ATTEMPT_NS; i++)
		perfetto_annotate(tracks->out, event->schema->fields[i].name,
				  event->schema->fields[i].type, values[i]);
	perfetto_annotate(tracks->out, "task", FIELD_TEXT, value_of_text(task->name));
	perfetto_annotate(tracks->out, "pid", FIELD_UNSIGNED, (struct value){ task->pid });
	perfetto_annotate(tracks->out, "tid", FIELD_UNSIGNED, (struct value){ task->tid });
	close_event(tracks, marks);
	close_event(tracks, open_event(tracks, uuid, event->time_ns, TYPE_END));
}

static void put_request(struct tracks *tracks, const struct task *task, const struct event *event)
{
	const uint64_t start_ns = request_start_ns(event), end_ns = request_end_ns(event);
	const char *track =
		event->schema->class == EVENT_REQUEST ? "requests" : "upstream requests";
	const uint64_t uuid = row_for(tracks, perfetto_uuid_of(task, true), value_of_text(track),
				      start_ns, end_ns)
				      .uuid;
	const struct opened marks = open_event(tracks, uuid, start_ns, TYPE_BEGIN);

	perfetto_put_text(tracks->out, TRACK_EVENT_NAME,
			  value_of_text(schema_own_name(event->schema)));
	for (uint32_t i = REQUEST_QUEUE_NS; i <= REQUEST_IS_UNSURE; i++)
		perfetto_put_field(tracks->out, &event->schema->fields[i], &event->values[i]);
	perfetto_annotate(tracks->out, "tid", FIELD_UNSIGNED, (struct value){ task->tid });
	close_event(tracks, marks);
	close_event(tracks, open_event(tracks, uuid, end_ns, TYPE_END));
}

/* An application's span that does not nest, or an instant on a named track. */
static void put_apart(struct tracks *tracks, const struct task *task, const struct event *event)
{
	const bool is_span = event->schema->class == EVENT_ASYNC;
	const struct value title = perfetto_title_of(event), *name = perfetto_track_of(event);
	SCOPED struct row *ended =
		is_span ? map_remove(&tracks->open_spans, event->values[0].number) : NULL;

	if (ended) {
		ended->rows->ends_ns.items[ended->index] = event->time_ns;
		close_event(tracks, open_event(tracks, ended->uuid, event->time_ns, TYPE_END));
	}
	if (event_ends_async(event))
		return;

	const struct row row = row_for(tracks, perfetto_uuid_of(task, true), name ? *name : title,
				       event->time_ns, is_span ? UINT64_MAX : 0);
	const struct opened marks =
		open_event(tracks, row.uuid, event->time_ns, is_span ? TYPE_BEGIN : TYPE_INSTANT);

	perfetto_put_text(tracks->out, TRACK_EVENT_NAME, title);
	for (uint32_t i = is_span; i < event->schema->field_count; i++)
		if (&event->values[i] != name)
			perfetto_put_field(tracks->out, &event->schema->fields[i],
					   &event->values[i]);
	close_event(tracks, marks);
	if (is_span)
		map_put(&tracks->open_spans, event->values[0].number,
			memory_copy(&row, sizeof(row)));
}

static void visit(void *context, const struct task *task, const struct event *event)
{
	struct tracks *tracks = context;

	if (event_is(event, &schema_counter))
		put_counter(tracks, task, event);
	else if (event_is(event, &schema_disk_request))
		put_disk_request(tracks, task, event);
	else if (event_is_request(event))
		put_request(tracks, task, event);
	else if (perfetto_has_own_track(event))
		put_apart(tracks, task, event);
	output_step(tracks->reading->output);
}

static void free_rows(void *rows)
{
	free(((struct rows *)rows)->ends_ns.items);
	free(rows);
}

void perfetto_put_tracks(struct reading *reading, uint64_t boot_offset_ns)
{
	struct tracks tracks = { reading, &reading->output->text,
				 .boot_offset_ns = boot_offset_ns };

	event_walk(reading,
		   1U << EVENT_COUNTER | 1U << EVENT_DISK | 1U << EVENT_MARK | 1U << EVENT_ASYNC |
			   1U << EVENT_REQUEST | 1U << EVENT_UPSTREAM,
		   visit, &tracks);
	map_free(&tracks.described, NULL);
	map_free(&tracks.rows, free_rows);
	map_free(&tracks.open_spans, free);
}
