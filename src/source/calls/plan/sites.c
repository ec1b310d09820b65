/*
 * Places the sites: where each function is entered and returns, and where a call comes back whose
 * callee may have returned unseen.
 *
 * A site need not stand exactly there. It may slide over a few instructions that always run with
 * the one that it is meant for. So no instruction has to move that could raise a signal, and a
 * function's first one stays free for other tools.
 */
#include "base/page.h"
#include "source/calls/plan/survey.h"

enum {
	SLIDE_LIMIT = 24,
	JUMP_LIMIT = 3,
	DEPTH_LIMIT = 100, /* in words; a stub adds a few */
};

struct placing {
	struct site site;
	uint64_t return_address; /* of the call that it follows */
	bool goes_back;
	bool passes_targets;
	uint32_t
		kept; /* registers that the site must find in place, and then the vector ones too */
	struct window_rules rules;
};

/* How many words an instruction pushes. Returns false if it does anything else with the stack
 * pointer. */
static bool count_pushed(const struct insn *insn, const struct register_use *use, int64_t *words)
{
	*words = insn->effect == STACK_PUSH	? 1
		 : insn->effect == STACK_POP	? -1
		 : insn->effect == STACK_ADJUST ? -(insn->immediate / WORD_BYTES)
						: 0;
	if (insn->effect == STACK_ADJUST)
		return insn->immediate % WORD_BYTES == 0;
	/* A copy of it may hold the frame's address for an unwinder, which gets no scratch
	 * register. */
	return *words || !((use->changed & STACK_POINTER_REGISTER) || insn->effect == STACK_SAVE ||
			   (insn->is_lea && insn->base == BASE_STACK));
}

static bool slide(const struct survey *survey, const struct placing *placing, struct site *site)
{
	const uint64_t over =
		placing->goes_back ? survey_before(survey, site->address) : site->address;
	const struct shape shape = survey_shape(survey, over);
	const uint64_t boundary = over + shape.length;
	const bool meets_target = survey_any(survey, BYTE_TARGET, boundary, 1);
	struct register_use use;
	struct insn insn;
	int64_t pushed;

	if (!shape.length || shape.kind == SHAPE_BARRIER || shape.kind > SHAPE_FILLER ||
	    (meets_target && !placing->passes_targets) ||
	    survey_any(survey, BYTE_START, boundary, 1) || !survey_decode(survey, over, &insn))
		return false;
	/* The call of a mark is harmless by the time that it runs. */
	if (insn_is_call(&insn))
		use = (struct register_use){ 0 };
	else if (!insn_register_use(elf_file_at(survey->file, over), &use))
		return false;
	if (!count_pushed(&insn, &use, &pushed) ||
	    (site->is_go && (use.changed & GOROUTINE_REGISTER)) ||
	    (placing->rules.keeps_link && (use.changed & LINK_REGISTER)) ||
	    (placing->kept &&
	     ((use.changed & placing->kept) || use.writes_others || shape.kind == SHAPE_WILD)))
		return false;

	const int64_t depth = site->depth + (placing->goes_back ? -pushed : pushed);

	if (depth > DEPTH_LIMIT || depth < -DEPTH_LIMIT)
		return false;
	site->address = placing->goes_back ? over : boundary;
	site->depth = (int8_t)depth;
	site->is_shared |= meets_target;
	site->spares_red_zone |=
		placing->goes_back || pushed < 0 ||
		(insn.base == BASE_STACK ? insn.displacement < 0
					 : insn.base == BASE_FRAME && site->kind >= SITE_HOOK);
	return true;
}

static bool place_within(struct survey *survey, struct placing placing, size_t slides)
{
	const enum window_reach end = placing.site.is_go ? REACH_SHORT : REACH_COUNT;

	for (placing.rules.reach = 0; placing.rules.reach < end; placing.rules.reach++) {
		struct site site = placing.site;

		for (size_t i = 0; i <= slides && (!i || slide(survey, &placing, &site)); i++) {
			if (!window_cover(survey, site.address, placing.rules))
				continue;
			site.is_last &= !i;
			if (site.kind <= SITE_AFTER_POINTER)
				site.slid_bytes = (int32_t)(site.address - placing.return_address);
			ARRAY_PUSH(survey->plan->sites, site);
			return true;
		}
	}
	return false;
}

/*
 * A handler may know a fault by its address, and a crash report should name it. Neither is at stake
 * in a compiler's code that only computes, or that only passes a call on, and unwinders get a table
 * for it.
 */
