#include "view/why/search.h"

#include <strings.h>

#include "base/text.h"
#include "event/labels.h"
#include "event/request.h"
#include "query/async_spans.h"
#include "query/call_feed.h"
#include "query/summary/stored.h"
#include "select/name_miss.h"
#include "store/call_decoder.h"
#include "store/event_scan.h"
#include "view/why/explainer.h"

#define SYSCALL_PREFIX "syscall:"
#define FUNCTION_PREFIX "func:"

static __attribute__((noinline)) void offer(const struct search *search, struct tally *tally,
					    struct instance instance)
{
	const struct why_options *options = search->options;
	const uint64_t from_ns = options->at_ns ? options->at_ns : search->reading->rules.from_ns,
		       to_ns = options->at_ns ? options->at_ns : search->reading->rules.to_ns;

	if (instance.ns >= tally->floor_ns && instance.start_ns + instance.ns >= from_ns &&
	    (!to_ns || instance.start_ns <= to_ns) &&
	    (!options->tids || map_get(options->tids, instance.chunks->task->tid)))
		search->take(search, tally, instance);
}

static void count(const struct search *search, struct tally *tally, struct instance instance)
{
	durations_add(&tally->durations, &instance);
	offer(search, tally, instance);
}

static bool has_enough(const struct search *search)
{
	return search->has_enough && *search->has_enough;
}

/* With `are_counted`, the tallies have them already. */
static void count_frames(const struct search *search, const struct task_chunks *chunks,
			 const struct call_query *query, bool are_counted)
{
	struct call_feed *scan =
		call_feed_open(search->reading->reader, chunks, CALLS_OF_PROGRAM, query);
	const uint32_t *names = search->names->by_id;
	const struct whole_call *calls;

	for (size_t taken; !has_enough(search) && (taken = call_feed_next(scan, &calls));)
		for (const struct whole_call *call = calls; call < calls + taken; call++) {
			struct tally *tally = search->tallies[names[call->function]];
			const struct instance instance = {
				call->start_ns, call->end_ns - call->start_ns,
				chunks,		0,
				call->depth,	call->closing
			};

			if (LIKELY(!are_counted))
				durations_add(&tally->durations, &instance);
			if (UNLIKELY(instance.ns >= tally->floor_ns))
				offer(search, tally, instance);
		}
	call_feed_close(scan);
}

static struct tally *tally_of(const struct search *search, const struct schema *schema)
{
	return search->tallies[search->names->by_id[search->names->function_count + schema->id]];
}

static void count_async_spans(const struct search *search)
{
	struct async_spans *spans = async_spans_open(search->reading);
	const struct task_chunks *ender = NULL;

	for (const struct async_span *span; (span = async_spans_next(spans));) {
		struct tally *tally = tally_of(search, span->begin->schema);
		const uint32_t tid = span->end_tid ? span->end_tid : span->begin->tid;

		ender = ender && ender->task->tid == tid
				? ender
				: store_reader_task(search->reading->reader, tid);
		if (tally && ender)
			count(search, tally,
			      (struct instance){ span->begin->time_ns,
						 span->end_ns - span->begin->time_ns, ender,
						 .closing = span->end_tid ? STEP_RETURN
									  : STEP_STILL_OPEN,
						 .is_async = true });
	}
	async_spans_close(spans);
}

static struct instance instance_of(const struct task_chunks *chunks, const struct event *event,
				   uint64_t attached_ns)
{
	if (!event_is_request(event))
		return (struct instance){ event->time_ns, event->duration_ns, chunks,
					  .closing = event->flags == EVENT_UNFINISHED
							     ? STEP_STILL_OPEN
							     : STEP_RETURN };
	return (struct instance){
		request_start_ns(event),
		request_end_ns(event) - request_start_ns(event),
		chunks,
		(uint16_t)event->schema->id,
		.closing = STEP_RETURN,
		.is_guess =
			request_start_ns(event) + event->values[REQUEST_DURATION_NS].number / 4 <
				attached_ns ||
			(event->values[REQUEST_IS_UNSURE].number &&
			 value_is(event->values[REQUEST_ENDING], request_endings[2]))
	};
}

