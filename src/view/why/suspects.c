#include "view/why/suspects.h"

#include "base/text.h"
#include "event/labels.h"
#include "query/async_spans.h"
#include "query/call_scan.h"
#include "query/event_walk.h"
#include "select/name_miss.h"

enum {
	STEP_BITS = 5,
	STEPS = 1 << STEP_BITS,
	OCTAVES = 64 - STEP_BITS + 1,
	SPARE_SUSPECTS = 12
};

/* The calls of about one duration, and one of them. */
struct bucket {
	uint64_t count;
	struct instance example;
};

struct tally {
	struct bucket *octaves[OCTAVES];
	ARRAY(struct instance) slowest; /* the slowest first */
	uint64_t count, floor_ns;	/* a call must beat this to be among them */
};

struct search {
	struct suspects *suspects;
	struct reading *reading;
	const struct why_options *options;
	struct tally **tallies; /* by name; NULL for one that is not sought */
	size_t room;
};

static __attribute__((noinline)) void keep_if_slowest(const struct search *search,
						      struct tally *tally, struct instance call)
{
	const struct why_options *options = search->options;
	const uint64_t from_ns = options->at_ns ? options->at_ns : search->reading->rules.from_ns,
		       to_ns = options->at_ns ? options->at_ns : search->reading->rules.to_ns;
	size_t kept = 0;

	if (call.start_ns + call.ns < from_ns || (to_ns && call.start_ns > to_ns) ||
	    (options->tids && !map_get(options->tids, call.chunks->task->tid)))
		return;
	/* The calls inside a recursive one have ended before it. */
	ARRAY_EACH(other, tally->slowest)
		if (other->chunks != call.chunks || other->start_ns < call.start_ns ||
		    call.is_async)
			tally->slowest.items[kept++] = *other;
	tally->slowest.count = kept;
	ARRAY_PUSH(tally->slowest, call);
	for (struct instance *items = tally->slowest.items; kept && items[kept - 1].ns < call.ns;
	     kept--) {
		items[kept] = items[kept - 1];
		items[kept - 1] = call;
	}
	tally->slowest.count = MIN(tally->slowest.count, search->room);
	tally->floor_ns = tally->slowest.count == search->room
				  ? tally->slowest.items[search->room - 1].ns + 1
				  : 0;
}

static inline struct bucket *bucket_of(struct tally *tally, uint64_t ns)
{
	const int octave = ns < STEPS ? 0 : 64 - STEP_BITS - __builtin_clzll(ns);

	if (UNLIKELY(!tally->octaves[octave]))
		tally->octaves[octave] = memory_zeroed(STEPS, sizeof(struct bucket));
	return &tally->octaves[octave][(octave ? ns >> (octave - 1) : ns) % STEPS];
}

/* At each power of two. The very first may lie before a saved window, or in the start-up. */
static inline bool wants_example(const struct bucket *bucket)
{
	return (bucket->count & (bucket->count + 1)) == 0;
}

static void count_call(const struct search *search, struct tally *tally, struct instance call)
{
	struct bucket *bucket = bucket_of(tally, call.ns);

	if (wants_example(bucket))
		bucket->example = call;
	bucket->count++;
	tally->count++;
	if (call.ns >= tally->floor_ns)
		keep_if_slowest(search, tally, call);
}

static void count_frames(const struct search *search, const struct task_chunks *chunks,
			 const struct call_query *query)
{
	struct call_scan *scan =
		call_scan_open(search->reading->reader, chunks, CALLS_OF_PROGRAM, query);
	const uint32_t *names = search->suspects->names.by_id;
	const struct whole_call *calls;

	for (size_t count; (count = call_scan_next(scan, &calls));)
		for (const struct whole_call *call = calls; call < calls + count; call++) {
			struct tally *tally = search->tallies[names[call->function]];
			const uint64_t ns = call->end_ns - call->start_ns;
			struct bucket *bucket = bucket_of(tally, ns);

			if (LIKELY(!wants_example(bucket) && ns < tally->floor_ns)) {
				bucket->count++;
				tally->count++;
			} else {
				count_call(search, tally,
					   (struct instance){ call->start_ns, ns, chunks,
							      call->depth, call->closing });
			}
		}
	call_scan_close(scan);
}

