/* Chooses what to explain, and in what order. */
#include "view/why/why.h"
#include "event/goroutine.h"

#include "base/duration.h"
#include "base/text.h"
#include "language/language.h"
#include "view/why/answering.h"
#include "view/why/critical_path.h"
#include "view/why/suspects.h"
#include "view/why/tail.h"

#define THREAD_PREFIX "thread:"

enum {
	IDLE_PERCENT = 90,
	JOINING_PERCENT = 50,
	UNKNOWN_PERCENT = 50,
	LEAST_CAUSING_PERCENT = 25,
	/* In a run that is this busy, an outlier comes first only if it costs that much of it. */
	BUSY_PERCENT = 50,
	LEADING_EXCESS_PERCENT = 10
};

/* An outlier with less excess than this, and than a hundredth of the run, does not explain the run.
 */
#define TELLING_EXCESS_NS (10 * NS_PER_MS)
/* A thread that ends wakes its joiner first, and may then wait for a CPU. */
#define EXIT_SLACK_NS (50 * NS_PER_MS)

struct inquiry {
	struct buffer *out;
	const struct why_options *options;
	struct explainer explainer;
	struct source_lines lines;
	size_t told;
	bool has_told_run;
};

/* A suspect, and its explanation once that has been needed. */
struct candidate {
	const struct suspect *suspect;
	struct explanation *own;
	bool is_told;
};

struct candidates {
	ARRAY(struct candidate) list;
};

static struct explanation *explanation_of(const struct inquiry *inquiry,
					  struct candidate *candidate)
{
	if (!candidate->own) {
		candidate->own = answer_explain(&inquiry->explainer, candidate->suspect->kind,
						&candidate->suspect->call);
		answer_follow_wakers(&inquiry->explainer, candidate->own);
	}
	return candidate->own;
}

static void tell(struct inquiry *inquiry, struct candidate *candidate)
{
	const struct why_options *options = inquiry->options;

	buffer_put_text(inquiry->out, inquiry->told && !options->is_json ? "\n" : "");
	answer_write(inquiry->out, &inquiry->explainer, &inquiry->lines, candidate->suspect,
		     explanation_of(inquiry, candidate), options,
		     options->is_brief && inquiry->told);
	candidate->own = NULL;
	candidate->is_told = true;
	inquiry->told++;
	inquiry->has_told_run |= candidate->suspect->kind == SUSPECT_RUN;
}

static bool wants_more(const struct inquiry *inquiry)
{
	return inquiry->told < inquiry->options->count;
}

static struct candidates candidates_of(const struct suspects *suspects)
{
	struct candidates candidates = { 0 };

	ARRAY_EACH(suspect, suspects->found)
		ARRAY_PUSH(candidates.list, (struct candidate){ suspect });
	return candidates;
}

static void candidates_free(struct candidates *candidates)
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

/* Whether its time says nothing of the program: it waited for work or for weft, or was not
 * recorded. */
static bool is_idle(const struct inquiry *inquiry, struct candidate *candidate)
{
	const struct suspect *suspect = candidate->suspect;
	const struct explanation *own = explanation_of(inquiry, candidate);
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
		explanation_percent(own, unknown_ns) > UNKNOWN_PERCENT);
}

/* As the first requests after an attach may be, until the budget has dropped the hot functions. */
static bool was_slowed_by_weft(const struct inquiry *inquiry, struct candidate *request)
{
	const struct suspect *suspect = request->suspect;
	uint64_t ns = 0;

	ARRAY_EACH(evidence, explanation_of(inquiry, request)->evidence)
		ns += evidence->is_wefts ? evidence->ns : 0;
	return !suspect->was_saved_for && suspect->call.ns / 2 > suspect->median.ns &&
	       ns > (suspect->call.ns - suspect->median.ns) / 3;
}

/* Whether the explanation blames a request, or goes on into it. */
/* NOLINTNEXTLINE(misc-no-recursion): CHAIN_LIMIT bounds it. */
static bool blames(const struct explanation *own, const struct instance *request, const char *name)
{
	if (request->start_ns > own->to_ns || request->start_ns + request->ns < own->from_ns)
		return false;
	ARRAY_EACH(portion, own->portions)
		if (portion->kind != PORTION_UPSTREAM && portion->name == name &&
		    portion->task == request->chunks->task &&
		    explanation_percent(own, portion->ns) >= LEAST_CAUSING_PERCENT)
			return true;
	ARRAY_EACH(wait, own->evidence)
		if (wait->waker && explanation_percent(own, wait->ns) >= LEAST_CAUSING_PERCENT &&
		    ((wait->waker->request == name && wait->waker->task == request->chunks->task) ||
		     blames(wait->waker, request, name)))
			return true;
	return false;
}

static bool is_victim(const struct inquiry *inquiry, struct candidate *victim,
		      const struct candidate *culprit)
{
	const struct instance *request = &culprit->suspect->call;

	return victim != culprit && instances_overlap(&victim->suspect->call, request) &&
	       blames(explanation_of(inquiry, victim), request,
		      inquiry->explainer.schema_names[request->schema]);
}

