#include "source/tasks/records.h"

#include <signal.h>

#include "decode/constants.h"
#include "decode/pointee_text.h"
#include "event/clock.h"
#include "select/binding.h"
#include "source/languages/walked_waits.h"
#include "source/tasks/wait_records.h"

enum {
	EXIT_SIGNAL_MASK = 0x7f,
	STACK_PAGE_BYTES = 4096
};

/* clang-format off */
#define SIGNAL_SCHEMA(count, codes, ...) \
	{ .name = "linux:signal", .class = EVENT_SIGNAL, .field_count = (count), \
	  .fields = { { "sig", FIELD_UNSIGNED, "signal" }, { "code", FIELD_SIGNED, codes }, __VA_ARGS__ } }

static const struct schema
	plain_signal = SIGNAL_SCHEMA(2, "signal_code"),
	sent_signal = SIGNAL_SCHEMA(4, "signal_code", { "pid", FIELD_SIGNED, "pid" }, { "uid", FIELD_UNSIGNED, "" }),
	child_signal = SIGNAL_SCHEMA(4, "child_code", { "pid", FIELD_SIGNED, "pid" }, { "status", FIELD_SIGNED, "" }),
	segv_signal = SIGNAL_SCHEMA(3, "segv_code", { "addr", FIELD_UNSIGNED, "hex" }),
	fault_signal = SIGNAL_SCHEMA(3, "", { "addr", FIELD_UNSIGNED, "hex" });
/* clang-format on */

void task_records_init(struct task_records *records, const struct tasks_options *options,
		       const struct event_sink *sink)
{
	*records =
		(struct task_records){ sink, options, clock_namespace_offset_ns(0),
				       .space_options = { true, options->maps_timeout_ns, true } };
	records->syscalls.table.data_bytes = options->data_bytes;
	records->syscalls.table.names_results = options->names_results;
	records->connections.events = (struct request_events){ sink, records->clock_offset_ns };
	records->stacks.pipeline = sink ? sink->pipeline : NULL;
	records->goroutines =
		(struct goroutines){ sink, &records->stacks, NULL, records->clock_offset_ns };
	records->stacks.spaces = address_spaces_create(&records->space_options);
}

/* Brings the mappings up to the time of a record, and returns its process. */
static uint32_t process_at(struct task_records *records, const struct tasks_head *head)
{
	mappings_advance(&records->mappings, MAX(head->start_ns, head->end_ns));
	return catalog_task(pipeline_catalog(records->sink->pipeline), head->tid)->pid;
}

/* A page that the task has never touched holds zeroes. */
static struct cursor join_stack(struct buffer *memory, uint64_t start, struct cursor pieces)
{
	for (memory->size = 0; cursor_left(&pieces);) {
		const struct piece piece = piece_next(&pieces);
		const size_t gap =
			piece.status == PIECE_UNREADABLE
				? STACK_PAGE_BYTES - (start + memory->size) % STACK_PAGE_BYTES
				: 0;

		memset(buffer_reserve(memory, gap), 0, gap);
		memory->size += gap;
		buffer_put(memory, piece.bytes.at, cursor_left(&piece.bytes));
	}
	return cursor_over(memory->data, memory->size);
}

static void add_stack(struct task_records *records, const struct tasks_head *head,
		      struct pieces *pieces, struct event *event)
{
	if (records->options->stacks == STACKS_NONE)
		return;

	const struct cursor registers = piece_next(&pieces->of[SUBJECT_REGISTERS]).bytes;
	struct stack_sample sample = {
		piece_next(&pieces->of[SUBJECT_KERNEL_FRAMES]).bytes,
		piece_next(&pieces->of[SUBJECT_USER_FRAMES]).bytes,
		cursor_left(&registers) > offsetof(struct registers, stack_pointer),
		.branches = piece_next(&pieces->of[SUBJECT_BRANCHES]).bytes
	};

