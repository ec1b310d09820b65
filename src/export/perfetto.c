/*
 * Each thread is a sequence of its own, whose timestamps are deltas and whose names are interned.
 * The importer sorts by time, so threads are written one after another.
 */
#include <inttypes.h>

#include "decode/recorded_machine.h"
#include "decode/value_text.h"
#include "event/labels.h"
#include "export/exports.h"
#include "export/perfetto_fields.h"
#include "export/perfetto_sched.h"
#include "export/perfetto_tracks.h"
#include "export/protobuf.h"

enum {
	/* Older importers give wrong durations, and no error, past 255 levels. */
	DEPTH_LIMIT = 250,
	/* A slice costs the viewer about 400 bytes, and a browser gives it about 2 GB. */
	COMFORTABLE_SLICES = 4000000,
	SLICE_PACKET_LIMIT_BYTES = 48,
};

struct export
{
	struct reading *reading;
	const struct catalog *catalog;
	struct buffer *out;
	uint64_t boot_offset_ns, start_ns, now_ns;
	uint32_t sequence;
	uint32_t *interned_in; /* by name id: the last sequence that was told the name */
	uint64_t slices, too_deep;
};

struct opened {
	size_t packet, body;
};

static void put_clock(struct buffer *out, uint32_t id, uint64_t time_ns)
{
	PROTO_MESSAGE(out, SNAPSHOT_CLOCK) {
		proto_number(out, SNAPSHOT_CLOCK_ID, id);
		proto_number(out, SNAPSHOT_CLOCK_TIMESTAMP, time_ns);
		if (id == PERFETTO_DELTAS)
			proto_number(out, SNAPSHOT_CLOCK_IS_INCREMENTAL, 1);
	}
}

/* The importer needs the kernel's release to read the states of tasks. */
static void put_machine(struct export *export)
{
	const char *release = catalog_property(export->catalog, "kernel.release");
	const char *machine = recorded_machine(export->catalog);
	const int64_t wall_offset_ns = catalog_number(export->catalog, "clock.wall_offset_ns", 0);
	struct buffer *out = export->out;

	PROTO_MESSAGE(out, TRACE_PACKET)
		PROTO_MESSAGE(out, PACKET_SYSTEM_INFO)
			PROTO_MESSAGE(out, SYSTEM_UTSNAME) {
				proto_string(out, UTSNAME_SYSNAME, "Linux");
				perfetto_put_text(out, UTSNAME_RELEASE,
						  value_of_text(release ? release : "6.1"));
				perfetto_put_text(out, UTSNAME_MACHINE,
						  (struct value){ strcspn(machine, ","), machine });
			}
	PROTO_MESSAGE(out, TRACE_PACKET)
		PROTO_MESSAGE(out, PACKET_CLOCK_SNAPSHOT) {
			put_clock(out, PERFETTO_BOOTTIME,
				  export->start_ns + export->boot_offset_ns);
			put_clock(out, PERFETTO_MONOTONIC, export->start_ns);
			put_clock(out, PERFETTO_REALTIME,
				  export->start_ns + (uint64_t)wall_offset_ns);
		}
}

static void put_descriptor(struct export *export, const struct task *task, bool is_process)
{
	const char *name = task_is_machine(task->tid) ? "swapper" : task->name;
	const uint32_t kind = is_process ? DESCRIPTOR_PROCESS : DESCRIPTOR_THREAD;
	SCOPED char *with_host = labels_with_host(export->catalog, name, task->tid);
	struct buffer *out = export->out;

	PROTO_MESSAGE(out, TRACE_PACKET)
		PROTO_MESSAGE(out, PACKET_TRACK_DESCRIPTOR) {
			proto_number(out, DESCRIPTOR_UUID, perfetto_uuid_of(task, is_process));
			PROTO_MESSAGE(out, kind) {
				proto_number(out, is_process ? PROCESS_PID : THREAD_PID, task->pid);
				if (!is_process)
					proto_number(out, THREAD_TID, task->tid);
				perfetto_put_text(out, is_process ? PROCESS_NAME : THREAD_NAME,
						  value_of_text(is_process ? with_host : name));
			}
		}
}

