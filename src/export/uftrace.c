/* Writes a uftrace.data. Syscalls and the kernel's functions become ordinary functions there. */
#include <dirent.h>
#include <fcntl.h>

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "decode/value_text.h"
#include "export/exports.h"
#include "export/uftrace_tables.h"
#include "import/uftrace/info.h"
#include "query/timeline.h"

enum {
	FLUSH_BYTES = 64 * 1024
};

struct lane {
	struct buffer records;
	uint32_t depth;
	size_t setjmp; /* the function, if it has been called */
	enum {
		LEAVING_NOT,
		LEAVING_BY_EXEC,
		LEAVING_BY_JUMP
	} leaving;
};

struct export
{
	struct uftrace_tables tables;
	struct buffer switches, text;
	uint64_t too_deep;
};

static void put_record(struct lane *lane, uint64_t time_ns, uint64_t type, uint64_t address)
{
	const uint64_t words[] = { time_ns, type | UFTRACE_RECORD_MAGIC |
						    (uint64_t)(lane->depth % UFTRACE_DEPTH_LIMIT)
							    << 6 |
						    address << 16 };

	buffer_put(&lane->records, words, sizeof(words));
}

static void pad(struct buffer *records, size_t unit)
{
	buffer_put(records, &(uint64_t){ 0 }, -records->size % unit);
}

/* uftrace has no notation for the rest, which it is given as text. */
static struct value_spec spec_for(const struct call_value *value, size_t number,
				  struct buffer *declared)
{
	static const char letters[] = "sdiuxcfpsSxd";
	const size_t size = value->kind == VALUE_FLOAT && value->text_size == EXTENDED_FLOAT_BYTES
				    ? EXTENDED_FLOAT_BYTES
				    : value->size;
	const char letter = (char)(value->kind < strlen(letters) ? letters[value->kind] : 's');
	const bool is_text = letter == 's' || letter == 'S';

	if (number)
		buffer_printf(declared, "%s%sarg%zu/", number > 1 ? "," : "",
			      letter == 'f' ? "fp" : "", number);
	else
		buffer_put_text(declared, "retval/");
	if (!number || letter != 'f')
		buffer_put_byte(declared, (uint8_t)letter);
	if (!is_text)
		buffer_printf(declared, "%zu", 8 * size);
	return (struct value_spec){ is_text ? VALUE_STRING : VALUE_NUMBER, .size = (uint16_t)size };
}

static void declare(struct exported_function *function, struct cursor values, bool is_entry)
{
	struct buffer declared = { 0 };
	struct call_value value;

	while (call_value_next(&values, &value)) {
		if (value.kind < VALUE_CALLER && is_entry)
			ARRAY_PUSH(function->signature.arguments,
				   spec_for(&value, function->signature.arguments.count + 1,
					    &declared));
		else if (!is_entry && !declared.size)
			function->signature.result = spec_for(&value, 0, &declared);
	}
	function->declared[!is_entry] = declared.size ? buffer_string(&declared) : NULL;
}

static void put_value(struct export *export, struct buffer *records, const struct value_spec *spec,
		      struct cursor *values)
{
	struct call_value value = { VALUE_UNKNOWN, 1 };
	uint8_t bytes[16] = { 0 };

	while (call_value_next(values, &value) && value.kind >= VALUE_CALLER)
		continue;
	export->text.size = 0;
	if (spec->kind != VALUE_STRING) {
		const bool is_long = spec->size == EXTENDED_FLOAT_BYTES && value.text;

		/* uftrace has no format for 128 bits. */
		if (value.kind == VALUE_FLOAT && value.text && !is_long)
			memcpy(&value.number, &(double){ (double)call_value_real(&value) },
			       sizeof(double));
		memcpy(bytes, is_long ? (const void *)value.text : &value.number,
		       is_long ? MIN(value.text_size, sizeof(bytes)) : sizeof(value.number));
		buffer_put(records, bytes, spec->size);
	} else {
		if (value.text && (value.kind == VALUE_STRING || value.kind == VALUE_STD_STRING))
			buffer_put(&export->text, value.text, value.text_size);
		else
			value_text(&export->text, &value, false);

		const uint16_t size = (uint16_t)MIN(export->text.size, CALL_STRING_LIMIT);

		buffer_put(records, &size, sizeof(size));
		buffer_put(records, export->text.data, size);
	}
	pad(records, 4);
}

