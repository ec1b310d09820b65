/*
 * One pass over a file's code.
 *
 * A patch is safe only if nothing can jump into the middle of it, so the pass marks every address
 * that an instruction names, and targets.c those that data does. Where they must guess, they guess
 * that an address is a target.
 */
#include "source/calls/plan/survey.h"

enum {
	PROLOGUE_CHECK_WEIGHT = 4, /* one that starts a function is hardly there by chance */
	/* From the load of a jump table's entry to the jump, in instructions. */
	TABLE_JUMP_DISTANCE = 6,
	LINKAGE_STUB_INSNS = 6,
};

struct scan {
	struct survey *survey;
	struct plan *plan;
	bool is_alone;
	struct jump_tables tables;
	/* Of the function in hand. */
	struct planned_function *function;
	struct function_facts *facts;
	struct cfi_walk walk;
	struct insn_trail trail;
	struct insn previous;
	bool has_ended; /* the flow, with only filler since */
	uint64_t label;
	uint64_t source; /* the address that was last made a second argument, since a call */
	size_t since_table_entry;
};

static uint32_t index_of(const struct scan *scan, const struct planned_function *function)
{
	return (uint32_t)(function - scan->plan->functions.items);
}

static void mark_target(void *survey, uint64_t address)
{
	survey_set(survey, BYTE_TARGET, address, 1);
}

static void set_shape(const struct scan *scan, const struct insn *insn, enum shape_kind kind)
{
	if (elf_range_holds(scan->plan->code, insn->address))
		scan->survey->bytes[insn->address - scan->plan->code.start].shape =
			(struct shape){ insn->length & 15U, kind & 15U };
}

static struct planned_import *import_in_slot(const struct plan *plan, uint64_t slot)
{
	size_t after;

	ARRAY_FIND_AFTER(after, plan->imports, slot, slot);
	return after && plan->imports.items[after - 1].slot == slot
		       ? &plan->imports.items[after - 1]
		       : NULL;
}

static struct planned_import *import_behind_stub(const struct scan *scan, uint64_t address)
{
	if (!survey_in_linkage_table(scan->survey, address))
		return NULL;

	struct insn_trail trail = { 0 };
	struct insn insn;

	for (int i = 0; i < LINKAGE_STUB_INSNS && survey_decode(scan->survey, address, &insn);
	     i++, address = insn_end(&insn)) {
		insn_follow(&trail, &insn);
		if (insn_ends_flow(&insn))
			return insn.kind == INSN_JUMP_INDIRECT
				       ? import_in_slot(scan->plan, insn.target)
				       : NULL;
	}
	return NULL;
}

static void add_spot(struct scan *scan, const struct insn *insn, struct spot spot)
{
	if (scan->is_alone && (spot.kind != SPOT_CALL || spot.route != ROUTE_POINTER))
		return;
	spot.address = insn->address;
	spot.function =
		scan->function && !scan->is_alone ? index_of(scan, scan->function) : UINT32_MAX;
	ARRAY_PUSH(scan->survey->spots, spot);
}

static void add_route(struct scan *scan, const struct insn *insn, enum route_kind route,
		      uint32_t to)
{
	if (scan->function)
		scan->facts->calls_others |= insn_is_call(insn);
	add_spot(scan, insn,
		 (struct spot){ .to = to,
				.kind = insn_is_call(insn) ? SPOT_CALL : SPOT_JUMP,
				.route = route,
				.reads_slot = route == ROUTE_IMPORT && insn->base == BASE_PC });
}

/* Only one unit changes, so a uprobe that comes and goes leaves a whole instruction. */
static void note_marking_call(struct scan *scan, const struct insn *insn, bool is_removable)
{
	scan->function->mark = MARK_CALL;
	if (!is_removable || scan->is_alone || insn->kind == INSN_BRANCH ||
	    insn->length < JUMP_BYTES) {
		add_route(scan, insn, ROUTE_POINTER, 0);
		return;
	}

	const bool is_call = insn_is_call(insn);
	uint64_t address;
	const code_unit edited = insn_disarm(insn, &address);

	ARRAY_PUSH(scan->plan->edits, survey_edit(scan->survey, address, edited));
	set_shape(scan, insn, is_call ? SHAPE_TAME : SHAPE_TAME_END);
	if (!is_call)
		add_spot(scan, insn, (struct spot){ .kind = SPOT_RETURN });
}

