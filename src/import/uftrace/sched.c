#include "import/uftrace/sched.h"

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

void uftrace_switches_free(struct uftrace_switches *all)
{
	free(all->switches.items);
}

/* Every record ends with the ids of the task that was running, and the time. */
static void take_record(struct uftrace_switches *all, struct perf_event_header header,
			struct cursor body, uint16_t cpu, bool is_big)
{
	struct cursor fields = cursor_take(&body, cursor_left(&body) - 16);
	struct uftrace_switch found = { .cpu = cpu };

	cursor_take(&body, 4);
	found.key = cursor_ordered(&body, 4, is_big);
	found.time_ns = cursor_ordered(&body, 8, is_big);
	if (body.failed)
		return;
	if (header.type == PERF_RECORD_COMM) {
		cursor_take(&fields, 4);
		found.key = cursor_ordered(&fields, 4, is_big);
		if (fields.failed)
			return;
		memcpy(found.name, fields.at, MIN(cursor_left(&fields), sizeof(found.name) - 1));
	}
	if (header.type == PERF_RECORD_EXIT) {
		/* After four ids comes a slightly later time, which is the one that uftrace shows.
		 */
		cursor_take(&fields, 16);

		const uint64_t ended_ns = cursor_ordered(&fields, 8, is_big);

		found.time_ns = MAX(found.time_ns, ended_ns);
	}
	if (header.type == PERF_RECORD_SWITCH)
		found.kind = !(header.misc & PERF_RECORD_MISC_SWITCH_OUT)	 ? SWITCH_IN
			     : header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? SWITCH_PREEMPTED
										 : SWITCH_BLOCKED;
	else if (header.type == PERF_RECORD_COMM)
		found.kind = header.misc & PERF_RECORD_MISC_COMM_EXEC ? SWITCH_EXEC : SWITCH_RENAME;
	else if (header.type == PERF_RECORD_EXIT)
		found.kind = SWITCH_EXIT;
	else
		return;
	ARRAY_PUSH(all->switches, found);
}

static bool read_records(struct uftrace_switches *all, struct cursor records, uint16_t cpu,
			 bool is_big)
{
	while (cursor_left(&records)) {
		struct perf_event_header header;

		header.type = (uint32_t)cursor_ordered(&records, 4, is_big);
		header.misc = (uint16_t)cursor_ordered(&records, 2, is_big);
		header.size = (uint16_t)cursor_ordered(&records, 2, is_big);
		take_record(all, header, cursor_take(&records, header.size - sizeof(header)), cpu,
			    is_big);
	}
	return !records.failed;
}

void uftrace_switches_read(struct uftrace_switches *all, const struct uftrace_info *info)
{
	const char *directory = info->directory;
	SCOPED struct buffer bytes = { 0 };

	all->shortest_ns = info->shortest_ns;

	for (unsigned cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (file_load(&bytes, "%s/perf-cpu%u.dat", directory, cpu) == 0 &&
		    !read_records(all, cursor_over(bytes.data, bytes.size), (uint16_t)cpu,
				  info->is_big_endian))
			notice("%s/perf-cpu%u.dat is cut short, and the rest is shown", directory,
			       cpu);
	ARRAY_SORT(all->switches, by_thread_then_time);
}

size_t uftrace_switches_first(const struct uftrace_switches *all, uint32_t tid)
{
	size_t first;

	ARRAY_FIND_AFTER(first, all->switches, key, tid - 1);
	return first;
}

void uftrace_switches_write(const struct uftrace_switches *all, size_t index,
			    struct pipeline *pipeline)
{
	const struct uftrace_switch *out = &all->switches.items[index], *in = out + 1;
	const bool is_preemption = out->kind == SWITCH_PREEMPTED;
	const struct uftrace_switch *end = all->switches.items + all->switches.count;

	/* Another thread may rename one that sleeps. */
	while (in < end && in->kind == SWITCH_RENAME)
		in++;
	if (out->kind == SWITCH_EXIT)
		pipeline_event(pipeline, &(struct event){ &schema_task_exit, out->time_ns, 0,
							  (uint32_t)out->key, out->cpu });
	if ((out->kind != SWITCH_BLOCKED && !is_preemption) || in == end || in->key != out->key ||
	    in->kind != SWITCH_IN || in->time_ns - out->time_ns < all->shortest_ns)
		return;

	struct event event = { is_preemption ? &schema_preempted : &schema_schedule, out->time_ns,
			       in->time_ns - out->time_ns, (uint32_t)out->key, out->cpu };

	event.values[SCHED_STATE].number = is_preemption ? SCHED_STATE_RUNNABLE : STATE_SLEEPING;
	event.values[SCHED_CPU_AFTER].number = in->cpu;
	pipeline_event(pipeline, &event);
}
