/* Finds the targets of indirect jumps, and then which bytes of each function are surely its code.
 */
#include "arch/idioms.h"
#include "source/calls/plan/survey.h"

enum {
	ENTRY_BYTES = 4
};

static struct function_facts *facts_of(const struct survey *survey,
				       const struct planned_function *function)
{
	return &survey->facts[function - survey->plan->functions.items];
}

DEFINE_ORDER(by_address, struct jump_table, address)

/*
 * A table has no stated end. The next address that code takes is a likely one, but it may also be
 * that of an array, less an offset.
 */
static void read_table(struct survey *survey, const struct jump_table *table, uint64_t likely_end,
		       uint64_t base)
{
	struct cursor entries = elf_file_at(survey->file, table->address);

	for (uint64_t address = table->address;; address += ENTRY_BYTES) {
		const uint64_t target = base + (uint64_t)cursor_signed(&entries, ENTRY_BYTES);

		if (entries.failed || !elf_range_holds(survey->plan->code, target) ||
		    (address + ENTRY_BYTES > likely_end && !(elf_range_holds(table->user, target) &&
							     survey_shape(survey, target).length)))
			return;

		const struct planned_function *function = plan_function_at(survey->plan, target);

		if (survey_shape(survey, target).length || !function)
			survey_set(survey, BYTE_TARGET, target, 1);
		if (function && target > function->address && elf_range_holds(table->user, target))
			facts_of(survey, function)->has_table = true;
		/* A case that cannot happen points just past its function, which may be at the
		 * next. */
		if (function && target == function->address &&
		    !plan_function_at(survey->plan, target - 1))
			facts_of(survey, function)->is_branched_to = true;
	}
}

void targets_from_tables(struct survey *survey, struct jump_tables *tables)
{
	ARRAY_SORT(tables->tables, by_address);
	ARRAY_EACH(table, tables->tables) {
		const struct planned_function *user =
			plan_function_at(survey->plan, table->user.start);
		size_t after;

		if (user && !facts_of(survey, user)->has_indirect_jump &&
		    !facts_of(survey, user)->has_part_that_jumps)
			continue;
		ARRAY_FIND_AFTER(after, tables->tables, address, table->address);

		const uint64_t end = after < tables->tables.count
					     ? tables->tables.items[after].address
					     : UINT64_MAX;

		read_table(survey, table, end, table->address);
		if (table->label)
			read_table(survey, table, end, table->label);
	}
}

/* A compiler lists the room that it leaves for patches, which may follow a landing pad. */
static bool is_room(const struct survey *survey, const struct planned_function *function,
		    uint64_t address)
{
	return survey_before(survey, address) == function->address &&
	       survey_shape(survey, address).kind == SHAPE_FILLER &&
	       idiom_starts_with_room(elf_file_at(survey->file, function->address));
}

/*
 * Absolute jump tables, computed gotos and pointers to functions. Relocations and exported symbols
 * are loaded data too, so they are covered.
 */
void targets_from_data(struct survey *survey)
{
	const struct plan *plan = survey->plan;
	const bool has_sequences = !elf_file_section(survey->file, "__rseq_cs", NULL).failed;

	ARRAY_EACH(segment, elf_file_layout(survey->file)->segments) {
		struct cursor words = segment->bytes;

		cursor_take(&words, -segment->address % WORD_BYTES);
		while (cursor_left(&words) >= WORD_BYTES) {
			const uint64_t word = cursor_unsigned(&words, WORD_BYTES);
			struct planned_function *function = survey_shape(survey, word).length
								    ? plan_function_at(plan, word)
								    : NULL;

			struct function_facts *facts = function ? facts_of(survey, function) : NULL;

			if (function && word == function->address) {
				function->is_taken = true;
			} else if (function && !is_room(survey, function, word) &&
				   (facts->has_indirect_jump || facts->has_part_that_jumps ||
				    facts->jumps_into_another || !facts->is_called ||
				    has_sequences)) {
				survey_set(survey, BYTE_TARGET, word, 1);
				facts->has_table = true;
				facts->has_sequence |= has_sequences && !facts->has_indirect_jump;
			}
		}
	}
}

static void mark_if_instruction(void *survey, uint64_t target)
{
	if (survey_shape(survey, target).length)
		survey_set(survey, BYTE_TARGET, target, 1);
}

static void read_gap(struct survey *survey, uint64_t start, uint64_t end)
{
	const struct cursor rest = elf_file_at(survey->file, start);

	if (start < end)
		idiom_each_long_jump(cursor_over(rest.at, MIN(cursor_left(&rest), end - start)),
				     start, mark_if_instruction, survey);
}

/* Assembly may put a rare path into a section of its own, with no symbol, and jump back from there.
 */
void targets_from_gaps(struct survey *survey)
{
	uint64_t start = survey->plan->code.start;

	ARRAY_EACH(function, survey->plan->functions) {
		if (function->address - start > FUNCTION_ALIGNMENT)
			read_gap(survey, start, function->address);
		start = function->address + function->size;
	}
	read_gap(survey, start, survey->plan->code.end);
}