/* Without a PLT, clang and rustc may load an import once and call it through the register. */
static void note_load(struct scan *scan, const struct insn *insn)
{
	struct planned_import *import =
		scan->is_alone ? NULL : import_in_slot(scan->plan, insn->target);

	if (import && !import->mark && !import->is_hidden && insn->length == LOAD_BYTES &&
	    flow_is_only_called(scan->survey, scan->function, insn)) {
		import->is_called = import->is_taken = true;
		add_spot(scan, insn,
			 (struct spot){ .to = (uint32_t)(import - scan->plan->imports.items),
					.kind = SPOT_LOAD,
					.route = ROUTE_IMPORT,
					.reads_slot = true });
	}
}

static void note_read(struct scan *scan, uint64_t address)
{
	const struct planned_function *function =
		!scan->is_alone && elf_range_holds(scan->plan->code, address)
			? plan_function_at(scan->plan, address)
			: NULL;

	if (function && function != scan->function)
		scan->survey->facts[index_of(scan, function)].is_read = true;
}

static void note_import(struct scan *scan, const struct insn *insn, struct planned_import *import)
{
	if (import->mark && scan->function) {
		note_marking_call(scan, insn, import->is_removable);
		return;
	}
	if (import->reads_memory)
		note_read(scan, scan->source);
	import->is_called |= !import->mark && !import->is_hidden && !scan->is_alone;
	add_route(scan, insn, ROUTE_IMPORT, (uint32_t)(import - scan->plan->imports.items));
}

static void note_other_function(struct scan *scan, const struct insn *insn)
{
	const struct planned_function *other =
		scan->is_alone ? NULL : plan_function_at(scan->plan, insn->target);
	struct function_facts *facts = other ? &scan->survey->facts[index_of(scan, other)] : NULL;

	if (!scan->is_alone)
		add_route(scan, insn, other ? ROUTE_FUNCTION : ROUTE_POINTER,
			  other ? index_of(scan, other) : 0);
	if (!other)
		return;
	if (insn->kind == INSN_CALL)
		facts->is_called |= insn->target == other->address;
	else if (insn->target != other->address)
		scan->facts->jumps_into_another = true;
	else
		facts->is_branched_to |= insn->kind != INSN_JUMP || scan->facts->uses_red_zone;
}

static bool is_empty(const struct survey *survey, uint64_t function)
{
	struct insn insn;

	if (survey_decode(survey, function, &insn) && insn.is_fixed)
		function = insn_end(&insn);
	return survey_decode(survey, function, &insn) && insn.kind == INSN_RETURN;
}

static void note_direct_transfer(struct scan *scan, const struct insn *insn)
{
	const struct survey *survey = scan->survey;
	struct planned_function *function = scan->function;
	const uint64_t target = insn->target;
	const bool is_call = insn->kind == INSN_CALL;

	mark_target(scan->survey, target);
	if (target - function->address < function->size &&
	    !(is_call && target == function->address)) {
		function->traits |= target == function->address ? TRAIT_LOOPS : 0;
		scan->facts->calls_inside |= is_call;
		return;
	}

	struct planned_import *import = import_behind_stub(scan, target);

	if (import)
		note_import(scan, insn, import);
	else if (target && (target == survey->mcount || target == survey->fentry))
		note_marking_call(scan, insn, true);
	else if (target && (target == survey->profile_enter || target == survey->profile_exit))
		note_marking_call(scan, insn, is_empty(survey, target));
	else
		note_other_function(scan, insn);
}

static const struct cfi_row *row_at(struct scan *scan, const struct insn *insn)
{
	return scan->facts->fde ? cfi_walk_to(&scan->walk, insn->address) : NULL;
}

/* Some compilers describe no epilogue, so their rows say that the frame is still there. */
static bool may_be_tail_call(struct scan *scan, const struct insn *jump)
{
	const struct cfi_row *row = row_at(scan, jump);
	const struct insn *before = &scan->previous;

	if (scan->since_table_entry <= TABLE_JUMP_DISTANCE && insn_adds_registers(before))
		return false;
	return !row ||
	       (row->cfa_register == CFI_STACK_POINTER &&
		row->cfa_offset <= (int64_t)CALL_PUSHES_WORDS * WORD_BYTES) ||
	       before->effect == STACK_POP || before->ends_frame ||
	       (before->effect == STACK_ADJUST && before->immediate > 0);
}