/*
 * uftrace knows an exec and a jump by name, and closes the frames itself. After a jump it expects
 * setjmp to return again. Returns whether the step is one that it implies.
 */
static bool is_implied(struct export *export, struct lane *lane, const struct step *step,
		       size_t index)
{
	const struct catalog *catalog = export->tables.reading->labels.catalog;
	const struct function *function =
		&catalog->functions.items[index < catalog->functions.count ? index : 0];
	const char *name = function->flags & FUNCTION_IMPORT ? function->name : "";

	if (step->kind == STEP_LEAVE && !lane->leaving)
		lane->leaving = text_starts_with(name, "exec")		  ? LEAVING_BY_EXEC
				: strstr(name, "longjmp") && lane->setjmp ? LEAVING_BY_JUMP
									  : LEAVING_NOT;
	if (step->kind == STEP_LEAVE)
		return lane->leaving;
	if (lane->leaving == LEAVING_BY_JUMP)
		put_record(lane, step->time_ns, UFTRACE_EXIT,
			   uftrace_tables_address(&export->tables, lane->setjmp));
	lane->leaving = LEAVING_NOT;
	lane->setjmp = strstr(name, "setjmp") ? index : lane->setjmp;
	return step->kind == STEP_INHERIT || step->kind == STEP_STILL_OPEN;
}

static void put_frame(struct export *export, struct lane *lane, const struct step *step,
		      size_t index, struct cursor values)
{
	struct exported_function *function = &export->tables.functions.items[index];
	const bool is_entry = step_opens(step), is_skipped = is_implied(export, lane, step, index);

	lane->depth -= !is_entry;
	export->too_deep += is_entry && lane->depth >= UFTRACE_DEPTH_LIMIT;
	if (cursor_left(&values) && !function->declared[!is_entry])
		declare(function, values, is_entry);

	const bool has_values = cursor_left(&values) && function->declared[!is_entry];
	const bool is_written = lane->depth < UFTRACE_DEPTH_LIMIT && !is_skipped;

	if (is_written)
		put_record(lane, step->time_ns,
			   (is_entry ? UFTRACE_ENTRY : UFTRACE_EXIT) |
				   (has_values ? UFTRACE_HAS_DATA : 0),
			   uftrace_tables_address(&export->tables, index));
	lane->depth += is_entry;
	if (!is_written || !has_values)
		return;
	export->tables.features |= FEATURE_ARGUMENTS | FEATURE_RESULTS;
	for (size_t i = 0; i < (is_entry ? function->signature.arguments.count : 1); i++)
		put_value(export, &lane->records,
			  is_entry ? &function->signature.arguments.items[i]
				   : &function->signature.result,
			  &values);
	pad(&lane->records, 8);
}

static void put_switch(struct export *export, const struct task *task, const struct step *step,
		       const struct event *event)
{
	const bool is_preemption = event_is(event, &schema_preempted) &&
				   event->values[SCHED_STATE].number == SCHED_STATE_RUNNABLE;
	const unsigned misc =
		step->kind == STEP_END
			? 0
			: PERF_RECORD_MISC_SWITCH_OUT |
				  (is_preemption ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0);
	const struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t time_ns;
	} record = { { PERF_RECORD_SWITCH, (uint16_t)misc, sizeof(record) },
		     task->pid,
		     task->tid,
		     step->time_ns };

	export->tables.features |= FEATURE_PERF_EVENTS;
	buffer_put(&export->switches, &record, sizeof(record));
}

