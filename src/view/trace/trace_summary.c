#include "view/trace/trace_summary.h"

#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

#include "base/duration.h"
#include "base/text.h"
#include "bpf/tasks.h"
#include "decode/constants.h"
#include "event/syscall_sum.h"
#include "view/trace/trace_json.h"

struct failure {
	uint64_t code, count;
};

struct sums {
	uint64_t count, total_ns, least_ns, most_ns;
	long double squares;
};

struct row {
	char *name;
	struct sums sums;
	uint64_t errors;
	ARRAY(struct failure) failures;
};

struct thread {
	uint32_t tid;
	struct map rows[2]; /* by the hash of the name: as counted here, and as tallied */
	uint64_t others, major_faults, minor_faults, runtime_ns;
	/* These two are set for printing. */
	ARRAY(const struct row *) sorted;
	uint64_t events;
};

struct thread_list {
	ARRAY(struct thread *) threads;
	uint64_t events;
};

static void add_failure(struct row *row, struct failure added)
{
	size_t after;

	row->errors += added.count;
	ARRAY_FIND_AFTER(after, row->failures, code, added.code);
	if (after && row->failures.items[after - 1].code == added.code) {
		row->failures.items[after - 1].count += added.count;
		return;
	}
	ARRAY_PUSH(row->failures, added);
	memmove(row->failures.items + after + 1, row->failures.items + after,
		(row->failures.count - 1 - after) * sizeof(added));
	row->failures.items[after] = added;
}

static void add_to_row(const struct trace_summary *summary, struct map *rows, struct value name,
		       uint64_t code, struct sums added)
{
	if (summary->hidden_endings & tasks_ending_of(0, code != 0))
		return;

	const uint64_t key = XXH3_64bits(name.text, name.number);
	struct row *row = map_ensure(rows, key, sizeof(*row));

	if (!row->name) {
		const char *colon = memchr(name.text, ':', name.number),
			   *start = colon ? colon + 1 : name.text;

		row->name = value_escaped(
			(struct value){ name.number - (size_t)(start - name.text), start });
		row->sums.least_ns = UINT64_MAX;
	}
	row->sums =
		(struct sums){ row->sums.count + added.count, row->sums.total_ns + added.total_ns,
			       MIN(row->sums.least_ns, added.least_ns),
			       MAX(row->sums.most_ns, added.most_ns),
			       row->sums.squares + added.squares };
	if (code)
		add_failure(row, (struct failure){ code, added.count });
}

static void add_tally(struct trace_summary *summary, struct thread *thread,
		      const struct value *values)
{
	if (!values[TALLY_NAME].number) {
		thread->runtime_ns += values[TALLY_TOTAL_NS].number;
		return;
	}
	summary->has_tallies = true;
	add_to_row(summary, &thread->rows[1], values[TALLY_NAME], values[TALLY_ERRNO].number,
		   (struct sums){ values[TALLY_COUNT].number, values[TALLY_TOTAL_NS].number,
				  values[TALLY_LEAST_NS].number, values[TALLY_MOST_NS].number,
				  ldexpl(values[TALLY_SQUARES_HIGH].number, 64) +
					  values[TALLY_SQUARES_LOW].number });
}

/* As in `strace -c`, a syscall counts only if both its ends were seen. */
void trace_summary_add(struct trace_summary *summary, const struct event *event)
{
	const struct schema *schema = event->schema;
	const uint64_t ns = event->duration_ns;

	if (schema->class == EVENT_LOSS || schema->class == EVENT_SIGNAL || event->flags ||
	    event_is_syscall_sum(event))
		return;

	struct thread *thread =
		map_ensure(&summary->threads, summary->is_merged ? 0 : event->tid, sizeof(*thread));

	thread->tid = event->tid;
	if (event_is(event, &schema_tally))
		add_tally(summary, thread, event->values);
	else if (schema->class == EVENT_SYSCALL && schema->field_count)
		add_to_row(summary, &thread->rows[0], value_of_text(schema->name),
			   errno_of_result(event->values[schema->field_count - 1].number),
			   (struct sums){ 1, ns, ns, ns, (long double)ns * ns });
	else if (schema->class == EVENT_FAULT)
		++*(schema->traits & TRAIT_MAJOR_FAULT ? &thread->major_faults
						       : &thread->minor_faults);
	else
		thread->others++;
}

static int by_total(const void *left, const void *right)
{
	const struct row *a = *(const struct row *const *)left,
			 *b = *(const struct row *const *)right;

	return a->sums.total_ns != b->sums.total_ns ? COMPARE(b->sums.total_ns, a->sums.total_ns)
						    : strcmp(a->name, b->name);
}

