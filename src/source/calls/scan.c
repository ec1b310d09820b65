/*
 * One pass over a file's code.
 *
 * A patch is safe only if nothing can jump into the middle of it, so the pass collects every
 * address that control can reach by a jump: direct targets, addresses that code or data hold, the
 * entries of jump tables, and landing pads. Where it must guess, it guesses that an address is a
 * target.
 */
#include "source/calls/survey.h"

enum {
	FUNCTION_ALIGNMENT = 16,
	SLOT_BYTES = 8,
	LOAD_BYTES = 7
};

/* Something that may be a jump table: 32-bit offsets from itself, or from a label. */
struct table {
	uint64_t address;
	uint64_t label; /* or 0 */
};

struct scan {
	struct survey *survey;
	struct plan *plan;
	bool has_marking_imports;
	struct function_facts *lone_facts; /* set when one function is scanned alone */
	ARRAY(struct table) tables;
	ARRAY(struct insn) slot_reads; /* in this function, of its return address */
};

/* Where the return address is, at some point in a function. */
struct frame {
	enum base_register base;
	int64_t offset;
	int64_t deepest; /* for code with no unwind information */
};

static struct function_facts *facts_of(const struct scan *scan,
				       const struct planned_function *function)
{
	return scan->lone_facts ? scan->lone_facts
				: &scan->survey->facts[function - scan->plan->functions.items];
}

static void mark_target(void *survey, uint64_t address)
{
	survey_set(survey, BYTE_TARGET, address, 1);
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
	struct insn insn;

	if (!scan->has_marking_imports || !survey_in_linkage_table(scan->survey, address))
		return NULL;
	for (int i = 0; i < 3 && survey_decode(scan->survey, address, &insn);
	     i++, address = insn_end(&insn))
		if (insn.kind == INSN_JUMP_INDIRECT)
			return import_in_slot(scan->plan, insn.target);
	return NULL;
}

static void add_edit(struct scan *scan, const struct insn *insn, enum edit_kind kind, size_t import)
{
	struct edit edit = { insn->address, kind, (uint32_t)import, insn->length, { 0 } };

	if (insn->length < JUMP_BYTES || insn->length > sizeof(edit.original) ||
	    survey_any(scan->survey, BYTE_TAKEN, insn->address, insn->length))
		return;
	memcpy(edit.original, elf_file_at(scan->survey->file, insn->address).at, insn->length);
	ARRAY_PUSH(scan->plan->edits, edit);
}

static void note_marking_call(struct scan *scan, struct planned_function *function,
			      const struct insn *insn, bool is_removable)
{
	function->mark = MARK_CALL;
	if (!is_removable || insn->kind == INSN_BRANCH || insn->length < JUMP_BYTES)
		return;
	add_edit(scan, insn, insn_is_call(insn) ? EDIT_REMOVE_CALL : EDIT_RETURN, 0);
	survey_set(scan->survey, BYTE_REMOVED, insn->address, 1);
}

/* Without a PLT, clang and rustc may load an import once and call it through the register. */
static void note_load(struct scan *scan, const struct planned_function *function,
		      const struct insn *insn)
{
	struct planned_import *import =
		scan->lone_facts ? NULL : import_in_slot(scan->plan, insn->target);

	if (import && !import->mark && !import->is_hidden && insn->length == LOAD_BYTES &&
	    flow_is_only(scan->survey, function, insn, FLOW_CALLED)) {
		import->is_called = true;
		add_edit(scan, insn, EDIT_LOAD_IMPORT,
			 (size_t)(import - scan->plan->imports.items));
	}
}

static void note_import(struct scan *scan, struct planned_function *function,
			const struct insn *insn)
{
	struct planned_import *import =
		scan->lone_facts ? NULL : import_in_slot(scan->plan, insn->target);

	if (import && import->mark && function) {
		note_marking_call(scan, function, insn, import->is_removable);
	} else if (import && !import->mark && !import->is_hidden) {
		import->is_called = true;
		add_edit(scan, insn, insn_is_call(insn) ? EDIT_CALL_IMPORT : EDIT_JUMP_IMPORT,
			 (size_t)(import - scan->plan->imports.items));
	}
}

