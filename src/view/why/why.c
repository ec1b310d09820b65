#include "view/why/why.h"

#include "base/duration.h"
#include "view/calls/overhead.h"
#include "view/why/answer.h"
#include "view/why/explain.h"

#include <inttypes.h>

enum {
	EXTRA_LIMIT = 3,
	LOSS_LIMIT = 3,
	IDLE_PERCENT = 90,
	FOLLOWED_WAITS = 2,
	LEAST_FOLLOWED_PERCENT = 10
};

static const struct {
	enum doubt doubt;
	const char *text;
} remedies[] = {
	{ DOUBT_NO_SCHEDULING, "the recording has no scheduling, so computing cannot be told from "
			       "waiting (record as root, without --no-event or --no-sched)" },
	{ DOUBT_NO_SYSCALLS, "the recording has no syscalls, which would say what the thread "
			     "waited for (record as root, without --no-event)" },
	{ DOUBT_NOT_KEPT, "part of this time lies outside what was kept (give a longer --flight, "
			  "or a larger --rotate)" },
	{ DOUBT_UNTRACED_WAKER, "a task that ended a wait was not traced (record a command that "
				"starts both processes, to see what it did)" },
	{ DOUBT_NO_CALLS, "no traced function says what computed (trace more with -P, or record "
			  "with the right to sample)" },
	{ DOUBT_UNKNOWN_WAIT, "a wait has no known cause (-k, or schedtrace in --config, would "
			      "show where in the kernel it was)" },
};

static void add_losses(struct answer *answer, const struct explainer *explainer)
{
	const struct explanation *own = answer->own;
	ARRAY(struct loss_total) totals = { 0 };

	ARRAY_EACH(spot, explainer->blind_spots) {
		size_t at = 0;

		if (!spot->text || spot->host != own->task->tid / HOST_ID_STEP ||
		    spot->to_ns < own->from_ns || spot->from_ns > own->to_ns ||
		    (spot->tid && spot->tid != own->task->tid))
			continue;
		while (at < totals.count && strcmp(totals.items[at].text, spot->text) != 0)
			at++;
		if (at < totals.count)
			totals.items[at].count += spot->count;
		else if (totals.count < LOSS_LIMIT)
			ARRAY_PUSH(totals, (struct loss_total){ spot->text, spot->count });
	}
	ARRAY_EACH(total, totals)
		ARRAY_PUSH(answer->doubts,
			   total->count ? string_format("%" PRIu64 " %s were lost around this time",
							total->count, total->text)
					: string_format("the recording lacks %s", total->text));
	free(totals.items);
}

static void add_own_cost(struct answer *answer, const struct time_model *model)
{
	const struct catalog *catalog = answer->labels->catalog;
	struct buffer text = { 0 };
	uint64_t calls = 0, dropped = 0;

	for (size_t id = 0; id < catalog->functions.count; id++) {
		calls += answer->own->calls[id];
		dropped += catalog->functions.items[id].dropped_ns &&
			   catalog->functions.items[id].dropped_ns < answer->own->to_ns;
	}
	if (answer->suspect->name->dropped_ns)
		ARRAY_PUSH(answer->doubts,
			   string_copy("--overhead dropped this function, so a later call may have "
				       "been slower (-P NAME keeps every call of it)"));
	if (dropped && !model->names_samples)
		ARRAY_PUSH(answer->doubts,
			   string_format("--overhead had dropped %" PRIu64
					 " functions, whose time counts as their callers'",
					 dropped));
	if (model->is_on && model->missing)
		ARRAY_PUSH(answer->doubts,
			   string_copy("the recording has no samples, so the time of an untraced "
				       "function counts as its caller's"));
	if (model->is_on || overhead_of_calls_ns(catalog, calls) < answer->suspect->call.ns / 10)
		return;
	buffer_put_text(&text, "about ");
	duration_put(&text, MIN(overhead_of_calls_ns(catalog, calls), answer->suspect->call.ns));
	buffer_printf(&text,
		      " is the cost of tracing its %" PRIu64 " calls (--overhead would lessen it)",
		      calls);
	ARRAY_PUSH(answer->doubts, buffer_string(&text));
}

static void add_doubts(struct answer *answer, const struct explainer *explainer)
{
	const struct instance *call = &answer->suspect->call;

	for (size_t i = 0; i < COUNT_OF(remedies); i++)
		if (answer->own->doubts & remedies[i].doubt)
			ARRAY_PUSH(answer->doubts, string_copy(remedies[i].text));
	if (call->closing != STEP_RETURN)
		ARRAY_PUSH(
			answer->doubts,
			string_copy(call->closing == STEP_LEAVE
					    ? "it was left with no return, so its end is inferred"
					    : "it had not ended when the recording did"));
	if (call->is_async)
		ARRAY_PUSH(answer->doubts, string_copy("the span holds no thread, so this is the "
						       "time of the thread that ended it"));
	if (catalog_property(answer->labels->catalog, "is_filtered"))
		ARRAY_PUSH(answer->doubts,
			   string_copy("the recording was filtered, and a wait that a filter left "
				       "out counts as computing"));
	add_losses(answer, explainer);
	add_own_cost(answer, &explainer->reading->model);
}

static int by_extra(const void *left, const void *right)
{
	const struct extra_calls *a = left, *b = right;

	return COMPARE(b->count - b->usual_count, a->count - a->usual_count);
}

