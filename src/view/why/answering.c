#include "view/why/answering.h"

#include <inttypes.h>

#include "base/text.h"
#include "view/why/critical_path.h"
#include "view/why/doubts.h"
#include "view/why/explain.h"
#include "view/why/explain_request.h"
#include "view/why/next_command.h"
#include "view/why/shift_portions.h"

enum {
	EXTRA_LIMIT = 3,
	FOLLOWED_WAITS = 2,
	LEAST_FOLLOWED_PERCENT = 10
};

struct explanation *answer_explain(const struct explainer *explainer, enum suspect_kind kind,
				   const struct instance *instance)
{
	const struct task_chunks *chunks = instance->chunks;
	const uint64_t from_ns = instance->start_ns, to_ns = from_ns + instance->ns;

	switch (kind) {
	case SUSPECT_REQUEST:
		return explain_request(explainer, chunks,
				       &(struct request){ from_ns, to_ns,
							  .schema = instance->schema,
							  .tid = chunks->task->tid },
				       CHAIN_LIMIT);
	case SUSPECT_THREAD:
		return explain_thread(explainer, chunks, from_ns, to_ns);
	case SUSPECT_RUN:
		return explain_critical_path(explainer, chunks, from_ns, to_ns);
	default:
		return explain(explainer, chunks, from_ns, to_ns, instance->depth);
	}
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
	answer->usual = answer_explain(explainer, answer->suspect->kind, median);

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

/* A packet may be delivered by an interrupt, in whichever task was running. */
static bool is_bystander(const struct explainer *explainer, const struct evidence *wait)
{
	return wait->part == PART_NETWORK && !wait->waker->ends_on_socket &&
	       !catalog_property(explainer->reading->labels.catalog, "kernel.summed");
}

/* NOLINTNEXTLINE(misc-no-recursion): `links` limits it. */
static void follow_wakers(const struct explainer *explainer, struct explanation *explanation,
			  unsigned links)
{
	const uint64_t least_ns = explanation_ns(explanation) / 100 * LEAST_FOLLOWED_PERCENT;
	size_t followed = 0;
	bool has_lock = false;

	ARRAY_EACH(wait, explanation->evidence) {
		const bool is_first_lock = wait->lock && !has_lock;

		if ((wait->part != PART_LOCK && wait->part != PART_NETWORK) || !wait->task_name ||
		    (!is_first_lock &&
		     ((followed && wait->ns < least_ns) || followed++ >= FOLLOWED_WAITS)))
			continue;
		has_lock |= is_first_lock;

		const struct task_chunks *chunks =
			wait->tid ? store_reader_task(explainer->reading->reader, wait->tid) : NULL;

		if (!wait->waker && chunks && links) {
			wait->waker = wait->held.list.count
					      ? explain_during(explainer, chunks, &wait->held)
					      : explain_thread(explainer, chunks, wait->from_ns,
							       wait->to_ns);
			if (wait->waker_stack.count)
				wait->waker->last_stack = wait->waker_stack;
			if (is_bystander(explainer, wait)) {
				explanation_destroy(wait->waker);
				free(wait->task_name);
				wait->waker = NULL;
				wait->task_name = NULL;
			}
		}
		if (wait->waker && links)
			follow_wakers(explainer, wait->waker, links - 1);
		if (wait->ns < least_ns)
			continue;
		/* A server's clients are seldom of interest. */
		if (wait->waker)
			explanation->doubts |=
				wait->waker->doubts & ~(uint32_t)(DOUBT_CLOSED | DOUBT_UNFINISHED);
		else if (!chunks && !(wait->part == PART_NETWORK && explanation->portions.count))
			explanation->doubts |= DOUBT_UNTRACED_WAKER;
	}
}

void answer_follow_wakers(const struct explainer *explainer, struct explanation *explanation)
{
	follow_wakers(explainer, explanation, CHAIN_LIMIT);
}

static void name_answer(struct answer *answer)
{
	const struct suspect *suspect = answer->suspect;
	const struct task *task = suspect->call.chunks->task;
	SCOPED char *comm = text_escaped(task->name);

	if (suspect->kind == SUSPECT_THREAD || suspect->kind == SUSPECT_RUN) {
		answer->name = string_copy(comm);
		answer->title = string_format("%s [%" PRIu32 "]", comm, task->tid);
	} else {
		const size_t prefix = suspect->kind == SUSPECT_REQUEST ? strlen(REQUEST_PREFIX) : 0;

		answer->name = string_copy(suspect->name->name + prefix);
		answer->title = string_copy(suspect->name->shown + prefix);
	}
}

void answer_write(struct buffer *out, const struct explainer *explainer, struct source_lines *lines,
		  const struct suspect *suspect, struct explanation *own,
		  const struct why_options *options, bool is_brief)
{
	const bool is_json = options->is_json;
	const struct reading *reading = explainer->reading;
	struct answer answer = { &reading->labels,
				 suspect,
				 own,
				 .start_ns = store_reader_start_ns(reading->reader),
				 .lines = lines,
				 .names = &explainer->names };
	SCOPED struct buffer text = { 0 };

	name_answer(&answer);
	if (suspect->name && (is_json || !is_brief))
		compare_with_median(&answer, explainer);
	doubts_add(&answer, explainer);
	answer.next = is_brief && !is_json && suspect->name
			      ? next_command_for_name(reading, answer.name, &suspect->call)
			      : next_command_for_cause(reading, own);
	if (!is_json || options->has_text_too)
		answer_text(is_json ? &text : out, &answer, is_brief);
	if (is_json)
		answer_json(out, &answer, text.size ? buffer_string(&text) : NULL);
	explanation_destroy(answer.own);
	explanation_destroy(answer.usual);
	ARRAY_EACH(doubt, answer.doubts)
		free(*doubt);
	free(answer.doubts.items);
	free(answer.extra.items);
	free(answer.name);
	free(answer.title);
	free(answer.next);
}
