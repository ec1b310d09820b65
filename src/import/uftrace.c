/*
 * Each task has a file of 16-byte records: a time, and then a word that holds a type in 2 bits, 1
 * bit that says that data follows, a magic number in 3, a depth in 10 and an address in 48.
 */
#include "import/uftrace.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/cursor.h"
#include "base/file.h"
#include "import/uftrace_names.h"
#include "import/uftrace_sched.h"
#include "kernel/proc.h"
#include "store/step_writer.h"

enum {
	TYPE_ENTRY,
	TYPE_EXIT,
	TYPE_LOST,
	TYPE_EVENT
};
enum {
	FEATURE_KERNEL = 4,
	FEATURE_ARGUMENTS = 8 | 16,
	FEATURE_RELATIVE_SYMBOLS = 32
};
enum {
	RECORD_MAGIC = 5,
	DEPTH_LIMIT = 1024,
	BLOCK_WORDS = 16384,
	LITTLE_ENDIAN_DATA = 1,
	HEADER_BYTES = 40,
	BATCH_STEPS = 512,
	RECENT_ADDRESSES = 1024
};

struct call {
	uint32_t function, depth;
};

struct stack {
	struct call calls[DEPTH_LIMIT];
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
	const char *directory;
	struct store_writer *writer;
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
	struct map functions; /* by address: twice the id, plus one if it forks */
	uint64_t now_ns, next_change_ns, next_switch_ns;
	size_t next_switch;
};