static void compare_with_median(struct answer *answer, const struct explainer *explainer)
{
	const struct instance *call = &answer->suspect->call, *median = &answer->suspect->median;

	if (median->chunks == call->chunks && median->start_ns == call->start_ns)
		return;
	answer->usual = explain(explainer, median->chunks, median->start_ns,
				median->start_ns + median->ns, median->depth);

	for (uint32_t id = 1; id < answer->labels->catalog->functions.count; id++) {
		const uint64_t dropped_ns = answer->labels->catalog->functions.items[id].dropped_ns;

		/* If the median call came after the drop, the two cannot be compared. */
		if (answer->own->calls[id] > 2 * answer->usual->calls[id] &&
		    (!dropped_ns || dropped_ns >= answer->usual->to_ns))
			ARRAY_PUSH(answer->extra,
				   (struct extra_calls){
					   labels_function(answer->labels, id)->text,
					   answer->own->calls[id], answer->usual->calls[id],
					   dropped_ns && dropped_ns < answer->own->to_ns });
	}
	ARRAY_SORT(answer->extra, by_extra);
	answer->extra.count = MIN(answer->extra.count, EXTRA_LIMIT);
}

/* Explains the longest waits by what their wakers did, and so on. */
/* NOLINTNEXTLINE(misc-no-recursion): `links` limits it. */
static void follow_wakers(const struct explainer *explainer, struct explanation *explanation,
			  unsigned links)
{
	const uint64_t least_ns =
		(explanation->to_ns - explanation->from_ns) / 100 * LEAST_FOLLOWED_PERCENT;
	size_t followed = 0;

	ARRAY_EACH(wait, explanation->evidence) {
		if ((wait->part != PART_LOCK && wait->part != PART_NETWORK) || !wait->task_name ||
		    (followed && wait->ns < least_ns) || followed++ >= FOLLOWED_WAITS)
			continue;

		const struct task_chunks *chunks =
			wait->tid ? store_reader_task(explainer->reading->reader, wait->tid) : NULL;

		wait->waker = chunks && links
				      ? explain(explainer, chunks, wait->from_ns, wait->to_ns, 0)
				      : NULL;
		/* A packet may be delivered by an interrupt, in whichever task was running. */
		if (wait->waker && wait->part == PART_NETWORK && !wait->waker->ends_on_socket) {
			explanation_destroy(wait->waker);
			free(wait->task_name);
			wait->waker = NULL;
			wait->task_name = NULL;
		}
		if (wait->waker)
			follow_wakers(explainer, wait->waker, links - 1);
		explanation->doubts |= wait->waker			 ? wait->waker->doubts
				       : !chunks && wait->ns >= least_ns ? DOUBT_UNTRACED_WAKER
									 : 0;
	}
}

/* Takes the explanation. */
static void write_answer(struct buffer *out, const struct explainer *explainer,
			 struct source_lines *lines, const struct suspect *suspect,
			 struct explanation *own, bool is_json, bool is_brief)
{
	struct answer answer = { &explainer->reading->labels, suspect, own,
				 .start_ns = store_reader_start_ns(explainer->reading->reader),
				 .lines = lines };

	follow_wakers(explainer, own, CHAIN_LIMIT);
	compare_with_median(&answer, explainer);
	add_doubts(&answer, explainer);
	if (is_json)
		answer_json(out, &answer);
	else
		answer_text(out, &answer, is_brief);
	explanation_destroy(answer.own);
	explanation_destroy(answer.usual);
	ARRAY_EACH(doubt, answer.doubts)
		free(*doubt);
	free(answer.doubts.items);
	free(answer.extra.items);
}

static bool is_idle(const struct explanation *explanation)
{
	uint64_t idle_ns = 0;

	ARRAY_EACH(evidence, explanation->evidence)
		idle_ns += evidence->is_idle ? evidence->ns : 0;
	return idle_ns > (explanation->to_ns - explanation->from_ns) / 100 * IDLE_PERCENT;
}

int why_write(struct buffer *out, struct reading *reading, const struct why_options *options,
	      struct error *error)
{
	struct suspects suspects;
	struct explainer explainer;
	struct source_lines lines = { reading->labels.catalog };
	const int result = suspects_find(&suspects, reading, options, error);
	bool *is_told = memory_zeroed(suspects.found.count + 1, sizeof(bool));
	size_t told = 0;

	explainer_init(&explainer, reading);
	/* An event loop's wait for work is an outlier too, but those come last. */
	for (int takes_idle = options->name != NULL; result == 0 && takes_idle < 2; takes_idle++) {
		for (size_t i = 0; i < suspects.found.count && told < options->count; i++) {
			const struct suspect *suspect = &suspects.found.items[i];
			const struct instance *call = &suspect->call;
			struct explanation *own =
				is_told[i] ? NULL
					   : explain(&explainer, call->chunks, call->start_ns,
						     call->start_ns + call->ns, call->depth);

			if (!own || (!takes_idle && !suspect->was_saved_for && is_idle(own))) {
				explanation_destroy(own);
				continue;
			}
			buffer_put_text(out, told && !options->is_json ? "\n" : "");
			write_answer(out, &explainer, &lines, suspect, own, options->is_json,
				     options->is_brief && told);
			is_told[i] = ++told;
		}
	}
	free(is_told);
	source_lines_free(&lines);
	explainer_free(&explainer);
	suspects_free(&suspects);
	return result;
}
