#include "source/tasks/wait_records.h"

#include "decode/pointee_text.h"
#include "decode/socket_address.h"
#include "event/wait_cause.h"
#include "kernel/disks.h"
#include "source/languages/walked_waits.h"
#include "source/tasks/disk_event.h"

static struct value value_of_name(const char name[TASKS_NAME_BYTES])
{
	return (struct value){ strnlen(name, TASKS_NAME_BYTES), name };
}

/* The first frame below the scheduler's own, as in /proc/PID/wchan. */
static const char *waiting_function(const struct task_records *records, struct cursor frames)
{
	for (bool is_below = false; cursor_left(&frames) >= sizeof(uint64_t);) {
		const uint64_t address = cursor_unsigned(&frames, sizeof(address));

		if (!address)
			break;

		const struct place place =
			address_spaces_find(records->stacks.spaces, 0, address - 1);

		if (is_below && !place.is_scheduler && place.symbol)
			return place.symbol->name;
		is_below |= place.is_scheduler;
	}
	return NULL;
}

void wait_records_write(struct task_records *records, const struct tasks_off_cpu *off, size_t size)
{
	struct event event =
		event_of(records, &off->head,
			 off->state == SCHED_STATE_RUNNABLE ? &schema_preempted : &schema_schedule);
	const char *function = waiting_function(records, cursor_over(off + 1, size - sizeof(*off)));

	if (function) {
		event.schema = &schema_blocked;
		event.values[SCHED_FUNCTION] = value_of_text(function);
	}
	event.values[SCHED_STATE].number = off->state;
	event.values[SCHED_NEXT_TID].number = off->next_tid;
	event.values[SCHED_NEXT_NAME] = value_of_name(off->next_name);
	event.values[SCHED_WOKEN_NS].number =
		off->woken_ns >= off->head.start_ns ? off->woken_ns - off->head.start_ns + 1 : 0;
	event.values[SCHED_WAKER_TID].number = off->waker_tid;
	event.values[SCHED_WAKER_NAME] = value_of_name(off->waker_name);
	event.values[SCHED_CPU_AFTER].number = off->cpu_after;
	event.values[SCHED_PRIORITY].number = (uint64_t)off->priority;
	event.values[SCHED_HOLDER_TID].number = off->holder_tid;
	event.values[SCHED_HOLDER_NAME] = value_of_name(off->holder_name);
	event.values[SCHED_HELD_NS].number = off->held_ns;
	if (off->state != SCHED_STATE_RUNNABLE)
		walked_waits_add(&records->stacks, records->sink, &event);

	struct event copy = event;

	event_sink_put(records->sink, &event);
	if (!(copy.tid = goroutines_share_wait(&records->goroutines, off)))
		return;

	/* A goroutine waits with its thread. Another thread of its runtime is no cause of that. */
	const struct map *tasks = &pipeline_catalog(records->sink->pipeline)->tasks_by_tid;
	const struct task *own = map_get(tasks, event.tid), *waker = map_get(tasks, off->waker_tid);

	if (own && waker && own->pid == waker->pid)
		copy.values[SCHED_WAKER_TID] = copy.values[SCHED_WAKER_NAME] = value_of_text("");
	event_sink_put(records->sink, &copy);
}

void wait_records_write_disk(struct task_records *records, const struct tasks_disk_request *own)
{
	const struct tasks_head *head = &own->head;
	const uint64_t issued_ns = own->issued_ns ? own->issued_ns : head->start_ns;
	char *disk = map_get(&records->disks, own->device);

	if (!disk)
		map_put(&records->disks, own->device, disk = disk_describe(own->device));

	struct event event = disk_event(
		&(struct block_request){ head->start_ns, issued_ns, head->end_ns - issued_ns,
					 head->end_ns, own->sector, head->tid, .bytes = own->bytes,
					 .operation = own->operation, .status = own->status },
		disk, records->clock_offset_ns);

	event.tid = goroutines_task(&records->goroutines, event.tid);
	event_sink_put(records->sink, &event);
}

void wait_records_write_cause(const struct task_records *records, const struct tasks_cause *cause)
{
	struct event event = event_of(records, &cause->head, &schema_wait_cause);
	const struct cursor file = cursor_over(&cause->file, sizeof(cause->file));
	SCOPED struct buffer subject = { 0 };

	if (cause->cause == CAUSE_READY)
		referent_text(&subject, (struct piece){ file, PIECE_PSEUDO });
	else if (cause->cause == CAUSE_RETRANSMIT)
		socket_peer_text(&subject, "",
				 (struct cursor){ (const uint8_t *)&cause->file.family, file.end });
	event.values[WAIT_CAUSE_KIND] = value_of_text(wait_cause_names[cause->cause]);
	event.values[WAIT_CAUSE_SUBJECT] =
		(struct value){ subject.size, (const char *)subject.data };
	event.values[WAIT_CAUSE_NS].number = cause->ns;
	event_sink_put(records->sink, &event);
}