static void put_instant(struct export *export, struct lane *lane, const struct step *step,
			const struct event *event)
{
	const uint64_t id = uftrace_builtin_id(event);
	const struct schema *builtin = uftrace_builtin_event(id);

	export->tables.features |= FEATURE_EVENTS;
	put_record(lane, step->time_ns, UFTRACE_EVENT | (builtin ? UFTRACE_HAS_DATA : 0),
		   builtin ? id : UFTRACE_FIRST_USER_EVENT + event->schema->id);
	if (!builtin)
		return;

	const size_t field_bytes = builtin == &schema_watch_cpu ? 4 : 8;

	buffer_put(&lane->records, &(uint16_t){ (uint16_t)(builtin->field_count * field_bytes) },
		   sizeof(uint16_t));
	for (uint32_t i = 0; i < builtin->field_count; i++)
		buffer_put(&lane->records, &event->values[i].number, field_bytes);
	pad(&lane->records, 8);
}

static void put_run(struct export *export, struct lane *lane, const struct run *run)
{
	const struct event *event = run->batch->event;

	if (!event)
		for (const struct step *step = run->first; step < run->end; step++)
			put_frame(export, lane, step, step->function,
				  batch_values(run->batch, step));
	else if (!event->schema->is_span)
		put_instant(export, lane, run->first, event);
	else if (event->schema->class != EVENT_SCHED)
		put_frame(export, lane, run->first,
			  export->tables.reading->labels.catalog->functions.count +
				  event->schema->id,
			  (struct cursor){ 0 });
	else if (!event_is_wait_for_weft(event))
		put_switch(export, run->task, run->first, event);
	if (lane->records.size >= FLUSH_BYTES)
		uftrace_tables_append(&export->tables, &lane->records, "%" PRIu32 ".dat",
				      run->task->tid);
	if (export->switches.size >= FLUSH_BYTES)
		uftrace_tables_append(&export->tables, &export->switches, "perf-cpu0.dat");
}

static bool is_uftrace_data(const char *directory)
{
	struct uftrace_info info;
	struct error error;
	const bool is_one = uftrace_info_read(&info, directory, &error) == 0;

	buffer_free(&info.lines);
	return is_one;
}

static void remove_files(const char *directory)
{
	DIR *files = opendir(directory);

	for (const struct dirent *file; files && (file = readdir(files));)
		unlinkat(dirfd(files), file->d_name, 0);
	if (files)
		closedir(files);
}

static int make_directory(const char *given, struct error *error)
{
	size_t length = strlen(given);

	while (length > 1 && given[length - 1] == '/')
		length--;

	SCOPED char *old = string_format("%.*s.old", (int)length, given);
	const bool replaces = is_uftrace_data(given);

	if (replaces && is_uftrace_data(old))
		remove_files(old);
	if (replaces && rename(given, old) < 0)
		return error_system(error, errno, "cannot move %s to %s", given, old);

	const int result = rmdir(given) < 0 && errno != ENOENT
				   ? -errno
				   : file_create_private_directory(AT_FDCWD, given);

	return result < 0 ? error_system(error, -result, "cannot write a uftrace.data at %s", given)
			  : result;
}

int uftrace_export(struct reading *reading, const char *directory, struct error *error)
{
	struct export export = { 0 };
	const struct task_list tasks = reading_tasks(reading);
	struct run run;
	int result = make_directory(directory, error);

	if (result < 0)
		return result;

	struct timeline *timeline = timeline_open(reading_without_samples(reading));
	SCOPED struct lane *lanes = memory_zeroed(tasks.count, sizeof(*lanes));

	uftrace_tables_init(&export.tables, reading, directory);
	while (!export.tables.failure && timeline_next(timeline, &run))
		put_run(&export, &lanes[run.task_index], &run);
	timeline_close(timeline);
	for (size_t i = 0; i < tasks.count; i++) {
		uftrace_tables_append(&export.tables, &lanes[i].records, "%" PRIu32 ".dat",
				      tasks.items[i].task->tid);
		buffer_free(&lanes[i].records);
	}
	uftrace_tables_append(&export.tables, &export.switches, "perf-cpu0.dat");
	if (export.too_deep)
		notice("left out %" PRIu64
		       " calls that lie more than %d deep, which uftrace cannot store",
		       export.too_deep, UFTRACE_DEPTH_LIMIT);
	buffer_free(&export.switches);
	buffer_free(&export.text);
	result = uftrace_tables_finish(&export.tables);
	return result < 0 ? error_system(error, -result, "cannot write all of %s", directory) : 0;
}
