/* Finds the places where the runtime must act whatever is traced. See enum rt_hook. */
#include <sys/syscall.h>

#include "base/text.h"
#include "source/calls/survey.h"

enum {
	SYSCALL_LOOK_BACK_BYTES = 64,
	R_STATE_OFFSET = 24, /* in struct r_debug */
};

static const struct named_hook {
	const char *name;
	enum rt_hook hook;
	bool is_itanium; /* libgcc has these too, and needs no hook on them */
} named_hooks[] = {
	{ "_dl_debug_state", RT_HOOK_LOADER, false },
	{ "_Unwind_Find_FDE", RT_HOOK_FIND_FDE, false },
	{ "_ULx86_64_step", RT_HOOK_UNWIND, false },
	{ "_Ux86_64_step", RT_HOOK_UNWIND, false },
	{ "unw_step", RT_HOOK_UNWIND, false },
	{ "unw_backtrace", RT_HOOK_UNWIND, false },
	{ "_Unwind_Backtrace", RT_HOOK_UNWIND, true },
	{ "_Unwind_RaiseException", RT_HOOK_UNWIND, true },
	{ "_Unwind_ForcedUnwind", RT_HOOK_UNWIND, true },
	{ "_Unwind_Resume", RT_HOOK_UNWIND, true },
	{ "_Unwind_Resume_or_Rethrow", RT_HOOK_UNWIND, true },
	{ "_Unwind_SetIP", RT_HOOK_LAND, true },
};

/* They act on who their caller is. Any library may reach them by a tail call. */
static const char *const caller_readers[] = { "dlopen",		 "dlmopen",
					      "dlsym",		 "dlvsym",
					      "dl_iterate_phdr", "_Ux86_64_getcontext",
					      "unw_getcontext",	 NULL };

struct finds {
	struct survey *survey;
	const struct plan_request *request;
	bool is_scanned;
	ARRAY(struct elf_range)
	called; /* functions that may be given a thunk, in a file that is not scanned */
	struct elf_range named[COUNT_OF(named_hooks)];
	uint64_t profiling_switches[2];
	bool is_libc, finds_unwind_tables;
};