static void flush_steps(struct import *import)
{
	step_writer_put(&import->steps, import->writer, import->batch, import->batch_count);
	import->batch_count = 0;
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

/* As in uftrace, time off the CPU counts only inside a function. */
static void pass_time(struct import *import)
{
	const struct uftrace_switches *sched = &import->sched;

	if (import->now_ns >= import->next_change_ns) {
		map_free(&import->functions, NULL);
		memset(import->recent, 0, sizeof(import->recent));
		import->next_change_ns = uftrace_names_next_change(import->names, import->now_ns);
	}
	for (; import->next_switch < sched->switches.count; import->next_switch++) {
		const struct uftrace_switch *next = &sched->switches.items[import->next_switch];

		import->next_switch_ns =
			next->key == import->task->tid ? next->time_ns : UINT64_MAX;
		if (import->next_switch_ns > import->now_ns)
			return;
		if (import->stack.count)
			uftrace_switches_write(sched, import->next_switch, import->writer);
	}
	import->next_switch_ns = UINT64_MAX;
}

static void enter(struct import *import, uint64_t address, uint32_t depth)
{
	struct stack *stack = &import->stack;
	uintptr_t found = (uintptr_t)map_get(&import->functions, address);

	if (UNLIKELY(!found)) {
		const struct uftrace_function function = uftrace_names_find(
			import->names, import->task->pid, import->now_ns, address);

		map_put(&import->functions, address,
			(void *)(found = 2 * (uintptr_t)function.id + function.forks));
	}
	emit(import, STEP_ENTER, (uint32_t)(found / 2));
	stack->calls[stack->count++] = (struct call){ (uint32_t)(found / 2), depth };
	if (found % 2 == 0)
		import->recent[address / 4 % RECENT_ADDRESSES] =
			(struct recent_address){ address, (uint32_t)(found / 2) };
	else
		ARRAY_PUSH(import->forks,
			   (struct fork_point){
				   import->task->pid, import->now_ns,
				   memory_copy(stack->calls, stack->count * sizeof(struct call)),
				   stack->count });
}

static void take_record(struct import *import, uint64_t time_ns, uint64_t word)
{
	const uint32_t type = word & 3, depth = word >> 6 & (DEPTH_LIMIT - 1);
	struct stack *stack = &import->stack;
	const bool is_first = !import->now_ns;

	import->now_ns = MAX(import->now_ns, time_ns);
	if (UNLIKELY(import->now_ns >= MIN(import->next_change_ns, import->next_switch_ns)))
		pass_time(import);
	if (UNLIKELY(is_first && import->task->forked_ns && import->now_ns))
		inherit(import);
	if (UNLIKELY(type >= TYPE_LOST)) {
		const struct event loss = event_loss(
			import->task->tid, import->now_ns, 0, type == TYPE_LOST ? word >> 16 : 1,
			type == TYPE_LOST ? "records" : "events",
			type == TYPE_LOST ? "uftrace dropped them"
					  : "weft cannot read uftrace's events yet");

		store_writer_event(import->writer, &loss);
		return;
	}
	while (stack->count && stack->calls[stack->count - 1].depth >= depth) {
		emit(import,
		     type == TYPE_EXIT && stack->calls[stack->count - 1].depth == depth
			     ? STEP_RETURN
			     : STEP_LEAVE,
		     0);
		stack->count--;
	}
	if (type == TYPE_ENTRY)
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
		const uint64_t time_ns = words[2 * taken], word = words[2 * taken + 1],
			       address = word >> 16;
		const uint32_t depth = word >> 6 & (DEPTH_LIMIT - 1), start = word & 0x3f;
		const struct recent_address *recent =
			&import->recent[address / 4 % RECENT_ADDRESSES];

		if (UNLIKELY(time_ns < now_ns || time_ns >= until_ns))
			break;
		if (start == (RECORD_MAGIC << 3 | TYPE_EXIT) && next[-1].depth == depth) {
			step->kind = STEP_RETURN;
			next--;
		} else if (start == (RECORD_MAGIC << 3 | TYPE_ENTRY) && next[-1].depth < depth &&
			   recent->address == address && recent->function) {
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

/* Returns false if the file is cut or damaged. */
static bool read_records(struct import *import, FILE *file)
{
	uint64_t words[BLOCK_WORDS];
	size_t kept = 0, bytes;

	while ((bytes = fread(words + kept, 1, sizeof(words) - kept * 8, file)) > 0) {
		const size_t count = kept + bytes / 8;
		size_t at = 0;

		for (size_t size; at + 2 <= count; at += size) {
			if ((size = 2 * take_plain_records(import, words + at, (count - at) / 2)))
				continue;

			const uint64_t word = words[at + 1];
			const bool has_data = word & 4;

			if (UNLIKELY((word >> 3 & 7) != RECORD_MAGIC ||
				     (has_data && (word & 3) != TYPE_EVENT)))
				return false;
			/* An event's data is a 16-bit size and that many bytes, padded to a word.
			 */
			size = !has_data	? 2
			       : at + 3 > count ? 3
						: 2 + ((uint16_t)words[at + 2] + 9U) / 8;
			if (at + size > count)
				break;
			take_record(import, words[at], word);
		}
		kept = count - at;
		memmove(words, words + at, kept * 8);
		if (bytes % 8)
			return false;
	}
	return kept == 0;
}

static void import_task(struct import *import, const struct uftrace_task *task)
{
	char *path = string_format("%s/%" PRIu32 ".dat", import->directory, task->tid);
	const char *name = path_base(uftrace_names_program(import->names, task->pid));
	FILE *file = fopen(path, "re");

	store_writer_task(import->writer,
			  &(struct task){ task->tid, task->pid, task->parent_pid, name });
	import->task = task;
	import->steps.encoder.tid = task->tid;
	import->stack.count = import->now_ns = import->next_change_ns = import->next_switch_ns = 0;
	import->next_switch = uftrace_switches_first(&import->sched, task->tid);
	if (!file || !read_records(import, file))
		notice("%s is %s, and the rest is shown", path,
		       file ? "cut short or damaged" : "missing or unreadable");
	flush_steps(import);
	step_writer_finish(&import->steps, import->writer);
	store_writer_flush(import->writer);
	if (file)
		fclose(file);
	free(path);
}

static void write_properties(struct store_writer *writer, struct buffer *lines)
{
	static const char *const keys[][2] = { { "exename", "process.path" },
					       { "build_id", "process.build_id" },
					       { "exit_status", "process.wait_status" },
					       { "cmdline", "command_line" },
					       { "loadinfo", "load" },
					       { "pattern_type", "pattern" } };

	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		const char *value = proc_field(lines, keys[i][0]);

		if (*value)
			store_writer_property(writer, keys[i][1], "%.*s", (int)strcspn(value, "\n"),
					      value);
	}
}

static int read_info(const struct import *import, uint64_t *features, struct error *error)
{
	const char *directory = import->directory, *unsupported = NULL;
	struct buffer bytes = { 0 }, lines = { 0 };

	file_load(&bytes, "%s/info", directory);

	struct cursor header = cursor_over(bytes.data, bytes.size);
	const bool is_uftrace =
		strcmp(cursor_terminated(&header), "Ftrace!") == 0 && bytes.size >= HEADER_BYTES;
	const uint64_t version = cursor_unsigned(&header, 4);

	cursor_take(&header, 2);
	if (cursor_unsigned(&header, 2) % 256 != LITTLE_ENDIAN_DATA)
		unsupported = "it is big-endian";
	else if (version != 4)
		unsupported = "its version is not 4";
	*features = cursor_unsigned(&header, 8);
	if (!unsupported && (*features & FEATURE_ARGUMENTS))
		unsupported = "it holds arguments or return values";
	if (is_uftrace)
		buffer_put_text(&lines, buffer_string(&bytes) + HEADER_BYTES);
	write_properties(import->writer, &lines);
	buffer_free(&lines);
	buffer_free(&bytes);
	if (!is_uftrace)
		return error_set(error, EINVAL,
				 "cannot read %s: it is a directory, and not a weft recording or a "
				 "uftrace.data",
				 directory);
	return unsupported
		       ? error_set(error, ENOTSUP, "cannot read %s: %s, which is not supported yet",
				   directory, unsupported)
		       : 0;
}

int uftrace_import(const char *directory, struct store_writer *writer, struct error *error)
{
	struct import *import = memory_zeroed(1, sizeof(*import));
	uint64_t features = 0;
	size_t count = 0;

	import->directory = directory;
	import->writer = writer;

	int result = read_info(import, &features, error);

	if (result == 0)
		result = uftrace_names_open(directory, features & FEATURE_RELATIVE_SYMBOLS, writer,
					    &import->names, error);
	if (result == 0 && (features & FEATURE_KERNEL))
		notice("%s holds kernel functions, which are not supported yet and are left out",
		       directory);
	if (result == 0)
		uftrace_switches_read(&import->sched, directory);

	const struct uftrace_task *tasks =
		result == 0 ? uftrace_names_tasks(import->names, &count) : NULL;

	for (size_t i = 0; tasks && i < count; i++)
		import_task(import, &tasks[i]);
	ARRAY_EACH(point, import->forks)
		free(point->calls);
	free(import->forks.items);
	free(import->sched.switches.items);
	map_free(&import->functions, NULL);
	uftrace_names_close(import->names);
	free(import);
	return result;
}
