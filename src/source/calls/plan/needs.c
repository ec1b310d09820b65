/*
 * A traced function ends at one of its own returns, or at one of a function that it has jumped to.
 * If that lies out of sight, the end is seen where the call comes back. So needs flow down the tail
 * jumps to the exits, and from the hidden exits up to the calls.
 */
#include "source/calls/plan/needs.h"

enum {
	NEED_CELL = 0x8000
};

static const struct callee *callee_of(const struct needs *needs, uint32_t number)
{
	const struct callee *callee = number ? &needs->library->callees.items[number] : NULL;

	return callee && !callee->is_dropped ? callee : NULL;
}

static uint32_t function_number(const struct needs *needs, uint32_t index)
{
	return needs->blocked && needs->blocked[index] ? 0 : needs->module->function_callees[index];
}

static uint16_t need_of(const struct needs *needs, uint32_t number)
{
	const struct callee *callee = callee_of(needs, number);

	if (!callee || needs->library->choice->estimates_returns)
		return 0;
	return NEED_CELL | (callee->detail ? callee->detail->exit : 0);
}

static bool add(uint16_t *need, uint16_t more)
{
	const bool grows = more & ~*need;

	*need |= more;
	return grows;
}

/* For a function of another module. */
static uint16_t need_for_others(const struct needs *needs)
{
	const struct choice *choice = needs->library->choice;

	return choice->estimates_returns
		       ? 0
		       : NEED_CELL | (choice_wants_values(choice) ? RT_EXIT_WORD : 0);
}

static uint16_t need_after_import(const struct needs *needs, uint32_t index)
{
	const struct plan *plan = needs->module->plan;
	const struct planned_function *own =
		plan_function_at(plan, plan->imports.items[index].definition);
	const bool ends_unseen = needs->library->unseen_ends.count &&
				 map_get(&needs->library->unseen_ends,
					 plan_name_key(plan->imports.items[index].name));

	return needs->after_imports | (ends_unseen ? need_for_others(needs) : 0) |
	       need_of(needs, needs->module->import_callees[index]) |
	       (own ? needs->after_calls[own - plan->functions.items] : 0);
}

static bool has_silent_exits(const struct needs *needs, uint32_t function)
{
	return needs->module->function_groups &&
	       needs->library->exit_groups.items[needs->module->function_groups[function]]
		       .is_silenced;
}

static bool follow(struct needs *needs, const struct tail_jump *jump)
{
	uint16_t *after_call = &needs->after_calls[jump->from];

	if (jump->kind == ROUTE_IMPORT)
		return add(after_call, need_after_import(needs, jump->to));
	if (jump->kind == ROUTE_POINTER)
		return add(after_call, needs->after_pointers);

	if (jump->has_handover && has_silent_exits(needs, jump->to))
		return false;

	const bool grows = add(&needs->at_exits[jump->to], needs->at_exits[jump->from]);

	return add(after_call, needs->after_calls[jump->to]) || grows;
}

/* A traced function that is jumped to by a pointer must take the value for the one that jumped. */
static bool follow_pointers(struct needs *needs)
{
	const struct plan *plan = needs->module->plan;
	uint16_t passed = 0;
	bool grows = false;

	ARRAY_EACH(jump, plan->tail_jumps)
		passed |= jump->kind == ROUTE_POINTER ? needs->at_exits[jump->from] : 0;
	for (size_t i = 0; i < plan->functions.count; i++) {
		const struct planned_function *function = &plan->functions.items[i];

		if (function->is_taken && needs->at_exits[i])
			grows |= add(&needs->at_exits[i], passed);
		if (function->has_hidden_exit)
			grows |= add(&needs->after_calls[i], needs->at_exits[i]);
		if (function->is_taken)
			grows |= add(&needs->after_pointers, needs->after_calls[i]);
	}
	return grows;
}

/* Whether its calls by a pointer or an import may lead to a traced function of another module. */
static bool watches_other_modules(const struct needs *needs)
{
	const struct choice *choice = needs->library->choice;

	return (needs->module->is_executable || needs->module->callee_count) &&
	       choice_wants_libraries(choice) && !choice->estimates_returns;
}