static void count_all(const struct search *search)
{
	const struct name_groups *names = &search->suspects->names;
	SCOPED bool *functions = memory_zeroed(names->function_count, sizeof(bool));
	const struct call_query query = { search->options->name ? functions : NULL, 0, UINT64_MAX,
					  call_openings_in(names->catalog) };
	struct async_spans *spans = async_spans_open(search->reading);
	const struct task_chunks *ender = NULL;

	for (size_t id = 0; id < names->function_count; id++)
		functions[id] = search->tallies[names->by_id[id]];
	ARRAY_EACH(chunks, reading_tasks(search->reading))
		count_frames(search, chunks, &query);
	for (const struct async_span *span; (span = async_spans_next(spans));) {
		struct tally *tally = search->tallies[names->by_id[names->function_count +
								   span->begin->schema->id]];
		const uint32_t tid = span->end_tid ? span->end_tid : span->begin->tid;

		ender = ender && ender->task->tid == tid
				? ender
				: store_reader_task(search->reading->reader, tid);
		if (tally && ender)
			count_call(search, tally,
				   (struct instance){ span->begin->time_ns,
						      span->end_ns - span->begin->time_ns, ender, 0,
						      span->end_tid ? STEP_RETURN : STEP_STILL_OPEN,
						      true });
	}
	async_spans_close(spans);
}

static struct instance median_of(const struct tally *tally)
{
	uint64_t seen = 0;

	for (size_t octave = 0; octave < OCTAVES; octave++)
		for (size_t step = 0; tally->octaves[octave] && step < STEPS; step++)
			if (2 * (seen += tally->octaves[octave][step].count) >= tally->count)
				return tally->octaves[octave][step].example;
	return (struct instance){ 0 };
}

/* By what only this view takes for its name. */
static bool is_named(const struct name_group *group, const char *name)
{
	return strcmp(group->shown, name) == 0 ||
	       (text_starts_with(group->name, SPAN_PREFIX) &&
		strcmp(group->name + strlen(SPAN_PREFIX), name) == 0);
}

/* The flight recorder's note names the very call, which need not be the slowest of its name. */
static void mark_saved(void *context, const struct task *task, const struct event *event)
{
	struct suspects *suspects = context;

	if (!event_is(event, &schema_saved))
		return;
	ARRAY_EACH(suspect, suspects->found)
		suspect->was_saved_for |=
			suspect->call.chunks->task == task &&
			suspect->call.start_ns == event->values[SAVED_START_NS].number &&
			suspect->call.ns == event->values[SAVED_DURATION_NS].number;
}

/* A call into a library is only a part of its caller, unless nothing else stands out. */
static int rank_of(const struct suspect *suspect)
{
	const bool is_import =
		suspect->name->function && (suspect->name->function->flags & FUNCTION_IMPORT);
	const bool stands_out = suspect->count > 1 && suspect->call.ns / 2 >= suspect->median.ns &&
				suspect->call.closing != STEP_STILL_OPEN;

	return suspect->was_saved_for ? 3 : !stands_out ? 0 : is_import ? 1 : 2;
}

static int by_excess(const void *left, const void *right)
{
	const struct suspect *a = left, *b = right;

	if (rank_of(a) != rank_of(b))
		return COMPARE(rank_of(b), rank_of(a));
	return rank_of(a) ? COMPARE(b->call.ns - MIN(b->call.ns, b->median.ns),
				    a->call.ns - MIN(a->call.ns, a->median.ns))
			  : COMPARE(b->call.ns, a->call.ns);
}