static int by_events(const void *left, const void *right)
{
	const struct thread *a = *(const struct thread *const *)left,
			    *b = *(const struct thread *const *)right;

	return a->events != b->events ? COMPARE(a->events, b->events) : COMPARE(a->tid, b->tid);
}

static struct thread_list sort(struct trace_summary *summary)
{
	struct thread_list list = { 0 };

	MAP_EACH(struct thread, thread, summary->threads) {
		thread->events = thread->others + thread->major_faults + thread->minor_faults;
		MAP_EACH(const struct row, row, thread->rows[summary->has_tallies]) {
			ARRAY_PUSH(thread->sorted, row);
			thread->events += row->sums.count;
		}
		ARRAY_SORT(thread->sorted, by_total);
		list.events += thread->events;
		ARRAY_PUSH(list.threads, thread);
	}
	ARRAY_SORT(list.threads, by_events);
	return list;
}

static double ms_of(uint64_t ns)
{
	return (double)ns / (double)NS_PER_MS;
}

/* As perf has it: the standard error of the mean, as a share of the mean. */
static double spread_percent(const struct sums *sums)
{
	const long double count = sums->count, mean = sums->total_ns / MAX(count, 1);

	if (sums->count < 2 || !sums->total_ns)
		return 0;
	return (double)(100 *
			sqrtl(MAX(sums->squares - mean * sums->total_ns, 0) / (count - 1) / count) /
			mean);
}

static void put_errno(struct buffer *out, uint64_t code)
{
	if (errno_name(code))
		buffer_put_text(out, errno_name(code));
	else
		buffer_printf(out, "%" PRIu64, code);
}

static void put_row(struct buffer *out, const struct row *row, bool with_errors)
{
	const struct sums *sums = &row->sums;

	buffer_printf(out, "   %-15s %8" PRIu64 " %6" PRIu64 " %9.3f %9.3f %9.3f %9.3f %9.2f%%\n",
		      row->name, sums->count, row->errors, ms_of(sums->total_ns),
		      ms_of(sums->least_ns), ms_of(sums->total_ns / MAX(sums->count, 1)),
		      ms_of(sums->most_ns), spread_percent(sums));
	for (size_t i = 0; with_errors && i < row->failures.count; i++) {
		buffer_put_text(out, "\t\t\t\t");
		put_errno(out, row->failures.items[i].code);
		buffer_printf(out, ": %" PRIu64 "\n", row->failures.items[i].count);
	}
}

static void put_title(struct buffer *out, const struct task *task, const struct thread *thread,
		      uint64_t all_events, bool with_runtime)
{
	buffer_put_byte(out, ' ');
	if (task && task->name[0])
		text_escape(out, task->name, strlen(task->name));
	else
		buffer_printf(out, ":%" PRIu32, thread->tid);
	buffer_printf(out, " (%" PRIu32 "), %" PRIu64 " events, %.1f%%", thread->tid,
		      thread->events, 100.0 * (double)thread->events / (double)MAX(all_events, 1));
	if (thread->major_faults)
		buffer_printf(out, ", %" PRIu64 " majfaults", thread->major_faults);
	if (thread->minor_faults)
		buffer_printf(out, ", %" PRIu64 " minfaults", thread->minor_faults);
	if (with_runtime)
		buffer_printf(out, ", %.3f msec", ms_of(thread->runtime_ns));
	buffer_put_text(out, "\n\n"
			     "   syscall            calls  errors  total       min       avg       "
			     "max       stddev\n"
			     "                                     (msec)    (msec)    (msec)    "
			     "(msec)        (%)\n"
			     "   --------------- --------  ------ -------- --------- --------- "
			     "---------     ------\n");
}

void trace_summary_print(struct trace_summary *summary, bool with_errors, bool with_runtime,
			 struct output *output)
{
	struct thread_list list = sort(summary);

	buffer_put_text(&output->text, "\n Summary of events:\n\n");
	ARRAY_EACH(thread, list.threads) {
		put_title(&output->text, map_get(&summary->catalog->tasks_by_tid, (*thread)->tid),
			  *thread, list.events, with_runtime);
		ARRAY_EACH(row, (*thread)->sorted)
			put_row(&output->text, *row, with_errors);
		buffer_put_text(&output->text, "\n\n");
		output_step(output);
	}
	free(list.threads.items);
}

static uint64_t key_of(const struct row *row, enum counts_order order)
{
	const uint64_t keys[] = { [COUNTS_BY_TIME] = row->sums.total_ns,
				  [COUNTS_BY_LEAST] = row->sums.least_ns,
				  [COUNTS_BY_MOST] = row->sums.most_ns,
				  [COUNTS_BY_MEAN] = row->sums.total_ns / MAX(row->sums.count, 1),
				  [COUNTS_BY_CALLS] = row->sums.count,
				  [COUNTS_BY_ERRORS] = row->errors,
				  [COUNTS_BY_NAME] = 0 };

	return keys[order];
}