static void note_symbol(void *context, const struct elf_symbol *symbol)
{
	static const char *const table_finders[] = { "dl_iterate_phdr", "_dl_find_object", NULL };
	struct finds *finds = context;
	const char *name = symbol->name;

	if (!finds->is_scanned && symbol->is_defined && symbol->is_function && symbol->rank &&
	    symbol->size &&
	    (text_is_one_of(name, caller_readers) ||
	     (!finds->survey->plan->is_libc &&
	      map_get(finds->request->imported, plan_name_key(name)))))
		ARRAY_PUSH(finds->called,
			   (struct elf_range){ symbol->address, symbol->address + symbol->size });
	if (!strchr("_deu", name[0]) || name[1] == 'Z')
		return;
	finds->finds_unwind_tables |= text_is_one_of(name, table_finders);
	if (!symbol->is_defined)
		return;
	if (strcmp(name, "_r_debug") == 0)
		finds->survey->plan->loader_state = symbol->address + R_STATE_OFFSET;
	if (!symbol->is_function)
		return;
	finds->is_libc |= strcmp(name, "execve") == 0;
	if (strcmp(name, "__monstartup") == 0 || strcmp(name, "_mcleanup") == 0)
		finds->profiling_switches[name[1] == 'm'] = symbol->address;
	for (size_t i = 0; i < COUNT_OF(named_hooks); i++)
		if (strcmp(name, named_hooks[i].name) == 0)
			finds->named[i] =
				(struct elf_range){ symbol->address,
						    symbol->address + MAX(symbol->size, 1) };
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

static void scan_if_needed(const struct finds *finds, struct elf_range range,
			   struct function_facts *facts)
{
	struct planned_function function = { .address = range.start,
					     .size = range.end - range.start };

	*facts = (struct function_facts){ 0 };
	if (finds->is_scanned || !elf_range_holds(finds->survey->plan->code, range.start))
		return;
	read_fdes(finds->survey);
	scan_alone(finds->survey, &function, facts);
	if (function.traits || facts->is_undecodable)
		facts->read_count = 0;
}

static void add_rehook(struct plan *plan, const struct window *window)
{
	ARRAY_PUSH(plan->hooks, (struct planned_hook){ *window, RT_HOOK_REHOOK, false, true });
}

static void hook_function(struct finds *finds, struct elf_range function, enum rt_hook hook)
{
	struct survey *survey = finds->survey;
	const bool unhooks = hook == RT_HOOK_UNWIND;
	struct function_facts facts;
	struct planned_hook planned = { .hook = hook,
					.at_entry = true,
					.rehooks_at_return = unhooks };

	scan_if_needed(finds, function, &facts);
	if (window_at(survey, function.start, &planned.window))
		return;
	ARRAY_PUSH(survey->plan->hooks, planned);
	if (unhooks)
		window_each_return(survey, function, &planned.window, add_rehook);
}

/*
 * libgcc without symbols. Its uw_frame_state_for compares code with the bytes of sigreturn, a
 * constant that nothing else holds, and its first call is to _Unwind_Find_FDE.
 */
static struct elf_range find_fde_by_signature(struct survey *survey,
					      const struct elf_segment *segment)
{
	static const uint8_t signature[] = { 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05 };
	const uint8_t *at = segment->bytes.at, *end = segment->bytes.end;
	struct insn insn;

	for (; (at = memmem(at, (size_t)(end - at), signature, sizeof(signature))); at++) {
		if (at == segment->bytes.at || (at[-1] & 0xf8) != 0xb8) /* movabs */
			continue;

		const struct elf_range user = function_around(
			survey, segment->address + (uint64_t)(at - segment->bytes.at));

		for (uint64_t pc = user.start; pc < user.end && survey_decode(survey, pc, &insn);
		     pc = insn_end(&insn))
			if (insn.kind == INSN_CALL && !survey_in_linkage_table(survey, insn.target))
				return function_around(survey, insn.target);
	}
	return (struct elf_range){ 0 };
}

static bool loads_wanted_number(const uint8_t *start, const uint8_t *syscall)
{
	static const uint32_t wanted[] = { SYS_clone,	 SYS_fork,   SYS_vfork,	  SYS_execve,
					   SYS_execveat, SYS_clone3, SYS_unshare, SYS_setns,
					   SYS_prctl,	 SYS_seccomp };
	/* The end of syscall(3), which may be asked for any of them: mov 8(%rsp), %r9. */
	static const uint8_t generic[] = { 0x4c, 0x8b, 0x4c, 0x24, 0x08 };

	if (syscall - start >= 5 && memcmp(syscall - 5, generic, 5) == 0)
		return true;
	for (const uint8_t *at = syscall - 2; at >= start; at--) {
		struct cursor bytes = cursor_over(at, (size_t)(syscall - at));
		const uint8_t opcode = cursor_byte(&bytes);

		/* mov $N, %al; mov $N, %eax; and the end of mov $N, %rax */
		if (opcode != 0xb0 && opcode != 0xb8 && opcode != 0xc0)
			continue;

		const uint64_t number = cursor_unsigned(&bytes, opcode == 0xb0 ? 1 : 4);

		for (size_t i = 0; i < COUNT_OF(wanted); i++)
			if (number == wanted[i])
				return true;
		if (opcode == 0xb8 && !bytes.failed && number < 1024)
			return false;
	}
	return false;
}

static void hook_syscalls(struct finds *finds, const struct elf_segment *segment)
{
	static const uint8_t load_sigreturn[] = { 0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0 };
	struct survey *survey = finds->survey;
	const uint8_t *start = segment->bytes.at, *end = segment->bytes.end;

	for (const uint8_t *five = start; (five = memchr(five, 0x05, (size_t)(end - five)));
	     five++) {
		const size_t offset = (size_t)(five - start) - 1;
		struct planned_hook planned = { .hook = RT_HOOK_SYSCALL };

		if (five - start <= (ptrdiff_t)sizeof(load_sigreturn) || five[-1] != 0x0f)
			continue;

		const uint8_t *syscall = five - 1;
		const uint64_t address = segment->address + offset;

		if (memcmp(syscall - sizeof(load_sigreturn), load_sigreturn,
			   sizeof(load_sigreturn)) == 0)
			survey->plan->restorer = address - sizeof(load_sigreturn);
		if (!loads_wanted_number(syscall - MIN(offset, SYSCALL_LOOK_BACK_BYTES), syscall))
			continue;

		const struct elf_range function = function_around(survey, address - 1);

		if (!function.end)
			continue;
		scan_if_needed(finds, function, &(struct function_facts){ 0 });
		if (!window_before_syscall(survey, function, address, &planned.window))
			ARRAY_PUSH(survey->plan->hooks, planned);
	}
}

/* With these two turned into a return, a program built with -pg sets no timer and writes no
 * gmon.out. */
static void plan_profiling_switches(struct finds *finds)
{
	for (size_t i = 0; i < COUNT_OF(finds->profiling_switches); i++) {
		const uint64_t address = finds->profiling_switches[i];
		struct cursor bytes = elf_file_at(finds->survey->file, address);

		if (address && elf_range_holds(finds->survey->plan->code, address) &&
		    !bytes.failed) {
			ARRAY_PUSH(finds->survey->plan->profiling_switches,
				   (struct edit){
					   address, EDIT_RETURN, 0, 1, { cursor_byte(&bytes) } });
			survey_set(finds->survey, BYTE_TAKEN, address, 1);
		}
	}
}

static void plan_reads(const struct finds *finds)
{
	struct function_facts facts;

	ARRAY_EACH(function, finds->called) {
		scan_if_needed(finds, *function, &facts);
		window_reads(finds->survey, *function, &facts, &(struct window){ 0 });
	}
}

void hooks_plan(struct survey *survey, const struct plan_request *request, bool is_scanned)
{
	enum {
		FIND_FDE = 1
	};
	const struct elf_layout *layout = elf_file_layout(survey->file);
	const bool is_static = survey->plan->is_static_executable;
	struct finds finds = { .survey = survey, .request = request, .is_scanned = is_scanned };
	struct elf_range libgcc = { 0 };

	elf_file_each_symbol(survey->file, note_symbol, &finds);
	ARRAY_EACH(segment, layout->segments) {
		if (!segment->is_code || !cursor_left(&segment->bytes))
			continue;
		if (finds.is_libc || request->is_executable)
			hook_syscalls(&finds, segment);
		if (!libgcc.end && (is_static || (finds.finds_unwind_tables && !finds.is_libc)))
			libgcc = find_fde_by_signature(survey, segment);
	}

	/* LLVM's unwinder exports an _Unwind_Find_FDE too, which it does not use. */
	const bool is_libgcc = libgcc.end || text_starts_with(layout->soname, "libgcc_s");

	if (!finds.named[FIND_FDE].end)
		finds.named[FIND_FDE] = libgcc;
	for (size_t i = 0; i < COUNT_OF(named_hooks); i++)
		if (finds.named[i].end && !(named_hooks[i].is_itanium && is_libgcc))
			hook_function(&finds, finds.named[i], named_hooks[i].hook);
	if (!finds.named[0].end)
		survey->plan->loader_state = 0;
	plan_profiling_switches(&finds);
	plan_reads(&finds);
	free(finds.called.items);
}
