/*
 * Decides which of Go's functions can be traced, and places their sites.
 *
 * Go's runtime must know every address at which a goroutine is stopped or faults, and a stub is
 * not one. So no call moves to a stub, nor any instruction that may fault. A goroutine is not
 * preempted while it is in one. An entry's site follows the check of the stack's limit, so it runs
 * once however often the stack grows, and has the room that Go keeps for unchecked functions.
 * If a return has no room for a site, one follows each call of the function.
 */
#include "base/text.h"
#include "source/calls/plan/survey.h"

#define NO_STACK_ROOM "Go may leave no room on the stack for its hooks"

enum {
	CHECK_INSN_LIMIT = 5,
	/* Go keeps about 100 words, of which a hook needs 30. */
	UNCHECKED_DEPTH_LIMIT = 32,
};

struct stack_use {
	bool is_checked;
	bool calls_on; /* to code outside the runtime */
	bool is_under_unchecked;
};

static bool is_of_runtime(const struct planned_function *function)
{
	static const char *const packages[] = { "runtime.", "runtime/internal/",
						"internal/runtime/", NULL };

	return function->is_go && text_starts_with_any(function->name, packages);
}

void go_functions_list(struct survey *survey)
{
	struct go_function found;

	for (size_t i = 0; survey->go && go_table_function(survey->go, i, &found); i++) {
		struct planned_function function = { found.code.start,
						     go_table_code_bytes(survey->go, &found),
						     .is_go = true };
		const struct cursor bytes = elf_file_at(survey->file, function.address);

		if (!function.size || function.size > cursor_left(&bytes) ||
		    !elf_range_holds(survey->plan->code, function.address))
			continue;
		function.name = string_copy(found.name);
		function.is_fragment = go_table_is_generated(survey->go, &found);
		function.refusal = is_of_runtime(&function) ? "it is part of Go's runtime"
				   : found.is_assembly	    ? "it is Go's assembly"
							    : NULL;
		ARRAY_PUSH(survey->plan->functions, function);
	}
}

static struct stack_use *find_stack_uses(const struct survey *survey)
{
	const struct planned_function *functions = survey->plan->functions.items;
	struct stack_use *uses = memory_zeroed(survey->plan->functions.count, sizeof(*uses));

	ARRAY_EACH(spot, survey->spots) {
		if (spot->kind != SPOT_CALL || spot->function == UINT32_MAX)
			continue;
		if (spot->route != ROUTE_FUNCTION || !is_of_runtime(&functions[spot->to]))
			uses[spot->function].calls_on = true;
		else if (text_starts_with(functions[spot->to].name, "runtime.morestack"))
			uses[spot->function].is_checked = true;
	}
	ARRAY_EACH(spot, survey->spots)
		if (spot->kind == SPOT_CALL && spot->function != UINT32_MAX &&
		    spot->route == ROUTE_FUNCTION && !uses[spot->function].is_checked)
			uses[spot->to].is_under_unchecked = true;
	return uses;
}

/* Returns 0 for a function of the older convention, which must first load the goroutine. */
static uint64_t after_check(const struct survey *survey, uint64_t at)
{
	struct insn insn;
	bool has_compared = false;

	for (int i = 0; i < CHECK_INSN_LIMIT && survey_decode(survey, at, &insn);
	     i++, at = insn_end(&insn)) {
		if (has_compared)
			return insn.kind == INSN_BRANCH ? insn_end(&insn) : 0;
		has_compared = insn.compares_stack || insn.compares_memory;
		if (!has_compared && survey_shape(survey, at).kind == SHAPE_WILD)
			break;
	}
	return 0;
}

static int depth_limit_of(const struct stack_use *use)
{
	return use->is_checked ? INT8_MAX : UNCHECKED_DEPTH_LIMIT;
}

static bool is_open(const struct planned_function *function)
{
	return function->is_go && !function->is_fragment && !function->refusal;
}

