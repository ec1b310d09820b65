/* Plans for small libraries in assembly, where the place of each instruction is known. */
#include <fcntl.h>
#include <unistd.h>

#include "source/calls/plan/planner.h"
#include "unit.h"

/* Each has five bytes. WORK may move, and so may hold a site. */
#define WORK "mov $1, %eax;"
#define BARE(name, code)                                                                           \
	".globl " name "; .type " name ", @function; " name ": .cfi_startproc;" code               \
	"; .cfi_endproc; .size " name ", . - " name ";"
#define FUNCTION(name, code) ".p2align 4;" BARE(name, code)

static bool has_site_in(const struct plan *plan, const struct window *window,
			const struct site *site)
{
	return site >= plan->sites.items + window->first_site &&
	       site < plan->sites.items + window->first_site + window->site_count;
}

/* What the patcher relies on in any plan. */
static void check_windows(const struct plan *plan, const struct elf_file *file)
{
	uint64_t end = 0;

	ARRAY_EACH(window, plan->windows) {
		assert_true(window->address >= end);
		assert_memory_equal(window->original, elf_file_at(file, window->address).at,
				    window->size);
		assert_ptr_equal(plan_window_at(plan, window->address + window->size - 1), window);
		end = window->address + window->size;
		ARRAY_EACH(site, plan->sites)
			if (has_site_in(plan, window, site))
				assert_in_range(site->address, window->address, end);
	}
}

static struct plan *plan_with(const char *assembly, struct plan_request request)
{
	char path[] = "/tmp/weft-plan-XXXXXX";
	struct elf_file *file;

	close(mkstemp(path));

	char *command = string_format(
		"cc -shared -nostdlib -Wl,-Bsymbolic,-z,notext,-z,noexecstack -xassembler - -o %s",
		path);
	FILE *assembler = popen(command, "w"); /* NOLINT(cert-env33-c) */

	assert_non_null(assembler);
	fprintf(assembler, "%s\n", assembly);

	const int status = pclose(assembler), fd = open(path, O_RDONLY | O_CLOEXEC);

	unlink(path);
	assert_int_equal(status, 0);
	assert_int_equal(elf_file_open(fd, &file), 0);
	request.path = "/absent/library.so";
	request.root = "/absent";

	struct plan *plan = plan_create(file, &request);

	check_windows(plan, file);
	elf_file_close(file);
	free(command);
	return plan;
}

static struct plan *plan_of(const char *assembly)
{
	return plan_with(assembly, (struct plan_request){ .wants_functions = true });
}

static uint32_t index_of(const struct plan *plan, const char *name)
{
	for (uint32_t i = 0; i < plan->functions.count; i++)
		if (plan->functions.items[i].name &&
		    strcmp(plan->functions.items[i].name, name) == 0)
			return i;
	fail_msg("the plan has no function %s", name);
	return 0;
}

static const struct planned_function *named(const struct plan *plan, const char *name)
{
	return &plan->functions.items[index_of(plan, name)];
}

/* How many sites of a kind a function holds from one offset to another. */
static size_t sites_in(const struct plan *plan, const char *name, enum site_kind kind,
		       uint64_t first, uint64_t last)
{
	const uint64_t start = named(plan, name)->address;
	size_t count = 0;

	ARRAY_EACH(site, plan->sites)
		count += site->kind == kind && site->address >= start + first &&
			 site->address <= start + last;
	return count;
}

/* A jump to it would land in the middle of weft's own. */
static void assert_starts_any_window(const struct plan *plan, uint64_t target)
{
	const struct window *window = plan_window_at(plan, target);

	assert_true(!window || window->address == target);
}

