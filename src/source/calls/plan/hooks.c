/* Finds the places where the runtime must act whatever is traced. See enum rt_hook. */
#include <sys/syscall.h>

#include "arch/idioms.h"
#include "base/text.h"
#include "source/calls/plan/survey.h"

enum {
	SYSCALL_LOOK_BACK_BYTES = 64,
	R_STATE_OFFSET = 24, /* in struct r_debug */
};

enum {
	NAMED_LOADER,
	NAMED_FIND_FDE,
	NAMED_MODULES,
	NAMED_COUNT
};

static const struct {
	const char *name;
	enum rt_hook hook;
} named_hooks[NAMED_COUNT] = {
	{ "_dl_debug_state", RT_HOOK_LOADER },
	{ "_Unwind_Find_FDE", RT_HOOK_FIND_FDE },
	{ "dl_iterate_phdr", RT_HOOK_MODULES },
};

struct finds {
	struct survey *survey;
	struct elf_range named[NAMED_COUNT];
	struct elf_range any_syscall; /* syscall(3) */
	uint64_t profiling_switches[2];
	bool is_libc, finds_unwind_tables;
};

static void note_symbol(void *context, const struct elf_symbol *symbol)
{
	static const char *const table_finders[] = { "dl_iterate_phdr", "_dl_find_object", NULL };
	const struct elf_range range = { symbol->address, symbol->address + MAX(symbol->size, 1) };
	struct finds *finds = context;
	const char *name = symbol->name;

	if (!strchr("_des", name[0]) || name[1] == 'Z')
		return;
	finds->finds_unwind_tables |= text_is_one_of(name, table_finders);
	if (!symbol->is_defined)
		return;
	if (strcmp(name, "_r_debug") == 0)
		finds->survey->plan->loader_state = symbol->address + R_STATE_OFFSET;
	if (!symbol->is_function)
		return;
	finds->is_libc |= strcmp(name, "execve") == 0;
	if (strcmp(name, "syscall") == 0)
		finds->any_syscall = range;
	if (strcmp(name, "__monstartup") == 0 || strcmp(name, "_mcleanup") == 0)
		finds->profiling_switches[name[1] == 'm'] = symbol->address;
	for (size_t i = 0; i < NAMED_COUNT; i++)
		if (strcmp(name, named_hooks[i].name) == 0)
			finds->named[i] = range;
}

static void read_fdes(struct survey *survey)
{
	if (!survey->fdes.fdes.count)
		fde_table_read(&survey->fdes, survey->file);
}

static struct elf_range function_around(struct survey *survey, uint64_t address)
{
	const struct planned_function *function = plan_function_at(survey->plan, address);

	if (function)
		return (struct elf_range){ function->address, function->address + function->size };
	read_fdes(survey);

	const struct fde *fde = fde_table_find(&survey->fdes, address);

	return fde ? (struct elf_range){ fde->start, fde->start + fde->size }
		   : (struct elf_range){ 0 };
}

/*
 * musl has neither unwind tables nor, once stripped, symbols for its inner functions. Its code
 * holds no data, so all that lies between the known functions can be decoded as one.
 */
static struct elf_range gap_around(const struct survey *survey, uint64_t address)
{
	struct elf_range gap;
	size_t after;

	elf_file_section(survey->file, ".text", &gap);
	if (!elf_range_holds(gap, address))
		return (struct elf_range){ 0 };
	ARRAY_FIND_AFTER(after, survey->fdes.fdes, start, address);
	if (after)
		gap.start = MAX(gap.start, survey->fdes.fdes.items[after - 1].start +
						   survey->fdes.fdes.items[after - 1].size);
	if (after < survey->fdes.fdes.count)
		gap.end = MIN(gap.end, survey->fdes.fdes.items[after].start);
	ARRAY_FIND_AFTER(after, survey->plan->functions, address, address);
	if (after)
		gap.start = MAX(gap.start, survey->plan->functions.items[after - 1].address +
						   survey->plan->functions.items[after - 1].size);
	if (after < survey->plan->functions.count)
		gap.end = MIN(gap.end, survey->plan->functions.items[after].address);
	return gap;
}

static void scan_if_needed(struct survey *survey, struct elf_range range)
{
	if (!elf_range_holds(survey->plan->code, range.start) || range.end <= range.start ||
	    plan_function_at(survey->plan, range.start) || survey_shape(survey, range.start).length)
		return;
	read_fdes(survey);
	scan_alone(survey, range);
}

/*
 * libgcc without symbols. Its uw_frame_state_for compares code with the bytes of sigreturn, a
 * constant that nothing else holds, and its first call is to _Unwind_Find_FDE.
 */
static struct elf_range find_fde_by_signature(struct survey *survey,
					      const struct elf_segment *segment)
{
	struct insn insn;

	for (const uint8_t *at = segment->bytes.at;
	     (at = idiom_find_signal_return_constant(segment->bytes, at)); at++) {
		const struct elf_range user = function_around(
			survey, segment->address + (uint64_t)(at - segment->bytes.at));

		for (uint64_t pc = user.start; pc < user.end && survey_decode(survey, pc, &insn);
		     pc = insn_end(&insn))
			if (insn.kind == INSN_CALL && !survey_in_linkage_table(survey, insn.target))
				return function_around(survey, insn.target);
	}
	return (struct elf_range){ 0 };
}

