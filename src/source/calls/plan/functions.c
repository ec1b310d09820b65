/*
 * Finds a file's functions, and decides which of them start at a real entry point and so can be
 * traced.
 */
#include "arch/idioms.h"
#include "base/text.h"
#include "select/function_names.h"
#include "source/calls/plan/survey.h"
#include "symbol/module_symbols.h"

#define START_FILES_LIMIT_BYTES 256

static const char *const returns_twice[] = { "setjmp",	   "_setjmp", "sigsetjmp", "__sigsetjmp",
					     "getcontext", "vfork",   "__vfork",   NULL };
static const char *const start_files[] = { "_init", "_fini", NULL };
static const char *const helper_prefixes[] = { MACHINE_THUNK_PREFIXES, "__morestack",
					       "__cyg_profile_func_", "__rust_probestack", NULL };

uint8_t functions_traits_of(const char *name)
{
	return (uint8_t)((text_is_one_of(name, returns_twice) ? TRAIT_RETURNS_TWICE : 0) |
			 (text_starts_with(name, "_ZT") ? TRAIT_LOOPS : 0) |
			 (symbol_switches_stack(name) ? TRAIT_SWITCHES_STACK : 0));
}

DEFINE_ORDER(by_address, struct planned_function, address)

static void add_function(struct survey *survey, uint64_t address, uint64_t size,
			 const struct symbol *symbol)
{
	const char *name = symbol ? symbol->name : NULL;
	const struct cursor bytes = elf_file_at(survey->file, address);

	if (size && size <= cursor_left(&bytes) && elf_range_holds(survey->plan->code, address) &&
	    !survey_in_linkage_table(survey, address) && !survey_is_go(survey, address))
		ARRAY_PUSH(survey->plan->functions,
			   (struct planned_function){
				   .address = address,
				   .size = size,
				   .name = name ? string_copy(name) : NULL,
				   .aliases = name && symbol->aliases ? string_copy(symbol->aliases)
								      : NULL,
				   .traits = name ? functions_traits_of(name) : 0,
			   });
}

static void add_unnamed_part(struct survey *survey, struct elf_range range)
{
	struct plan *plan = survey->plan;
	const size_t count = plan->functions.count;

	ARRAY_EACH(function, plan->functions)
		if (elf_range_holds(range, function->address))
			return;
	add_function(survey, range.start, range.end - range.start, NULL);
	if (plan->functions.count > count)
		plan->functions.items[count].is_fragment = true;
}

/*
 * The start files' code has no unwind tables and no sizes. That in .init calls functions by
 * pointers, and that after the entry point may hold a small program's only padding.
 */
static void add_start_files(struct survey *survey)
{
	const struct fde *entry =
		fde_table_find(&survey->fdes, elf_file_layout(survey->file)->entry);
	struct elf_range range;

	elf_file_section(survey->file, ".init", &range);
	add_unnamed_part(survey, range);
	if (!entry || entry + 1 == survey->fdes.fdes.items + survey->fdes.fdes.count)
		return;
	range = (struct elf_range){ ROUND_UP(entry->start + entry->size, FUNCTION_ALIGNMENT),
				    entry[1].start };
	if (range.end - range.start <= START_FILES_LIMIT_BYTES)
		add_unnamed_part(survey, range);
}

/*
 * Stripped, musl has no symbols or unwind tables for its inner functions, to which malloc and
 * others jump. Its code holds no data, so what lies between two known functions can be taken as one
 * part.
 */
static void add_inner_code(struct survey *survey)
{
	struct plan *plan = survey->plan;
	const size_t known = plan->functions.count;
	struct elf_range text;
	bool is_libc = false;

	ARRAY_EACH(function, plan->functions)
		is_libc |= function->name && strcmp(function->name, "__libc_start_main") == 0;
	if (!is_libc || survey->fdes.fdes.count > known / 2 ||
	    elf_file_section(survey->file, ".text", &text).failed)
		return;
	ARRAY_SORT(plan->functions, by_address);
	for (size_t i = 0; i + 1 < known; i++) {
		const struct planned_function *before = &plan->functions.items[i];
		struct elf_range gap = { before->address + before->size, before[1].address };
		struct insn insn;

		while (gap.start < gap.end &&
		       insn_decode(elf_file_at(survey->file, gap.start), gap.start, &insn) &&
		       insn.kind == INSN_NOP)
			gap.start = insn_end(&insn);
		if (gap.start < gap.end && gap.start >= text.start && gap.end <= text.end)
			add_unnamed_part(survey, gap);
	}
}

