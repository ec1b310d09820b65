/*
 * libc, libstdc++ and the loader call main(), constructors, the routines of threads, comparisons
 * and exit handlers. One of those may end in a tail call, whose return only its caller sees.
 * Scanning those libraries whole would slow every start, so only the code near a few of their
 * functions is scanned, for its calls through pointers.
 */
#include "source/calls/plan/survey.h"

static const struct {
	const char *name;
	int steps; /* from it to the code that makes the call */
	bool follows_addresses;
} roots[] = {
	{ "__libc_start_main", 1 },
	{ "exit", 1 },
	{ "pthread_once", 1 },
	{ "qsort_r", 2 },
	{ "pthread_create", 2, true },
	{ "_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE",
	  1, true },
};

struct search {
	struct survey *survey;
	struct map seen; /* by a function's start */
	uint64_t addresses[COUNT_OF(roots)];
};

static void note_root(void *context, const struct elf_symbol *symbol)
{
	struct search *search = context;

	for (size_t i = 0; i < COUNT_OF(roots) && symbol->is_defined && symbol->is_function; i++)
		if (symbol->name[0] == roots[i].name[0] && strcmp(symbol->name, roots[i].name) == 0)
			search->addresses[i] = symbol->address;
}

/* A cold part jumps back into its function, so the parts that a function branches to are scanned
 * with it. */
static void scan_with_parts(struct search *search, const struct fde *fde)
{
	struct survey *survey = search->survey;
	struct insn insn;

	if (!fde || map_get(&search->seen, fde->start))
		return;
	map_put(&search->seen, fde->start, search);
	if (!survey_shape(survey, fde->start).length)
		scan_alone(survey, (struct elf_range){ fde->start, fde->start + fde->size });
	for (uint64_t at = fde->start;
	     at < fde->start + fde->size && survey_decode(survey, at, &insn); at = insn_end(&insn))
		if (insn_is_direct_jump(&insn) && insn.target - fde->start >= fde->size &&
		    !survey_in_linkage_table(survey, insn.target))
			scan_with_parts(search, fde_table_find(&survey->fdes, insn.target));
}

static void visit(struct search *search, uint64_t address, int steps, bool follows_addresses)
{
	struct survey *survey = search->survey;
	const struct fde *fde = survey_in_linkage_table(survey, address)
					? NULL
					: fde_table_find(&survey->fdes, address);
	bool calls_pointer = false;
	struct insn_trail trail = { 0 };
	struct insn insn;

	if (!fde || fde->start != address)
		return;
	for (uint64_t at = address; at < address + fde->size && survey_decode(survey, at, &insn);
	     at = insn_end(&insn)) {
		insn_follow(&trail, &insn);

		const bool names_code = insn.is_lea && insn.base == BASE_PC;
		const bool is_last_step = follows_addresses && steps == 1;

		calls_pointer |= insn.kind == INSN_CALL_INDIRECT;
		if (steps && insn.target != address &&
		    (names_code ? follows_addresses
				: !is_last_step &&
					  (insn.kind == INSN_CALL || insn_is_direct_jump(&insn))))
			visit(search, insn.target, names_code ? 0 : steps - 1, follows_addresses);
	}
	if (calls_pointer)
		scan_with_parts(search, fde);
}

/* glibc's loader relocates itself, calls _dl_init, and hands the address of _dl_fini to the
 * program. */
static void visit_loader(struct search *search)
{
	bool is_relocated = false;
	struct insn_trail trail = { 0 };
	struct insn insn;

	for (uint64_t at = elf_file_layout(search->survey->file)->entry;
	     survey_decode(search->survey, at, &insn) && !insn_ends_flow(&insn);
	     at = insn_end(&insn)) {
		insn_follow(&trail, &insn);
		if (is_relocated &&
		    (insn.kind == INSN_CALL || (insn.is_lea && insn.base == BASE_PC)))
			visit(search, insn.target, 1, false);
		is_relocated |= insn.kind == INSN_CALL;
	}
}

void callers_plan(struct survey *survey)
{
	struct search search = { survey };

	if (!survey->fdes.fdes.count)
		fde_table_read(&survey->fdes, survey->file);
	elf_file_each_symbol(survey->file, note_root, &search);
	/* musl has no unwind tables, so the search for its syscalls has scanned all of it. */
	if (!survey->plan->is_libc || fde_table_find(&survey->fdes, search.addresses[0]))
		survey->spots.count = 0;
	if (survey->plan->loader_state && !survey->plan->is_libc)
		visit_loader(&search);
	for (size_t i = 0; i < COUNT_OF(roots); i++)
		visit(&search, search.addresses[i], roots[i].steps, roots[i].follows_addresses);
	sites_place_after_pointers(survey);
	map_free(&search.seen, NULL);
}

void callers_plan_init(struct survey *survey)
{
	struct elf_range range;

	if (elf_file_section(survey->file, ".init", &range).failed ||
	    !elf_range_holds(survey->plan->code, range.start) || range.end > survey->plan->code.end)
		return;
	survey->spots.count = 0;
	scan_alone(survey, range);
	sites_place_after_pointers(survey);
}
