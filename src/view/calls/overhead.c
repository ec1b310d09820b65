#include "view/calls/overhead.h"

#include "base/duration.h"
#include "event/costs.h"

#include <inttypes.h>

/* As measured in docs/performance.md. The recorder measures the first on each machine. */
enum {
	USUAL_CALL_PS = 30000,
	IMPORTED_CALL_PS = 140000
};

static uint64_t call_cost_ps(const struct catalog *catalog)
{
	if (catalog_property(catalog, "calls.hook_ps"))
		return 2 * (uint64_t)catalog_number(catalog, "calls.hook_ps", 0);
	return (uint64_t)catalog_number(
		catalog, "calls.cost_ps",
		catalog_property(catalog, "uftrace.version") ? IMPORTED_CALL_PS : USUAL_CALL_PS);
}

uint64_t overhead_of_calls_ns(const struct catalog *catalog, uint64_t calls)
{
	return calls * call_cost_ps(catalog) / 1000;
}

char *overhead_describe(const struct reading *reading)
{
	const struct catalog *catalog = reading->labels.catalog;

	if (catalog->hosts.count)
		return string_copy("not known for a merged recording");

	uint64_t steps = 0, events = 0, samples = 0, first_ns = UINT64_MAX, last_ns = 0;
	struct buffer text = { 0 };

	ARRAY_EACH(task, reading_tasks(reading)) {
		first_ns = MIN(first_ns, task->first_ns);
		last_ns = MAX(last_ns, task->last_ns);
		for (const struct index_entry *entry = task->entries;
		     entry < task->entries + task->count; entry++) {
			uint64_t *sum = entry->kind == CHUNK_CALLS	       ? &steps
					: entry->class == EVENT_SAMPLE	       ? &samples
					: event_class_is_kernels(entry->class) ? &events
									       : NULL;

			if (sum)
				*sum += store_reader_chunk_count(reading->reader, entry->offset);
		}
	}

	/* The recorder's own counts include what it filtered out or did not keep. */
	const uint64_t calls = (uint64_t)catalog_number(catalog, "calls.count", (int64_t)steps / 2);
	const uint64_t cpu_ns = (uint64_t)catalog_number(catalog, "usage.user_ns", 0) +
				(uint64_t)catalog_number(catalog, "usage.system_ns", 0);
	const uint64_t elapsed_ns =
		(uint64_t)catalog_number(catalog, "end_ns", (int64_t)last_ns) -
		(uint64_t)catalog_number(catalog, "start_ns", (int64_t)MIN(first_ns, last_ns));

	events = (uint64_t)catalog_number(catalog, "kernel.count", (int64_t)events);
	samples = (uint64_t)catalog_number(catalog, "samples.count", (int64_t)samples);

	const uint64_t held_ns = (uint64_t)catalog_number(catalog, "held_ns", 0),
		       whole_ns = cpu_ns ? cpu_ns : elapsed_ns;
	/* Samples show what the hooks really cost, but miss those of a short run. */
	const uint64_t running_ns =
		samples * SAMPLE_COST_NS +
		MAX(overhead_of_calls_ns(catalog, calls) + events * KERNEL_EVENT_COST_NS +
			    (uint64_t)catalog_number(catalog, "kernel.summed", 0) *
				    SUMMED_SYSCALL_COST_NS,
		    (uint64_t)catalog_number(catalog, "samples.own_ns", 0));

	if (held_ns)
		buffer_printf(&text, "%.1f%% of the untraced %s time (",
			      100.0 * (double)(held_ns + running_ns) /
				      (double)MAX(whole_ns - MIN(running_ns, whole_ns),
						  whole_ns / 100 + 1),
			      cpu_ns ? "CPU" : "elapsed");
	else
		buffer_printf(&text, "%.1f%% of the %s time (",
			      MIN(100.0, 100.0 * (double)running_ns / (double)MAX(whole_ns, 1)),
			      cpu_ns ? "CPU" : "elapsed");
	duration_put(&text, held_ns + running_ns);
	buffer_printf(&text,
		      ", for %" PRIu64 " calls, %" PRIu64 " kernel events and %" PRIu64 " samples",
		      calls, events, samples);
	if (held_ns) {
		buffer_put_text(&text, ", with ");
		duration_put(&text, held_ns);
		buffer_put_text(&text, " of waiting for weft");
	}
	buffer_put_byte(&text, ')');
	return buffer_string(&text);
}