void hooks_place_syscall(struct survey *survey, uint64_t address, enum rt_hook hook)
{
	const uint64_t last = survey_before(survey, address);
	const bool is_go = hook == RT_HOOK_GO_SYSCALL;
	struct insn insn;

	if (!last || !survey_decode(survey, last, &insn) || insn.kind != INSN_PLAIN)
		return;
	for (unsigned try = 0; try < (is_go ? 1 : 2 * REACH_COUNT); try++) {
		const struct window_rules rules = { .reach = try % REACH_COUNT,
						    .moves_wild = true,
						    .takes_start = try >= REACH_COUNT,
						    .ends_there = true };

		if (rules.reach == REACH_HOSTED || !window_cover(survey, last, rules))
			continue;
		ARRAY_PUSH(survey->plan->sites,
			   (struct site){ last, hook, SITE_SYSCALL, .spares_red_zone = !is_go });
		return;
	}
}

static void hook_syscall(struct survey *survey, uint64_t address, bool decodes_gaps)
{
	const struct elf_range function = function_around(survey, address - 1);

	scan_if_needed(survey,
		       function.end || !decodes_gaps ? function : gap_around(survey, address));
	hooks_place_syscall(survey, address, RT_HOOK_SYSCALL);
}

static void hook_syscalls(struct finds *finds, const struct elf_segment *segment)
{
	static const uint32_t wanted[] = {
#ifdef SYS_fork
		SYS_fork,  SYS_vfork,
#endif
		SYS_clone, SYS_execve,	SYS_execveat, SYS_clone3,   SYS_unshare,       SYS_setns,
		SYS_prctl, SYS_seccomp, SYS_madvise,  SYS_mprotect, SYS_pkey_mprotect, SYS_mlockall
	};
	const size_t lead = SIGNAL_RETURN_BYTES - SYSCALL_BYTES;
	struct survey *survey = finds->survey;
	const struct cursor code = segment->bytes;
	const bool decodes_gaps = finds->is_libc || survey->plan->is_static_executable;

	for (const uint8_t *at = code.at + MIN(lead, cursor_left(&code));
	     (at = idiom_find_syscall(code, at)); at++) {
		const size_t offset = (size_t)(at - code.at),
			     back = MIN(offset, SYSCALL_LOOK_BACK_BYTES);
		const uint64_t address = segment->address + offset;

		if (survey_is_go(survey, address))
			continue;
		if (idiom_is_signal_return(cursor_over(at - lead, SIGNAL_RETURN_BYTES)))
			survey->plan->restorer = address - lead;
		if (elf_range_holds(finds->any_syscall, address) ||
		    idiom_loads_number(cursor_over(at - back, back), wanted, COUNT_OF(wanted)))
			hook_syscall(survey, address, decodes_gaps);
	}
}

/* With these two turned into a return, a program built with -pg sets no timer and writes no
 * gmon.out. */
static void plan_profiling_switches(struct finds *finds)
{
	static const code_unit empty[] = { UNITS_OF_EMPTY_FUNCTION };
	struct survey *survey = finds->survey;

	for (size_t i = 0; i < COUNT_OF(finds->profiling_switches); i++) {
		const uint64_t address = finds->profiling_switches[i];
		const struct cursor bytes = elf_file_at(survey->file, address);

		if (!address || !elf_range_holds(survey->plan->code, address) ||
		    cursor_left(&bytes) < sizeof(empty))
			continue;
		for (size_t unit = 0; unit < COUNT_OF(empty); unit++)
			ARRAY_PUSH(survey->plan->profiling_switches,
				   survey_edit(survey, address + unit * sizeof(code_unit),
					       empty[unit]));
		survey_set(survey, BYTE_TAKEN, address, sizeof(empty));
	}
}

void hooks_plan(struct survey *survey, const struct plan_request *request)
{
	const struct elf_layout *layout = elf_file_layout(survey->file);
	const bool is_static = survey->plan->is_static_executable;
	struct finds finds = { .survey = survey };
	struct elf_range *find_fde = &finds.named[NAMED_FIND_FDE];

	elf_file_each_symbol(survey->file, note_symbol, &finds);
	survey->plan->is_libc |= finds.is_libc && finds.named[NAMED_LOADER].end && !is_static;
	plan_profiling_switches(&finds);
	ARRAY_EACH(segment, layout->segments) {
		if (!segment->is_code || !cursor_left(&segment->bytes))
			continue;
		if (finds.is_libc || request->is_executable)
			hook_syscalls(&finds, segment);
		if (!find_fde->end && (is_static || (finds.finds_unwind_tables && !finds.is_libc)))
			*find_fde = find_fde_by_signature(survey, segment);
	}
	for (size_t i = 0; i < NAMED_COUNT; i++) {
		scan_if_needed(survey, finds.named[i]);
		if (finds.named[i].end)
			sites_place_hook(survey, finds.named[i].start, named_hooks[i].hook);
	}
	if (!finds.named[NAMED_LOADER].end)
		survey->plan->loader_state = 0;
}