static void note_direct_transfer(struct scan *scan, struct planned_function *function,
				 const struct insn *insn)
{
	const struct survey *survey = scan->survey;
	const uint64_t target = insn->target;

	mark_target(scan->survey, target);
	if (target - function->address < function->size) {
		/* call 1f; 1: pop is how old code finds itself. The frame no longer adds up. */
		facts_of(scan, function)->needs_return_address |=
			insn->kind == INSN_CALL && target != function->address;
		return;
	}

	const struct planned_import *import = import_behind_stub(scan, target);
	const struct planned_function *other = plan_function_at(scan->plan, target);

	if (import && import->mark)
		note_marking_call(scan, function, insn, import->is_removable);
	else if (target && (target == survey->mcount || target == survey->fentry))
		note_marking_call(scan, function, insn, true);
	else if (target && (target == survey->profile_enter || target == survey->profile_exit))
		note_marking_call(scan, function, insn,
				  *elf_file_at(survey->file, target).at == 0xc3);
	if (!other)
		return;
	if (insn->kind == INSN_CALL)
		facts_of(scan, other)->is_called |= target == other->address;
	else if (target != other->address)
		facts_of(scan, function)->jumps_into_another = true;
	else
		facts_of(scan, other)->is_branched_to |=
			insn->kind != INSN_JUMP || facts_of(scan, function)->uses_red_zone;
}

static void frame_from_row(struct frame *frame, const struct cfi_row *row)
{
	/* A function that realigns its stack keeps a copy of the return address above rbp. */
	const bool is_expression = row->cfa_register == CFI_UNKNOWN;

	frame->base = row->cfa_register == CFI_RSP		      ? BASE_RSP
		      : row->cfa_register == CFI_RBP || is_expression ? BASE_RBP
								      : BASE_OTHER;
	frame->offset =
		is_expression ? SLOT_BYTES : (int64_t)((uint64_t)row->cfa_offset - SLOT_BYTES);
}

static void frame_after(struct frame *frame, const struct insn *insn)
{
	if (frame->base != BASE_RSP)
		return;
	if (insn->effect == STACK_TO_RBP)
		frame->base = BASE_RBP;
	else if (insn->effect == STACK_ADJUST)
		frame->offset -= insn->immediate;
	else if (insn->effect == STACK_PUSH || insn->effect == STACK_POP)
		frame->offset += insn->effect == STACK_PUSH ? SLOT_BYTES : -SLOT_BYTES;
	frame->deepest = MAX(frame->deepest, frame->offset);
	if (insn_ends_flow(insn))
		frame->offset = frame->deepest;
}

static void note_stack_use(struct scan *scan, struct function_facts *facts, const struct insn *insn,
			   const struct frame *frame)
{
	/* lock or $0, (%rsp) is a fence. */
	const bool addresses_slot = frame->base != BASE_OTHER && insn->base == frame->base &&
				    insn->displacement == frame->offset && !insn->is_indexed &&
				    !insn->is_locked && !(insn->is_lea && frame->base == BASE_RSP);
	const bool pops_slot = frame->base == BASE_RSP && frame->offset <= 0 &&
			       insn->effect == STACK_POP && !facts->loads_stack;

	if (addresses_slot || pops_slot)
		ARRAY_PUSH(scan->slot_reads, *insn);
	facts->uses_red_zone |= insn->base == BASE_RSP && insn->displacement < 0;
	facts->loads_stack |= insn->effect == STACK_LOAD && frame->base == BASE_RSP;
	facts->saves_stack |=
		insn->effect == STACK_SAVE || (insn->is_lea && insn->base == BASE_RSP);
}

static void judge_stack_use(struct scan *scan, struct planned_function *function,
			    struct function_facts *facts)
{
	facts->first_read = (uint32_t)scan->survey->reads.count;
	ARRAY_EACH(read, scan->slot_reads) {
		facts->needs_return_address |= !read->is_load;
		/* -finstrument-functions reads it for each of its calls. */
		if (read->is_load && !(function->mark && flow_is_only(scan->survey, function, read,
								      FLOW_GIVEN_TO_MARK)))
			ARRAY_PUSH(scan->survey->reads, read->address);
	}
	facts->read_count = (uint32_t)scan->survey->reads.count - facts->first_read;
	scan->slot_reads.count = 0;
	if (facts->loads_stack && facts->saves_stack && !facts->calls_others)
		function->traits |= TRAIT_SWITCHES_STACK;
}