	if (head->kind == TASKS_SYSCALL)
		sample.walk = walks_take(records->stacks.walks, WALK_SYSCALL, head->tid,
					 event->time_ns - 1, event->time_ns + event->duration_ns);
	if (sample.has_registers) {
		struct registers copy = { 0 };

		memcpy(&copy, registers.at, MIN(cursor_left(&registers), sizeof(copy)));
		sample.registers = unwind_registers_of(&copy);
		sample.memory = join_stack(&records->stack_memory,
					   sample.registers.values[CFI_STACK_POINTER],
					   pieces->of[SUBJECT_STACK]);
	}
	stacks_add_to(&records->stacks, process_at(records, head), &sample, event);
}

void task_records_write_tally(struct task_records *records, struct tasks_tally_key key,
			      const struct tasks_tally *tally)
{
	const char *name = key.abi == TALLY_RUNTIME ? ""
						    : syscall_table_find(&records->syscalls.table,
									 key.abi & 1, key.number)
							      ->schema.name;

	event_sink_put(records->sink, &(struct event){ &schema_tally,
						       clock_now_ns(),
						       0,
						       key.tid,
						       EVENT_NO_CPU,
						       0,
						       { value_of_text(name),
							 { key.error },
							 { tally->count },
							 { tally->total_ns },
							 { tally->least_ns },
							 { tally->most_ns },
							 { tally->squares_low },
							 { tally->squares_high } } });
}

static void tally_alone(struct task_records *records, struct tasks_tally_key key, uint64_t ns)
{
	const unsigned __int128 square = (unsigned __int128)ns * ns;

	task_records_write_tally(
		records, key,
		&(struct tasks_tally){ 1, ns, ns, ns, (uint64_t)square, (uint64_t)(square >> 64) });
}

static void find_pieces(struct pieces *pieces, const void *record, size_t fixed_bytes, size_t size)
{
	pieces_find(pieces, cursor_over((const uint8_t *)record + fixed_bytes, size - fixed_bytes));
}

static void tell_syscall(struct task_records *records, const struct tasks_syscall *call,
			 size_t size)
{
	const struct buffer *entry = call->head.flags & TASKS_HAS_ENTRY
					     ? map_get(&records->entries, call->head.tid)
					     : NULL;
	struct pieces pieces, early;
	struct event event;

	find_pieces(&pieces, call, sizeof(*call), size);
	if (entry)
		find_pieces(&early, entry->data, sizeof(*call), entry->size);
	begin_event(&event, records, &call->head, NULL);
	syscall_decode(&records->syscalls, call, &pieces, entry ? &early : NULL, &event);
	if (!(call->head.flags & TASKS_UNDER_WAY))
		add_stack(records, &call->head, &pieces, &event);
	event_sink_put(records->sink, &event);
}

void task_records_flush(struct task_records *records)
{
	if (records->untold)
		tell_syscall(records, (const struct tasks_syscall *)records->untold->data,
			     records->untold->size);
	records->untold = NULL;
}

static void write_syscall(struct task_records *records, const struct tasks_syscall *call,
			  size_t size)
{
	const struct tasks_head *head = &call->head;

	if (head->flags & TASKS_UNTALLIED)
		tally_alone(records,
			    (struct tasks_tally_key){
				    head->tid, call->number, (uint16_t)call->abi,
				    (uint16_t)errno_of_result((uint64_t)call->result) },
			    head->end_ns - head->start_ns);
	if (!(head->flags & (TASKS_UNDER_WAY | TASKS_HIDDEN)))
		tell_syscall(records, call, size);
	if (!(head->flags & TASKS_UNDER_WAY))
		return;

	struct buffer *entry = map_get(&records->entries, head->tid);

	if (!entry)
		map_put(&records->entries, head->tid, entry = memory_zeroed(1, sizeof(*entry)));
	entry->size = 0;
	buffer_put(entry, call, size);
	/* What could not be read yet would be missing from both halves of the line. */
	if (!(head->flags & (TASKS_HIDDEN | TASKS_UNSTARTED)) &&
	    pieces_are_all_read(cursor_over(call + 1, size - sizeof(*call))))
		records->untold = entry;
}

static void take_transfer(struct task_records *records, const struct tasks_transfer *transfer,
			  size_t size)
{
	if (transfer->sends && !transfer->is_served)
		walked_waits_tell_send(records->stacks.walks, records->sink, transfer->head.tid,
				       transfer->head.start_ns +
					       (uint64_t)records->clock_offset_ns);

	const uint32_t tid = goroutines_task(&records->goroutines, transfer->head.tid);
	SCOPED struct tasks_transfer *copy =
		tid != transfer->head.tid ? memory_copy(transfer, size) : NULL;

	if (copy)
		copy->head.tid = tid;
	connections_take(&records->connections, copy ? copy : transfer, size);
}