static bool has_language(const struct needs *needs)
{
	return needs->module->plan->has_language_sites && !needs->lacks_language;
}

void needs_work_out(struct needs *needs)
{
	const struct choice *choice = needs->library->choice;
	const struct plan *plan = needs->module->plan;
	const uint16_t for_others = need_for_others(needs);
	const struct planned_function *evaluator =
		has_language(needs) ? plan_function_at(plan, needs->module->runtime.evaluator.start)
				    : NULL;

	needs->at_exits = memory_zeroed(plan->functions.count, sizeof(uint16_t));
	needs->after_calls = memory_zeroed(plan->functions.count, sizeof(uint16_t));
	for (uint32_t i = 0; i < plan->functions.count; i++)
		needs->at_exits[i] = need_of(needs, function_number(needs, i));
	/* An exception that leaves the evaluator ends the frames that it ran. */
	if (evaluator)
		needs->at_exits[evaluator - plan->functions.items] |= NEED_CELL;
	for (uint32_t i = 0; i < plan->imports.count; i++)
		if (plan->imports.items[i].is_taken)
			needs->after_pointers |= need_of(needs, needs->module->import_callees[i]);
	/* libc calls main() and other functions of the program. A module with no functions has
	 * sites only for that. */
	if ((plan->is_libc || plan->starts_threads || !plan->functions.count) &&
	    !choice->estimates_returns && !choice->skips_all)
		needs->after_pointers |= for_others;
	needs->after_imports = watches_other_modules(needs) ? for_others : 0;
	needs->after_pointers |= needs->after_imports;
	for (bool grows = true; grows;) {
		grows = follow_pointers(needs);
		for (size_t i = 0, count = plan->tail_jumps.count; i < count; i++) {
			grows |= follow(needs, &plan->tail_jumps.items[i]);
			grows |= follow(needs, &plan->tail_jumps.items[count - 1 - i]);
		}
	}
	needs->at_landings = needs->after_pointers;
	for (size_t i = 0; i < plan->functions.count; i++)
		needs->at_landings |= needs->after_calls[i];
	for (uint32_t i = 0; i < plan->imports.count; i++)
		needs->at_landings |= need_after_import(needs, i);
}

static bool act_on_exit(uint16_t need, uint32_t flags, struct action *action)
{
	const uint32_t probes = need & RT_EXIT_PROBES;

	*action = (struct action){ RT_KIND_EXIT | probes | flags, probes  ? RT_GATE_EXIT_PROBED
								  : flags ? RT_GATE_EXIT_IF_OPEN
									  : RT_GATE_EXIT };
	return need;
}

static bool is_entered(const struct needs *needs, uint32_t number)
{
	return number && !needs->library->callees.items[number].is_dropped;
}

static bool act_on_entry(const struct needs *needs, uint32_t number, bool may_be_loose,
			 struct action *action)
{
	if (!is_entered(needs, number))
		return false;

	const struct callee_detail *detail = needs->library->callees.items[number].detail;
	const bool is_probed = detail && (detail->probe.size || (detail->exit & RT_EXIT_READING));

	*action = (struct action){ number,
				   is_probed	  ? RT_GATE_ENTER_PROBED
				   : may_be_loose ? RT_GATE_ENTER_JUDGED
						  : RT_GATE_ENTER,
				   may_be_loose, is_probed ? detail : NULL };
	return true;
}

/* The entry of a traced import tells as much. */
static bool act_on_jump(const struct needs *needs, const struct site *site, struct action *action)
{
	*action = (struct action){ site->import ? RT_KIND_LOOSE : RT_KIND_ENTER, RT_GATE_ENTER };
	return is_entered(needs, function_number(needs, site->subject)) &&
	       needs->at_exits[site->subject] &&
	       (!site->import ||
		!is_entered(needs, needs->module->import_callees[site->import - 1]));
}

static bool act_on_landing(const struct needs *needs, struct action *action)
{
	return act_on_exit(needs->at_landings & NEED_CELL, RT_EXIT_IF_OPEN | RT_EXIT_LANDING,
			   action);
}

