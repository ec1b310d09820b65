#include "source/tasks/ring_losses.h"

#include "event/clock.h"

struct tasks_loss ring_losses_now(const struct ring_losses *losses,
				  const struct bpf_programs *programs)
{
	struct tasks_loss loss = { .head.kind = TASKS_LOSS };

	for (size_t kind = 0; kind < TASKS_KIND_COUNT; kind++)
		loss.counts[kind] = programs->control->lost[kind];
	/* Last, so that it is no earlier than any of them. */
	loss.head.start_ns = task_records_now_ns(losses->records);
	return loss;
}

static void tell(const struct ring_losses *losses, uint64_t until_ns, uint64_t count,
		 const char *what, const char *reason)
{
	struct event loss =
		event_loss(losses->records->first_tid,
			   losses->latest_ns + (uint64_t)losses->records->clock_offset_ns,
			   until_ns - MIN(until_ns, losses->latest_ns), count, what, reason);

	task_records_flush(losses->records);
	if (count)
		event_sink_put(losses->records->sink, &loss);
}

void ring_losses_tell(struct ring_losses *losses, const struct tasks_loss *loss)
{
	static const char *const what[TASKS_LOSS] = {
		"syscalls",	   "scheduling events",
		"task starts",	   "execs",
		"task exits",	   "updates of tasks",
		"kernel events",   "page faults",
		"signals",	   "block requests",
		"block requests",  "reads and writes on sockets, and the requests that were open",
		"causes of waits", ""
	};

	for (uint32_t kind = 0; kind < TASKS_LOSS; kind++) {
		if (loss->counts[kind] <= losses->told[kind])
			continue;
		tell(losses, loss->head.start_ns, loss->counts[kind] - losses->told[kind],
		     what[kind],
		     kind == TASKS_UNSLOTTED ? "there are more disks than max_devices"
					     : "the kernel's ring was full");
		losses->told[kind] = loss->counts[kind];
		if (kind == TASKS_TRANSFER)
			connections_forget(&losses->records->connections);
	}
}

void ring_losses_tell_other(const struct ring_losses *losses, uint64_t count, const char *what,
			    const char *reason)
{
	tell(losses, 0, count, what, reason);
}

void ring_losses_tell_skipped(const struct ring_losses *losses, const struct bpf_programs *programs)
{
	tell(losses, 0, bpf_programs_skipped_runs(programs),
	     "kernel events, perhaps of other processes", "their BPF program was already running");
}

void ring_losses_tell_uncounted(const struct ring_losses *losses, const char *what,
				const char *reason)
{
	const struct event loss = event_loss(
		losses->records->first_tid,
		losses->latest_ns + (uint64_t)losses->records->clock_offset_ns, 0, 0, what, reason);

	pipeline_event(losses->records->sink->pipeline, &loss);
}