static bool may_move_wild(const struct survey *survey, const struct site *site)
{
	const struct function_facts *facts = site->kind == SITE_ENTRY || site->kind == SITE_EXIT
						     ? &survey->facts[site->subject]
						     : NULL;

	return survey->takes_values || site->kind == SITE_HOOK || site->kind == SITE_PROBE ||
	       (facts && facts->fde &&
		(!facts->may_fault || (site->kind == SITE_ENTRY && facts->has_indirect_jump)));
}

static bool place(struct survey *survey, struct placing placing, size_t slides)
{
	if (place_within(survey, placing, slides))
		return true;
	placing.rules.moves_wild = true;
	return may_move_wild(survey, &placing.site) && place_within(survey, placing, slides);
}

static bool place_at_start(struct survey *survey, struct placing placing)
{
	placing.rules.keeps_link = true;
	if (place(survey, placing, SLIDE_LIMIT))
		return true;
	placing.rules.takes_start = true;
	return place(survey, placing, 0);
}

bool sites_place_hook(struct survey *survey, uint64_t function, enum rt_hook hook)
{
	return place_at_start(survey,
			      (struct placing){ .site = { function, hook, SITE_HOOK },
						.kept = ARGUMENT_REGISTERS | PRESERVED_REGISTERS });
}

/* A jump by a pointer may have to land on an instruction that does nothing else. */
static uint64_t after_landing_pad(const struct survey *survey, const struct language_hook *hook)
{
	struct insn insn;

	return hook->kind != RT_LANGUAGE_THROW && survey_decode(survey, hook->address, &insn) &&
			       insn.is_fixed && insn.base != BASE_PC
		       ? insn_end(&insn)
		       : hook->address;
}

/* Only the evaluator's entry may slide, since the other places' code changes what the hook reads.
 */
bool sites_place_language(struct survey *survey, const struct language_hooks *hooks)
{
	bool is_whole = true;

	ARRAY_EACH(hook, hooks->places)
		survey_set(survey, BYTE_TARGET, hook->address, 1);
	ARRAY_EACH(hook, hooks->places) {
		const struct placing placing = {
			.site = { after_landing_pad(survey, hook), hook->kind, SITE_LANGUAGE },
			.kept = ARGUMENT_REGISTERS,
			.rules = { .moves_wild = true,
				   .takes_start = hook->kind != RT_LANGUAGE_THROW }
		};

		is_whole &= hook->kind == RT_LANGUAGE_THROW ? place_at_start(survey, placing)
							    : place_within(survey, placing, 0);
	}
	return is_whole;
}

/* Go's signal handler looks up each address that it finds, so there are no islands. */
bool sites_place_in_go(struct survey *survey, struct site site, int depth_limit)
{
	const struct placing placing = { site, site.address, .goes_back = site.kind == SITE_EXIT };

	if (!place_within(survey, placing, SLIDE_LIMIT))
		return false;

	struct site *placed = &survey->plan->sites.items[survey->plan->sites.count - 1];

	placed->spares_red_zone = false;
	if (placed->depth <= depth_limit)
		return true;
	survey->plan->sites.count--;
	return false;
}

static const char *why_no_entry(const struct survey *survey,
				const struct planned_function *function)
{
	for (uint64_t at = function->address;
	     at < function->address + MIN(function->size, JUMP_BYTES); at++) {
		const struct shape shape = survey_shape(survey, at);

		if (survey_any(survey, BYTE_PINNED, at, 1))
			return "it starts with instructions that must not be moved";
		if (at > function->address && survey_any(survey, BYTE_TARGET, at, 1))
			return "a jump leads into its first bytes";
		if (shape.length && (shape.kind <= SHAPE_WILD || shape.kind == SHAPE_WILD_END))
			return "it starts with instructions that must not be moved";
	}
	return "it is too short, and has no padding nearby";
}

static void place_entry(struct survey *survey, uint32_t index)
{
	struct planned_function *function = &survey->plan->functions.items[index];
	const struct placing placing = { .site = { function->address, index, SITE_ENTRY },
					 .kept = (survey->takes_values ? ARGUMENT_REGISTERS : 0) |
						 (survey->takes_stacks ? PRESERVED_REGISTERS : 0) };

	if (!function->is_go && !function->is_fragment && !function->refusal &&
	    !place_at_start(survey, placing))
		function->refusal = why_no_entry(survey, function);
}