static void free_entry(void *entry)
{
	if (entry)
		buffer_free(entry);
	free(entry);
}

static void write_exit(struct task_records *records, const struct tasks_life *life)
{
	struct event event = event_of(records, &life->head, &schema_exit);

	free_entry(map_remove(&records->entries, life->head.tid));
	if (life->runtime_ns)
		tally_alone(records, (struct tasks_tally_key){ life->head.tid, 0, TALLY_RUNTIME },
			    life->runtime_ns);
	event.values[0].number = life->exit_code;
	if (records->options->choice && !(life->head.flags & TASKS_HIDDEN))
		event_sink_put(records->sink, &event);
	event.schema = &schema_killed;
	event.values[0].number = life->exit_code & EXIT_SIGNAL_MASK;
	if (event.values[0].number && life->head.tid == life->pid)
		event_sink_put(records->sink, &event);
	event.schema = &schema_task_exit;
	event_sink_put(records->sink, &event);
}

static void write_life(struct task_records *records, const struct tasks_life *life)
{
	struct event event = event_of(records, &life->head, &schema_task_exec);
	char name[TASKS_NAME_BYTES + 1] = { 0 };

	memcpy(name, life->name, TASKS_NAME_BYTES);

	const struct task task = { life->head.tid, life->pid, life->parent_pid,
				   life->head.tid ? name : "swapper" };

	if (life->head.kind == TASKS_EXEC || life->head.kind == TASKS_NAME)
		pipeline_task_change(records->sink->pipeline, &task, life->head.start_ns,
				     life->head.kind == TASKS_EXEC);
	else
		pipeline_task(records->sink->pipeline, &task);
	event.values[0] = value_of_text(name);
	if (life->head.kind == TASKS_EXEC ||
	    (life->head.kind == TASKS_EXIT && life->head.tid == life->pid))
		goroutines_end_process(&records->goroutines, life->pid, life->head.start_ns);
	/* A trace that is read later gives each line the name that its task had then. */
	if (life->head.kind == TASKS_EXEC ||
	    (records->options->choice && life->head.kind != TASKS_EXIT))
		event_sink_put(records->sink, &event);
	else if (life->head.kind == TASKS_EXIT)
		write_exit(records, life);
}

/* A filter that calls ksymbol() or prints is left to the reader. */
static bool is_selected(const struct task_records *records, const struct event *event)
{
	const struct selected *selected =
		records->options->selection
			? selection_for(records->options->selection, event->schema)
			: NULL;
	const struct expression_world world = { pipeline_catalog(records->sink->pipeline) };

	for (const struct selected *next = selected; next; next = next->next)
		if (expression_needs_reader(next->of[ATTRIBUTE_FILTER]) ||
		    selected_passes(next, event, &world))
			return true;
	return !selected;
}

static void write_tracepoint(struct task_records *records, const struct tasks_tracepoint *fixed,
			     size_t size)
{
	struct tracepoints *formats = &records->options->tracepoints->formats;
	const struct cursor record = cursor_over(fixed + 1, fixed->size);
	const struct tracepoint *tracepoint = tracepoints_of_record(formats, record);
	struct event event;
	struct pieces pieces;

	if (!tracepoint)
		return;
	begin_event(&event, records, &fixed->head, NULL);
	find_pieces(&pieces, fixed, sizeof(*fixed) + fixed->size, size);
	tracepoints_decode(formats, tracepoint, record, &event);
	if (!is_selected(records, &event))
		return;
	add_stack(records, &fixed->head, &pieces, &event);
	event_sink_put(records->sink, &event);
}

