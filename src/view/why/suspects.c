#include "view/why/suspects.h"

#include "base/duration.h"
#include "query/event_walk.h"
#include "view/why/search.h"

enum {
	SPARE_SUSPECTS = 12,
	/* A function that is called this often is judged against its own median. */
	MANY_CALLS = 8,
	STALL_CANDIDATES = 64,
	LEAST_STALL_PERCENT = 20
};

#define SHORTEST_STALL_NS NS_PER_MS

/* How many of each name to keep, and whether one delay of many requests is to count once. */
struct room {
	size_t count;
	bool joins_requests;
};

/* The calls inside a recursive one have ended before it. */
static bool is_part_of(const struct instance *part, const struct instance *whole,
		       const struct room *room)
{
	if (whole->schema)
		return room->joins_requests && part->chunks == whole->chunks &&
		       part->ns <= whole->ns && instances_overlap(part, whole);
	return part->chunks == whole->chunks && part->start_ns >= whole->start_ns &&
	       part->start_ns + part->ns <= whole->start_ns + whole->ns && !whole->is_async;
}

static void keep_if_slowest(const struct search *search, struct tally *tally, struct instance call)
{
	const struct room *room = search->context;
	size_t kept = 0;

	ARRAY_EACH(other, tally->kept)
		if (call.schema && is_part_of(&call, other, room))
			return;
	ARRAY_EACH(other, tally->kept)
		if (!is_part_of(other, &call, room))
			tally->kept.items[kept++] = *other;
	tally->kept.count = kept;
	ARRAY_PUSH(tally->kept, call);
	for (struct instance *items = tally->kept.items; kept && items[kept - 1].ns < call.ns;
	     kept--) {
		items[kept] = items[kept - 1];
		items[kept - 1] = call;
	}
	tally->kept.count = MIN(tally->kept.count, room->count);
	tally->floor_ns =
		tally->kept.count == room->count ? tally->kept.items[room->count - 1].ns + 1 : 0;
}

static uint64_t find_once(struct suspects *suspects, struct search search, const bool *is_sought,
			  enum suspect_kind kind, struct room room)
{
	const struct name_group *groups = search.names->groups.items;
	uint64_t count = 0;

	search.tallies = memory_zeroed(search.names->groups.count + 1, sizeof(struct tally *));
	search.take = keep_if_slowest;
	search.context = &room;
	search.slowest = room.count;
	for (size_t name = 0; name < search.names->groups.count; name++)
		if (is_sought ? is_sought[name] : search_kind_of(&groups[name]) == kind)
			search.tallies[name] = memory_zeroed(1, sizeof(struct tally));
	search_run(&search);
	for (size_t name = 0; name < search.names->groups.count; name++) {
		const struct tally *tally = search.tallies[name];
		const struct durations *all = tally ? &tally->durations : NULL;

		for (size_t i = 0; tally && i < tally->kept.count; i++)
			ARRAY_PUSH(suspects->found,
				   (struct suspect){ search_kind_of(&groups[name]), &groups[name],
						     tally->kept.items[i], durations_median(all),
						     all->count, durations_total_ns(all) });
		count += tally ? all->count : 0;
		tally_destroy(search.tallies[name]);
	}
	free(search.tallies);
	return count;
}

/* Returns how many it counted. With no marks, it seeks every name of the kind. */
static uint64_t find(struct suspects *suspects, struct search search, const bool *is_sought,
		     enum suspect_kind kind, struct room room)
{
	uint64_t count = 0;

	if (kind != SUSPECT_REQUEST)
		return find_once(suspects, search, is_sought, kind, room);
	while ((search.program = search_next_server(search.reading, search.program)))
		count += find_once(suspects, search, is_sought, kind, room);
	return count;
}

static int by_duration(const void *left, const void *right)
{
	return COMPARE(((const struct suspect *)right)->call.ns,
		       ((const struct suspect *)left)->call.ns);
}

int suspects_find_named(struct suspects *suspects, struct reading *reading,
			const struct name_groups *names, const struct why_options *options,
			struct error *error)
{
	SCOPED bool *is_named = search_find_named(names, options->name);