/* Unwind tables go on naming the place of a saved register after its frame is gone, so that is
 * spared. */
static void place_exit(struct survey *survey, const struct spot *spot)
{
	const struct placing placing = {
		.site = { spot->address, spot->function, SITE_EXIT, .spares_red_zone = true,
			  .is_last = !survey->plan->functions.items[spot->function].is_fragment },
		.goes_back = true,
		.kept = survey->takes_values ? RESULT_REGISTERS : 0
	};
	struct planned_function *function = &survey->plan->functions.items[spot->function];

	if (elf_range_holds(survey->plan->libweft, spot->address) ||
	    !(place_within(survey, placing, 0) || place(survey, placing, SLIDE_LIMIT)))
		function->has_hidden_exit = true;
}

static void place_import(struct survey *survey, const struct spot *spot)
{
	const enum window_kind kind = spot->kind == SPOT_LOAD	? WINDOW_LOAD
				      : spot->kind == SPOT_CALL ? WINDOW_CALL
								: WINDOW_JUMP;
	struct insn insn;

	/* A call's slot is where its return address will be. */
	if (survey->plan->imports.items[spot->to].is_called &&
	    survey_decode(survey, spot->address, &insn) &&
	    (spot->function == UINT32_MAX || survey_shape(survey, spot->address).length) &&
	    window_redirect(survey, &insn, kind))
		ARRAY_PUSH(survey->plan->sites, (struct site){ spot->address, spot->to, SITE_IMPORT,
							       kind == WINDOW_CALL ? -1 : 0 });
}

/* A library may call its own functions through its PLT. */
static struct spot resolve(const struct plan *plan, struct spot spot)
{
	const struct planned_function *own =
		spot.route == ROUTE_IMPORT
			? plan_function_at(plan, plan->imports.items[spot.to].definition)
			: NULL;

	if (own) {
		spot.route = ROUTE_FUNCTION;
		spot.to = (uint32_t)(own - plan->functions.items);
	}
	return spot;
}

static void add_tail_jump(struct plan *plan, const struct spot *spot)
{
	const struct spot resolved = resolve(plan, *spot);

	ARRAY_PUSH(plan->tail_jumps, (struct tail_jump){ spot->function, spot->to, spot->route });
	if (resolved.route != spot->route)
		ARRAY_PUSH(plan->tail_jumps,
			   (struct tail_jump){ spot->function, resolved.to, resolved.route });
	plan->functions.items[spot->function].has_hidden_exit |= resolved.route != ROUTE_FUNCTION;
}

static bool follow_tail_jump(struct plan *plan, const struct tail_jump *jump)
{
	struct planned_function *from = &plan->functions.items[jump->from];
	struct planned_function *to =
		jump->kind == ROUTE_FUNCTION ? &plan->functions.items[jump->to] : NULL;
	const bool jumps = !(from->traits & TRAIT_JUMPS) &&
			   (!to || !to->is_fragment || (to->traits & TRAIT_JUMPS));
	const bool ends_unseen = !from->may_end_unseen && (!to || to->may_end_unseen);
	const bool takes = to && from->is_taken && !to->is_taken;
	const bool calls = from->is_leaf && !(to && to->is_leaf);

	from->traits |= jumps ? TRAIT_JUMPS : 0;
	from->may_end_unseen |= ends_unseen;
	from->is_leaf &= !calls;
	if (takes)
		to->is_taken = true;
	return jumps || ends_unseen || takes || calls;
}

static void follow_tail_jumps(struct survey *survey)
{
	struct plan *plan = survey->plan;

	for (size_t i = 0; i < plan->functions.count; i++) {
		struct planned_function *function = &plan->functions.items[i];
		const struct function_facts *facts = &survey->facts[i];

		function->has_hidden_exit |=
			facts->is_undecodable || facts->has_sequence || facts->is_read ||
			facts->calls_inside ||
			(function->traits & (TRAIT_RETURNS_TWICE | TRAIT_SWITCHES_STACK));
		function->may_end_unseen = function->has_hidden_exit;
		/* Where a call pushes nothing, one from no frame looks like a tail call. */
		if (CALL_PUSHES_WORDS == 0 && facts->calls_others && !facts->touches_stack &&
		    !function->is_fragment)
			function->traits |= TRAIT_JUMPS;
		function->is_leaf = !facts->calls_others && !facts->is_undecodable;
	}
	for (bool has_changed = true; has_changed;) {
		has_changed = false;
		for (size_t i = 0, count = plan->tail_jumps.count; i < count; i++) {
			has_changed |= follow_tail_jump(plan, &plan->tail_jumps.items[i]);
			has_changed |=
				follow_tail_jump(plan, &plan->tail_jumps.items[count - 1 - i]);
		}
	}
}