const char *search_program_of(const struct reading *reading, const struct task_chunks *chunks)
{
	const struct task *leader =
		map_get(&reading->labels.catalog->tasks_by_tid, chunks->task->pid);

	return (leader ? leader : chunks->task)->name;
}

const char *search_next_server(const struct reading *reading, const char *previous)
{
	const char *next = NULL;

	ARRAY_EACH(chunks, reading_tasks(reading)) {
		const struct chunk_range requests =
			chunk_range_of(chunks, CHUNK_EVENTS, EVENT_REQUEST);
		const char *program = search_program_of(reading, chunks);

		if (requests.first < requests.end && (!previous || strcmp(program, previous) > 0) &&
		    (!next || strcmp(program, next) < 0))
			next = program;
	}
	return next;
}

static void count_events(const struct search *search, uint32_t class)
{
	struct event_scan scan = { 0 };
	bool is_sought = false;

	ARRAY_EACH(schema, search->names->catalog->schemas)
		is_sought |= schema->name && schema->class == class && tally_of(search, schema);
	ARRAY_EACH(chunks, reading_tasks(search->reading)) {
		if (search->program &&
		    strcmp(search->program, search_program_of(search->reading, chunks)) != 0)
			continue;
		scan.chunks = chunk_range_of(chunks, CHUNK_EVENTS, class);

		const uint64_t attached_ns =
			is_sought && scan.chunks.first < scan.chunks.end
				? explainer_attached_ns(search->reading->reader, chunks,
							&(uint64_t){ 0 })
				: 0;

		while (is_sought && !has_enough(search) &&
		       event_scan_next(&scan, search->reading->reader))
			if (tally_of(search, scan.event.schema) &&
			    (class == EVENT_SYSCALL || event_is_request(&scan.event)))
				count(search, tally_of(search, scan.event.schema),
				      instance_of(chunks, &scan.event, attached_ns));
	}
	event_scan_free(&scan);
}

/* A summary counts each stretch of a frame that was left and resumed. And it cannot tell whether a
 * call lay inside another, or only inside a frame that was there before. */
static bool is_summed_truly(const struct catalog *catalog, const struct figures *figures)
{
	return !(catalog->functions.items[figures->id].flags & FUNCTION_KERNEL) &&
	       !figures->sums[SUM_RESUMED] &&
	       !(figures->sums[SUM_CARRIED] && figures->sums[SUM_NESTED]);
}

/* A longer one comes later, as one that holds another does. */
static int shortest_first(const void *left, const void *right)
{
	const struct instance *a = left, *b = right;

	return a->ns != b->ns ? COMPARE(a->ns, b->ns) : COMPARE(a->start_ns, b->start_ns);
}

static void take_summed(const struct search *search, struct tally *tally)
{
	SCOPED __typeof__(tally->kept) offered = tally->kept;

	tally->kept = (__typeof__(tally->kept)){ 0 };
	ARRAY_SORT(offered, shortest_first);
	ARRAY_EACH(call, offered)
		if (!search->options->at_ns)
			search->take(search, tally, *call);
}

/* A chunk lists the frames that are open at its start, so only a few need be read. */
static void offer_at(const struct search *search, const bool *functions, uint64_t at_ns)
{
	struct call_decoder decoder = { search->reading->reader, search->names->catalog };

	ARRAY_EACH(chunks, reading_tasks(search->reading)) {
		const struct chunk_range before = chunk_range_starting(
			chunk_range_of(chunks, CHUNK_CALLS, CALLS_OF_PROGRAM), 0, at_ns);
		struct call_query query = { functions, 0, at_ns, 1U << OPENING_CALL };

		if (chunks->last_ns < at_ns ||
		    (search->options->tids && !map_get(search->options->tids, chunks->task->tid)))
			continue;
		if (before.first < before.end && call_decoder_load(&decoder, before.end - 1))
			query.from_ns = before.end[-1].first_ns;
		ARRAY_EACH(frame, decoder.wanted)
			if (functions[frame->function])
				query.from_ns = MIN(query.from_ns, frame->start_ns);
		count_frames(search, chunks, &query, true);
	}
	call_decoder_free(&decoder);
}

