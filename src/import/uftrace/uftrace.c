#include "import/uftrace/uftrace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/duration.h"
#include "base/file.h"
#include "base/page.h"
#include "base/progress.h"
#include "base/text.h"
#include "import/uftrace/kernel.h"
#include "import/uftrace/names.h"
#include "import/uftrace/sched.h"
#include "pipeline/step_writer.h"

enum {
	WINDOW_BYTES = 4 << 20,
	RECORD_LIMIT_BYTES = 65 * 1024, /* with its data */

	BATCH_STEPS = 512,
	PREFETCH_WORDS = 512,
	RECENT_ADDRESSES = 1024
};

/* Data that cannot be read is passed over, up to what looks like a record this soon after. */
#define RESUME_WITHIN_NS (3600 * NS_PER_S)

struct call {
	uint32_t function, depth;
};

struct stack {
	struct call calls[STEP_DEPTH_LIMIT + 1];
	size_t count;
};

struct recent_address {
	uint64_t address;
	uint32_t function; /* 0 if the entry is empty */
};

struct fork_point {
	uint32_t pid;
	uint64_t time_ns;
	struct call *calls;
	size_t count;
};

struct import {
	struct uftrace_info info;
	struct pipeline *pipeline;
	struct map user_events; /* schemas by id */
	struct map variables;	/* the same by address */
	struct buffer values;
	struct uftrace_names *names;
	struct uftrace_switches sched;
	ARRAY(struct fork_point) forks;
	/* The task that is being read. */
	const struct uftrace_task *task;
	struct step_writer steps;
	struct step batch[BATCH_STEPS];
	size_t batch_count;
	struct recent_address recent[RECENT_ADDRESSES];
	struct stack stack;
	struct map functions; /* struct uftrace_symbol by address */
	uint64_t now_ns, next_change_ns, next_switch_ns;
	uint64_t stepless_ns; /* the last time that began with an event, and not with a call */
	size_t next_switch;
};

static void flush_steps(struct import *import)
{
	step_writer_put(&import->steps, import->pipeline, import->batch, import->batch_count);
	import->batch_count = 0;
}

static void emit_with_values(struct import *import, enum step_kind kind, uint32_t function)
{
	flush_steps(import);
	step_writer_put_one(&import->steps, import->pipeline,
			    &(struct step){ import->now_ns, 0, function, 0, (uint8_t)kind },
			    cursor_over(import->values.data, import->values.size));
	import->values.size = 0;
}

static void emit(struct import *import, enum step_kind kind, uint32_t function)
{
	if (import->batch_count == BATCH_STEPS)
		flush_steps(import);
	import->batch[import->batch_count++] = (struct step){ .time_ns = import->now_ns,
							      .function = function,
							      .kind = (uint8_t)kind };
}

static void inherit(struct import *import)
{
	const struct fork_point *latest = NULL;

	ARRAY_EACH(point, import->forks)
		if (point->pid == import->task->parent_pid &&
		    point->time_ns <= import->task->forked_ns &&
		    (!latest || point->time_ns > latest->time_ns))
			latest = point;
	for (size_t i = 0; latest && i < latest->count; i++) {
		emit(import, STEP_INHERIT, latest->calls[i].function);
		import->stack.calls[import->stack.count++] = latest->calls[i];
	}
}

/* As in uftrace, time off the CPU and the task's end count only inside a function. */
static void take_switches(struct import *import, uint64_t until_ns)
{
	const struct uftrace_switches *sched = &import->sched;

	for (; import->next_switch < sched->switches.count; import->next_switch++) {
		const struct uftrace_switch *next = &sched->switches.items[import->next_switch];

		if (next->key != import->task->tid)
			break;
		import->next_switch_ns = next->time_ns;
		if (next->time_ns > until_ns)
			return;
		if (import->stack.count)
			uftrace_switches_write(sched, import->next_switch, import->pipeline);
		for (; next->kind == SWITCH_EXEC && import->stack.count; import->stack.count--) {
			import->now_ns = MAX(import->now_ns, next->time_ns);
			emit(import, STEP_LEAVE, 0);
		}
	}
	import->next_switch_ns = UINT64_MAX;
}

