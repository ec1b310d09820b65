#include "view/why/slow_requests.h"

#include "base/duration.h"

enum {
	LEAST_CAUSING_PERCENT = 25
};

/* Less what weft added, and less what it did not see if that is most of it. */
static uint64_t untraced_ns(const struct candidate *request)
{
	const uint64_t ns = request->suspect->call.ns;
	uint64_t unknown_ns = 0;

	if (!request->own)
		return ns;
	ARRAY_EACH(evidence, request->own->evidence)
		unknown_ns += evidence->is_unknown ? evidence->ns : 0;
	return ns - (unknown_ns > ns / 2 ? unknown_ns : explanation_wefts_ns(request->own));
}

/*
 * Puts the slowest of the rest in that place, going by the time that each would have taken without
 * weft. One may be slow just after an attach, until the budget has dropped the hot functions.
 */
static void bring_slowest(const struct inquiry *inquiry, struct candidate *place,
			  const struct candidate *end)
{
	for (struct candidate *slowest = place; !place->suspect->was_saved_for; slowest = place) {
		candidate_explanation(inquiry, place);
		for (struct candidate *other = place + 1; other < end; other++)
			if (!other->is_told && !other->suspect->call.is_guess &&
			    untraced_ns(place) < place->suspect->call.ns &&
			    untraced_ns(other) > untraced_ns(slowest))
				slowest = other;
		if (slowest == place)
			return;

		const struct candidate found = *slowest;

		memmove(place + 1, place, (size_t)(slowest - place) * sizeof(*place));
		*place = found;
	}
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
	       blames(candidate_explanation(inquiry, victim), request,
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

static void tell_passed_over(uint64_t ns)
{
	SCOPED struct buffer time = { 0 };

	duration_put(&time, ns);
	notice("leaving out a request of %s, which weft itself slowed or did not see whole (`weft "
	       "why "
	       "'request:*'` explains it)",
	       buffer_string(&time));
}

void slow_requests_tell(struct inquiry *inquiry, const struct suspects *suspects, bool only_saved)
{
	struct candidates candidates = candidates_of(suspects);
	uint64_t told_ns = 0, passed_ns = 0;

	ARRAY_EACH(slowest, candidates.list) {
		if (!inquiry_wants_more(inquiry) || slowest->suspect->was_saved_for != only_saved ||
		    slowest->is_told)
			continue;
		bring_slowest(inquiry, slowest, candidates.list.items + candidates.list.count);
		if (candidate_is_idle(inquiry, slowest))
			continue;

		struct candidate *teller = choose_teller(inquiry, &candidates, slowest);

		ARRAY_EACH(other, candidates.list)
			other->is_told |= is_victim(inquiry, teller, other) ||
					  is_victim(inquiry, other, teller) ||
					  is_victim(inquiry, other, slowest);
		candidate_tell(inquiry, teller);
		told_ns = MAX(told_ns, slowest->suspect->call.ns);
	}
	ARRAY_EACH(other, candidates.list)
		if (!only_saved && !other->is_told && other->suspect->call.ns > told_ns &&
		    (candidate_is_idle(inquiry, other) ||
		     untraced_ns(other) < other->suspect->call.ns))
			passed_ns = MAX(passed_ns, other->suspect->call.ns);
	if (passed_ns)
		tell_passed_over(passed_ns);
	candidates_free(&candidates);
}