/* Clears the marks of the functions that the recording's summary answers for. */
static void count_from_summary(const struct search *search, bool *is_sought)
{
	const struct name_groups *names = search->names;
	struct summary summary;

	summary_init(&summary, names->catalog);
	if (!stored_load_whole(search->reading, &summary, TOPIC_SUMS | TOPIC_SLOWEST)) {
		summary_free(&summary);
		return;
	}
	for (size_t id = 0; id < names->function_count; id++) {
		const struct figures *figures = summary.by_id[id];
		struct tally *tally = search->tallies[names->by_id[id]];

		if (!tally || !figures)
			continue;
		tally->needs_scan |= !is_summed_truly(names->catalog, figures);
		durations_join(&tally->durations, &figures->durations);
		ARRAY_EACH(call, figures->slowest)
			ARRAY_PUSH(tally->kept, *call);
	}
	for (size_t name = 0; name < names->groups.count; name++) {
		struct tally *tally = search->tallies[name];

		if (tally && (tally->needs_scan |= tally->durations.count &&
						   !durations_median(&tally->durations).chunks)) {
			durations_free(&tally->durations);
			tally->durations = (struct durations){ 0 };
			tally->kept.count = 0;
		} else if (tally) {
			take_summed(search, tally);
		}
	}

	SCOPED bool *is_summed = memory_zeroed(names->function_count, sizeof(bool));

	for (size_t id = 0; id < names->function_count; id++) {
		is_summed[id] = is_sought[id] && !search->tallies[names->by_id[id]]->needs_scan;
		is_sought[id] &= !is_summed[id];
	}
	if (search->options->at_ns)
		offer_at(search, is_summed, search->options->at_ns);
	summary_free(&summary);
}

void search_run(const struct search *search)
{
	const struct name_groups *names = search->names;
	SCOPED bool *functions = memory_zeroed(names->function_count, sizeof(bool));
	size_t sought = 0;

	for (size_t id = 0; id < names->function_count; id++)
		functions[id] = search->tallies[names->by_id[id]];
	if (search->slowest && search->slowest <= SLOWEST_KEPT &&
	    (search->options->at_ns || !search->options->tids) &&
	    memchr(functions, true, names->function_count))
		count_from_summary(search, functions);
	for (size_t id = 0; id < names->function_count; id++)
		sought += functions[id];

	const struct call_query query = { sought < names->function_count ? functions : NULL, 0,
					  UINT64_MAX, call_openings_in(names->catalog) };

	ARRAY_EACH(chunks, reading_tasks(search->reading))
		if (sought)
			count_frames(search, chunks, &query, false);
	count_async_spans(search);
	count_events(search, EVENT_SYSCALL);
	count_events(search, EVENT_REQUEST);
}

enum suspect_kind search_kind_of(const struct name_group *group)
{
	return group->function				       ? SUSPECT_CALL
	       : text_starts_with(group->name, REQUEST_PREFIX) ? SUSPECT_REQUEST
	       : text_starts_with(group->name, SYSCALL_PREFIX) ? SUSPECT_SYSCALL
							       : SUSPECT_CALL;
}

static const char *without(const char *name, const char *prefix)
{
	return name + (text_starts_with(name, prefix) ? strlen(prefix) : 0);
}