static void note_indirect_transfer(struct scan *scan, const struct insn *insn)
{
	struct planned_import *import =
		insn->base == BASE_PC ? import_in_slot(scan->plan, insn->target) : NULL;

	scan->facts->has_indirect_jump |= insn->kind == INSN_JUMP_INDIRECT && insn->base != BASE_PC;
	/* No pointer lies in code. The operand is meant for a copy, which will have data at that
	 * distance. */
	scan->facts->is_template |=
		insn->base == BASE_PC &&
		insn->target - scan->function->address >= scan->function->size &&
		elf_range_holds(scan->plan->code, insn->target) &&
		plan_function_at(scan->plan, insn->target);
	if (import)
		note_import(scan, insn, import);
	else if (insn_is_call(insn) || may_be_tail_call(scan, insn))
		add_route(scan, insn, ROUTE_POINTER, 0);
}

static void note_address(struct scan *scan, uint64_t address)
{
	struct planned_function *function = elf_range_holds(scan->plan->code, address)
						    ? plan_function_at(scan->plan, address)
						    : NULL;
	struct planned_import *import = function ? NULL : import_behind_stub(scan, address);

	if (function && function->address == address)
		function->is_taken = true;
	if (import)
		import->is_taken = true;
	survey_set(scan->survey, BYTE_NAMED, address, 1);
}

static void note_operand(struct scan *scan, const struct insn *insn)
{
	if (insn->base == BASE_PC) {
		note_address(scan, insn->target);
		if (!insn->is_lea)
			note_read(scan, insn->target);
		else if (1U << insn->named_register == SECOND_ARGUMENT_REGISTER)
			scan->source = insn->target;
		if (insn->is_load)
			note_load(scan, insn);
		if (insn->is_lea &&
		    insn->target - scan->function->address - 1 < scan->function->size - 1)
			scan->label = insn->target;
		if (insn->is_lea)
			ARRAY_PUSH(scan->tables.tables, (struct jump_table){ insn->target });
	} else if (insn->kind == INSN_IMMOVABLE) {
		mark_target(scan->survey, insn->target);
	}
	/* Only code that is linked at a fixed address holds addresses as immediates. */
	if (scan->plan->loaded.start && insn->immediate > 0) {
		const struct planned_function *function =
			elf_range_holds(scan->plan->code, (uint64_t)insn->immediate)
				? plan_function_at(scan->plan, (uint64_t)insn->immediate)
				: NULL;

		survey_set(scan->survey, BYTE_GUESSED, (uint64_t)insn->immediate, 1);
		if (!function || function->address == (uint64_t)insn->immediate)
			note_address(scan, (uint64_t)insn->immediate);
	}
}

/* A prologue may compare the stack pointer itself, or as OCaml's does an address just below it. */
static void note_stack_use(struct scan *scan, const struct insn *insn)
{
	struct function_facts *facts = scan->facts;
	const struct insn *before = &scan->previous;
	const bool is_second = before->address == scan->function->address;

	if (!scan->function->is_go &&
	    (insn->compares_stack || (insn->compares_memory && is_second && before->is_lea &&
				      before->base == BASE_STACK && before->displacement < 0)))
		scan->survey->stack_checks +=
			is_second || !before->length ? PROLOGUE_CHECK_WEIGHT : 1;
	facts->touches_stack |= insn->effect != STACK_UNTOUCHED && insn->effect != STACK_SAVE;
	facts->uses_red_zone |= insn->base == BASE_STACK && insn->displacement < 0;
	facts->saves_stack |=
		insn->effect == STACK_SAVE || (insn->is_lea && insn->base == BASE_STACK);
	if (insn->effect == STACK_LOAD)
		facts->loads_stack |=
			row_at(scan, insn) ? row_at(scan, insn)->cfa_register == CFI_STACK_POINTER
					   : !facts->has_frame_pointer;
	facts->has_frame_pointer |= insn->effect == STACK_TO_FRAME;
}