TEST(functions_have_their_names_and_sizes)
{
	struct plan *plan = plan_of(FUNCTION("first", WORK WORK WORK "ret") FUNCTION(
		"second", WORK WORK "ret") ".weak other; .set other, second");
	const struct planned_function *first = named(plan, "first"),
				      *second = named(plan, "second");

	assert_null(plan->refusal);
	assert_int_equal(plan->functions.count, 2);
	assert_int_equal(first->size, 16);
	assert_int_equal(second->size, 11);
	assert_int_equal(second->address, first->address + 16);
	assert_non_null(strstr(second->aliases, "other"));
	assert_ptr_equal(plan_function_at(plan, first->address + 15), first);
	assert_null(plan_function_at(plan, second->address + 11));
	assert_null(plan_function_at(plan, first->address - 1));
	plan_destroy(plan);
}

TEST(each_return_has_a_site)
{
	struct plan *plan = plan_of(
		FUNCTION("two", WORK WORK "test %edi, %edi; jz 1f;" WORK "ret; 1:" WORK "ret"));

	assert_null(named(plan, "two")->refusal);
	assert_false(named(plan, "two")->has_hidden_exit);
	assert_int_equal(sites_in(plan, "two", SITE_ENTRY, 0, 12), 1);
	assert_int_equal(sites_in(plan, "two", SITE_EXIT, 14, 19), 1);
	assert_int_equal(sites_in(plan, "two", SITE_EXIT, 20, 25), 1);
	plan_destroy(plan);
}

TEST(the_first_instruction_is_left_for_uprobes)
{
	struct plan *plan = plan_of(FUNCTION("roomy", WORK WORK WORK "ret"));

	assert_int_equal(sites_in(plan, "roomy", SITE_ENTRY, 5, 15), 1);
	assert_null(plan_window_at(plan, named(plan, "roomy")->address));
	plan_destroy(plan);
}

TEST(no_window_covers_the_target_of_a_loop)
{
	struct plan *plan =
		plan_of(FUNCTION("loop", "xor %eax, %eax; 1: inc %eax; dec %edi; jnz 1b;" WORK
					 "ret") FUNCTION("next", WORK WORK "ret"));

	assert_starts_any_window(plan, named(plan, "loop")->address + 2);
	/* A site in the loop would count a call for each turn. */
	assert_int_equal(sites_in(plan, "loop", SITE_ENTRY, 0, 1), 1);
	assert_int_equal(sites_in(plan, "loop", SITE_ENTRY, 2, 13), 0);
	assert_int_not_equal(plan_window_at(plan, named(plan, "loop")->address)->island, 0);
	plan_destroy(plan);
}

TEST(no_window_covers_a_case_of_a_jump_table)
{
	struct plan *plan =
		plan_of(FUNCTION(
			"pick", WORK WORK
			"lea 3f(%rip), %rdx; movslq (%rdx,%rdi,4), %rax; add %rdx, %rax; jmp *%rax;"
			"1: inc %eax; inc %eax; 2: inc %eax; ret")
				FUNCTION("next", WORK WORK
					 "ret") ".section .rodata; 3: .long 1b - 3b, 2b - 3b");
	const struct planned_function *pick = named(plan, "pick");

	assert_int_equal(pick->size, 33);
	assert_int_equal(sites_in(plan, "pick", SITE_EXIT, 30, 32), 1);
	assert_starts_any_window(plan, pick->address + 26);
	assert_starts_any_window(plan, pick->address + 30);
	plan_destroy(plan);
}

TEST(what_cannot_be_patched_is_refused_with_its_reason)
{
	struct plan *plan = plan_of(
		BARE("tiny", "ret") BARE("garbled", WORK WORK ".byte 0x06;" WORK "ret")
			BARE("entered", "push %rax; 1: dec %edi; jnz 1b; pop %rax;" WORK "ret")
				BARE("sound", WORK WORK WORK "ret"));

	assert_non_null(named(plan, "tiny")->refusal);
	assert_string_equal(named(plan, "garbled")->refusal,
			    "it has an instruction that cannot be decoded");
	assert_string_equal(named(plan, "entered")->refusal, "a jump leads into its first bytes");
	assert_null(named(plan, "sound")->refusal);
	ARRAY_EACH(site, plan->sites)
		if (site->kind == SITE_ENTRY)
			assert_int_equal(site->subject, index_of(plan, "sound"));
	plan_destroy(plan);
}