static int by_duration(const void *left, const void *right)
{
	return COMPARE(((const struct suspect *)right)->call.ns,
		       ((const struct suspect *)left)->call.ns);
}

static bool overlaps(const struct instance *a, const struct instance *b)
{
	return a->chunks == b->chunks && a->start_ns <= b->start_ns + b->ns &&
	       b->start_ns <= a->start_ns + a->ns;
}

/* One delay makes an outlier of each frame around it. */
static void keep_distinct(struct suspects *suspects, size_t room)
{
	size_t kept = 0;

	ARRAY_EACH(suspect, suspects->found) {
		bool is_new = kept < room && (!kept || rank_of(suspect));

		for (size_t i = 0; is_new && i < kept; i++)
			is_new = !overlaps(&suspects->found.items[i].call, &suspect->call);
		if (is_new)
			suspects->found.items[kept++] = *suspect;
	}
	suspects->found.count = kept;
}

static const char *bare_name(const struct why_options *options)
{
	return options->name + (text_starts_with(options->name, "func:") ? strlen("func:") : 0);
}

static int tell_unknown(const struct search *search, struct error *error)
{
	SCOPED char *reason =
		name_miss_explain_name(search->reading->labels.catalog, bare_name(search->options));

	return error_set(error, ENOENT, "%s has no call or span named %s (%s)",
			 search->reading->path, search->options->name, reason);
}

/* Frees the tallies. Returns how many calls they counted. */
static uint64_t gather(const struct search *search)
{
	struct suspects *suspects = search->suspects;
	uint64_t count = 0;

	for (size_t name = 0; name < suspects->names.groups.count; name++) {
		struct tally *tally = search->tallies[name];

		if (!tally)
			continue;
		count += tally->count;
		ARRAY_EACH(call, tally->slowest)
			ARRAY_PUSH(suspects->found,
				   (struct suspect){ &suspects->names.groups.items[name], *call,
						     median_of(tally), tally->count });
		for (size_t octave = 0; octave < OCTAVES; octave++)
			free(tally->octaves[octave]);
		free(tally->slowest.items);
		free(tally);
	}
	free(search->tallies);
	return count;
}

int suspects_find(struct suspects *suspects, struct reading *reading,
		  const struct why_options *options, struct error *error)
{
	struct search search = { suspects, reading, options, .room = options->count };

	*suspects = (struct suspects){ 0 };
	name_groups_init(&suspects->names, &reading->labels);
	search.tallies = memory_zeroed(suspects->names.groups.count, sizeof(struct tally *));

	SCOPED bool *is_called =
		options->name ? name_groups_called(&suspects->names, bare_name(options)) : NULL;

	for (size_t name = 0; name < suspects->names.groups.count; name++)
		if (!options->name || is_called[name] ||
		    is_named(&suspects->names.groups.items[name], options->name))
			search.tallies[name] = memory_zeroed(1, sizeof(struct tally));
	count_all(&search);

	const uint64_t count = gather(&search);

	if (options->name) {
		ARRAY_SORT(suspects->found, by_duration);
		suspects->found.count = MIN(suspects->found.count, options->count);
	} else {
		event_walk(reading, 1U << EVENT_NOTE, mark_saved, suspects);
		ARRAY_SORT(suspects->found, by_excess);
		keep_distinct(suspects, options->count + SPARE_SUSPECTS);
	}
	if (!count && options->name)
		return tell_unknown(&search, error);
	if (!suspects->found.count)
		return error_set(
			error, ENOENT, "%s has no %s%s%s to explain%s", reading->path,
			options->name ? "call of " : "call or span",
			options->name ? options->name : "", count ? " in that time or thread" : "",
			count ? "" : " (record them with `weft record`, without --no-calls)");
	return 0;
}

void suspects_free(struct suspects *suspects)
{
	name_groups_free(&suspects->names);
	free(suspects->found.items);
}