static void put_parent(struct export *export, const struct task *task)
{
	SCOPED char *name = labels_with_host(export->catalog, task->name, task->tid);
	struct buffer *out = export->out;

	PROTO_MESSAGE(out, TRACE_PACKET) {
		proto_number(out, PACKET_TIMESTAMP, export->start_ns + export->boot_offset_ns);
		PROTO_MESSAGE(out, PACKET_PROCESS_TREE)
			PROTO_MESSAGE(out, TREE_PROCESS) {
				proto_number(out, PROCESS_PID, task->pid);
				proto_number(out, TREE_PROCESS_PARENT, task->parent_pid);
				perfetto_put_text(out, TREE_PROCESS_COMMAND, value_of_text(name));
			}
	}
}

static void begin_sequence(struct export *export, const struct task *task)
{
	const uint64_t start_ns = export->start_ns + export->boot_offset_ns;
	struct buffer *out = export->out;

	PROTO_MESSAGE(out, TRACE_PACKET) {
		proto_number(out, PACKET_SEQUENCE, ++export->sequence);
		proto_number(out, PACKET_FLAGS, FLAG_STATE_CLEARED);
		PROTO_MESSAGE(out, PACKET_DEFAULTS) {
			proto_number(out, DEFAULTS_CLOCK, PERFETTO_DELTAS);
			PROTO_MESSAGE(out, DEFAULTS_TRACK_EVENT)
				proto_number(out, TRACK_EVENT_DEFAULTS_TRACK,
					     perfetto_uuid_of(task, false));
		}
		PROTO_MESSAGE(out, PACKET_CLOCK_SNAPSHOT) {
			put_clock(out, PERFETTO_BOOTTIME, start_ns);
			put_clock(out, PERFETTO_DELTAS, start_ns);
		}
	}
	export->now_ns = export->start_ns;
}

static void intern(struct export *export, uint32_t name_id, const char *name)
{
	struct buffer *out = export->out;

	PROTO_MESSAGE(out, TRACE_PACKET) {
		proto_number(out, PACKET_SEQUENCE, export->sequence);
		PROTO_MESSAGE(out, PACKET_INTERNED_DATA)
			PROTO_MESSAGE(out, INTERNED_EVENT_NAME) {
				proto_number(out, EVENT_NAME_ID, name_id);
				perfetto_put_text(out, EVENT_NAME_TEXT,
						  value_of_text(application_name(name)));
			}
	}
	export->interned_in[name_id] = export->sequence;
}

/* Nearly every packet is one of these, so it is written by hand. A name id of 0 ends a slice. */
static inline void put_slice_edge(struct export *export, uint64_t time_ns, uint32_t name_id)
{
	uint8_t *const start = buffer_reserve(export->out, SLICE_PACKET_LIMIT_BYTES),
		       *at = start + 2;

	*at++ = PACKET_TIMESTAMP << 3;
	at = varint_write(at, time_ns - export->now_ns);
	*at++ = PACKET_SEQUENCE << 3;
	at = varint_write(at, export->sequence);
	*at++ = PACKET_FLAGS << 3;
	*at++ = FLAG_NEEDS_STATE;
	*at++ = PACKET_TRACK_EVENT << 3 | WIRE_SIZED;

	uint8_t *const length = at++;

	*at++ = TRACK_EVENT_TYPE << 3;
	*at++ = name_id ? TYPE_BEGIN : TYPE_END;
	if (name_id) {
		*at++ = TRACK_EVENT_NAME_ID << 3;
		at = varint_write(at, name_id);
	}
	*length = (uint8_t)(at - length - 1);
	start[0] = TRACE_PACKET << 3 | WIRE_SIZED;
	start[1] = (uint8_t)(at - start - 2);
	buffer_commit(export->out, at);
	export->now_ns = time_ns;
}