static enum shape_kind shape_of(struct scan *scan, const struct insn *insn)
{
	const bool is_near =
		insn->length >= JUMP_BYTES &&
		(insn->base == BASE_PC || insn->kind == INSN_CALL || insn->kind == INSN_JUMP);
	/* The frame pointer is an ordinary register in most functions. */
	const bool is_tame =
		insn->is_tame &&
		(insn->base != BASE_FRAME || insn->is_lea ||
		 (row_at(scan, insn) ? row_at(scan, insn)->cfa_register != CFI_STACK_POINTER
				     : scan->facts->has_frame_pointer));

	switch (insn->kind) {
	case INSN_PLAIN:
		return is_tame ? SHAPE_TAME : SHAPE_WILD;
	case INSN_NOP:
		return SHAPE_FILLER;
	case INSN_BRANCH:
	case INSN_SHORT_BRANCH:
		return SHAPE_BRANCH;
	case INSN_CALL:
	case INSN_CALL_INDIRECT:
		return is_near ? SHAPE_NEAR_CALL : SHAPE_BARRIER;
	case INSN_JUMP:
	case INSN_JUMP_INDIRECT:
		return is_near ? SHAPE_NEAR_JUMP : is_tame ? SHAPE_TAME_END : SHAPE_WILD_END;
	case INSN_RETURN:
		return SHAPE_TAME_END;
	default:
		return SHAPE_BARRIER;
	}
}

static void scan_insn(struct scan *scan, const struct insn *insn)
{
	note_stack_use(scan, insn);
	scan->facts->may_fault |= insn->may_fault;
	scan->plan->has_scalable_vectors |= insn->is_scalable;
	scan->survey->starts_mode |= insn->starts_mode;
	set_shape(scan, insn, shape_of(scan, insn));
	if (insn->is_fixed)
		survey_set(scan->survey, BYTE_PINNED, insn->address, 1);
	scan->since_table_entry = insn->loads_table_entry ? 0 : scan->since_table_entry + 1;
	if (insn->kind == INSN_CALL || insn_is_direct_jump(insn))
		note_direct_transfer(scan, insn);
	else if (insn->kind == INSN_CALL_INDIRECT || insn->kind == INSN_JUMP_INDIRECT)
		note_indirect_transfer(scan, insn);
	else if (insn->kind == INSN_RETURN)
		add_spot(scan, insn, (struct spot){ .kind = SPOT_RETURN });
	else
		note_operand(scan, insn);
	if (insn->kind != INSN_PLAIN && insn->kind != INSN_NOP)
		scan->source = 0;
}

/* Filler after a function is padding if it ends where the next one could begin. */
static void find_padding(struct survey *survey, uint64_t start, uint64_t next_function)
{
	uint64_t end = start;
	struct insn insn;

	while (end < next_function && survey_decode(survey, end, &insn) && insn_is_padding(&insn) &&
	       insn_end(&insn) <= next_function)
		end = insn_end(&insn);
	if (end != next_function)
		end = MIN(end, ROUND_UP(start, FUNCTION_ALIGNMENT));
	survey_set(survey, BYTE_PADDING, start, end - start);
}

static void finish_function(struct scan *scan, uint64_t next_function)
{
	struct function_facts *facts = scan->facts;
	const struct insn *last = &scan->previous;
	const uint64_t end = scan->function->address + scan->function->size;

	if (facts->loads_stack && facts->saves_stack && !facts->calls_others)
		scan->function->traits |= TRAIT_SWITCHES_STACK;
	/* Only a compiler ends a function with a call, and then it is one that does not return. */
	if (!facts->is_undecodable &&
	    (scan->has_ended || last->kind == INSN_TRAP || (facts->fde && insn_is_call(last)))) {
		find_padding(scan->survey, insn_end(last), next_function);
	} else if (end == next_function && !scan->is_alone && plan_function_at(scan->plan, end)) {
		facts[1].is_branched_to = true;
		add_spot(scan, last,
			 (struct spot){ .to = index_of(scan, scan->function) + 1,
					.kind = SPOT_JUMP });
	} else {
		add_spot(scan, last, (struct spot){ .kind = SPOT_JUMP, .route = ROUTE_POINTER });
	}
}

