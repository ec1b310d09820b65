/*
 * The kernel takes a process's perf events away when an exec changes its credentials, and reports
 * that as an exit. This source finds the processes that outlive such an exit, and tells each as a
 * loss. It misses one that is gone by the next drain.
 */
#include "event/clock.h"
#include "select/collect_config.h"
#include "source/source.h"

enum {
	RING_BYTES = 64 << 10
};

struct escape {
	uint32_t pid;
	uint64_t kernel_ns, found_ns;
	char *what;
};

struct escapes {
	struct pipeline *pipeline;
	struct counters counters;
	struct counter_rings rings;
	/*
	 * By pid: when it last began or ran a program that is followed. A pid outlives an exit also
	 * when it is used again, and when a thread other than the first calls exec.
	 */
	struct map renewed_ns;
	ARRAY(struct escape) found;
};

static bool uses_perf_events(const struct source_options *options)
{
	const struct collect_config *config = options->collector;

	return options->sampler || options->counting ||
	       (config &&
		(config->modules[MODULE_PROFILER].is_on || config->modules[MODULE_COUNTERS].is_on));
}

static int open_escapes(struct source_context *context, void **source, struct error *error)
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
	struct counter_scope scope = context->scope;

	(void)error;
	if (!scope.waits_for_exec || context->holds_programs || !uses_perf_events(context->options))
		return 0;

	struct escapes *escapes = *source = memory_zeroed(1, sizeof(*escapes));

	escapes->pipeline = context->sink.pipeline;
	/* The first exec may be the one. Where the kernel refuses this, there is nothing to read.
	 */
	scope.waits_for_exec = false;
	if (counters_open(&escapes->counters, attributes, scope, true, NULL) == 0)
		counter_rings_add(&escapes->rings, &escapes->counters, RING_BYTES);
	return 0;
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

static uint64_t drain(void *source, uint64_t now_ns)
{
	struct escapes *escapes = source;
	struct cursor record;

	(void)now_ns;
	ARRAY_EACH(mapped, escapes->rings.mapped)
		for (; perf_ring_peek(&mapped->ring, &record);
		     perf_ring_drop(&mapped->ring, record))
			take_record(escapes, record);
	return UINT64_MAX;
}

static void stop(void *source, enum source_ending ending)
{
	struct escapes *escapes = source;

	(void)ending;
	drain(escapes, 0);
	ARRAY_EACH(escape, escapes->found) {
		const struct event loss =
			event_loss(escape->pid, escape->found_ns, 0, 0, escape->what,
				   "it is setuid or has capabilities, so only the whole machine's "
				   "events see it");
		const bool is_renewed =
			(uintptr_t)map_get(&escapes->renewed_ns, escape->pid) > escape->kernel_ns;

		if (!is_renewed)
			pipeline_event(escapes->pipeline, &loss);
		free(escape->what);
	}
	free(escapes->found.items);
	map_free(&escapes->renewed_ns, NULL);
	counter_rings_free(&escapes->rings);
	counters_close(&escapes->counters);
	free(escapes);
}

const struct source_type escapes_source = { open_escapes, .drain = drain, .stop = stop };