/* Filler after a function is padding if it ends where the next one could begin. */
static void find_padding(struct survey *survey, uint64_t start, uint64_t next_function)
{
	uint64_t end = start;
	struct insn insn;

	while (end < next_function && survey_decode(survey, end, &insn) &&
	       (insn.kind == INSN_NOP || insn.opcode == 0xcc) && insn_end(&insn) <= next_function)
		end = insn_end(&insn);
	if (end != next_function)
		end = MIN(end, ROUND_UP(start, FUNCTION_ALIGNMENT));
	survey_set(survey, BYTE_PADDING, start, end - start);
}

static bool never_falls_through(const struct insn *last)
{
	return insn_ends_flow(last) || last->kind == INSN_TRAP;
}

static void scan_function(struct scan *scan, struct planned_function *function,
			  uint64_t next_function)
{
	struct survey *survey = scan->survey;
	struct function_facts *facts = facts_of(scan, function);
	struct cursor bytes = elf_file_at(survey->file, function->address);
	const uint64_t end = function->address + function->size;
	const size_t first_table = scan->tables.count;
	struct frame frame = { .base = BASE_RSP };
	struct insn insn = { 0 };
	struct cfi_walk walk;
	uint64_t label = 0;

	if (facts->fde)
		cfi_walk_begin(&walk, facts->fde);
	for (uint64_t at = function->address; at < end; at = insn_end(&insn)) {
		if (!insn_decode(bytes, at, &insn)) {
			facts->is_undecodable = true;
			break;
		}
		cursor_take(&bytes, insn.length);
		if (facts->fde)
			frame_from_row(&frame, cfi_walk_to(&walk, at));
		note_stack_use(scan, facts, &insn, &frame);
		if (!facts->fde)
			frame_after(&frame, &insn);
		if (insn.kind == INSN_CALL || insn_is_direct_jump(&insn)) {
			note_direct_transfer(scan, function, &insn);
		} else if (insn.kind == INSN_CALL_INDIRECT || insn.kind == INSN_JUMP_INDIRECT) {
			if (insn.base == BASE_RIP)
				note_import(scan, function, &insn);
			else
				facts->has_indirect_jump |= insn.kind == INSN_JUMP_INDIRECT;
		} else if (insn.is_load && insn.base == BASE_RIP) {
			note_load(scan, function, &insn);
		} else if (insn.is_lea && insn.base == BASE_RIP) {
			mark_target(survey, insn.target);
			if (insn.target > function->address && insn.target < end)
				label = insn.target;
			ARRAY_PUSH(scan->tables, (struct table){ insn.target, 0 });
		} else if (insn.kind == INSN_IMMOVABLE) {
			mark_target(survey, insn.target);
		} else if (scan->plan->loaded.start && insn.immediate > 0) {
			/* Only code that is linked at a fixed address holds addresses as
			 * immediates. */
			mark_target(survey, (uint64_t)insn.immediate);
		}
		facts->calls_others |=
			insn_is_call(&insn) && !survey_any(survey, BYTE_REMOVED, at, 1);
	}
	judge_stack_use(scan, function, facts);
	if (!facts->has_indirect_jump)
		scan->tables.count = first_table;
	for (size_t i = first_table; i < scan->tables.count; i++)
		scan->tables.items[i].label = label;
	/* Only a compiler ends a function with a call, and then it is one that does not return. */
	if (!facts->is_undecodable &&
	    (never_falls_through(&insn) || (facts->fde && insn_is_call(&insn))))
		find_padding(survey, insn_end(&insn), next_function);
	else if (end == next_function && !scan->lone_facts && plan_function_at(scan->plan, end))
		facts[1].is_branched_to = true;
}

static int by_address(const void *a, const void *b)
{
	return COMPARE(((const struct table *)a)->address, ((const struct table *)b)->address);
}

