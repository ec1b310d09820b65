#include "source/task_records.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/cursor.h"

enum {
	EXIT_SIGNAL_MASK = 0x7f
};

static struct event event_of(const struct task_records *records, const struct tasks_head *head,
			     const struct schema *schema)
{
	return (struct event){
		.schema = schema,
		.time_ns = head->start_ns + (uint64_t)records->clock_offset_ns,
		.duration_ns = head->end_ns > head->start_ns ? head->end_ns - head->start_ns : 0,
		.tid = head->tid,
		.cpu = head->cpu,
		.flags = head->flags,
	};
}

static struct value value_of_name(const char name[TASKS_NAME_BYTES])
{
	return (struct value){ strnlen(name, TASKS_NAME_BYTES), name };
}

/* A path that could not be read is stored as a zero byte and then its address. */
static struct value value_of_path(struct cursor *paths, uint64_t address, char spare[24])
{
	const char *text = cursor_terminated(paths);

	if (text[0])
		return value_of_text(text + 1);
	spare[0] = 0;
	return (struct value){ 1 + (uint64_t)snprintf(spare + 1, 23, address ? "%#" PRIx64 : "NULL",
						      address),
			       spare };
}

static void write_syscall(struct task_records *records, const struct tasks_syscall *call,
			  size_t size)
{
	const struct syscall_type *type = syscall_table_find(
		&records->syscalls, call->abi ? SYSCALL_ABI_32 : SYSCALL_ABI_64, call->number);
	struct event event = event_of(records, &call->head, &type->schema);
	struct cursor paths = cursor_over(call + 1, size - sizeof(*call));
	const uint32_t count = type->schema.field_count - 1;
	char spare[SYSCALL_ARG_LIMIT][24];

	for (uint32_t i = 0; i < count; i++) {
		const enum field_type field = type->schema.fields[i].type;
		const uint64_t arg = call->args[i];

		if (field == FIELD_TEXT)
			event.values[i] = value_of_path(&paths, arg, spare[i]);
		else if (type->is_narrow[i])
			event.values[i].number =
				field == FIELD_SIGNED ? (uint64_t)(int32_t)arg : (uint32_t)arg;
		else
			event.values[i].number = arg;
	}
	event.values[count].number = event.flags & EVENT_UNFINISHED ? 0 : (uint64_t)call->result;
	event_sink_put(records->sink, &event);
}

static void write_off_cpu(const struct task_records *records, const struct tasks_off_cpu *off)
{
	struct event event =
		event_of(records, &off->head,
			 off->state == SCHED_STATE_RUNNABLE ? &schema_preempted : &schema_schedule);

	event.values[SCHED_STATE].number = off->state;
	event.values[SCHED_NEXT_TID].number = off->next_tid;
	event.values[SCHED_NEXT_NAME] = value_of_name(off->next_name);
	event.values[SCHED_WOKEN_NS].number =
		off->woken_ns >= off->head.start_ns ? off->woken_ns - off->head.start_ns + 1 : 0;
	event.values[SCHED_WAKER_TID].number = off->waker_tid;
	event.values[SCHED_WAKER_NAME] = value_of_name(off->waker_name);
	event.values[SCHED_CPU_AFTER].number = off->cpu_after;
	event.values[SCHED_PRIORITY].number = (uint64_t)off->priority;
	event_sink_put(records->sink, &event);
}

static void write_life(const struct task_records *records, const struct tasks_life *life)
{
	struct event event = event_of(records, &life->head, &schema_task_exec);
	char name[TASKS_NAME_BYTES + 1] = { 0 };

	memcpy(name, life->name, TASKS_NAME_BYTES);
	store_writer_task(records->sink->writer,
			  &(struct task){ life->head.tid, life->pid, life->parent_pid, name });
	if (life->head.kind == TASKS_EXEC) {
		event.values[0] = value_of_text(name);
		event_sink_put(records->sink, &event);
	} else if (life->head.kind == TASKS_EXIT) {
		event.schema = &schema_killed;
		event.values[0].number = life->exit_code & EXIT_SIGNAL_MASK;
		if (event.values[0].number && life->head.tid == life->pid)
			event_sink_put(records->sink, &event);
		event.schema = &schema_task_exit;
		event_sink_put(records->sink, &event);
	}
}

static void write_tracepoint(const struct task_records *records, const struct tasks_head *head,
			     size_t size)
{
	const struct cursor record = cursor_over(head + 1, size - sizeof(*head));
	const struct tracepoint *tracepoint = tracepoints_of_record(records->formats, record);
	struct event event = event_of(records, head, NULL);

	if (!tracepoint)
		return;
	tracepoints_decode(records->formats, tracepoint, record, &event);
	event_sink_put(records->sink, &event);
}

void task_records_write(struct task_records *records, const void *record, size_t size)
{
	const struct tasks_head *head = record;

	if (head->kind == TASKS_SYSCALL)
		write_syscall(records, record, size);
	else if (head->kind == TASKS_OFF_CPU)
		write_off_cpu(records, record);
	else if (head->kind == TASKS_TRACEPOINT)
		write_tracepoint(records, head, size);
	else
		write_life(records, record);
}
