#include "view/why/slow_program.h"

#include "base/duration.h"
#include "event/goroutine.h"
#include "language/language.h"
#include "view/why/critical_path.h"

enum {
	/* In a run that is this busy, an outlier comes first only if it costs that much of it. */
	BUSY_PERCENT = 50,
	LEADING_EXCESS_PERCENT = 10
};

/*
 * An outlier is not worth telling if it has less excess than this, and than a hundredth of the run
 * or of the outlier that comes before it.
 */
#define TELLING_EXCESS_NS (10 * NS_PER_MS)

struct suspect slow_program_thread(const struct reading *reading, const struct task_chunks *chunks,
				   enum suspect_kind kind)
{
	const uint64_t to_ns = MIN(chunks->last_ns,
				   reading->rules.to_ns ? reading->rules.to_ns : UINT64_MAX),
		       from_ns = MIN(MAX(chunks->first_ns, reading->rules.from_ns), to_ns);

	return (struct suspect){
		kind, .call = { from_ns, to_ns - from_ns, chunks, .closing = STEP_RETURN },
		.count = 1
	};
}

/* A Go program runs on its first goroutine, if that was followed for most of the time. */
static const struct task_chunks *first_goroutine(const struct reading *reading,
						 const struct task_chunks *thread)
{
	ARRAY_EACH(chunks, reading_tasks(reading))
		if (task_is_goroutine(chunks->task->tid) &&
		    chunks->task->pid == thread->task->pid &&
		    strcmp(chunks->task->name, GOROUTINE_PREFIX "1") == 0 &&
		    chunks->last_ns - chunks->first_ns > (thread->last_ns - thread->first_ns) / 2)
			return chunks;
	return thread;
}

const struct task_chunks *slow_program_main_thread(const struct reading *reading,
						   const struct why_options *options)
{
	const struct task_chunks *own =
		store_reader_task(reading->reader, (uint32_t)catalog_number(reading->labels.catalog,
									    "process.pid", 0));

	ARRAY_EACH(chunks, reading_tasks(reading))
		if (options->tids ? map_get(options->tids, chunks->task->tid) != NULL
				  : !own && !task_is_machine(chunks->task->tid))
			return chunks;
	return options->tids || !own ? NULL : first_goroutine(reading, own);
}

/* The critical path has said what such a call would. */
static bool waits_for_program(const struct inquiry *inquiry, struct candidate *call)
{
	const struct explanation *own = candidate_explanation(inquiry, call);
	const struct evidence *wait = explanation_main_evidence(own, NULL);

	return inquiry->has_told_run && wait && wait->waker &&
	       wait->waker->task->pid != own->task->pid;
}

/* An interpreter ran, and the only calls are of something else, such as the script that starts it.
 */
static bool misses_language(const struct reading *reading, const struct candidates *calls)
{
	ARRAY_EACH(call, calls->list)
		if (language_of_name(call->suspect->name->name))
			return false;
	ARRAY_EACH(function, reading->labels.catalog->functions)
		if (function->flags & FUNCTION_OF_LANGUAGE)
			return true;
	return false;
}

static uint64_t telling_excess_ns(uint64_t beside_ns)
{
	return MIN(TELLING_EXCESS_NS, beside_ns / 100);
}

static bool is_busy(const struct inquiry *inquiry, struct candidate *run)
{
	const struct explanation *own = candidate_explanation(inquiry, run);
	uint64_t busy_ns = 0;

	/* A program that ran to its end was also waiting for its sleeps and its locks. */
	ARRAY_EACH(evidence, own->evidence)
		if (catalog_property(inquiry->explainer.reading->labels.catalog,
				     "process.wait_status")
			    ? !evidence->is_idle
			    : evidence->part == PART_CPU || evidence->part == PART_RUNQUEUE)
			busy_ns += evidence->ns;
	return explanation_percent(own, busy_ns) >= BUSY_PERCENT;
}