static void write_fault(struct task_records *records, const struct tasks_fault *fault, size_t size)
{
	struct event event = event_of(records, &fault->head,
				      fault->overflow ? &schema_major_fault : &schema_minor_fault);
	struct pieces pieces;

	find_pieces(&pieces, fault, sizeof(*fault), size);
	stacks_describe_fault(&records->stacks, process_at(records, &fault->head), fault->ip,
			      fault->address, &event);
	if (fault->overflow >= OVERFLOW_FIRST_COUNTER)
		overflows_describe(records->options->counters, fault, &event);
	add_stack(records, &fault->head, &pieces, &event);
	event_sink_put(records->sink, &event);
	if (fault->is_throttled) {
		event = event_loss(fault->head.tid, event.time_ns, 0, 0, "some events of a counter",
				   "the kernel throttled it; give it a longer period");
		event_sink_put(records->sink, &event);
	}
}

static const struct schema *schema_of_signal(int number, int code)
{
	if (code == SI_USER || code == SI_TKILL || code == SI_QUEUE)
		return &sent_signal;
	if (code < 0 || code == SI_KERNEL)
		return &plain_signal;
	if (number == SIGCHLD || number == SIGSEGV)
		return number == SIGCHLD ? &child_signal : &segv_signal;
	return number == SIGBUS || number == SIGILL || number == SIGFPE || number == SIGTRAP
		       ? &fault_signal
		       : &plain_signal;
}

static void write_signal(const struct task_records *records, const struct tasks_signal *signal)
{
	const struct schema *schema = schema_of_signal(signal->number, signal->code);
	struct event event = event_of(records, &signal->head, schema);
	const bool has_pid = schema == &sent_signal || schema == &child_signal;

	event.values[0].number = (uint64_t)signal->number;
	event.values[1].number = (uint64_t)signal->code;
	event.values[2].number = has_pid ? (uint32_t)signal->detail[0] : signal->detail[0];
	event.values[3].number =
		schema == &child_signal ? (uint32_t)signal->detail[1] : signal->detail[0] >> 32;
	event_sink_put(records->sink, &event);
}

static void take_maps(struct task_records *records, const struct tasks_head *head, size_t size)
{
	const uint32_t pid = process_at(records, head);
	struct proc_maps maps = { 0 };

	buffer_put(&maps.text, head + 1, size - sizeof(*head));
	proc_maps_parse(&maps);
	address_spaces_clear(records->stacks.spaces, pid);
	ARRAY_EACH(mapping, maps.mappings) {
		address_spaces_open(records->stacks.spaces, pid, mapping, 0);
		address_spaces_map(records->stacks.spaces, pid, mapping);
	}
	proc_maps_free(&maps);
}

void task_records_write(struct task_records *records, const void *record, size_t size)
{
	const struct tasks_head *head = record;

	if (records->untold && head->kind == TASKS_SYSCALL &&
	    head->tid == ((const struct tasks_head *)records->untold->data)->tid)
		records->untold = NULL;
	task_records_flush(records);
	goroutines_advance(&records->goroutines, MAX(head->start_ns, head->end_ns));
	if (head->kind == TASKS_SYSCALL)
		write_syscall(records, record, size);
	else if (head->kind == TASKS_GOROUTINE)
		goroutines_take(&records->goroutines, record, size);
	else if (head->kind == TASKS_OFF_CPU)
		wait_records_write(records, record, size);
	else if (head->kind == TASKS_TRANSFER)
		take_transfer(records, record, size);
	else if (head->kind == TASKS_CAUSE)
		wait_records_write_cause(records, record);
	else if (head->kind == TASKS_TRACEPOINT)
		write_tracepoint(records, record, size);
	else if (head->kind == TASKS_FAULT)
		write_fault(records, record, size);
	else if (head->kind == TASKS_SIGNAL)
		write_signal(records, record);
	else if (head->kind == TASKS_DISK)
		wait_records_write_disk(records, record);
	else if (head->kind == TASKS_MAPS)
		take_maps(records, record, size);
	else
		write_life(records, record);
}

void task_records_free(struct task_records *records)
{
	connections_free(&records->connections);
	goroutines_free(&records->goroutines);
	syscall_decoder_free(&records->syscalls);
	map_free(&records->entries, free_entry);
	map_free(&records->disks, free);
	mappings_close(&records->mappings);
	address_spaces_destroy(records->stacks.spaces);
	stacks_free(&records->stacks);
	buffer_free(&records->stack_memory);
}