static void put_stack(struct export *export, const struct event *event)
{
	SCOPED struct buffer names = { 0 };

	labels_put_stack(&export->reading->labels, event, &names);
	perfetto_annotate(export->out, "stack", FIELD_TEXT,
			  (struct value){ names.size, (const char *)names.data });
}

/* Opens a slice or an instant, for annotations to follow. */
static struct opened open_annotated(struct export *export, uint64_t time_ns, uint32_t type,
				    uint32_t name_id)
{
	struct buffer *out = export->out;
	struct opened marks = { .packet = proto_open(out, TRACE_PACKET) };

	proto_number(out, PACKET_TIMESTAMP, time_ns - export->now_ns);
	proto_number(out, PACKET_SEQUENCE, export->sequence);
	proto_number(out, PACKET_FLAGS, FLAG_NEEDS_STATE);
	marks.body = proto_open(out, PACKET_TRACK_EVENT);
	proto_number(out, TRACK_EVENT_TYPE, type);
	if (name_id)
		proto_number(out, TRACK_EVENT_NAME_ID, name_id);
	export->now_ns = time_ns;
	return marks;
}

static void close_annotated(struct export *export, struct opened marks, const char *note)
{
	if (note)
		perfetto_annotate(export->out, "note", FIELD_TEXT, value_of_text(note));
	proto_close(export->out, marks.body);
	proto_close(export->out, marks.packet);
}

static void put_edge_with_values(struct export *export, const struct step *step, uint32_t name_id,
				 struct cursor values)
{
	const struct opened marks =
		open_annotated(export, step->time_ns, name_id ? TYPE_BEGIN : TYPE_END, name_id);
	SCOPED struct buffer shown = { 0 };

	if (values_text(&shown, values, false))
		perfetto_annotate(export->out, name_id ? "arguments" : "retval", FIELD_TEXT,
				  value_of_text(buffer_string(&shown)));
	close_annotated(export, marks, NULL);
}

static void put_span(struct export *export, const struct step *step, uint32_t name_id,
		     struct cursor values, const char *note)
{
	const struct function *span = &export->catalog->functions.items[step->function];
	const struct opened marks = open_annotated(export, step->time_ns, TYPE_BEGIN, name_id);
	struct field field;
	struct value value;

	perfetto_put_text(export->out, TRACK_EVENT_CATEGORY,
			  value_of_text(catalog_module(export->catalog, span->module)->path));
	while (label_next(&values, &field, &value))
		perfetto_put_field(export->out, &field, &value);
	close_annotated(export, marks, note);
}

static void put_frames(struct export *export, const struct batch *batch)
{
	static const char *const notes[] = { [STEP_UNSEEN] = "called while tracing was off",
					     [STEP_RESUME] = "resumed",
					     [STEP_INHERIT] = "inherited by fork",
					     [STEP_FOUND] = "open at attach" };

	for (const struct step *step = batch->steps; step < batch->steps + batch->count; step++) {
		const uint32_t name_id = step_opens_frame(step) ? step->function + 1 : 0;

		if (UNLIKELY(step->depth >= DEPTH_LIMIT)) {
			export->too_deep += name_id != 0;
			continue;
		}
		if (UNLIKELY(name_id && export->interned_in[name_id] != export->sequence))
			intern(export, name_id,
			       labels_function(&export->reading->labels, step->function)->text);
		export->slices += name_id != 0;

		const struct cursor values = batch_values(batch, step);

		if (name_id && UNLIKELY(export->catalog->functions.items[step->function].flags &
					FUNCTION_SPAN))
			put_span(export, step, name_id, values, notes[step->kind]);
		else if (UNLIKELY(cursor_left(&values)))
			put_edge_with_values(export, step, name_id, values);
		else if (LIKELY(step->kind == STEP_ENTER || !name_id))
			put_slice_edge(export, step->time_ns, name_id);
		else
			close_annotated(export,
					open_annotated(export, step->time_ns, TYPE_BEGIN, name_id),
					notes[step->kind]);
	}
}

