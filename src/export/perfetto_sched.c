/*
 * Thread states, as the sched_switch and sched_waking events that the importer builds them from.
 * Other tasks are not recorded, so a CPU goes to and from idle around each run of a traced thread.
 */
#include "export/perfetto_sched.h"
#include "base/text.h"
#include "export/perfetto_fields.h"
#include "export/protobuf.h"

enum {
	STATE_REPORTED = 0x7f, /* the bits that the kernel's own event shows */
	STATE_PREEMPTED = 0x100,
	STATE_DEAD = 0x10,
	IDLE_PRIORITY = 120,
};

struct states {
	struct buffer *out;
	char *name;
	uint32_t tid;
	uint64_t first_cpu, boot_offset_ns, from_ns, to_ns;
	bool is_running;
	uint64_t running_since_ns, cpu, priority;
};

struct opened {
	size_t packet, bundle, event, body;
};

static struct opened open_event(const struct states *states, uint64_t cpu, uint64_t time_ns,
				uint64_t tid, uint32_t kind)
{
	struct opened marks;

	marks.packet = proto_open(states->out, TRACE_PACKET);
	marks.bundle = proto_open(states->out, PACKET_FTRACE_EVENTS);
	proto_number(states->out, BUNDLE_CPU, states->first_cpu + cpu);
	marks.event = proto_open(states->out, BUNDLE_EVENT);
	proto_number(states->out, FTRACE_TIMESTAMP, time_ns + states->boot_offset_ns);
	proto_number(states->out, FTRACE_TID, tid);
	marks.body = proto_open(states->out, kind);
	return marks;
}

static void close_event(const struct states *states, struct opened marks)
{
	proto_close(states->out, marks.body);
	proto_close(states->out, marks.event);
	proto_close(states->out, marks.bundle);
	proto_close(states->out, marks.packet);
}

static void put_switch(const struct states *states, uint64_t time_ns, bool is_out, uint64_t state)
{
	const struct opened marks = open_event(states, states->cpu, time_ns,
					       is_out ? states->tid : 0, FTRACE_SCHED_SWITCH);

	proto_string(states->out, SWITCH_PREV_NAME, is_out ? states->name : "swapper");
	proto_number(states->out, SWITCH_PREV_TID, is_out ? states->tid : 0);
	proto_number(states->out, SWITCH_PREV_STATE, state);
	proto_number(states->out, SWITCH_PREV_PRIORITY, is_out ? states->priority : IDLE_PRIORITY);
	proto_number(states->out, SWITCH_NEXT_PRIORITY, is_out ? IDLE_PRIORITY : states->priority);
	proto_string(states->out, SWITCH_NEXT_NAME, is_out ? "swapper" : states->name);
	proto_number(states->out, SWITCH_NEXT_TID, is_out ? 0 : states->tid);
	close_event(states, marks);
}

static void end_run(struct states *states, uint64_t time_ns, uint64_t state)
{
	/* A nanosecond late, so that it follows the end of the run that it replaces. */
	const uint64_t start_ns = MAX(states->running_since_ns, states->from_ns) + 1,
		       end_ns = MIN(time_ns, states->to_ns);

	if (states->is_running && start_ns < end_ns) {
		put_switch(states, start_ns, false, 0);
		put_switch(states, end_ns, true, time_ns > end_ns ? 0 : state);
	}
	states->is_running = false;
}

/* The name is interned for this packet alone. */
static void put_function(const struct states *states, uint64_t time_ns, struct value function)
{
	struct buffer *out = states->out;
	SCOPED struct buffer name = { 0 };
	const struct opened marks =
		open_event(states, states->cpu, time_ns, states->tid, FTRACE_SCHED_BLOCKED_REASON);

	proto_number(out, BLOCKED_TID, states->tid);
	proto_number(out, BLOCKED_CALLER, 1);
	proto_close(out, marks.body);
	proto_close(out, marks.event);
	proto_close(out, marks.bundle);
	proto_number(out, PACKET_SEQUENCE, SEQUENCE_OF_WAITS);
	proto_number(out, PACKET_FLAGS, FLAG_STATE_CLEARED);
	text_escape(&name, function.text, function.number);
	PROTO_MESSAGE(out, PACKET_INTERNED_DATA)
		PROTO_MESSAGE(out, INTERNED_KERNEL_SYMBOL) {
			proto_number(out, INTERNED_ID, 1);
			proto_bytes(out, INTERNED_TEXT, name.data, name.size);
		}
	proto_close(out, marks.packet);
}

static void put_off_cpu(struct states *states, const struct event *event)
{
	const struct value *values = event->values;
	const uint64_t state = values[SCHED_STATE].number,
		       woken_ns = event->time_ns + values[SCHED_WOKEN_NS].number - 1;

	/* A frozen or idle task has no reported bit, and is asleep. */
	end_run(states, event->time_ns,
		state == SCHED_STATE_RUNNABLE ? STATE_PREEMPTED : MAX(state & STATE_REPORTED, 1));
	if (event_is(event, &schema_blocked) && event->time_ns >= states->from_ns &&
	    event->time_ns <= states->to_ns)
		put_function(states, event->time_ns + 1, values[SCHED_FUNCTION]);
	if (values[SCHED_WOKEN_NS].number && woken_ns >= states->from_ns &&
	    woken_ns <= states->to_ns) {
		const struct opened marks =
			open_event(states, values[SCHED_CPU_AFTER].number, woken_ns,
				   values[SCHED_WAKER_TID].number, FTRACE_SCHED_WAKING);

		proto_string(states->out, WAKING_NAME, states->name);
		proto_number(states->out, WAKING_TID, states->tid);
		proto_number(states->out, WAKING_TARGET_CPU,
			     states->first_cpu + values[SCHED_CPU_AFTER].number);
		close_event(states, marks);
	}
	states->is_running = !(event->flags & EVENT_UNFINISHED);
	states->running_since_ns = event->time_ns + event->duration_ns;
	states->cpu = values[SCHED_CPU_AFTER].number;
	states->priority = values[SCHED_PRIORITY].number;
}

void perfetto_put_thread_states(struct reading *reading, const struct task_chunks *chunks,
				uint64_t boot_offset_ns)
{
	const struct step_rules everything = { .hide_calls = true };
	struct loss_totals counted_already = { 0 };
	struct track *track = track_open(reading->reader, chunks, &everything, &counted_already);
	struct states states = {
		.out = &reading->output->text,
		.name = text_escaped(chunks->task->name),
		.tid = chunks->task->tid,
		.first_cpu = catalog_cpu(reading->labels.catalog, chunks->task->tid, 0),
		.boot_offset_ns = boot_offset_ns,
		.from_ns = reading->rules.from_ns,
		.to_ns = reading->rules.to_ns ? reading->rules.to_ns : UINT64_MAX,
	};
	uint64_t last_ns = 0;
	struct batch batch;

	while (track_next(track, &batch)) {
		const struct event *event = batch.event;

		if (event->schema->class > EVENT_NOTE)
			last_ns = batch.steps->time_ns;
		if (batch.steps->kind == STEP_BEGIN && event_is(event, &schema_schedule))
			put_off_cpu(&states, event);
		else if (event->schema->traits & TRAIT_TASK_EXIT)
			end_run(&states, event->time_ns, STATE_DEAD);
		output_step(reading->output);
	}
	/* The collector saw every switch up to its end. */
	last_ns = MAX(last_ns,
		      (uint64_t)catalog_number(reading->labels.catalog, "collect.end_ns", 0));
	end_run(&states, last_ns, 0);
	track_close(track);
	loss_totals_free(&counted_already);
	free(states.name);
}