/* GCC may start a function's FDE only after the room that it leaves for a patch. */
static const struct fde *fde_of(const struct survey *survey, uint64_t address, uint64_t size)
{
	const struct fde *fde = fde_table_find(&survey->fdes, address);

	return fde || !size || !idiom_starts_with_room(elf_file_at(survey->file, address))
		       ? fde
		       : fde_table_find(&survey->fdes, address + size - 1);
}

void functions_list(struct survey *survey, const struct plan_request *request)
{
	struct plan *plan = survey->plan;
	struct symbol_table table = { 0 };

	fde_table_read(&survey->fdes, survey->file);
	module_symbols_read(
		&table, survey->file, &survey->fdes,
		(struct module_place){ request->path, request->root, request->symbol_directory });
	ARRAY_EACH(symbol, table.symbols) {
		const struct fde *fde = fde_table_find(&survey->fdes, symbol->address);
		const bool has_own_fde = fde && fde->start == symbol->address;

		add_function(survey, symbol->address,
			     has_own_fde ? MAX(fde->size, symbol->size) : symbol->size, symbol);
	}
	ARRAY_EACH(fde, survey->fdes.fdes) {
		const struct symbol *before = symbol_table_before(&table, fde->start);

		if (!before || (before->address != fde->start &&
				fde_of(survey, before->address, before->size) != fde))
			add_function(survey, fde->start, fde->size, NULL);
	}
	add_start_files(survey);
	go_functions_list(survey);
	if (!request->is_executable)
		add_inner_code(survey);
	symbol_table_free(&table);
	ARRAY_SORT(plan->functions, by_address);
	survey->facts = memory_zeroed(plan->functions.count, sizeof(*survey->facts));
	for (size_t i = 0; i < plan->functions.count; i++) {
		struct planned_function *function = &plan->functions.items[i];

		if (i + 1 < plan->functions.count)
			function->size =
				MIN(function->size, function[1].address - function->address);
		if (!function->is_go)
			survey->facts[i].fde = fde_of(survey, function->address, function->size);
	}
}

static bool is_fragment(const struct survey *survey, const struct planned_function *function,
			const struct function_facts *facts)
{
	if (function->address == elf_file_layout(survey->file)->entry ||
	    elf_range_holds(survey->plan->libweft, function->address) || !function->size ||
	    (facts->fde &&
	     (facts->fde->is_signal_frame || !fde_is_like_entry(facts->fde, function->address))))
		return true;
	if (function->name)
		return text_is_one_of(function->name, start_files) ||
		       text_ends_with(function->name, ".cold") || strstr(function->name, ".cold.");
	return !facts->is_called && (facts->is_branched_to || facts->jumps_into_another);
}

static bool is_helper(const struct survey *survey, const struct planned_function *function)
{
	return (function->name && text_starts_with_any(function->name, helper_prefixes)) ||
	       function->address == survey->mcount || function->address == survey->fentry;
}

static const char *judge_function(const struct survey *survey,
				  const struct planned_function *function,
				  const struct function_facts *facts)
{
	/* A span that it writes must not have a frame of its own around it. */
	if (elf_range_holds(survey->plan->libweft, function->address))
		return "it is part of libweft";
	if (is_helper(survey, function))
		return "it is a helper of the compiler, with its own calling convention";
	if (facts->is_read)
		return "the program reads its code, perhaps to copy it";
	if (facts->has_sequence)
		return "it holds a restartable sequence";
	return facts->is_undecodable ? "it has an instruction that cannot be decoded" : NULL;
}

void functions_judge(struct survey *survey, bool has_nop_marks)
{
	struct plan *plan = survey->plan;

	plan->has_marks = false;
	for (size_t i = 0; i < plan->functions.count; i++) {
		struct planned_function *function = &plan->functions.items[i];

		function->is_fragment |= is_fragment(survey, function, &survey->facts[i]);
		if (has_nop_marks && !function->mark && !function->is_fragment &&
		    idiom_starts_with_room(elf_file_at(survey->file, function->address)))
			function->mark = MARK_NOPS;
		plan->has_marks |= function->mark != MARK_NONE;
		if (!function->refusal)
			function->refusal = judge_function(survey, function, &survey->facts[i]);
	}
}