/* A request's name may hold a `*` of its own, so it is a glob only after its prefix. */
static bool is_named(const struct name_group *group, const char *name, enum suspect_kind kind)
{
	if (kind == SUSPECT_CALL)
		return strcmp(group->shown, name) == 0 ||
		       (text_starts_with(group->name, SPAN_PREFIX) &&
			strcmp(without(group->name, SPAN_PREFIX), name) == 0);
	if (kind == SUSPECT_REQUEST && text_starts_with(name, REQUEST_PREFIX))
		return text_matches_glob(group->name, strlen(group->name), name, strlen(name));
	return kind == SUSPECT_REQUEST ? strcmp(without(group->name, REQUEST_PREFIX), name) == 0
				       : strcmp(without(group->name, SYSCALL_PREFIX),
						without(name, SYSCALL_PREFIX)) == 0;
}

bool *search_find_named(const struct name_groups *names, const char *name)
{
	static const enum suspect_kind order[] = { SUSPECT_CALL, SUSPECT_REQUEST, SUSPECT_SYSCALL };
	SCOPED bool *is_called = name_groups_called(names, without(name, FUNCTION_PREFIX));
	bool *is_found = memory_zeroed(names->groups.count + 1, sizeof(*is_found)), has_any = false;

	for (const enum suspect_kind *kind = order; !has_any && kind < order + COUNT_OF(order);
	     kind++)
		for (size_t i = 0; i < names->groups.count; i++)
			has_any |= is_found[i] = search_kind_of(&names->groups.items[i]) == *kind &&
						 ((*kind == SUSPECT_CALL && is_called[i]) ||
						  is_named(&names->groups.items[i], name, *kind));
	return is_found;
}

enum suspect_kind search_kind_among(const struct name_groups *names, const bool *is_marked)
{
	for (size_t i = 0; i < names->groups.count; i++)
		if (is_marked[i])
			return search_kind_of(&names->groups.items[i]);
	return SUSPECT_KINDS;
}

static bool is_only_in_stacks(const struct catalog *catalog, const char *name)
{
	struct name_pattern pattern = name_pattern_exactly(name);
	bool is_found = false;

	ARRAY_EACH(function, catalog->functions)
		is_found |= pattern.language && function->name &&
			    name_pattern_matches(&pattern, function->name);
	name_pattern_free(&pattern);
	return is_found;
}

int search_tell_unknown(const struct reading *reading, const char *name, struct error *error)
{
	const struct catalog *catalog = reading->labels.catalog;
	const bool is_of_event = text_starts_with(name, REQUEST_PREFIX) ||
				 text_starts_with(name, SYSCALL_PREFIX) || strstr(name, " /");
	const char *nearest = NULL, *request = NULL, *path;
	bool has_requests = false;

	if (is_only_in_stacks(catalog, without(name, FUNCTION_PREFIX)))
		return error_set(
			error, ENOENT,
			"%s has %s only in stacks, and none of its calls (record them with "
			"-P '%s', or give no name)",
			reading->path, name, without(name, FUNCTION_PREFIX));
	ARRAY_EACH(schema, catalog->schemas) {
		if (!schema->name ||
		    (schema->class != EVENT_REQUEST && schema->class != EVENT_SYSCALL))
			continue;
		nearest = text_nearer(name, nearest, schema->name);
		has_requests |= schema->class == EVENT_REQUEST;
		if (schema->class == EVENT_REQUEST &&
		    (strcasecmp(schema_own_name(schema), name) == 0 ||
		     (!request && (path = strchr(schema_own_name(schema), '/')) &&
		      strstr(path, name))))
			request = schema_own_name(schema);
	}

	SCOPED char *reason =
		request || is_of_event
			? string_format("the nearest is %s", request   ? request
							     : nearest ? nearest
								       : "none")
			: name_miss_explain_name(catalog, without(name, FUNCTION_PREFIX));

	return error_set(error, ENOENT, "%s has no %s named %s (%s)", reading->path,
			 request || is_of_event ? "request or syscall"
			 : has_requests		? "request, call or span"
						: "call or span",
			 name, reason);
}

void tally_destroy(struct tally *tally)
{
	if (!tally)
		return;
	durations_free(&tally->durations);
	free(tally->kept.items);
	free(tally);
}
