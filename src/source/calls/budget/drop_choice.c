/*
 * Rare functions cost little, so they stay. Of the others, those stay whose calls do the most work,
 * since a slow request is a slow call of one of them. Calls into libraries are not counted as
 * work. They are mostly syscalls, which are recorded anyway, and so a wrapper of one ranks low.
 */
#include "source/calls/budget/drop_choice.h"

/* Of the allowance. */
#define RARE_PART 0.15
#define EXITS_PART 0.2

enum {
	/* No function is dropped for so few calls. */
	FEW_CALLS = 32
};

struct spender {
	double cost_ns;
	double lightness; /* the less it is worth, the greater */
	struct callee *callee;
	struct exit_group *group;
};

struct spenders {
	ARRAY(struct spender) all;
};

DEFINE_ORDER(by_cost, struct spender, cost_ns)
DEFINE_ORDER(by_lightness, struct spender, lightness)

/* Removes those that fit in the room, in their order. Returns the room that is left. */
static double keep_fitting(struct spenders *spenders, double room_ns)
{
	size_t left = 0;

	ARRAY_EACH(spender, spenders->all) {
		if (spender->cost_ns <= room_ns)
			room_ns -= spender->cost_ns;
		else
			spenders->all.items[left++] = *spender;
	}
	spenders->all.count = left;
	return room_ns;
}

DEFINE_ORDER(by_target, struct tail_jump, to)

struct jumpers {
	ARRAY(uint32_t) functions;
};

/* The function itself, and those that jump to it, directly or not. The caller frees them. */
static struct jumpers find_jumpers(struct known_module *module, uint32_t function,
				   bool passes_handovers)
{
	SCOPED bool *is_found = memory_zeroed(module->plan->functions.count, sizeof(*is_found));
	struct jumpers found = { 0 };
	size_t at;

	if (!module->jumps_by_target.count) {
		ARRAY_EACH(jump, module->plan->tail_jumps)
			if (jump->kind == ROUTE_FUNCTION)
				ARRAY_PUSH(module->jumps_by_target, *jump);
		ARRAY_SORT(module->jumps_by_target, by_target);
	}
	ARRAY_PUSH(found.functions, function);
	is_found[function] = true;
	for (size_t i = 0; i < found.functions.count; i++) {
		const uint32_t target = found.functions.items[i];

		ARRAY_FIND_AFTER(at, module->jumps_by_target, to, target);
		while (at > 0 && module->jumps_by_target.items[--at].to == target) {
			const struct tail_jump *jump = &module->jumps_by_target.items[at];

			if (is_found[jump->from] ||
			    (!passes_handovers && target == function && jump->has_handover))
				continue;
			is_found[jump->from] = true;
			ARRAY_PUSH(found.functions, jump->from);
		}
	}
	return found;
}

/* Returns NULL unless it is still traced. */
static struct callee *traced_callee(struct library *library, const struct known_module *module,
				    uint32_t function)
{
	struct callee *callee = &library->callees.items[module->function_callees[function]];

	return module->function_callees[function] && !callee->is_dropped ? callee : NULL;
}

/*
 * A function's exits also end the functions that jump to it. Those will end at their jumps instead,
 * or be dropped if there is no site there. Returns false if the user has asked for one of them.
 */
static bool release_jumpers(struct library *library, const struct exit_group *group,
			    uint64_t now_ns)
{
	const struct jumpers all = find_jumpers(group->module, group->subject, true),
			     needy = find_jumpers(group->module, group->subject, false);
	bool is_allowed = true;

	ARRAY_EACH(function, all.functions) {
		const struct callee *callee = traced_callee(library, group->module, *function);

		is_allowed &= !callee || library_may_drop(library, callee);
	}
	ARRAY_EACH(function, needy.functions) {
		struct callee *callee = traced_callee(library, group->module, *function);

		if (is_allowed && callee)
			library_drop(library, callee, now_ns);
	}
	free(all.functions.items);
	free(needy.functions.items);
	return is_allowed;
}

/* Where the user has asked for calls, one of those may need a site after a call to see its end. */
static bool silence(struct library *library, struct exit_group *group, uint64_t now_ns)
{
	if (group->kind == SITE_EXIT ? !release_jumpers(library, group, now_ns)
				     : choice_names_functions(library->choice) ||
					       (library->spares_marks && library->has_marks))
		return false;
	library->has_silenced |= group->kind != SITE_EXIT;
	return group->is_silenced = library->has_new_drops = true;
}

/* Returns the part of the room that the exits leave. */
static double judge_exits(struct library *library, const struct hook_costs *costs, double room_ns,
			  struct drop_outcome *outcome, uint64_t now_ns)
{
	struct spenders groups = { 0 };

	ARRAY_EACH(group, library->exit_groups)
		if (group->idle > group->judged_idle + 2 * (uint64_t)RT_SKIPS_PER_CELL)
			ARRAY_PUSH(groups.all,
				   (struct spender){ (double)(group->idle - group->judged_idle) *
							     costs->idle_exit_ns,
						     .group = group });
	ARRAY_SORT(groups.all, by_cost);
	room_ns = keep_fitting(&groups, room_ns);
	ARRAY_EACH(spender, groups.all)
		if (silence(library, spender->group, now_ns))
			outcome->leftover_ns +=
				spender->cost_ns / costs->idle_exit_ns * costs->switched_off_ns;
	free(groups.all.items);
	return room_ns;
}

/*
 * The usual work is measured once, since dropping what a function calls would change it. Slow calls
 * can at most double the worth, for some of them are only pre-empted.
 */
static double worth_of(struct callee *callee)
{
	const double calls = (double)callee->calls;

	if (callee->usual_work_ns == 0)
		callee->usual_work_ns = (double)(callee->work_ns + 1) / calls;
	return callee->usual_work_ns + MIN((double)callee->slow_ns / calls, callee->usual_work_ns);
}

struct drop_outcome drop_choice_make(struct library *library, const struct hook_costs *costs,
				     double allowed_ns, uint64_t now_ns)
{
	struct drop_outcome outcome = { 0 };
	struct spenders callees = { 0 };
	double room_ns = (1 - RARE_PART - EXITS_PART) * allowed_ns +
			 judge_exits(library, costs, EXITS_PART * allowed_ns, &outcome, now_ns);

	ARRAY_EACH(callee, library->callees) {
		const uint64_t calls = callee->calls - callee->judged_calls;
		const double cost_ns = (double)calls * costs->call_ns;

		if (callee->is_dropped)
			outcome.leftover_ns += 2 * (double)calls * costs->switched_off_ns;
		else if (calls > FEW_CALLS && !library_may_drop(library, callee))
			outcome.named_ns += cost_ns;
		else if (calls > FEW_CALLS)
			ARRAY_PUSH(callees.all,
				   (struct spender){ cost_ns, -worth_of(callee), callee });
	}
	ARRAY_SORT(callees.all, by_cost);
	/* When the named ones use it all, dropping the rare ones too would gain nothing. */
	room_ns =
		keep_fitting(&callees, RARE_PART * allowed_ns) + MAX(room_ns - outcome.named_ns, 0);
	ARRAY_SORT(callees.all, by_lightness);
	keep_fitting(&callees, room_ns);
	ARRAY_EACH(spender, callees.all) {
		library_drop(library, spender->callee, now_ns);
		outcome.leftover_ns +=
			2 * spender->cost_ns / costs->call_ns * costs->switched_off_ns;
	}
	free(callees.all.items);
	return outcome;
}
