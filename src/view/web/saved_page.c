/* The answers that `report --html` puts in the page. */
#include "base/text.h"
#include "store/chunk_range.h"
#include "view/views.h"
#include "view/web/page.h"
#include "view/web/questions.h"

enum {
	SAVED_COLUMNS = 700,
	SAVED_TASKS = 32
};

/* For the caller to free. It is empty if there is none, as with `why` on samples alone. */
static char *ask(struct reading *reading, question_answerer *answer,
		 const struct question *question)
{
	struct output *page = reading->output, gathered = { .fd = -1 };
	struct error error;

	reading->output = &gathered;
	if (answer(reading, question, &error) < 0)
		gathered.text.size = 0;
	reading->output = page;
	return buffer_string(&gathered.text);
}

static void put_answer(struct buffer *out, const char *before, struct reading *reading,
		       question_answerer *answer, const struct question *question)
{
	SCOPED char *text = ask(reading, answer, question);

	buffer_printf(out, "%s%s", before, text[0] ? text : "null");
}

static void put_whole_timeline(struct buffer *out, struct reading *reading)
{
	struct question whole = { .from_ns = reading->labels.catalog->origin_ns,
				  .columns = SAVED_COLUMNS };

	ARRAY_EACH(chunks, reading_tasks(reading)) {
		const struct chunk_range counters =
			chunk_range_of(chunks, CHUNK_EVENTS, EVENT_COUNTER);

		whole.to_ns = MAX(whole.to_ns, chunks->last_ns + 1);
		if (whole.tids.count < SAVED_TASKS || counters.first < counters.end)
			map_put(&whole.tids, chunks->task->tid, &whole);
	}
	put_answer(out, ",\"timelines\":[", reading, answer_timeline, &whole);
	map_free(&whole.tids, NULL);
}

/* It has every task that the line of JSON names. In a string there, a quote has a backslash. */
static void put_timeline_around(struct buffer *out, struct reading *reading, const char *answer)
{
	const uint64_t start_ns = text_number_after(answer, "\"ts\":"),
		       ns = text_number_after(answer, "\"dur\":") + 1;
	struct question around = { .from_ns = start_ns - MIN(ns / 2, start_ns),
				   .to_ns = start_ns + ns + ns / 2,
				   .columns = (uint64_t)2 * SAVED_COLUMNS };

	for (const char *at = answer; (at = strstr(at, "\"tid\":")); at++)
		map_put(&around.tids, text_number_after(at, ":"), &around);
	put_answer(out, ",", reading, answer_timeline, &around);
	map_free(&around.tids, NULL);
}

void view_page(struct reading *reading, const void *options)
{
	const struct question all = { "" };
	SCOPED struct buffer answers = { 0 };
	SCOPED char *causes = ask(reading, answer_causes, &all);

	(void)options;
	put_answer(&answers, "{\"overview\":", reading, answer_overview, &all);
	put_answer(&answers, ",\"functions\":", reading, answer_functions, &all);
	put_answer(&answers, ",\"flames\":", reading, answer_flames, &all);
	text_json_after(&answers, ",\"causes\":", causes);
	put_whole_timeline(&answers, reading);
	for (char *rest, *line = strtok_r(causes, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest))
		put_timeline_around(&answers, reading, line);
	buffer_put_text(&answers, "]}");
	page_write(&reading->output->text, buffer_string(&answers));
	loss_totals_free(&reading->losses);
	reading_count_losses(reading);
}
