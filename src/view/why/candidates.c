#include "view/why/candidates.h"

#include "base/duration.h"

enum {
	IDLE_PERCENT = 90,
	JOINING_PERCENT = 50,
	UNKNOWN_PERCENT = 50
};

/* A thread that ends wakes its joiner first, and may then wait for a CPU. */
#define EXIT_SLACK_NS (50 * NS_PER_MS)

struct explanation *candidate_explanation(const struct inquiry *inquiry,
					  struct candidate *candidate)
{
	if (!candidate->own) {
		candidate->own = answer_explain(&inquiry->explainer, candidate->suspect->kind,
						&candidate->suspect->call);
		answer_follow_wakers(&inquiry->explainer, candidate->own);
	}
	return candidate->own;
}

void candidate_tell(struct inquiry *inquiry, struct candidate *candidate)
{
	const struct why_options *options = inquiry->options;

	buffer_put_text(inquiry->out, inquiry->told && !options->is_json ? "\n" : "");
	answer_write(inquiry->out, &inquiry->explainer, &inquiry->lines, candidate->suspect,
		     candidate_explanation(inquiry, candidate), options,
		     options->is_brief && inquiry->told);
	candidate->own = NULL;
	candidate->is_told = true;
	inquiry->told++;
	inquiry->has_told_run |= candidate->suspect->kind == SUSPECT_RUN;
}

bool inquiry_wants_more(const struct inquiry *inquiry)
{
	return inquiry->told < inquiry->options->count;
}

struct candidates candidates_of(const struct suspects *suspects)
{
	struct candidates candidates = { 0 };

	ARRAY_EACH(suspect, suspects->found)
		ARRAY_PUSH(candidates.list, (struct candidate){ suspect });
	return candidates;
}

void candidates_free(struct candidates *candidates)
{
	ARRAY_EACH(candidate, candidates->list)
		explanation_destroy(candidate->own);
	free(candidates->list.items);
}

/* A thread that joins the others waits for all that they do, and so for nothing in particular. */
static bool is_join(const struct inquiry *inquiry, const struct explanation *own,
		    const struct evidence *wait)
{
	const struct task_chunks *waker =
		wait->tid && wait->part == PART_LOCK
			? store_reader_task(inquiry->explainer.reading->reader, wait->tid)
			: NULL;

	return waker && waker->task->pid == own->task->pid &&
	       waker->last_ns < wait->to_ns + EXIT_SLACK_NS;
}

bool candidate_is_idle(const struct inquiry *inquiry, struct candidate *candidate)
{
	const struct suspect *suspect = candidate->suspect;
	const struct explanation *own = candidate_explanation(inquiry, candidate);
	uint64_t idle_ns = 0, unknown_ns = 0;

	ARRAY_EACH(evidence, own->evidence) {
		unknown_ns += evidence->is_unknown ? evidence->ns : 0;
		if (suspect->stall_ns ? is_join(inquiry, own, evidence)
				      : suspect->kind != SUSPECT_REQUEST && evidence->is_idle)
			idle_ns += evidence->ns;
	}
	return !suspect->was_saved_for &&
	       (explanation_percent(own, idle_ns + unknown_ns) >
			(suspect->stall_ns ? JOINING_PERCENT : IDLE_PERCENT) ||
		(suspect->kind != SUSPECT_REQUEST &&
		 explanation_percent(own, unknown_ns) > UNKNOWN_PERCENT));
}
