#include <inttypes.h>

#include "base/text.h"
#include "event/goroutine.h"
#include "view/calls/overhead.h"
#include "view/web/questions.h"

static void put_windows(struct buffer *out, const struct reading *reading, uint32_t tid)
{
	const struct kept_spans windows = catalog_windows(reading->labels.catalog, tid);

	for (size_t i = 0; i < windows.count; i++)
		buffer_printf(out, "%s[%" PRId64 ",%" PRId64 "]", i ? "," : ",\"windows\":[",
			      since_start(reading, windows.items[i].from_ns),
			      since_start(reading, windows.items[i].to_ns));
	buffer_put_text(out, windows.count ? "]" : "");
}

static void put_tasks(struct buffer *out, const struct reading *reading)
{
	const struct catalog *catalog = reading->labels.catalog;

	buffer_put_text(out, ",\"tasks\":[");
	ARRAY_EACH(chunks, reading_tasks(reading)) {
		const struct task *task = chunks->task,
				  *leader = map_get(&catalog->tasks_by_tid, task->pid);
		const bool is_machine = task_is_machine(task->tid);
		SCOPED char *process = labels_with_host(
			catalog, is_machine ? "machine" : (leader ? leader : task)->name,
			task->tid);

		buffer_printf(out,
			      "%s{\"tid\":%" PRIu32 ",\"pid\":%" PRIu32 ",\"from\":%" PRId64
			      ",\"to\":%" PRId64,
			      chunks == reading_tasks(reading).items ? "" : ",", task->tid,
			      task->pid, since_start(reading, chunks->first_ns),
			      since_start(reading, chunks->last_ns));
		text_json_after(out, ",\"kind\":",
				is_machine		       ? "machine"
				: task_is_goroutine(task->tid) ? "goroutine"
							       : "thread");
		text_json_after(out, ",\"name\":", task->name);
		text_json_after(out, ",\"process\":", process);
		put_windows(out, reading, task->tid);
		buffer_put_byte(out, '}');
	}
	buffer_put_byte(out, ']');
}

static void put_losses(struct buffer *out, struct reading *reading)
{
	struct reading counting = *reading;

	counting.losses = (struct loss_totals){ 0 };
	reading_count_losses(&counting);
	buffer_put_text(out, ",\"losses\":[");
	ARRAY_EACH(total, counting.losses.totals) {
		SCOPED char *text = loss_with_count(total->text, total->count);

		text_json_after(out, total == counting.losses.totals.items ? "" : ",", text);
	}
	buffer_printf(out, "],\"is_whole\":%s",
		      store_reader_is_whole(reading->reader) ? "true" : "false");
	loss_totals_free(&counting.losses);
}

int answer_overview(struct reading *reading, const struct question *question, struct error *error)
{
	struct buffer *out = &reading->output->text;
	SCOPED char *program = labels_program(&reading->labels),
		    *overhead = overhead_describe(reading);
	const char *before = "";

	(void)question;
	(void)error;
	text_json_after(out, "{\"program\":", program);
	text_json_after(out, ",\"overhead\":", overhead);
	buffer_printf(out, ",\"origin\":%" PRIu64 ",\"requests\":[",
		      reading->labels.catalog->origin_ns);
	ARRAY_EACH(schema, reading->labels.catalog->schemas) {
		if (!schema->name || schema->class != EVENT_REQUEST)
			continue;
		text_json_after(out, before, schema->name);
		before = ",";
	}
	buffer_put_byte(out, ']');
	put_tasks(out, reading);
	put_losses(out, reading);
	buffer_put_byte(out, '}');
	return 0;
}