static void pass_time(struct import *import, uint64_t time_ns)
{
	if (UNLIKELY(time_ns >= import->next_switch_ns))
		take_switches(import, time_ns);
	import->now_ns = time_ns;
	if (UNLIKELY(time_ns >= import->next_change_ns)) {
		map_free(&import->functions, NULL);
		memset(import->recent, 0, sizeof(import->recent));
		import->next_change_ns = uftrace_names_next_change(import->names, time_ns);
	}
}

static const struct uftrace_symbol *function_at(struct import *import, uint64_t address)
{
	const struct uftrace_symbol *found = map_get(&import->functions, address);

	if (UNLIKELY(!found))
		map_put(&import->functions, address,
			(void *)(found = uftrace_names_function(import->names, import->task->pid,
								import->now_ns, address)));
	return found;
}

static void enter(struct import *import, uint64_t address, uint32_t depth)
{
	const struct uftrace_symbol *function = function_at(import, address);
	struct stack *stack = &import->stack;

	(import->values.size ? emit_with_values : emit)(import, STEP_ENTER, function->id);
	stack->calls[stack->count++] = (struct call){ function->id, depth };
	if (!function->forks)
		import->recent[address / 4 % RECENT_ADDRESSES] =
			(struct recent_address){ address, function->id };
	else
		ARRAY_PUSH(import->forks,
			   (struct fork_point){
				   import->task->pid, import->now_ns,
				   memory_copy(stack->calls, stack->count * sizeof(struct call)),
				   stack->count });
}

static bool is_at_record(const struct import *import, struct cursor records)
{
	const uint64_t time_ns = cursor_ordered(&records, 8, import->info.is_big_endian);

	return (cursor_ordered(&records, 8, import->info.is_big_endian) & 0x38) ==
		       UFTRACE_RECORD_MAGIC &&
	       time_ns - import->now_ns < RESUME_WITHIN_NS;
}

static void tell_loss(const struct import *import, uint64_t count, const char *what,
		      const char *reason)
{
	const struct event loss =
		event_loss(import->task->tid, import->now_ns, 0, count, what, reason);

	pipeline_event(import->pipeline, &loss);
}

static void read_value(struct import *import, const struct value_spec *spec, struct cursor *data)
{
	struct call_value value = uftrace_value_read(&import->info, spec, data);
	struct value_spec named = *spec;

	if (value.kind == VALUE_POINTER &&
	    (value.text = uftrace_names_pointee(import->names, import->task->pid, import->now_ns,
						(uint64_t)value.number)))
		value.text_size = strlen(value.text);
	named.size = sizeof(int32_t);
	if (value.kind == VALUE_ENUM || value.kind == VALUE_STRUCT)
		call_value_put_bits(&import->values, &named, (uint64_t)value.number);
	else
		call_value_put(&import->values, &value);
}

static void read_values(struct import *import, const struct signature *signature, bool is_entry,
			struct cursor *records)
{
	struct cursor data = *records;

	for (size_t i = 0; is_entry && i < signature->arguments.count; i++)
		read_value(import, &signature->arguments.items[i], &data);
	if (!is_entry && signature->has_result)
		read_value(import, &signature->result, &data);
	cursor_take(&data, (cursor_left(records) - cursor_left(&data)) % 8);
	if (import->values.size && !data.failed) {
		*records = data;
		return;
	}
	import->values.size = 0;
	tell_loss(import, 1, "values of calls",
		  "the file that gives their types is missing, or the data is cut");
	while (cursor_left(records) && !is_at_record(import, *records))
		cursor_take(records, 8);
}