/* Whether the run as a whole says more than its worst outlier does. */
static bool outweighs(const struct inquiry *inquiry, struct candidate *run, uint64_t excess_ns)
{
	if (excess_ns < telling_excess_ns(run->suspect->call.ns))
		return !candidate_is_idle(inquiry, run);
	return excess_ns < run->suspect->call.ns / 100 * LEADING_EXCESS_PERCENT &&
	       is_busy(inquiry, run);
}

/* Whether most of a busy run lies outside the calls that there is room to tell. */
static bool is_unexplained(const struct inquiry *inquiry, struct candidate *run,
			   const struct candidates *calls)
{
	uint64_t excess_ns = 0;

	for (size_t i = 0; i < MIN(calls->list.count, inquiry->options->count); i++)
		excess_ns += suspect_excess_ns(calls->list.items[i].suspect);
	return excess_ns < run->suspect->call.ns / 2 && is_busy(inquiry, run);
}

/* A call that is tiny beside what has been told adds nothing. After the run, nor does one that only
 * waited for a CPU or for weft. */
static bool is_noise(const struct inquiry *inquiry, uint64_t told_ns, struct candidate *call)
{
	if (inquiry->told && suspect_excess_ns(call->suspect) < telling_excess_ns(told_ns))
		return true;
	if (!inquiry->has_told_run)
		return false;

	const struct evidence *main =
		explanation_main_evidence(candidate_explanation(inquiry, call), NULL);

	return main && (main->part == PART_RUNQUEUE || main->is_wefts);
}

void slow_program_tell(struct inquiry *inquiry, struct candidates *calls)
{
	const struct reading *reading = inquiry->explainer.reading;
	const struct why_options *options = inquiry->options;
	const struct task_chunks *chunks = slow_program_main_thread(reading, options);
	const bool is_whole = chunks && !options->at_ns &&
			      explainer_has(&inquiry->explainer, chunks->task->tid, EVENT_SCHED) &&
			      !catalog_windows(reading->labels.catalog, chunks->task->tid).count;
	const struct suspect run =
		chunks ? slow_program_thread(reading, chunks,
					     options->tids ? SUSPECT_THREAD : SUSPECT_RUN)
		       : (struct suspect){ 0 };
	struct candidate whole = { &run }, *worst = calls->list.items;

	while (worst && worst < calls->list.items + calls->list.count &&
	       (worst->is_told || candidate_is_idle(inquiry, worst)))
		worst++;

	const uint64_t excess_ns = worst && worst < calls->list.items + calls->list.count
					   ? suspect_excess_ns(worst->suspect)
					   : 0;
	const bool may_tell_run = is_whole && !inquiry->told && run.call.ns;

	if (may_tell_run &&
	    (!calls->list.count ||
	     (run.kind == SUSPECT_RUN &&
	      critical_path_is_of_programs(&inquiry->explainer, chunks, run.call.start_ns,
					   run.call.start_ns + run.call.ns)) ||
	     (misses_language(reading, calls)
		      ? excess_ns < run.call.ns / 2 && !candidate_is_idle(inquiry, &whole)
		      : outweighs(inquiry, &whole, excess_ns))))
		candidate_tell(inquiry, &whole);
	if (may_tell_run && !whole.is_told && excess_ns && inquiry->options->count > 1 &&
	    is_unexplained(inquiry, &whole, calls)) {
		candidate_tell(inquiry, worst);
		candidate_tell(inquiry, &whole);
	}
	explanation_destroy(whole.own);

	const uint64_t told_ns = whole.is_told ? run.call.ns : excess_ns;

	for (int takes_idle = 0; takes_idle < 2; takes_idle++)
		ARRAY_EACH(call, calls->list)
			if (inquiry_wants_more(inquiry) && !call->is_told &&
			    (!inquiry->told || suspect_excess_ns(call->suspect)) &&
			    (takes_idle || !candidate_is_idle(inquiry, call)) &&
			    !is_noise(inquiry, told_ns, call) && !waits_for_program(inquiry, call))
				candidate_tell(inquiry, call);
}