TEST(calls_and_tail_jumps_name_their_targets)
{
	struct plan *plan =
		plan_of(FUNCTION("leaf", WORK WORK WORK "ret")
				FUNCTION("jumper", WORK WORK "{disp32} jmp leaf")
					FUNCTION("caller", WORK WORK "call jumper;" WORK WORK "ret")
						FUNCTION("wild", WORK WORK "jmp *%rdi"));

	assert_true(named(plan, "leaf")->is_leaf);
	assert_true(named(plan, "jumper")->is_leaf);
	assert_false(named(plan, "caller")->is_leaf);
	assert_true(named(plan, "jumper")->traits & TRAIT_JUMPS);
	assert_false(named(plan, "leaf")->traits & TRAIT_JUMPS);
	assert_int_equal(plan->tail_jumps.items[0].kind, ROUTE_FUNCTION);
	assert_int_equal(plan->tail_jumps.items[0].from, index_of(plan, "jumper"));
	assert_int_equal(plan->tail_jumps.items[0].to, index_of(plan, "leaf"));
	assert_false(named(plan, "jumper")->may_end_unseen);
	assert_true(named(plan, "wild")->may_end_unseen);
	plan_destroy(plan);
}

TEST(a_library_call_has_a_site_on_each_side)
{
	struct plan *plan =
		plan_of(FUNCTION("linked", WORK WORK "call puts@PLT;" WORK WORK "ret") FUNCTION(
			"direct", WORK WORK "call *getpid@GOTPCREL(%rip);" WORK WORK "ret"));

	assert_int_equal(plan->imports.count, 2);
	ARRAY_EACH(import, plan->imports) {
		const char *caller = strcmp(import->name, "puts") == 0 ? "linked" : "direct";
		size_t entries = 0;

		ARRAY_EACH(site, plan->sites)
			entries += site->kind == SITE_IMPORT &&
				   &plan->imports.items[site->subject] == import;
		assert_true(import->is_called);
		assert_int_equal(entries, 1);
		assert_int_equal(sites_in(plan, caller, SITE_AFTER_IMPORT, 15, 26), 1);
	}
	plan_destroy(plan);
}

TEST(a_library_is_planned_unasked_only_if_the_compiler_marked_it)
{
	struct plan *plan =
		plan_with(FUNCTION("plain", WORK WORK "ret"), (struct plan_request){ 0 });

	assert_int_equal(plan->functions.count + plan->windows.count, 0);
	plan_destroy(plan);
	plan = plan_with(FUNCTION("marked", "call *__fentry__@GOTPCREL(%rip);" WORK WORK "ret")
				 FUNCTION("plain", WORK WORK "ret"),
			 (struct plan_request){ 0 });
	assert_true(plan->has_marks);
	assert_int_equal(named(plan, "marked")->mark, MARK_CALL);
	assert_int_equal(named(plan, "plain")->mark, MARK_NONE);
	plan_destroy(plan);
}

TEST(code_that_the_loader_rewrites_is_left_alone)
{
	struct plan *plan = plan_of(FUNCTION("absolute", "movabs $absolute, %rax;" WORK "ret"));

	assert_string_equal(plan->refusal, "the loader relocates its code");
	assert_int_equal(plan->windows.count, 0);
	plan_destroy(plan);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(functions_have_their_names_and_sizes),
		cmocka_unit_test(each_return_has_a_site),
		cmocka_unit_test(the_first_instruction_is_left_for_uprobes),
		cmocka_unit_test(no_window_covers_the_target_of_a_loop),
		cmocka_unit_test(no_window_covers_a_case_of_a_jump_table),
		cmocka_unit_test(what_cannot_be_patched_is_refused_with_its_reason),
		cmocka_unit_test(calls_and_tail_jumps_name_their_targets),
		cmocka_unit_test(a_library_call_has_a_site_on_each_side),
		cmocka_unit_test(a_library_is_planned_unasked_only_if_the_compiler_marked_it),
		cmocka_unit_test(code_that_the_loader_rewrites_is_left_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