/* An event's data is a 16-bit size and that many bytes, padded to a word. */
/* Its data is the variable's address, and then its value. */
static void take_variable(struct import *import, struct event *event, struct cursor data)
{
	const bool is_big = import->info.is_big_endian;
	const uint64_t address = cursor_ordered(&data, import->info.long_bytes, is_big);
	const char *name =
		uftrace_names_pointee(import->names, import->task->pid, import->now_ns, address);
	const size_t size = MIN(MAX(cursor_left(&data), 1), sizeof(uint64_t));
	struct schema schema = schema_watch_variable;

	schema.fields[0].name = name ? name : schema.fields[0].name;
	event->schema =
		pipeline_keep_schema_once(import->pipeline, &import->variables, address, &schema);
	event->values[0].number = (uint64_t)call_value_signed(&(struct call_value){
		VALUE_SIGNED, (uint8_t)size, (int64_t)cursor_ordered(&data, size, is_big) });
	pipeline_event(import->pipeline, event);
}

static void take_event(struct import *import, uint64_t word, struct cursor *records)
{
	const bool is_big = import->info.is_big_endian;
	const uint64_t size = word & UFTRACE_HAS_DATA ? cursor_ordered(records, 2, is_big) : 0;
	struct cursor data =
		cursor_take(records, word & UFTRACE_HAS_DATA ? ROUND_UP(size + 2, 8) - 2 : 0);
	struct event event = { uftrace_builtin_event(word >> 16), import->now_ns, 0,
			       import->task->tid, EVENT_NO_CPU };

	if (word >> 16 == UFTRACE_VARIABLE_EVENT) {
		take_variable(import, &event, cursor_take(&data, size));
		return;
	}
	if (!event.schema && !(event.schema = map_get(&import->user_events, word >> 16))) {
		tell_loss(import, 1, "events", "the file that gives their names is missing");
		return;
	}
	for (uint32_t i = 0; i < event.schema->field_count; i++)
		event.values[i].number =
			cursor_ordered(&data, event.schema == &schema_watch_cpu ? 4 : 8, is_big);
	/* A reading at a return has the time of that return, and must come before it. */
	event.time_ns -= text_starts_with(event.schema->name, "diff:") ||
			 (text_starts_with(event.schema->name, "read:") &&
			  import->now_ns == import->stepless_ns);
	pipeline_event(import->pipeline, &event);
}

/* A record holds only the low bits. No call is more than one level below the innermost. */
static uint32_t depth_of(const struct stack *stack, uint64_t word)
{
	const uint32_t low = word >> 6 & (UFTRACE_DEPTH_LIMIT - 1),
		       deepest = stack->count ? MIN(stack->calls[stack->count - 1].depth + 1,
						    STEP_DEPTH_LIMIT)
					      : 0;

	return low >= deepest ? low : deepest - (deepest - low) % UFTRACE_DEPTH_LIMIT;
}

static void take_record(struct import *import, uint64_t time_ns, uint64_t word,
			struct cursor *records)
{
	const uint32_t type = word & 3;
	struct stack *stack = &import->stack;
	const bool is_first = !import->now_ns;

	if (type == UFTRACE_EVENT && time_ns > import->now_ns)
		import->stepless_ns = time_ns;
	pass_time(import, MAX(import->now_ns, time_ns));
	if (UNLIKELY(is_first && import->task->forked_ns && import->now_ns))
		inherit(import);
	if (type == UFTRACE_LOST)
		tell_loss(import, word >> 16, "records", "uftrace dropped them");
	if (type == UFTRACE_EVENT)
		take_event(import, word, records);
	if (type >= UFTRACE_LOST)
		return;

	const uint32_t depth = depth_of(stack, word);

	import->values.size = 0;
	if (word & UFTRACE_HAS_DATA)
		read_values(import, &function_at(import, word >> 16)->signature,
			    type == UFTRACE_ENTRY, records);
	for (; stack->count && stack->calls[stack->count - 1].depth >= depth; stack->count--) {
		const bool returns =
			type == UFTRACE_EXIT && stack->calls[stack->count - 1].depth == depth;

		(returns && import->values.size ? emit_with_values : emit)(
			import, returns ? STEP_RETURN : STEP_LEAVE, 0);
	}
	if (type == UFTRACE_ENTRY)
		enter(import, word >> 16, depth);
}

