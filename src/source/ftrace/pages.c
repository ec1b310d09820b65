/*
 * A page is a time, a count of bytes and then records. Each starts with a word that holds a type or
 * a length in 5 bits, and the time since the one before in 27. libtraceevent's reader trusts its
 * input, which a file does not deserve.
 */
#include "source/ftrace/pages.h"

#include <unistd.h>

#include "base/file.h"

enum {
	SHARE_PAGES = 256,
	TYPE_PADDING = 29,
	TYPE_TIME_EXTEND = 30,
	TYPE_TIME_STAMP = 31,
	TYPE_BITS = 5,
	DELTA_BITS = 27
};

#define MISSED_RECORDS (UINT64_C(1) << 31)
#define MISSED_COUNT_FOLLOWS (UINT64_C(1) << 30)
/* Stands in a record's CPU for a loss, whose count is the record. */
#define LOSS UINT32_MAX

static void read_records(struct ftrace_pages *pages, struct cpu_pages *cpu, struct cursor records,
			 uint64_t time_ns)
{
	const bool is_big = pages->formats.is_big_endian;

	while (cursor_left(&records)) {
		const uint32_t word = (uint32_t)cursor_ordered(&records, 4, is_big);
		const uint32_t type = is_big ? word >> DELTA_BITS : word % (1 << TYPE_BITS);
		const uint32_t delta = is_big ? word % (1 << DELTA_BITS) : word >> TYPE_BITS;

		if (type == TYPE_PADDING && !delta)
			return;

		const uint64_t extra =
			type == 0 || type >= TYPE_PADDING ? cursor_ordered(&records, 4, is_big) : 0;

		time_ns = (type == TYPE_TIME_STAMP ? 0 : time_ns) + delta +
			  (type > TYPE_PADDING ? extra << DELTA_BITS : 0);

		const struct cursor record = cursor_take(&records, type > TYPE_PADDING ? 0
								   : extra ? ROUND_UP(extra, 4) - 4
									   : 4 * type);

		if (type < TYPE_PADDING && !records.failed)
			reorder_add(&pages->queue, time_ns, cpu->cpu, record.at,
				    cursor_left(&record));
		cpu->read_until_ns = MAX(cpu->read_until_ns, time_ns);
	}
	pages->is_damaged |= records.failed;
}

static void read_page(struct ftrace_pages *pages, struct cpu_pages *cpu, struct cursor page)
{
	const bool is_big = pages->formats.is_big_endian;
	const uint64_t time_ns = cursor_ordered(&page, 8, is_big),
		       used = cursor_ordered(&page, pages->long_bytes, is_big);
	const struct cursor records = cursor_take(&page, used % (1 << DELTA_BITS));

	pages->is_damaged |= page.failed;
	if (used & MISSED_RECORDS) {
		const uint64_t count = used & MISSED_COUNT_FOLLOWS
					       ? cursor_ordered(&page, pages->long_bytes, is_big)
					       : 0;

		reorder_add(&pages->queue, cpu->read_until_ns ? cpu->read_until_ns : time_ns, LOSS,
			    &count, sizeof(count));
	}
	read_records(pages, cpu, records, time_ns);
}

static uint64_t field_named(const struct event *event, const char *name)
{
	for (uint32_t i = 0; i < event->schema->field_count; i++)
		if (strcmp(event->schema->fields[i].name, name) == 0)
			return event->values[i].number;
	return 0;
}

static void take_record(void *context, uint64_t time_ns, uint32_t cpu, struct cursor record)
{
	struct ftrace_pages *pages = context;
	const struct tracepoint *tracepoint = tracepoints_of_record(&pages->formats, record);
	struct event event = { .time_ns = time_ns,
			       .tid = tracepoints_tid_of_record(&pages->formats, record),
			       .cpu = (int32_t)cpu };

	if (cpu == LOSS) {
		event = event_loss(pages->first_tid, time_ns, 0, cursor_unsigned(&record, 8),
				   "records of the kernel's functions",
				   "ftrace's ring was full; see --kernel-buffer");
		event_sink_put(pages->sink, &event);
		kernel_frames_leave_all(pages->frames);
		return;
	}
	pages->unknown_records += !tracepoint;
	if (!tracepoint)
		return;
	tracepoints_decode(&pages->formats, tracepoint, record, &event);

	const bool is_entry = strcmp(event.schema->name, "ftrace:funcgraph_entry") == 0;

	if (is_entry || strcmp(event.schema->name, "ftrace:funcgraph_exit") == 0) {
		kernel_frames_take(pages->frames, event.tid, time_ns, is_entry,
				   field_named(&event, "func"),
				   (uint32_t)field_named(&event, "depth"));
		return;
	}
	event.schema = pipeline_keep_schema_once(pages->sink->pipeline, &pages->schemas,
						 tracepoint->id, event.schema);
	event_sink_put(pages->sink, &event);
}

static struct cpu_pages *furthest_behind(const struct ftrace_pages *pages, uint64_t now_ns)
{
	struct cpu_pages *found = NULL;

	ARRAY_EACH(cpu, pages->cpus)
		if (cpu->read_until_ns < (found ? found->read_until_ns : now_ns))
			found = cpu;
	return found;
}

uint64_t ftrace_pages_read(struct ftrace_pages *pages, uint64_t now_ns)
{
	SCOPED uint8_t *page = memory_zeroed(pages->page_bytes, 1);
	struct cpu_pages *cpu;

	for (size_t count = 0; (cpu = furthest_behind(pages, now_ns)) && count < SHARE_PAGES;
	     count++) {
		const ssize_t size = read(cpu->fd, page, pages->page_bytes);

		if (size > 0)
			read_page(pages, cpu, cursor_over(page, (size_t)size));
		else
			cpu->read_until_ns = now_ns;
	}

	const uint64_t until_ns = cpu ? cpu->read_until_ns : now_ns;

	reorder_release(&pages->queue, until_ns, take_record, pages);
	return until_ns;
}

void ftrace_pages_free(struct ftrace_pages *pages)
{
	ARRAY_EACH(cpu, pages->cpus)
		file_close(cpu->fd);
	free(pages->cpus.items);
	kernel_frames_destroy(pages->frames);
	tracepoints_free(&pages->formats);
	reorder_free(&pages->queue);
	map_free(&pages->schemas, NULL);
}
