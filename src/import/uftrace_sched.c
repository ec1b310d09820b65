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

struct thread_name {
	uint64_t time_ns;
	char text[17];
};

/* After the name come the ids again, and the time. */
static void take_name(struct uftrace_switches *all, uint64_t tid, struct cursor body, bool is_big)
{
	const struct cursor text = cursor_take(&body, cursor_left(&body) - 16);
	const struct thread_name *old = map_get(&all->names, tid);
	struct thread_name name = { 0 };

	cursor_take(&body, 8);
	name.time_ns = cursor_ordered(&body, 8, is_big);
	if (body.failed || (old && old->time_ns > name.time_ns))
		return;
	memcpy(name.text, text.at, MIN(cursor_left(&text), sizeof(name.text) - 1));
	free(map_remove(&all->names, tid));
	map_put(&all->names, tid, memory_copy(&name, sizeof(name)));
}

const char *uftrace_switches_name(const struct uftrace_switches *all, uint32_t tid)
{
	const struct thread_name *name = map_get(&all->names, tid);

	return name ? name->text : NULL;
}

void uftrace_switches_free(struct uftrace_switches *all)
{
	free(all->switches.items);
	map_free(&all->names, free);
}

static bool read_records(struct uftrace_switches *all, struct cursor records, uint16_t cpu,
			 bool is_big)
{
	while (cursor_left(&records)) {
		const uint64_t type = cursor_ordered(&records, 4, is_big),
			       misc = cursor_ordered(&records, 2, is_big);
		struct cursor body =
			cursor_take(&records, cursor_ordered(&records, 2, is_big) -
						      sizeof(struct perf_event_header));

		cursor_take(&body, 4);

		const uint64_t tid = cursor_ordered(&body, 4, is_big);

		if (type == PERF_RECORD_COMM)
			take_name(all, tid, body, is_big);

		const uint64_t time_ns = cursor_ordered(&body, 8, is_big);

		if (type == PERF_RECORD_SWITCH && !body.failed)
			ARRAY_PUSH(all->switches,
				   (struct uftrace_switch){
					   tid, time_ns, cpu, misc & PERF_RECORD_MISC_SWITCH_OUT,
					   misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT });
	}
	return !records.failed;
}

void uftrace_switches_read(struct uftrace_switches *all, const struct uftrace_info *info)
{
	const char *directory = info->directory;
	struct buffer bytes = { 0 };

	all->shortest_ns = info->shortest_ns;

	for (unsigned cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (file_load(&bytes, "%s/perf-cpu%u.dat", directory, cpu) == 0 &&
		    !read_records(all, cursor_over(bytes.data, bytes.size), (uint16_t)cpu,
				  info->is_big_endian))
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

	if (!out->is_out || index + 1 == all->switches.count || in->key != out->key || in->is_out ||
	    in->time_ns - out->time_ns < all->shortest_ns)
		return;

	struct event event = { out->is_preemption ? &schema_preempted : &schema_schedule,
			       out->time_ns, in->time_ns - out->time_ns, (uint32_t)out->key,
			       out->cpu };

	event.values[SCHED_STATE].number =
		out->is_preemption ? SCHED_STATE_RUNNABLE : STATE_SLEEPING;
	event.values[SCHED_CPU_AFTER].number = in->cpu;
	store_writer_event(writer, &event);
}