static void read_table(struct scan *scan, uint64_t address, uint64_t end, uint64_t base)
{
	struct cursor entries = elf_file_at(scan->survey->file, address);

	for (; address + 4 <= end; address += 4) {
		const uint64_t target = base + (uint64_t)cursor_signed(&entries, 4);
		const struct planned_function *function = plan_function_at(scan->plan, target);

		if (entries.failed || !elf_range_holds(scan->plan->code, target))
			return;
		mark_target(scan->survey, target);
		/* A case that cannot happen points just past its function, which may be at the
		 * next. */
		if (function && target == function->address &&
		    !plan_function_at(scan->plan, target - 1))
			facts_of(scan, function)->is_branched_to = true;
	}
}

static void read_jump_tables(struct scan *scan)
{
	ARRAY_SORT(scan->tables, by_address);
	ARRAY_EACH(table, scan->tables) {
		size_t after;

		ARRAY_FIND_AFTER(after, scan->tables, address, table->address);

		const uint64_t end =
			after < scan->tables.count ? scan->tables.items[after].address : UINT64_MAX;

		read_table(scan, table->address, end, table->address);
		if (table->label)
			read_table(scan, table->address, end, table->label);
	}
}

/* Absolute jump tables and computed gotos. Relocations are loaded data too, so they are covered. */
static void read_data_pointers(struct scan *scan)
{
	ARRAY_EACH(segment, elf_file_layout(scan->survey->file)->segments) {
		struct cursor words = segment->bytes;

		cursor_take(&words, -segment->address % SLOT_BYTES);
		while (cursor_left(&words) >= SLOT_BYTES) {
			const uint64_t word = cursor_unsigned(&words, SLOT_BYTES);
			const struct planned_function *function =
				elf_range_holds(scan->plan->code, word)
					? plan_function_at(scan->plan, word)
					: NULL;

			if (function && (facts_of(scan, function)->has_indirect_jump ||
					 facts_of(scan, function)->jumps_into_another))
				mark_target(scan->survey, word);
		}
	}
}

static void scan_linkage_table(struct scan *scan, struct elf_range table)
{
	struct insn insn;

	for (uint64_t at = table.start; at < table.end && survey_decode(scan->survey, at, &insn);
	     at = insn_end(&insn))
		if (insn.kind == INSN_JUMP_INDIRECT && insn.base == BASE_RIP)
			note_import(scan, NULL, &insn);
}

void scan_module(struct survey *survey)
{
	struct plan *plan = survey->plan;
	struct scan scan = { .survey = survey, .plan = plan };

	ARRAY_EACH(import, plan->imports)
		scan.has_marking_imports |= import->mark != MARK_NONE;
	for (size_t i = 0; i < plan->functions.count; i++) {
		struct planned_function *function = &plan->functions.items[i];

		mark_target(survey, function->address);
		scan_function(&scan, function,
			      i + 1 < plan->functions.count ? function[1].address : plan->code.end);
	}
	ARRAY_EACH(fde, survey->fdes.fdes) {
		const struct planned_function *function = plan_function_at(plan, fde->start);

		if (!fde_each_landing_pad(fde, survey->file, mark_target, survey) && function)
			facts_of(&scan, function)->is_undecodable = true;
	}
	for (size_t i = 0; i < COUNT_OF(survey->linkage_tables); i++)
		scan_linkage_table(&scan, survey->linkage_tables[i]);
	read_jump_tables(&scan);
	read_data_pointers(&scan);
	free(scan.tables.items);
	free(scan.slot_reads.items);
}

void scan_alone(struct survey *survey, struct planned_function *function,
		struct function_facts *facts)
{
	struct scan scan = { .survey = survey, .plan = survey->plan, .lone_facts = facts };

	*facts = (struct function_facts){ .fde = fde_table_find(&survey->fdes, function->address) };
	scan_function(&scan, function,
		      ROUND_UP(function->address + function->size, FUNCTION_ALIGNMENT));
	if (facts->fde)
		fde_each_landing_pad(facts->fde, survey->file, mark_target, survey);
	read_jump_tables(&scan);
	free(scan.tables.items);
	free(scan.slot_reads.items);
}