/* The hot loop: returns, and calls of functions that were seen lately. Returns how many it took. */
static size_t take_plain_records(struct import *import, const uint64_t *words, size_t count)
{
	const uint64_t until_ns = MIN(import->next_change_ns, import->next_switch_ns);
	struct call *const base = import->stack.calls, *next = base + import->stack.count;
	uint64_t now_ns = import->now_ns;
	size_t taken = 0;

	if (import->batch_count == BATCH_STEPS)
		flush_steps(import);
	count = MIN(count, BATCH_STEPS - import->batch_count);
	for (struct step *step = import->batch + import->batch_count; taken < count && next > base;
	     taken++, step++) {
		__builtin_prefetch(&words[2 * taken + PREFETCH_WORDS]);

		const uint64_t time_ns = words[2 * taken], word = words[2 * taken + 1],
			       address = word >> 16;
		const uint32_t depth = word >> 6 & (UFTRACE_DEPTH_LIMIT - 1), start = word & 0x3f;
		const struct recent_address *recent =
			&import->recent[address / 4 % RECENT_ADDRESSES];

		if (UNLIKELY(time_ns < now_ns || time_ns >= until_ns))
			break;
		if (start == (UFTRACE_RECORD_MAGIC | UFTRACE_EXIT) && next[-1].depth == depth) {
			step->kind = STEP_RETURN;
			next--;
		} else if (start == (UFTRACE_RECORD_MAGIC | UFTRACE_ENTRY) &&
			   next[-1].depth < depth && recent->address == address &&
			   recent->function) {
			step->kind = STEP_ENTER;
			step->function = recent->function;
			*next++ = (struct call){ recent->function, depth };
		} else {
			break;
		}
		step->time_ns = now_ns = time_ns;
	}
	import->batch_count += taken;
	import->stack.count = (size_t)(next - base);
	import->now_ns = now_ns;
	return taken;
}

/* Stops short of the last `spared` bytes. Returns false if the records are cut or damaged. */
static bool take_records(struct import *import, struct cursor *records, size_t spared)
{
	while (cursor_left(records) > spared) {
		const size_t plain = import->info.is_big_endian
					     ? 0
					     : take_plain_records(import, (const void *)records->at,
								  cursor_left(records) / 16);

		cursor_take(records, 16 * plain);
		if (plain)
			continue;

		const uint64_t time_ns = cursor_ordered(records, 8, import->info.is_big_endian);
		const uint64_t word = cursor_ordered(records, 8, import->info.is_big_endian);

		if (records->failed || (word & 0x38) != UFTRACE_RECORD_MAGIC)
			return false;
		take_record(import, time_ns, word, records);
	}
	return !records->failed;
}

/* Mapping a window at a time saves a copy, and keeps the memory flat. */
static bool read_records(struct import *import, int fd, const char *path)
{
	struct stat file;
	bool is_whole = fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_size;

	for (size_t done = 0; is_whole && done < (size_t)file.st_size;) {
		const size_t start = page_start(done),
			     size = MIN(WINDOW_BYTES, (size_t)file.st_size - start);
		uint8_t *window =
			mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, (off_t)start);

		if (window == MAP_FAILED)
			return false;

		struct cursor records = cursor_over(window + done - start, start + size - done);

		is_whole =
			take_records(import, &records,
				     start + size < (size_t)file.st_size ? RECORD_LIMIT_BYTES : 0);
		done = start + size - cursor_left(&records);
		munmap(window, size);
		progress_show("converting", path, done, (size_t)file.st_size + 1);
	}
	return is_whole;
}