static bool place_on_every_path(struct survey *survey, struct placing placing, int jumps)
{
	struct insn insn;

	if (place(survey, placing, SLIDE_LIMIT))
		return true;
	for (size_t i = 0; i < SLIDE_LIMIT && slide(survey, &placing, &placing.site); i++)
		continue;
	if (!jumps || !survey_shape(survey, placing.site.address).length ||
	    !survey_decode(survey, placing.site.address, &insn) || !insn_is_direct_jump(&insn) ||
	    survey_any(survey, BYTE_START, insn.target, 1))
		return false;
	placing.site.is_shared = true;
	placing.site.address = insn.target;
	if (!place_on_every_path(survey, placing, jumps - 1))
		return false;
	placing.site.address = insn_end(&insn);
	return insn.kind == INSN_JUMP || place_on_every_path(survey, placing, jumps - 1);
}

static void place_after_call(struct survey *survey, const struct spot *call)
{
	struct plan *plan = survey->plan;
	const uint64_t address = call->address + survey_shape(survey, call->address).length;
	struct placing placing = {
		.site = { address, call->to, (uint8_t)(SITE_AFTER_FUNCTION + (int)call->route), -1,
			  .is_shared = survey_any(survey, BYTE_TARGET, address, 1) },
		.kept = survey->takes_values ? RESULT_REGISTERS : 0,
		.rules.keeps_link = survey->takes_stacks,
	};
	struct planned_import *import =
		call->route == ROUTE_IMPORT ? &plan->imports.items[call->to] : NULL;

	if (address == call->address || (!import && elf_range_holds(plan->libweft, address)) ||
	    (import && !import->is_called) ||
	    (call->route == ROUTE_FUNCTION && !plan->functions.items[call->to].may_end_unseen))
		return;
	if ((import && import->never_returns) || survey_any(survey, BYTE_START, address, 1) ||
	    survey_any(survey, BYTE_PADDING, address, 1) || !survey_shape(survey, address).length) {
		ARRAY_PUSH(plan->bare_returns, (struct bare_return){ address });
		return;
	}
	placing.return_address = address;
	if (place(survey, placing, SLIDE_LIMIT))
		return;
	placing.passes_targets = true;

	const size_t count = plan->sites.count;

	if (place_on_every_path(survey, placing, JUMP_LIMIT))
		return;
	plan->sites.count = count;
	if (call->function != UINT32_MAX)
		ARRAY_PUSH(plan->bare_returns, (struct bare_return){ address, call->function + 1 });
	if (import)
		import->serves_others = false; /* a loose call of it may then be the module's own */
}

struct landings {
	struct survey *survey;
	struct map seen; /* many calls may have one pad */
};

static void place_landing(void *context, uint64_t pad)
{
	struct landings *landings = context;

	if (!map_get(&landings->seen, pad))
		place(landings->survey, (struct placing){ .site = { pad, 0, SITE_LANDING, -1 } },
		      SLIDE_LIMIT);
	map_put(&landings->seen, pad, landings);
}

/* A catch block may rejoin the code after a call, whose site would take that for its return. */
static void place_landings(struct survey *survey, size_t first_site)
{
	const struct plan *plan = survey->plan;
	struct landings landings = { survey };
	const struct fde *last = NULL;

	for (size_t i = first_site, count = plan->sites.count; i < count; i++) {
		const struct fde *fde =
			plan->sites.items[i].is_shared
				? fde_table_find(&survey->fdes, plan->sites.items[i].address)
				: NULL;

		if (fde && fde != last)
			fde_each_landing_pad(last = fde, survey->file, place_landing, &landings);
	}
	map_free(&landings.seen, NULL);
}

void sites_place_after_pointers(struct survey *survey)
{
	ARRAY_EACH(spot, survey->spots)
		if (spot->kind == SPOT_CALL && spot->route == ROUTE_POINTER)
			place_after_call(survey, spot);
}