static void scan_function(struct scan *scan, struct planned_function *function,
			  struct function_facts *facts, uint64_t next_function)
{
	struct cursor bytes = elf_file_at(scan->survey->file, function->address);
	const struct elf_range range = { function->address, function->address + function->size };
	const size_t first_table = scan->tables.tables.count;
	struct insn insn;

	scan->function = function;
	scan->facts = facts;
	scan->previous = (struct insn){ 0 };
	scan->trail.pages = scan->trail.sure_pages = scan->trail.addresses = scan->trail.slots = 0;
	scan->has_ended = false;
	scan->label = 0;
	scan->since_table_entry = SIZE_MAX / 2;
	mark_target(scan->survey, range.start);
	survey_set(scan->survey, BYTE_START, range.start, 1);
	if (facts->fde)
		cfi_walk_begin(&scan->walk, facts->fde);
	for (uint64_t at = range.start; at < range.end; at = insn_end(&insn)) {
		if (!insn_decode(bytes, at, &insn)) {
			facts->is_undecodable = true;
			break;
		}
		cursor_take(&bytes, insn.length);
		insn_follow(&scan->trail, &insn);
		scan_insn(scan, &insn);
		scan->previous = insn;
		scan->has_ended = insn.kind == INSN_NOP ? scan->has_ended : insn_ends_flow(&insn);
	}
	finish_function(scan, next_function);
	for (size_t i = first_table; i < scan->tables.tables.count; i++) {
		scan->tables.tables.items[i].label = scan->label;
		scan->tables.tables.items[i].user = range;
	}
}

static void scan_linkage_table(struct scan *scan, struct elf_range table)
{
	struct insn insn;

	scan->function = NULL;
	for (uint64_t at = table.start; at < table.end && survey_decode(scan->survey, at, &insn);
	     at = insn_end(&insn)) {
		insn_follow(&scan->trail, &insn);

		struct planned_import *import =
			insn.kind == INSN_JUMP_INDIRECT && insn.base == BASE_PC
				? import_in_slot(scan->plan, insn.target)
				: NULL;

		if (import)
			note_import(scan, &insn, import);
	}
}

void scan_module(struct survey *survey)
{
	struct plan *plan = survey->plan;
	struct scan scan = { .survey = survey, .plan = plan };

	for (size_t i = 0; i < plan->functions.count; i++) {
		struct planned_function *function = &plan->functions.items[i];

		scan_function(&scan, function, &survey->facts[i],
			      i + 1 < plan->functions.count ? function[1].address : plan->code.end);
	}
	ARRAY_EACH(fde, survey->fdes.fdes) {
		const struct planned_function *function = plan_function_at(plan, fde->start);

		if (!fde_each_landing_pad(fde, survey->file, mark_target, survey) && function)
			survey->facts[index_of(&scan, function)].is_undecodable = true;
	}
	ARRAY_EACH(spot, survey->spots)
		if (spot->kind == SPOT_JUMP && spot->route == ROUTE_FUNCTION &&
		    !survey->facts[spot->to].is_called)
			survey->facts[spot->function].has_part_that_jumps |=
				survey->facts[spot->to].has_indirect_jump;
	for (size_t i = 0; i < COUNT_OF(survey->linkage_tables); i++)
		scan_linkage_table(&scan, survey->linkage_tables[i]);
	targets_from_tables(survey, &scan.tables);
	targets_from_data(survey);
	targets_from_gaps(survey);
	targets_find_templates(survey);
	for (size_t i = 0; i < plan->functions.count; i++)
		targets_settle(survey, &plan->functions.items[i], &survey->facts[i]);
	free(scan.tables.tables.items);
}

void scan_alone(struct survey *survey, struct elf_range code)
{
	struct scan scan = { .survey = survey, .plan = survey->plan, .is_alone = true };
	struct planned_function function = { .address = code.start, .size = code.end - code.start };
	struct function_facts facts = { .fde = fde_table_find(&survey->fdes, code.start) };

	scan_function(&scan, &function, &facts, ROUND_UP(code.end, FUNCTION_ALIGNMENT));
	if (facts.fde)
		fde_each_landing_pad(facts.fde, survey->file, mark_target, survey);
	targets_from_tables(survey, &scan.tables);
	facts.is_all_code = !facts.fde;
	targets_settle(survey, &function, &facts);
	free(scan.tables.tables.items);
}
