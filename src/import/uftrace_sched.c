#include "import/uftrace_sched.h"

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "base/file.h"

enum {
	CPU_LIMIT = 1024,
	STATE_SLEEPING = 1
};

static int by_thread_then_time(const void *left, const void *right)
{
	const struct uftrace_switch *a = left, *b = right;

	return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->time_ns, b->time_ns);
}

static bool read_records(struct uftrace_switches *all, struct cursor records, uint16_t cpu)
{
	while (cursor_left(&records)) {
		const uint64_t type = cursor_unsigned(&records, 4),
			       misc = cursor_unsigned(&records, 2);
		struct cursor body = cursor_take(
			&records, cursor_unsigned(&records, 2) - sizeof(struct perf_event_header));
		const uint64_t tid = cursor_unsigned(&body, 8) >> 32,
			       time_ns = cursor_unsigned(&body, 8);

		if (type == PERF_RECORD_SWITCH && !body.failed)
			ARRAY_PUSH(all->switches,
				   (struct uftrace_switch){
					   tid, time_ns, cpu, misc & PERF_RECORD_MISC_SWITCH_OUT,
					   misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT });
	}
	return !records.failed;
}

void uftrace_switches_read(struct uftrace_switches *all, const char *directory)
{
	struct buffer bytes = { 0 };

	for (unsigned cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (file_load(&bytes, "%s/perf-cpu%u.dat", directory, cpu) == 0 &&
		    !read_records(all, cursor_over(bytes.data, bytes.size), (uint16_t)cpu))
			notice("%s/perf-cpu%u.dat is cut short, and the rest is shown", directory,
			       cpu);
	buffer_free(&bytes);
	ARRAY_SORT(all->switches, by_thread_then_time);
}

size_t uftrace_switches_first(const struct uftrace_switches *all, uint32_t tid)
{
	size_t first;

	ARRAY_FIND_AFTER(first, all->switches, key, tid - 1);
	return first;
}

void uftrace_switches_write(const struct uftrace_switches *all, size_t index,
			    struct store_writer *writer)
{
	const struct uftrace_switch *out = &all->switches.items[index], *in = out + 1;

	if (!out->is_out || index + 1 == all->switches.count || in->key != out->key || in->is_out)
		return;

	struct event event = { out->is_preemption ? &schema_preempted : &schema_schedule,
			       out->time_ns, in->time_ns - out->time_ns, (uint32_t)out->key,
			       out->cpu };

	event.values[SCHED_STATE].number =
		out->is_preemption ? SCHED_STATE_RUNNABLE : STATE_SLEEPING;
	event.values[SCHED_CPU_AFTER].number = in->cpu;
	store_writer_event(writer, &event);
}
