/* Chooses what to explain, and in what order. */
#include "view/why/why.h"

#include "base/text.h"
#include "view/why/slow_program.h"
#include "view/why/slow_requests.h"
#include "view/why/tail.h"

#define THREAD_PREFIX "thread:"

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
	slow_requests_tell(inquiry, &requests, true);

	struct candidates candidates = candidates_of(&calls);

	ARRAY_EACH(call, candidates.list)
		if (call->suspect->was_saved_for && inquiry_wants_more(inquiry))
			candidate_tell(inquiry, call);

	const size_t saved = inquiry->told;

	slow_requests_tell(inquiry, &requests, false);
	if (inquiry->told == saved && !has_saves) {
		suspects_find_calls(&calls, reading, names, inquiry->options);
		candidates = candidates_of(&calls);
	}
	if (inquiry->told == saved)
		slow_program_tell(inquiry, &candidates);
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
		candidate_tell(inquiry, &(struct candidate){ suspect });
	return result;
}

/* For a thread by its name, and for --critical-path. */
static int tell_thread(struct inquiry *inquiry, struct error *error)
{
	const struct reading *reading = inquiry->explainer.reading;
	const struct why_options *options = inquiry->options;
	const struct task_chunks *chunks = slow_program_main_thread(reading, options);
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

	const struct suspect suspect = slow_program_thread(
		reading, chunks, options->is_path ? SUSPECT_RUN : SUSPECT_THREAD);

	if (!suspect.call.ns)
		return error_set(error, ENOENT, "%s has nothing of thread %u in that time",
				 reading->path, chunks->task->tid);
	candidate_tell(inquiry, &(struct candidate){ &suspect });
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