static bool act_after_import(const struct needs *needs, const struct site *site,
			     struct action *action)
{
	const uint32_t number = needs->module->import_callees[site->subject];

	if (!is_entered(needs, number) &&
	    (needs->module->plan->imports.items[site->subject].traits & TRAIT_RETURNS_TWICE))
		return act_on_landing(needs, action);
	return act_on_exit(
		need_after_import(needs, site->subject),
		RT_EXIT_IF_OPEN |
			(site->is_shared || !is_entered(needs, number) ? RT_EXIT_UNSURE : 0),
		action);
}

static bool act_in_go(const struct needs *needs, const struct site *site, struct action *action)
{
	const uint32_t number = function_number(needs, site->subject);

	const bool is_loose = needs->module->plan->functions.items[site->subject].has_hidden_exit;

	*action = (struct action){ RT_KIND_EXIT, RT_GATE_GO };
	switch (site->kind) {
	case SITE_ENTRY:
		action->word = number | (is_loose ? RT_KIND_LOOSE : 0);
		return is_entered(needs, number);
	case SITE_LANDING:
		action->word = RT_KIND_NOTE | RT_NOTE_GOROUTINE_END;
		return needs->module->callee_count;
	default:
		action->word |= site->kind == SITE_EXIT ? 0 : RT_EXIT_UNSURE;
		return need_of(needs, number);
	}
}

static bool act_on_site(const struct needs *needs, const struct site *site, struct action *action)
{
	const struct known_module *module = needs->module;
	const uint32_t unsure = RT_EXIT_IF_OPEN | RT_EXIT_UNSURE, subject = site->subject;

	switch ((enum site_kind)site->kind) {
	case SITE_AFTER_FUNCTION:
		return act_on_exit(needs->after_calls[subject], unsure, action);
	case SITE_AFTER_IMPORT:
		return act_after_import(needs, site, action);
	case SITE_AFTER_POINTER:
		return act_on_exit(needs->after_pointers, unsure, action);
	case SITE_LANDING:
		return act_on_landing(needs, action);
	case SITE_ENTRY:
		return act_on_entry(needs, function_number(needs, subject),
				    module->plan->functions.items[subject].may_end_unseen, action);
	case SITE_JUMP:
		return act_on_jump(needs, site, action);
	case SITE_IMPORT:
		return act_on_entry(needs, module->import_callees[subject], true, action);
	case SITE_EXIT:
		return act_on_exit(needs->at_exits[subject],
				   is_entered(needs, function_number(needs, subject)) ? 0 : unsure,
				   action);
	case SITE_HANDOVER:
		if (!module->site_groups || !act_on_exit(needs->at_exits[subject], unsure, action))
			return false;
		action->waits = !has_silent_exits(needs, site->successor);
		return true;
	case SITE_LANGUAGE:
		*action = (struct action){ subject,
					   subject <= RT_LANGUAGE_END	  ? RT_GATE_LANGUAGE_QUICK
					   : subject == RT_LANGUAGE_THROW ? RT_GATE_LANGUAGE_THROW
									  : RT_GATE_LANGUAGE };
		return has_language(needs);
	case SITE_PROBE:
		*action = (struct action){ RT_HOOK_EVENT + module->first_probe + subject,
					   RT_GATE_HOOK };
		return true;
	default:
		*action = (struct action){ subject, RT_GATE_HOOK };
		return true;
	}
}

bool needs_action(const struct needs *needs, const struct site *site, struct action *action)
{
	const struct known_module *module = needs->module;
	const uint32_t group =
		module->site_groups ? module->site_groups[site - module->plan->sites.items] : 0;

	if (site->is_go)
		return act_in_go(needs, site, action);
	if (!act_on_site(needs, site, action) ||
	    (group && needs->library->exit_groups.items[group].is_silenced))
		return false;
	if (group && !(action->word & (RT_EXIT_PROBES | RT_EXIT_LANDING))) {
		action->word |= exit_group_tag(group);
		action->gate = RT_GATE_EXIT_NUMBERED;
	}
	return true;
}

void needs_free(struct needs *needs)
{
	free(needs->at_exits);
	free(needs->after_calls);
}