static bool may_be_template(const struct survey *survey, size_t index, struct elf_range exempt)
{
	const struct function_facts *facts = &survey->facts[index];
	const struct planned_function *function = &survey->plan->functions.items[index];

	return function->is_taken && !facts->is_called && !facts->has_table &&
	       !elf_range_holds(exempt, function->address);
}

/* musl's first code names .fini, which may follow the last function with no gap. */
static bool has_named_end(const struct survey *survey, const struct planned_function *function,
			  struct elf_range fini)
{
	const uint64_t end = function->address + function->size, last = survey_before(survey, end);

	return (survey_any(survey, BYTE_NAMED, end, 1) && end != fini.start &&
		!survey_any(survey, BYTE_START, end, 1)) ||
	       (last && survey_shape(survey, last).kind == SHAPE_FILLER &&
		survey_any(survey, BYTE_NAMED, last, 1));
}

/*
 * A JIT finds a template by its start and its end, and never calls it where it lies. It may copy
 * several at once, so a whole run of such functions is left alone if one of them is a template.
 */
void targets_find_templates(struct survey *survey)
{
	const struct plan *plan = survey->plan;
	struct elf_range exempt = { 0 }, fini = { 0 };

	elf_file_section(survey->file, ".fini", &fini);
	/* tcmalloc names the ends of this section only to know its own frames in a stack. */
	elf_file_section(survey->file, "google_malloc", &exempt);
	for (size_t first = 0, end; first < plan->functions.count; first = end + 1) {
		bool has_template = false;

		for (end = first;
		     end < plan->functions.count && may_be_template(survey, end, exempt); end++)
			has_template |= survey->facts[end].is_template ||
					has_named_end(survey, &plan->functions.items[end], fini);
		for (size_t i = first; has_template && i < end; i++)
			survey->facts[i].is_read = true;
	}
}

/* Whether nothing that is known leads to some instruction. */
static bool has_stray_code(const struct survey *survey, const struct planned_function *function)
{
	bool is_reached = true;
	struct shape shape;

	for (uint64_t at = function->address;
	     at < function->address + function->size && (shape = survey_shape(survey, at)).length;
	     at += shape.length) {
		is_reached |= survey_any(survey, BYTE_TARGET, at, 1);
		if (!is_reached && shape.kind != SHAPE_FILLER && shape.kind != SHAPE_BARRIER)
			return true;
		is_reached &= shape.kind < SHAPE_NEAR_JUMP;
	}
	return false;
}

/* Marks the instructions that code has named. Returns whether it named any but the first. */
static bool mark_named(struct survey *survey, const struct planned_function *function)
{
	bool is_named = false;
	struct shape shape;

	for (uint64_t at = function->address;
	     at < function->address + function->size && (shape = survey_shape(survey, at)).length;
	     at += shape.length) {
		const bool names_it =
			at > function->address && survey_any(survey, BYTE_NAMED, at, shape.length);

		if (names_it || survey_any(survey, BYTE_GUESSED, at, 1))
			survey_set(survey, BYTE_TARGET, at, 1);
		is_named |= names_it;
	}
	return is_named;
}

/*
 * A function that jumps by a pointer computes its targets if it names a label and has no table, or
 * if it has code that no table leads to. Any instruction past its prologue may then be a target.
 *
 * In another function, a named address that follows an end of the flow is that of data. From there
 * on, nothing is trusted.
 */
void targets_settle(struct survey *survey, const struct planned_function *function,
		    const struct function_facts *facts)
{
	const bool is_named = mark_named(survey, function);
	const bool computes_jumps =
		facts->has_indirect_jump && !facts->is_all_code &&
		((is_named && !facts->has_table) || has_stray_code(survey, function));
	const bool may_hold_data =
		is_named && !facts->is_all_code && !(facts->has_indirect_jump && facts->fde);

	bool is_trusted = (!facts->is_undecodable || facts->is_all_code) && !facts->has_sequence &&
			  !facts->is_read;
	bool is_reached = true, is_prologue = true;
	struct shape shape;

	for (uint64_t at = function->address;
	     at < function->address + function->size && (shape = survey_shape(survey, at)).length;
	     at += shape.length) {
		is_trusted &= is_reached || !may_hold_data ||
			      !survey_any(survey, BYTE_NAMED, at, shape.length);
		is_prologue &= at == function->address || !survey_any(survey, BYTE_TARGET, at, 1);
		if (computes_jumps && !is_prologue)
			survey_set(survey, BYTE_TARGET, at, 1);
		is_reached |= survey_any(survey, BYTE_TARGET, at, 1);

		const bool is_padding = !is_reached && shape.kind == SHAPE_FILLER;

		if (is_padding && is_trusted)
			survey_set(survey, BYTE_PADDING, at, shape.length);
		else if (!is_reached)
			survey_set(survey, BYTE_TARGET, at, 1);
		if (is_padding || !is_trusted)
			survey->bytes[at - survey->plan->code.start].shape = (struct shape){ 0 };
		is_prologue &= shape.kind != SHAPE_BARRIER && shape.kind <= SHAPE_FILLER;
		is_reached = !is_padding && shape.kind < SHAPE_NEAR_JUMP;
	}
}
