#include "view/why/doubts.h"

#include <inttypes.h>

#include "base/duration.h"
#include "view/calls/overhead.h"

enum {
	LOSS_LIMIT = 3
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
	{ DOUBT_BOUNDARY,
	  "a request's start and end are a guess from the turns on its connection" },
	{ DOUBT_PIPELINED,
	  "it was read and answered together with other requests, whose work counts as its own" },
	{ DOUBT_OWNER, "another request was read just before a long stretch of work, which may "
		       "have been that one's" },
	{ DOUBT_CLOSED,
	  "its connection was closed with no whole reply, so it lasted at least this long" },
	{ DOUBT_UNFINISHED, "it had no whole reply when the recording ended" },
};

static void add_losses(struct answer *answer, const struct explainer *explainer)
{
	const struct explanation *own = answer->own;
	ARRAY(struct loss_total) totals = { 0 };

	ARRAY_EACH(spot, explainer->blind_spots) {
		size_t at = 0;

		if (!spot->text || spot->host != own->task->tid / HOST_ID_STEP ||
		    spot->to_ns < own->from_ns || spot->from_ns > own->to_ns ||
		    (spot->tid && spot->tid != own->task->tid) ||
		    (spot->is_of_module && explainer->reading->model.names_samples &&
		     answer->suspect->kind != SUSPECT_CALL))
			continue;
		while (at < totals.count && strcmp(totals.items[at].text, spot->text) != 0)
			at++;
		if (at < totals.count)
			totals.items[at].count += spot->count;
		else if (totals.count < LOSS_LIMIT)
			ARRAY_PUSH(totals, (struct loss_total){ spot->text, spot->count });
	}
	ARRAY_EACH(total, totals) {
		SCOPED char *text = loss_with_count(total->text, total->count);

		ARRAY_PUSH(answer->doubts,
			   total->count ? string_format("%s %s lost around this time", text,
							total->count == 1 ? "was" : "were")
					: string_format("the recording lacks %s", text));
	}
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
	if (answer->suspect->name && answer->suspect->name->dropped_ns)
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

void doubts_add(struct answer *answer, const struct explainer *explainer)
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
	if (answer->suspect->kind == SUSPECT_SYSCALL &&
	    (catalog_property(answer->labels->catalog, "kernel.summed") ||
	     catalog_property(answer->labels->catalog, "kernel.unhooked_ns")))
		ARRAY_PUSH(answer->doubts,
			   string_copy("the budget left out short syscalls, so the count and the "
				       "median are of the rest (--overhead none keeps each)"));
	add_losses(answer, explainer);
	add_own_cost(answer, &explainer->reading->model);
}