/* A thread is named after its program, until the kernel's records give it another name. */
static void name_task(const struct import *import, const struct uftrace_task *task)
{
	const struct uftrace_switches *sched = &import->sched;
	size_t next = uftrace_switches_first(sched, task->tid);
	const bool has_switches =
		next < sched->switches.count && sched->switches.items[next].key == task->tid;
	const uint64_t born_ns = task->tid == task->pid ? task->forked_ns
				 : has_switches		? sched->switches.items[next].time_ns
							: UINT64_MAX;
	struct task named = { task->tid, task->pid, task->parent_pid,
			      path_base(uftrace_names_program(import->names, task->pid, born_ns)) };
	uint64_t exec_ns = task->tid == task->pid
				   ? uftrace_names_next_program(import->names, task->pid, 0)
				   : UINT64_MAX;
	bool is_named_by_exec = false;

	pipeline_task(import->pipeline, &named);
	for (;;) {
		const struct uftrace_switch *change =
			next < sched->switches.count && sched->switches.items[next].key == task->tid
				? &sched->switches.items[next]
				: NULL;

		if (change && change->time_ns <= exec_ns) {
			next++;
			if (change->kind != SWITCH_EXEC && change->kind != SWITCH_RENAME)
				continue;
			is_named_by_exec |= change->kind == SWITCH_EXEC;
			named.name = change->name;
			pipeline_task_change(import->pipeline, &named, change->time_ns, false);
		} else if (exec_ns != UINT64_MAX) {
			if (!is_named_by_exec)
				named.name = path_base(
					uftrace_names_program(import->names, task->pid, exec_ns));
			is_named_by_exec = false;
			pipeline_task_change(import->pipeline, &named, exec_ns, true);
			exec_ns = uftrace_names_next_program(import->names, task->pid, exec_ns);
		} else {
			return;
		}
	}
}

static void import_task(struct import *import, const struct uftrace_task *task)
{
	SCOPED char *path = string_format("%s/%" PRIu32 ".dat", import->info.directory, task->tid);
	const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	name_task(import, task);
	import->task = task;
	import->steps.encoder.tid = task->tid;
	import->stack.count = import->now_ns = import->next_change_ns = import->next_switch_ns = 0;
	import->next_switch = uftrace_switches_first(&import->sched, task->tid);
	if (fd < 0 || !read_records(import, fd, path))
		notice("%s is %s, and the rest is shown", path,
		       fd >= 0 ? "cut short or damaged"
			       : "missing or unreadable (or its task recorded nothing)");
	else
		take_switches(import, UINT64_MAX);
	flush_steps(import);
	step_writer_finish(&import->steps, import->pipeline);
	pipeline_flush(import->pipeline);
	file_close(fd);
}

/* Lines are "EVENT: ID NAME". */
static void read_user_events(struct import *import)
{
	SCOPED struct buffer text = { 0 };

	file_load(&text, "%s/events.txt", import->info.directory);
	for (char *rest = buffer_string(&text), *line, *name; (line = strsep(&rest, "\r\n"));) {
		const uint64_t id = strtoull(line + strcspn(line, " "), &name, 10);

		if (*name == ' ')
			map_put(&import->user_events, id,
				(void *)pipeline_keep_schema(
					import->pipeline,
					&(struct schema){ .name = name + 1,
							  .class = EVENT_PROGRAM }));
	}
}

int uftrace_import(const char *directory, struct pipeline *pipeline, struct error *error)
{
	SCOPED struct import *import = memory_zeroed(1, sizeof(*import));
	int result = uftrace_info_read(&import->info, directory, error);
	size_t count = 0;

	import->pipeline = pipeline;
	if (result == 0 &&
	    (result = uftrace_names_open(&import->info, pipeline, &import->names, error)) == 0) {
		uftrace_info_write(&import->info, pipeline);
		uftrace_switches_read(&import->sched, &import->info);
		read_user_events(import);
	}

	const struct uftrace_task *tasks =
		result == 0 ? uftrace_names_tasks(import->names, &count) : NULL;

	for (size_t i = 0; tasks && i < count; i++)
		import_task(import, &tasks[i]);
	if (tasks && count && (import->info.features & FEATURE_KERNEL))
		uftrace_kernel_import(&import->info, tasks[0].tid, pipeline);
	ARRAY_EACH(point, import->forks)
		free(point->calls);
	free(import->forks.items);
	uftrace_switches_free(&import->sched);
	map_free(&import->user_events, NULL);
	map_free(&import->variables, NULL);
	buffer_free(&import->values);
	buffer_free(&import->info.lines);
	map_free(&import->functions, NULL);
	uftrace_names_close(import->names);
	return result;
}
