#include "source/calls/control/changes.h"

#include "base/duration.h"
#include "source/calls/control/channel.h"
#include "source/calls/read/goroutine_calls.h"
#include "source/calls/read/step_output.h"

#define LOOK_NS (10 * NS_PER_MS)

enum {
	NAMED_DROPS = 5
};

static void change_rules(struct choice *choice, const struct control_request *request,
			 uint64_t now_ns)
{
	struct step_rules *steps = &choice->steps;
	const uint32_t given = choice->filters.given;

	steps->given = (steps->given & RULE_CONDITION) |
		       (given & ~(uint32_t)(RULE_BACKTRACE | RULE_KERNEL_FILTER));
	steps->smallest_bytes = choice->smallest_bytes;
	steps->depth = request->depth ? request->depth : steps->depth;
	steps->shortest_ns = request->has_shortest ? request->shortest_ns : steps->shortest_ns;
	if (!steps->switches && (request->switch_rule || (given & RULES_THAT_SWITCH)))
		steps->switches = memory_zeroed(1, sizeof(*steps->switches));
	steps->adds_switches = steps->switches;
	if (request->switch_rule)
		trace_switches_add(steps->switches, request->switch_rule, now_ns);
}

static void change_nester(struct nester *nester, void *now_ns)
{
	step_output_change_filter(nester, *(uint64_t *)now_ns);
}

/* What the filters leave out must not come back as samples. */
static void mark_as_filtered(const struct calls *calls)
{
	struct pipeline *pipeline = calls->library.pipeline;

	pipeline_property(pipeline, "is_filtered", "true");
	pipeline_property(pipeline, "calls.filtered", "true");
	if (calls->has_own_samples)
		pipeline_property(pipeline, "samples.role", "overhead");
}

static void tell_misses(const struct library *library, size_t first_rule, struct buffer *notices)
{
	const struct function_rules *filters = &library->choice->filters;
	size_t dropped = 0;

	for (size_t i = first_rule; i < filters->rules.count; i++)
		if (!filters->rules.items[i].has_matched)
			buffer_printf(notices, "-%c %s matches no function that is traced now\n",
				      filters->rules.items[i].option,
				      filters->rules.items[i].typed);
	ARRAY_EACH(callee, library->callees)
		if (callee->is_dropped && callee->detail && first_rule < filters->rules.count &&
		    (callee->detail->marks.rules & RULES_FOR_CALLS & ~(uint32_t)RULE_HIDE) &&
		    dropped++ < NAMED_DROPS)
			buffer_printf(notices,
				      "%s is no longer traced, since --overhead dropped it (record "
				      "with -g to keep every function)\n",
				      callee->named  ? callee->named->name
				      : callee->name ? callee->name
						     : "a function");
}

static void apply(struct calls *calls, const struct control_request *request,
		  struct buffer *notices)
{
	struct choice *choice = calls->library.choice;
	struct event_gate *gate = &calls->context->sink.gate;
	const size_t first_rule = choice->filters.rules.count;
	struct error ignored;

	calls_catch_up(calls, clock_now_ns());

	uint64_t now_ns = calls->caught_up_ns;

	event_gate_will_change(gate, &choice->steps, now_ns);
	control_request_add_rules(request, &choice->filters, &ignored);
	change_rules(choice, request, now_ns);
	library_match_again(&calls->library);
	calls->nesting.gate = gate;
	ARRAY_EACH(arena, calls->arenas) {
		(*arena)->nesting.gate = gate;
		MAP_EACH(const struct family, family, (*arena)->families)
			goroutine_calls_each_nester(family, change_nester, &now_ns);
	}
	if (step_rules_need_filter(&choice->steps))
		mark_as_filtered(calls);
	tell_misses(&calls->library, first_rule, notices);
}

void changes_serve(struct calls *calls, uint64_t now_ns)
{
	struct control_request request;
	struct control_peer peer;

	if (calls->control_fd < 0 || now_ns < calls->control_due_ns)
		return;
	calls->control_due_ns = now_ns + LOOK_NS;
	if (!control_receive(calls->control_fd, &request, &peer))
		return;

	SCOPED struct buffer notices = { 0 };
	struct function_rules trial = { 0 };
	struct error error;
	const int result = control_request_add_rules(&request, &trial, &error);

	function_rules_free(&trial);
	if (result == 0)
		apply(calls, &request, &notices);
	control_answer(calls->control_fd, &peer, result,
		       result < 0 ? error.text : buffer_string(&notices));
	buffer_free(&request.rules);
}
