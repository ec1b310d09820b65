#include "source/sampler/raw_syscalls.h"

#include "base/text.h"

enum {
	COMMON_FIELDS_BYTES = 8,
	ENTER_BYTES = 68,
	EXIT_BYTES = 28
};

/* The sample is that of its exit, or NULL. */
static void put_syscall(struct raw_syscalls *calls, struct stacks *stacks,
			const struct tasks_syscall *call, struct perf_sample *sample)
{
	const struct tasks_head *head = &call->head;
	struct event event = { NULL,
			       head->start_ns,
			       head->end_ns - MIN(head->start_ns, head->end_ns),
			       head->tid,
			       head->cpu == TASKS_NO_CPU ? EVENT_NO_CPU : head->cpu,
			       head->flags };

	syscall_decode(&calls->decoder, call, &(struct pieces){ 0 }, NULL, &event);
	if (sample) {
		sample->stack.kernel_frames = (struct cursor){ 0 };
		stacks_add_to(stacks, sample->pid, &sample->stack, &event);
	}
	event.schema = pipeline_keep_schema_once(stacks->pipeline, &calls->kept_schemas,
						 (uintptr_t)event.schema, event.schema);
	pipeline_event(stacks->pipeline, &event);
}

static void abandon(struct raw_syscalls *calls, struct stacks *stacks, struct tasks_syscall *call)
{
	if (!call)
		return;
	call->head.end_ns = calls->latest_ns;
	call->head.flags = TASKS_UNFINISHED;
	put_syscall(calls, stacks, call, NULL);
	free(call);
}

static struct tasks_syscall syscall_of(const struct perf_sample *sample, struct cursor *raw)
{
	cursor_take(raw, COMMON_FIELDS_BYTES);
	return (struct tasks_syscall){ { sample->time_ns, sample->time_ns, sample->tid,
					 (uint16_t)sample->cpu },
				       .number = (uint32_t)cursor_unsigned(raw, 8) };
}

static void enter_syscall(struct raw_syscalls *calls, struct stacks *stacks,
			  const struct perf_sample *sample)
{
	struct cursor raw = sample->raw;
	struct tasks_syscall call = syscall_of(sample, &raw);

	for (size_t i = 0; i < TASKS_ARG_LIMIT; i++)
		call.args[i] = cursor_unsigned(&raw, 8);
	abandon(calls, stacks, map_remove(&calls->open, sample->tid));
	map_put(&calls->open, sample->tid, memory_copy(&call, sizeof(call)));
}

/* rt_sigreturn ends with the number -1. A new task starts by ending its parent's syscall. */
static void leave_syscall(struct raw_syscalls *calls, struct stacks *stacks,
			  struct perf_sample *sample)
{
	static const char *const forks[] = { "clone", "clone3", "fork", "vfork", NULL };
	struct cursor raw = sample->raw;
	struct tasks_syscall seen = syscall_of(sample, &raw),
			     *open = map_remove(&calls->open, sample->tid);
	const char *name = syscall_name(TASKS_ABI_64, seen.number);

	seen.result = cursor_signed(&raw, 8);
	seen.head.flags = TASKS_UNSTARTED;
	if (open && (open->number == seen.number || seen.number == UINT32_MAX)) {
		open->head.end_ns = sample->time_ns;
		open->result = seen.result;
		put_syscall(calls, stacks, open, sample);
		free(open);
		return;
	}
	abandon(calls, stacks, open);
	if (name && !seen.result && text_is_one_of(name, forks))
		return;

	/* Its arguments are not known, so it has none. */
	const struct schema *whole =
		&syscall_table_find(&calls->decoder.table, TASKS_ABI_64, seen.number)->schema;
	const struct schema bare = { 0,	   whole->name, EVENT_SYSCALL,
				     true, 1,		{ whole->fields[whole->field_count - 1] } };
	const struct schema *kept = pipeline_keep_schema_once(
		stacks->pipeline, &calls->kept_schemas, (uintptr_t)whole + 1, &bare);

	pipeline_event(stacks->pipeline, &(struct event){ kept,
							  sample->time_ns,
							  0,
							  sample->tid,
							  sample->cpu,
							  EVENT_UNSTARTED,
							  { { (uint64_t)seen.result } } });
}

static bool has_tracepoint(const struct perf_session *session, uint64_t id)
{
	ARRAY_EACH(kind, session->kinds)
		if ((*kind)->attributes.type == PERF_TYPE_TRACEPOINT &&
		    (*kind)->attributes.config == id)
			return true;
	return false;
}

/* With no format, the two of raw_syscalls still show by their sizes, and by ids that are
 * neighbours. */
static const char *name_of_tracepoint(const struct perf_session *session,
				      const struct tracepoint *known,
				      const struct perf_sample *sample)
{
	const uint64_t id = sample->kind->attributes.config;

	if (known)
		return known->schema.name;
	if (!has_tracepoint(session, id - 1) && !has_tracepoint(session, id + 1))
		return "";
	if (cursor_left(&sample->raw) == ENTER_BYTES)
		return "raw_syscalls:sys_enter";
	return cursor_left(&sample->raw) == EXIT_BYTES ? "raw_syscalls:sys_exit" : "";
}

bool raw_syscalls_take(struct raw_syscalls *calls, struct stacks *stacks,
		       const struct perf_session *session, struct perf_sample *sample,
		       uint64_t latest_ns)
{
	const char *name = name_of_tracepoint(
		session, map_get(&session->formats.by_id, sample->kind->attributes.config), sample);

	calls->latest_ns = latest_ns;
	if (strcmp(name, "raw_syscalls:sys_enter") == 0)
		enter_syscall(calls, stacks, sample);
	else if (strcmp(name, "raw_syscalls:sys_exit") == 0)
		leave_syscall(calls, stacks, sample);
	else
		return false;
	return true;
}

void raw_syscalls_end_task(struct raw_syscalls *calls, struct stacks *stacks, uint32_t tid,
			   uint64_t latest_ns)
{
	calls->latest_ns = latest_ns;
	abandon(calls, stacks, map_remove(&calls->open, tid));
}

void raw_syscalls_finish(struct raw_syscalls *calls, struct stacks *stacks, uint64_t latest_ns)
{
	struct tasks_syscall *call;

	calls->latest_ns = latest_ns;
	for (size_t at = 0; (call = map_next(&calls->open, &at));)
		abandon(calls, stacks, call);
	map_free(&calls->open, NULL);
	map_free(&calls->kept_schemas, NULL);
	syscall_decoder_free(&calls->decoder);
}