static void place_exit(struct survey *survey, const struct spot *spot, const struct stack_use *use)
{
	struct planned_function *function = &survey->plan->functions.items[spot->function];

	if (spot->kind == SPOT_JUMP && spot->route == ROUTE_FUNCTION)
		function->refusal = "it ends with a jump to another function";
	if (spot->kind == SPOT_RETURN &&
	    !sites_place_in_go(survey,
			       (struct site){ spot->address, spot->function, SITE_EXIT,
					      .is_go = true, .is_last = true },
			       depth_limit_of(use)))
		function->has_hidden_exit = true;
}

static void place_after_call(struct survey *survey, const struct spot *call)
{
	const struct planned_function *functions = survey->plan->functions.items;

	if (call->kind == SPOT_CALL && call->route == ROUTE_FUNCTION &&
	    is_open(&functions[call->function]) && is_open(&functions[call->to]) &&
	    functions[call->to].has_hidden_exit)
		sites_place_in_go(
			survey,
			(struct site){ call->address + survey_shape(survey, call->address).length,
				       call->to, SITE_AFTER_FUNCTION, -1, .is_go = true },
			INT8_MAX);
}

static bool place_entry(struct survey *survey, uint32_t index, const struct stack_use *use,
			enum site_kind kind)
{
	const uint64_t start = survey->plan->functions.items[index].address,
		       address = use->is_checked ? after_check(survey, start) : start;

	return address &&
	       sites_place_in_go(survey,
				 (struct site){ address, index, (uint8_t)kind, .is_go = true },
				 depth_limit_of(use));
}

/* Each syscall that Go's library makes goes through one of these. */
static void place_syscall_hooks(struct survey *survey, const struct planned_function *function)
{
	struct insn insn;

	if (strcmp(function->name, "syscall.rawVforkSyscall") != 0 &&
	    !(is_of_runtime(function) && text_ends_with(function->name, ".Syscall6")))
		return;
	for (uint64_t at = function->address;
	     at < function->address + function->size && survey_decode(survey, at, &insn);
	     at = insn_end(&insn))
		if (insn.kind == INSN_SYSCALL)
			hooks_place_syscall(survey, at, RT_HOOK_GO_SYSCALL);
}

static void place_entries(struct survey *survey, const struct stack_use *uses)
{
	for (uint32_t i = 0; i < survey->plan->functions.count; i++) {
		struct planned_function *function = &survey->plan->functions.items[i];

		if (!function->is_go || function->is_fragment)
			continue;
		if (is_open(function) && !place_entry(survey, i, &uses[i], SITE_ENTRY))
			function->refusal = "its entry has no room for a patch";
		if (strcmp(function->name, "runtime.goexit1") == 0)
			place_entry(survey, i, &uses[i], SITE_LANDING);
		place_syscall_hooks(survey, function);
	}
}

void go_functions_plan(struct survey *survey)
{
	if (!survey->go)
		return;

	struct planned_function *functions = survey->plan->functions.items;
	struct stack_use *uses = find_stack_uses(survey);
	size_t kept = 0;

	for (size_t i = 0; i < survey->plan->functions.count; i++) {
		if (!is_open(&functions[i]))
			continue;
		/* Only the call for a larger stack leads back to the start. */
		if (uses[i].is_checked)
			functions[i].traits = 0;
		else if (uses[i].calls_on || uses[i].is_under_unchecked)
			functions[i].refusal = NO_STACK_ROOM;
	}
	ARRAY_EACH(spot, survey->spots)
		if (spot->function != UINT32_MAX && is_open(&functions[spot->function]))
			place_exit(survey, spot, &uses[spot->function]);
	place_entries(survey, uses);
	ARRAY_EACH(spot, survey->spots) {
		if (spot->function != UINT32_MAX && functions[spot->function].is_go)
			place_after_call(survey, spot);
		else
			survey->spots.items[kept++] = *spot;
	}
	survey->spots.count = kept;
	free(uses);
}