static void put_event(struct export *export, const struct step *step, const struct event *event)
{
	const struct schema *schema = event->schema;
	const uint32_t name_id = (uint32_t) export->catalog->functions.count + schema->id;
	const bool has_no_result = schema->class == EVENT_SYSCALL &&
				   (event->flags & EVENT_UNFINISHED) && schema->field_count;

	if (schema->class == EVENT_SCHED || schema->class == EVENT_BRANCHES ||
	    perfetto_has_own_track(event))
		return;
	if (step->kind == STEP_END) {
		put_slice_edge(export, step->time_ns, 0);
		return;
	}
	if (export->interned_in[name_id] != export->sequence)
		intern(export, name_id, schema->name);

	const struct opened marks = open_annotated(
		export, step->time_ns, step->kind == STEP_BEGIN ? TYPE_BEGIN : TYPE_INSTANT,
		schema->class == EVENT_MARK ? 0 : name_id);

	if (schema->class == EVENT_MARK)
		perfetto_put_text(export->out, TRACK_EVENT_NAME, perfetto_title_of(event));

	for (uint32_t i = 0; i < schema->field_count - has_no_result; i++)
		perfetto_put_field(export->out, &schema->fields[i], &event->values[i]);
	if (event->stack.number)
		put_stack(export, event);
	close_annotated(export, marks,
			event->flags & EVENT_UNFINISHED ? "never returned"
			: event->flags			? "under way at attach"
							: NULL);
	export->slices++;
}

static void put_thread(struct export *export, const struct task_chunks *chunks)
{
	struct reading *reading = export->reading;
	struct track *track = reading_track(reading, chunks);
	struct batch batch;

	begin_sequence(export, chunks->task);
	while (!reading->output->failure && track_next(track, &batch)) {
		if (batch.event)
			put_event(export, batch.steps, batch.event);
		else
			put_frames(export, &batch);
		output_step(reading->output);
	}
	track_close(track);
	if (!(reading->rules.hidden_classes & 1U << EVENT_SCHED))
		perfetto_put_thread_states(reading, chunks, export->boot_offset_ns);
}

void perfetto_export(struct reading *reading, const void *options)
{
	const struct catalog *catalog = store_reader_catalog(reading->reader);
	struct export export = {
		.reading = reading,
		.catalog = catalog,
		.out = &reading->output->text,
		.boot_offset_ns = (uint64_t)catalog_number(catalog, "clock.boot_offset_ns", 0),
		.start_ns = store_reader_start_ns(reading->reader),
		.interned_in = memory_zeroed(catalog->functions.count + catalog->schemas.count + 1,
					     sizeof(uint32_t)),
	};

	(void)options;
	put_machine(&export);
	ARRAY_EACH(task, catalog->tasks) {
		if ((*task)->tid == (*task)->pid && (*task)->tid)
			put_descriptor(&export, *task, true);
		if ((*task)->tid == (*task)->pid && (*task)->parent_pid &&
		    map_get(&catalog->tasks_by_tid, (*task)->parent_pid))
			put_parent(&export, *task);
		put_descriptor(&export, *task, false);
	}
	ARRAY_EACH(chunks, reading_tasks(reading))
		put_thread(&export, chunks);
	perfetto_put_tracks(reading, export.boot_offset_ns);
	perfetto_put_samples(reading, export.boot_offset_ns);
	if (export.too_deep)
		notice("left out %" PRIu64
		       " calls that lie more than %d deep, which Perfetto cannot show",
		       export.too_deep, DEPTH_LIMIT);
	if (export.slices > COMFORTABLE_SLICES)
		notice("the trace has %" PRIu64
		       " slices, and Perfetto's viewer holds about %d; cut it down by time with "
		       "-r (-r 1s~2s), by duration with -t (-t 1us) or by depth with -D (-D 8)",
		       export.slices, COMFORTABLE_SLICES);

	free(export.interned_in);
}
