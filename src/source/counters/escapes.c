#include "source/counters/escapes.h"

#include "event/clock.h"
#include "event/loss_totals.h"

enum {
	RING_BYTES = 64 << 10
};

struct escape {
	uint32_t pid;
	uint64_t kernel_ns, found_ns;
	char *what;
};

struct escapes {
	struct counters counters;
	struct counter_rings rings;
	/*
	 * By pid: when it last began or ran a program that is followed. A pid outlives an exit also
	 * when it is used again, and when a thread other than the first calls exec.
	 */
	struct map renewed_ns;
	ARRAY(struct escape) found;
};

struct escapes *escapes_open(struct counter_scope scope)
{
	const struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
						    .config = PERF_COUNT_SW_DUMMY,
						    .sample_type = PERF_SAMPLE_TIME,
						    .exclude_kernel = true,
						    .comm = true,
						    .task = true,
						    .sample_id_all = true,
						    .use_clockid = true,
						    .clockid = CLOCK_MONOTONIC };
	struct escapes *escapes = memory_zeroed(1, sizeof(*escapes));

	/* The first exec may be the one. */
	scope.waits_for_exec = false;
	if (counters_open(&escapes->counters, attributes, scope, true, NULL) == 0 &&
	    counter_rings_add(&escapes->rings, &escapes->counters, RING_BYTES) == 0)
		return escapes;
	escapes_close(escapes, NULL);
	return NULL;
}

static void take_record(struct escapes *escapes, struct cursor record)
{
	const uint32_t type = perf_record_header(&record).type;
	struct cursor fields = cursor_take(&record, cursor_left(&record) - sizeof(uint64_t));
	const uint64_t time_ns = cursor_unsigned(&record, sizeof(uint64_t));
	const uint32_t pid = (uint32_t)cursor_unsigned(&fields, 4);
	struct proc_task task;

	cursor_take(&fields, type == PERF_RECORD_COMM ? 0 : 4);
	if (cursor_unsigned(&fields, 4) != pid || fields.failed)
		return;
	if ((type == PERF_RECORD_COMM || type == PERF_RECORD_FORK) &&
	    time_ns > (uintptr_t)map_get(&escapes->renewed_ns, pid))
		map_put(&escapes->renewed_ns, pid, (void *)(uintptr_t)time_ns);
	if (type == PERF_RECORD_EXIT && !proc_is_ending((pid_t)pid) &&
	    proc_task_read((pid_t)pid, &task) == 0)
		ARRAY_PUSH(escapes->found,
			   (struct escape){ pid, time_ns, clock_now_ns(),
					    string_format("the perf events of %s", task.name) });
}

void escapes_poll(struct escapes *escapes)
{
	struct cursor record;

	if (!escapes)
		return;
	ARRAY_EACH(mapped, escapes->rings.mapped)
		for (; perf_ring_peek(&mapped->ring, &record);
		     perf_ring_drop(&mapped->ring, record))
			take_record(escapes, record);
}

void escapes_close(struct escapes *escapes, struct pipeline *pipeline)
{
	struct loss_totals losses = { 0 };

	if (!escapes)
		return;
	escapes_poll(escapes);
	ARRAY_EACH(escape, escapes->found) {
		const struct event loss =
			event_loss(escape->pid, escape->found_ns, 0, 0, escape->what,
				   "it is setuid or has capabilities, so only the whole machine's "
				   "events see it");
		const bool is_renewed =
			(uintptr_t)map_get(&escapes->renewed_ns, escape->pid) > escape->kernel_ns;

		if (!is_renewed && pipeline)
			pipeline_event(pipeline, &loss);
		else if (!is_renewed)
			loss_totals_add(&losses, &loss);
		free(escape->what);
	}
	loss_totals_warn(&losses);
	loss_totals_free(&losses);
	free(escapes->found.items);
	map_free(&escapes->renewed_ns, NULL);
	counter_rings_free(&escapes->rings);
	counters_close(&escapes->counters);
	free(escapes);
}