/* If its caller is in another module, this is the last that is seen of the function. */
static void place_jump(struct survey *survey, const struct spot *jump)
{
	const struct planned_function *function = &survey->plan->functions.items[jump->function];

	if (function->is_taken && !function->is_fragment && !function->refusal &&
	    resolve(survey->plan, *jump).route != ROUTE_FUNCTION &&
	    survey_shape(survey, jump->address).kind >= SHAPE_NEAR_JUMP)
		place_within(survey,
			     (struct placing){ .site = { jump->address, jump->function, SITE_JUMP,
							 .spares_red_zone = true,
							 .import = jump->route == ROUTE_IMPORT
									   ? jump->to + 1
									   : 0 } },
			     0);
}

/* Where only its last four bytes change, a conditional jump comes to the site only if it is taken.
 */
static bool place_handover(struct survey *survey, const struct spot *jump)
{
	const struct planned_function *to = &survey->plan->functions.items[jump->to];
	const struct site site = { jump->address, jump->function, SITE_HANDOVER,
				   .spares_red_zone = true, .successor = jump->to };
	struct insn insn;

	if (to->is_fragment || jump->to == jump->function ||
	    survey->plan->functions.items[jump->function].refusal ||
	    !survey_shape(survey, jump->address).length ||
	    !survey_decode(survey, jump->address, &insn) || !insn_is_direct_jump(&insn) ||
	    insn.target != to->address)
		return false;
	if (insn.length < JUMP_BYTES ||
	    insn.address / SMALLEST_PAGE_BYTES != (insn_end(&insn) - 1) / SMALLEST_PAGE_BYTES ||
	    !window_redirect(survey, &insn, WINDOW_JUMP))
		return insn.kind == INSN_JUMP && place_within(survey, (struct placing){ site }, 0);
	ARRAY_PUSH(survey->plan->sites, site);
	return true;
}

/* These come last, so that they take no room from the others. */
static void place_handovers(struct survey *survey)
{
	struct tail_jump *next = survey->plan->tail_jumps.items;

	ARRAY_EACH(spot, survey->spots) {
		if (spot->kind != SPOT_JUMP || spot->function == UINT32_MAX)
			continue;
		next->has_handover = spot->route == ROUTE_FUNCTION && place_handover(survey, spot);
		/* As add_tail_jump() has added them. */
		next += 1 + (resolve(survey->plan, *spot).route != spot->route);
	}
}

static void place_probes(struct survey *survey)
{
	for (size_t i = 0; i < survey->plan->probes.count; i++) {
		struct planned_probe *probe = &survey->plan->probes.items[i];

		probe->is_placed =
			survey_shape(survey, probe->address).kind == SHAPE_FILLER &&
			place(survey,
			      (struct placing){ .site = { probe->address, (uint32_t)i, SITE_PROBE,
							  .spares_red_zone = true },
						.rules.takes_start = true },
			      SLIDE_LIMIT);
	}
}

void sites_plan(struct survey *survey)
{
	struct plan *plan = survey->plan;

	ARRAY_EACH(spot, survey->spots)
		if (spot->reads_slot)
			place_import(survey, spot);
	for (size_t i = 0; i < plan->functions.count; i++)
		place_entry(survey, (uint32_t)i);
	place_probes(survey);
	ARRAY_EACH(spot, survey->spots) {
		if (spot->kind == SPOT_RETURN)
			place_exit(survey, spot);
		else if (spot->kind == SPOT_JUMP && spot->function != UINT32_MAX)
			add_tail_jump(plan, spot);
	}
	follow_tail_jumps(survey);

	const size_t first_after_call = plan->sites.count;

	ARRAY_EACH(spot, survey->spots) {
		if (spot->kind == SPOT_CALL)
			place_after_call(survey, spot);
		else if (spot->kind == SPOT_JUMP && spot->function != UINT32_MAX)
			place_jump(survey, spot);
	}
	place_landings(survey, first_after_call);
	place_handovers(survey);
}

DEFINE_ORDER(compare_windows, struct window, address)

static int compare_sites(const void *a, const void *b)
{
	const struct site *left = a, *right = b;

	return left->address != right->address ? COMPARE(left->address, right->address)
					       : COMPARE(left->kind, right->kind);
}

void sites_assign(struct plan *plan)
{
	uint32_t next = 0;

	ARRAY_SORT(plan->windows, compare_windows);
	ARRAY_SORT(plan->sites, compare_sites);
	ARRAY_EACH(window, plan->windows) {
		for (window->first_site = next;
		     next < plan->sites.count &&
		     plan->sites.items[next].address < window->address + window->size;)
			next++;
		window->site_count = (uint8_t)(next - window->first_site);
	}
}