/* A request that another held up for most of that one's time tells of both. */
static struct candidate *choose_teller(const struct inquiry *inquiry,
				       const struct candidates *candidates,
				       struct candidate *slowest)
{
	const struct suspect *suspect = slowest->suspect;

	ARRAY_EACH(other, candidates->list)
		if (!suspect->was_saved_for && other > slowest && !other->is_told &&
		    other->suspect->call.ns >= suspect->call.ns / 2 &&
		    is_victim(inquiry, other, slowest))
			return other;
	return slowest;
}

static bool is_passed_over(const struct inquiry *inquiry, struct candidate *request)
{
	return is_idle(inquiry, request) || was_slowed_by_weft(inquiry, request);
}

static void tell_passed_over(uint64_t ns)
{
	SCOPED struct buffer time = { 0 };

	duration_put(&time, ns);
	notice("leaving out a request of %s, which weft itself slowed or did not see whole (`weft "
	       "why "
	       "'request:*'` explains it)",
	       buffer_string(&time));
}

static void tell_requests(struct inquiry *inquiry, const struct suspects *suspects, bool only_saved)
{
	struct candidates candidates = candidates_of(suspects);
	uint64_t told_ns = 0, passed_ns = 0;

	ARRAY_EACH(slowest, candidates.list) {
		if (!wants_more(inquiry) || slowest->suspect->was_saved_for != only_saved ||
		    slowest->is_told || is_passed_over(inquiry, slowest))
			continue;

		struct candidate *teller = choose_teller(inquiry, &candidates, slowest);

		ARRAY_EACH(other, candidates.list)
			other->is_told |= is_victim(inquiry, teller, other) ||
					  is_victim(inquiry, other, teller) ||
					  is_victim(inquiry, other, slowest);
		tell(inquiry, teller);
		told_ns = MAX(told_ns, slowest->suspect->call.ns);
	}
	ARRAY_EACH(other, candidates.list)
		if (!only_saved && other->suspect->call.ns > told_ns && !other->is_told &&
		    is_passed_over(inquiry, other))
			passed_ns = MAX(passed_ns, other->suspect->call.ns);
	if (passed_ns)
		tell_passed_over(passed_ns);
	candidates_free(&candidates);
}