	if (!find(suspects, (struct search){ reading, names, options }, is_named,
		  search_kind_among(names, is_named), (struct room){ options->count }))
		return search_tell_unknown(reading, options->name, error);
	ARRAY_SORT(suspects->found, by_duration);
	suspects->found.count = MIN(suspects->found.count, options->count);
	return suspects->found.count
		       ? 0
		       : error_set(error, ENOENT,
				   "%s has no call of %s in that time or thread to explain",
				   reading->path, options->name);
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

static int by_request(const void *left, const void *right)
{
	const struct suspect *a = left, *b = right;

	return a->was_saved_for != b->was_saved_for ? COMPARE(b->was_saved_for, a->was_saved_for)
	       : a->call.is_guess != b->call.is_guess
		       ? COMPARE((int)a->call.is_guess, (int)b->call.is_guess)
		       : by_duration(a, b);
}

void suspects_find_requests(struct suspects *suspects, struct reading *reading,
			    const struct name_groups *names, const struct why_options *options)
{
	const size_t room = options->count + SPARE_SUSPECTS;

	find(suspects, (struct search){ reading, names, options }, NULL, SUSPECT_REQUEST,
	     (struct room){ room, true });
	event_walk(reading, 1U << EVENT_NOTE, mark_saved, suspects);
	ARRAY_SORT(suspects->found, by_request);
	suspects->found.count = MIN(suspects->found.count, room);
}

static bool is_import(const struct suspect *suspect)
{
	return suspect->name->function && (suspect->name->function->flags & FUNCTION_IMPORT);
}

static bool is_outlier(const struct suspect *suspect)
{
	return suspect->count > 1 && suspect->call.ns / 2 >= suspect->median.ns &&
	       suspect->call.closing != STEP_STILL_OPEN;
}

/* What is left of a call, less the callees that could be blamed in its place. */
static uint64_t stall_of(const struct suspects *suspects, const struct instance *call)
{
	uint64_t ns = call->ns;

	ARRAY_EACH(other, suspects->found)
		if (other->call.chunks == call->chunks && other->call.depth == call->depth + 1 &&
		    instances_overlap(&other->call, call) &&
		    (!is_import(other) || other->count >= MANY_CALLS))
			ns -= MIN(ns, other->count > 1 ? other->total_ns : other->call.ns);
	return ns >= SHORTEST_STALL_NS && ns >= call->ns / 100 * LEAST_STALL_PERCENT ? ns : 0;
}

/* Only the first thread holds the program up. The others do so by making it wait. */
static void find_stalls(struct suspects *suspects, const struct catalog *catalog)
{
	const uint32_t pid = (uint32_t)catalog_number(catalog, "process.pid", 0);
	size_t tried = 0;

	ARRAY_SORT(suspects->found, by_duration);
	ARRAY_EACH(suspect, suspects->found)
		if (suspect->call.chunks->task->tid == pid && suspect->count < MANY_CALLS &&
		    !is_outlier(suspect) && !is_import(suspect) && !suspect->call.is_async &&
		    suspect->call.closing == STEP_RETURN && tried++ < STALL_CANDIDATES)
			suspect->stall_ns = stall_of(suspects, &suspect->call);
}

uint64_t suspect_excess_ns(const struct suspect *suspect)
{
	return is_outlier(suspect) ? suspect->call.ns - suspect->median.ns : suspect->stall_ns;
}

/* A call into a library is only a part of its caller, unless nothing else stands out. */
static int rank_of(const struct suspect *suspect)
{
	return suspect->was_saved_for	     ? 3
	       : !suspect_excess_ns(suspect) ? 0
	       : is_import(suspect)	     ? 1
					     : 2;
}

static int by_excess(const void *left, const void *right)
{
	const struct suspect *a = left, *b = right;

	if (rank_of(a) != rank_of(b))
		return COMPARE(rank_of(b), rank_of(a));
	return suspect_excess_ns(a) != suspect_excess_ns(b)
		       ? COMPARE(suspect_excess_ns(b), suspect_excess_ns(a))
		       : by_duration(a, b);
}

/* One delay makes an outlier of each frame around it. A stall does not explain what ran inside it.
 */
static void keep_distinct(struct suspects *suspects, size_t room)
{
	size_t kept = 0;

	ARRAY_EACH(suspect, suspects->found) {
		bool is_new = kept < room && (!kept || rank_of(suspect));

		for (const struct suspect *known = suspects->found.items;
		     is_new && known < suspects->found.items + kept; known++)
			is_new = known->call.chunks != suspect->call.chunks ||
				 !instances_overlap(&known->call, &suspect->call) ||
				 (known->stall_ns && rank_of(suspect) == 2 &&
				  suspect->call.depth > known->call.depth);
		if (is_new)
			suspects->found.items[kept++] = *suspect;
	}
	suspects->found.count = kept;
}

void suspects_find_calls(struct suspects *suspects, struct reading *reading,
			 const struct name_groups *names, const struct why_options *options)
{
	find(suspects, (struct search){ reading, names, options }, NULL, SUSPECT_CALL,
	     (struct room){ options->count });
	event_walk(reading, 1U << EVENT_NOTE, mark_saved, suspects);
	find_stalls(suspects, names->catalog);
	ARRAY_SORT(suspects->found, by_excess);
	keep_distinct(suspects, options->count + SPARE_SUSPECTS);
}