static int by_key(const void *left, const void *right, void *context)
{
	const enum counts_order order = *(const enum counts_order *)context;
	const struct row *a = *(const struct row *const *)left,
			 *b = *(const struct row *const *)right;
	const int result = COMPARE(key_of(b, order), key_of(a, order));

	return result ? result : strcmp(a->name, b->name);
}

static void put_count(struct buffer *out, const char *name, const struct row *row, uint64_t all_ns)
{
	const struct sums *sums = &row->sums;

	buffer_printf(out, "%6.2f %11.6f %11" PRIu64 " %9" PRIu64 " %9.0" PRIu64 " %s\n",
		      100.0 * (double)sums->total_ns / (double)MAX(all_ns, 1),
		      (double)sums->total_ns / (double)NS_PER_S,
		      sums->total_ns / MAX(sums->count, 1) / NS_PER_US, sums->count, row->errors,
		      name);
}

void trace_summary_print_counts(struct trace_summary *summary, enum counts_order order,
				struct output *output)
{
	static const char rule[] =
		"------ ----------- ----------- --------- --------- ----------------\n";
	SCOPED struct thread_list list = sort(summary);
	struct thread *all = list.threads.count ? list.threads.items[0] : &(struct thread){ 0 };
	struct buffer *out = &output->text;
	struct row total = { 0 };

	if (all->sorted.count)
		qsort_r(all->sorted.items, all->sorted.count, sizeof(const struct row *), by_key,
			&order);
	ARRAY_EACH(row, all->sorted) {
		total.sums.count += (*row)->sums.count;
		total.sums.total_ns += (*row)->sums.total_ns;
		total.errors += (*row)->errors;
	}
	buffer_printf(out, "%% time     seconds  usecs/call     calls    errors syscall\n%s", rule);
	ARRAY_EACH(row, all->sorted)
		put_count(out, (*row)->name, *row, total.sums.total_ns);
	buffer_put_text(out, rule);
	put_count(out, "total", &total, total.sums.total_ns);
}

static void put_json_row(struct buffer *out, const struct row *row)
{
	text_json(out, row->name, strlen(row->name));
	buffer_printf(out,
		      ":{\"calls\":%" PRIu64 ",\"errors\":%" PRIu64 ",\"total_ns\":%" PRIu64
		      ",\"min_ns\":%" PRIu64 ",\"max_ns\":%" PRIu64 ",\"errnos\":{",
		      row->sums.count, row->errors, row->sums.total_ns, row->sums.least_ns,
		      row->sums.most_ns);
	ARRAY_EACH(failure, row->failures) {
		buffer_put_text(out, failure == row->failures.items ? "\"" : ",\"");
		put_errno(out, failure->code);
		buffer_printf(out, "\":%" PRIu64, failure->count);
	}
	buffer_put_text(out, "}}");
}

void trace_summary_print_json(struct trace_summary *summary, struct output *output)
{
	struct thread_list list = sort(summary);
	struct buffer *out = &output->text;

	ARRAY_EACH(item, list.threads) {
		const struct thread *thread = *item;

		buffer_put_text(out, "{\"type\":\"summary\"");
		trace_json_task(out, summary->catalog, thread->tid);
		buffer_printf(out,
			      ",\"events\":%" PRIu64 ",\"major_faults\":%" PRIu64
			      ",\"minor_faults\":%" PRIu64,
			      thread->events, thread->major_faults, thread->minor_faults);
		if (thread->runtime_ns)
			buffer_printf(out, ",\"runtime_ns\":%" PRIu64, thread->runtime_ns);
		buffer_put_text(out, ",\"syscalls\":{");
		ARRAY_EACH(row, thread->sorted) {
			buffer_put_text(out, row == thread->sorted.items ? "" : ",");
			put_json_row(out, *row);
		}
		buffer_put_text(out, "}}\n");
		output_step(output);
	}
	free(list.threads.items);
}

static void free_row(void *pointer)
{
	struct row *row = pointer;

	free(row->failures.items);
	free(row->name);
	free(row);
}

static void free_thread(void *pointer)
{
	struct thread *thread = pointer;

	map_free(&thread->rows[0], free_row);
	map_free(&thread->rows[1], free_row);
	free(thread->sorted.items);
	free(thread);
}

void trace_summary_free(struct trace_summary *summary)
{
	map_free(&summary->threads, free_thread);
}