/* A thread, within the range of time that the user chose. */
static struct suspect whole_thread(const struct reading *reading, const struct task_chunks *chunks,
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

/* The first thread that the user chose, or the program's own. NULL if the recording is empty. */
static const struct task_chunks *main_thread(const struct reading *reading,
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
	const struct explanation *own = explanation_of(inquiry, call);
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

static uint64_t telling_excess_ns(const struct suspect *run)
{
	return MIN(TELLING_EXCESS_NS, run->call.ns / 100);
}

/* Whether the run as a whole says more than its worst outlier does. */
static bool outweighs(const struct inquiry *inquiry, struct candidate *run, uint64_t excess_ns)
{
	if (excess_ns < telling_excess_ns(run->suspect))
		return !is_idle(inquiry, run);
	if (excess_ns >= run->suspect->call.ns / 100 * LEADING_EXCESS_PERCENT)
		return false;

	const struct explanation *own = explanation_of(inquiry, run);

	return explanation_percent(own, own->parts[PART_CPU] + own->parts[PART_RUNQUEUE]) >=
	       BUSY_PERCENT;
}

/* After the run has been told, a call that was only pre-empted or is tiny adds nothing. */
static bool is_noise(const struct inquiry *inquiry, const struct suspect *run,
		     struct candidate *call)
{
	if (!inquiry->has_told_run)
		return false;
	if (suspect_excess_ns(call->suspect) < telling_excess_ns(run))
		return true;

	const struct evidence *main =
		explanation_main_evidence(explanation_of(inquiry, call), NULL);

	return main && main->part == PART_RUNQUEUE;
}

/* With no name, and with no request to tell of. Calls that only waited come last. */
static void tell_program(struct inquiry *inquiry, struct candidates *calls)
{
	const struct reading *reading = inquiry->explainer.reading;
	const struct why_options *options = inquiry->options;
	const struct task_chunks *chunks = main_thread(reading, options);
	const bool is_whole = chunks && !options->at_ns &&
			      explainer_has(&inquiry->explainer, chunks->task->tid, EVENT_SCHED) &&
			      !catalog_windows(reading->labels.catalog, chunks->task->tid).count;
	const struct suspect run =
		chunks ? whole_thread(reading, chunks, options->tids ? SUSPECT_THREAD : SUSPECT_RUN)
		       : (struct suspect){ 0 };
	struct candidate whole = { &run }, *worst = calls->list.items;

	while (worst && worst < calls->list.items + calls->list.count &&
	       (worst->is_told || is_idle(inquiry, worst)))
		worst++;

	const uint64_t excess_ns = worst && worst < calls->list.items + calls->list.count
					   ? suspect_excess_ns(worst->suspect)
					   : 0;

	if (is_whole && !inquiry->told && run.call.ns &&
	    (!calls->list.count ||
	     (run.kind == SUSPECT_RUN &&
	      critical_path_is_of_programs(&inquiry->explainer, chunks, run.call.start_ns,
					   run.call.start_ns + run.call.ns)) ||
	     (misses_language(reading, calls)
		      ? excess_ns < run.call.ns / 2 && !is_idle(inquiry, &whole)
		      : outweighs(inquiry, &whole, excess_ns))))
		tell(inquiry, &whole);
	explanation_destroy(whole.own);
	for (int takes_idle = 0; takes_idle < 2; takes_idle++)
		ARRAY_EACH(call, calls->list)
			if (wants_more(inquiry) && !call->is_told &&
			    (!inquiry->told || suspect_excess_ns(call->suspect)) &&
			    (takes_idle || !is_idle(inquiry, call)) &&
			    !is_noise(inquiry, &run, call) && !waits_for_program(inquiry, call))
				tell(inquiry, call);
}

static int tell_worst(struct inquiry *inquiry, struct error *error)
{
	struct reading *reading = inquiry->explainer.reading;
	const struct name_groups *names = &inquiry->explainer.names;
	const bool has_saves = catalog_property(reading->labels.catalog, "flight_ns");
	SCOPED struct suspects requests = { 0 }, calls = { 0 };

	if (inquiry->explainer.has_requests)
		suspects_find_requests(&requests, reading, names, inquiry->options);
	if (has_saves)
		suspects_find_calls(&calls, reading, names, inquiry->options);
	tell_requests(inquiry, &requests, true);

	struct candidates candidates = candidates_of(&calls);

	ARRAY_EACH(call, candidates.list)
		if (call->suspect->was_saved_for && wants_more(inquiry))
			tell(inquiry, call);

	const size_t saved = inquiry->told;

	tell_requests(inquiry, &requests, false);
	if (inquiry->told == saved && !has_saves) {
		suspects_find_calls(&calls, reading, names, inquiry->options);
		candidates = candidates_of(&calls);
	}
	if (inquiry->told == saved)
		tell_program(inquiry, &candidates);
	candidates_free(&candidates);
	if (inquiry->told)
		return 0;
	return error_set(
		error, ENOENT, "%s has no call or span %s", reading->path,
		inquiry->options->at_ns || inquiry->options->tids || reading->rules.from_ns ||
				reading->rules.to_ns
			? "in that time or thread to explain"
			: "to explain (record them with `weft record`, without --no-calls)");
}

static int tell_named(struct inquiry *inquiry, struct error *error)
{
	SCOPED struct suspects suspects = { 0 };
	const int result = suspects_find_named(&suspects, inquiry->explainer.reading,
					       &inquiry->explainer.names, inquiry->options, error);

	ARRAY_EACH(suspect, suspects.found)
		tell(inquiry, &(struct candidate){ suspect });
	return result;
}

/* For a thread by its name, and for --critical-path. */
static int tell_thread(struct inquiry *inquiry, struct error *error)
{
	const struct reading *reading = inquiry->explainer.reading;
	const struct why_options *options = inquiry->options;
	const struct task_chunks *chunks = main_thread(reading, options);
	uint64_t tid;

	if (options->name && !text_starts_with(options->name, THREAD_PREFIX))
		return error_set(
			error, EINVAL,
			"cannot use --critical-path with %s: give a thread:TID, or no name",
			options->name);
	if (options->name)
		chunks = text_parse_number(options->name + strlen(THREAD_PREFIX), 1, UINT32_MAX,
					   &tid)
				 ? store_reader_task(reading->reader, (uint32_t)tid)
				 : NULL;
	if (!chunks)
		return error_set(error, ENOENT, "%s has no %s (see `weft info --task`)",
				 reading->path, options->name ? options->name : "thread");

	const struct suspect suspect =
		whole_thread(reading, chunks, options->is_path ? SUSPECT_RUN : SUSPECT_THREAD);

	if (!suspect.call.ns)
		return error_set(error, ENOENT, "%s has nothing of thread %u in that time",
				 reading->path, chunks->task->tid);
	tell(inquiry, &(struct candidate){ &suspect });
	return 0;
}

int why_write(struct buffer *out, struct reading *reading, const struct why_options *options,
	      struct error *error)
{
	struct inquiry inquiry = { out, options, .lines = { reading->labels.catalog } };
	int result;

	explainer_init(&inquiry.explainer, reading);
	if (options->is_tail)
		result = tail_write(out, &inquiry.explainer, options, error);
	else if (options->is_path ||
		 (options->name && text_starts_with(options->name, THREAD_PREFIX)))
		result = tell_thread(&inquiry, error);
	else
		result = options->name ? tell_named(&inquiry, error) : tell_worst(&inquiry, error);
	source_lines_free(&inquiry.lines);
	explainer_free(&inquiry.explainer);
	return result;
}
