/* The unwinder, on tables and stacks that are built here, so that each frame is known. */
#include <dwarf.h>

#include "base/buffer.h"
#include "symbol/unwind.h"
#include "unit.h"

/* The registers that these tests use, by DWARF's numbers for x86-64. */
enum {
	SAVED = 3,
	SCRATCH = 5,
	FP = 6,
	SP = 7,
	IP = 16
};

enum {
	CODE = 0x1000,
	CODE_BYTES = 0x400,
	STACK = 0x7000,
	STACK_WORDS = 32,
	ORIGINAL = 77 /* what SAVED holds at first */
};

#define BYTES(...)                                                                                 \
	cursor_over((const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))
#define SLOT(index) (STACK + 8 * (index))

struct tables {
	struct buffer section; /* a .debug_frame */
	struct fde_table fdes;
};

static uint64_t stack[STACK_WORDS];

/* Each word tells where it was read. */
static uint64_t word_in(size_t slot)
{
	return 0xabc000 + slot;
}

static int fill_stack(void **state)
{
	(void)state;
	for (size_t i = 0; i < STACK_WORDS; i++)
		stack[i] = word_in(i);
	return 0;
}

static bool read_stack(const void *context, uint64_t address, uint64_t *word)
{
	const bool is_there = address >= STACK && address < SLOT(STACK_WORDS) && address % 8 == 0;

	(void)context;
	if (is_there)
		*word = stack[(address - STACK) / 8];
	return is_there;
}

static void put_entry(struct buffer *section, uint32_t id, struct cursor head,
		      struct cursor program)
{
	const uint32_t start[] = {
		(uint32_t)(sizeof(id) + cursor_left(&head) + cursor_left(&program)), id
	};

	buffer_put(section, start, sizeof(start));
	buffer_put(section, head.at, cursor_left(&head));
	buffer_put(section, program.at, cursor_left(&program));
}

/* At its entry, a function's return address is on top of the stack. Offsets count words down. */
static void add_function(struct tables *tables, uint64_t address, bool is_signal_frame,
			 struct cursor program)
{
	const uint32_t cie = (uint32_t)tables->section.size;
	const uint64_t range[] = { address, CODE_BYTES };

	put_entry(&tables->section, UINT32_MAX,
		  is_signal_frame ? BYTES(1, 'S', 0, 1, 0x78, IP) : BYTES(1, 0, 1, 0x78, IP),
		  BYTES(DW_CFA_def_cfa, SP, 8, DW_CFA_offset | IP, 1));
	put_entry(&tables->section, cie, cursor_over(range, sizeof(range)), program);
	tables->fdes.fdes.count = 0;
	fde_table_read_debug(&tables->fdes,
			     cursor_over(tables->section.data, tables->section.size));
}

static void tables_free(struct tables *tables)
{
	buffer_free(&tables->section);
	free(tables->fdes.fdes.items);
}

static struct unwind_registers stopped_at(uint64_t offset, uint64_t sp, uint64_t fp)
{
	return (struct unwind_registers){
		{ [IP] = CODE + offset, [SP] = sp, [FP] = fp, [SAVED] = ORIGINAL }
	};
}

static bool step(const struct tables *tables, struct unwind_registers *registers)
{
	const struct fde *fde = fde_table_find(&tables->fdes, registers->values[IP]);

	assert_non_null(fde);
	return unwind_step(fde, registers->values[IP], &(struct unwind_memory){ read_stack },
			   registers);
}

static bool step_in(struct cursor program, bool is_signal_frame, struct unwind_registers *registers)
{
	struct tables tables = { 0 };

	add_function(&tables, CODE, is_signal_frame, program);

	const bool has_caller = step(&tables, registers);

	tables_free(&tables);
	return has_caller;
}

/* Unwinds a frame whose return address is in a slot. */
static struct unwind_registers returns_by(size_t slot, struct cursor program,
					  struct unwind_registers registers)
{
	assert_true(step_in(program, false, &registers));
	assert_int_equal(registers.values[IP], word_in(slot));
	assert_int_equal(registers.values[SP], SLOT(slot + 1));
	return registers;
}

/* A push of the frame pointer, a move to it at offset 1, and at 23 a `leave`. */
#define WITH_FRAME_POINTER                                                                         \
	BYTES(DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16, DW_CFA_offset | FP, 2,            \
	      DW_CFA_advance_loc | 3, DW_CFA_def_cfa_register, FP, DW_CFA_advance_loc | 20,        \
	      DW_CFA_def_cfa, SP, 8, DW_CFA_restore | FP)

TEST(each_instruction_of_a_prologue_and_an_epilogue)
{
	const struct cursor program = WITH_FRAME_POINTER;

	assert_int_equal(returns_by(9, program, stopped_at(0, SLOT(9), 5)).values[FP], 5);
	assert_int_equal(returns_by(9, program, stopped_at(1, SLOT(8), 5)).values[FP], word_in(8));
	returns_by(9, program, stopped_at(3, SLOT(8), 5));
	assert_int_equal(returns_by(9, program, stopped_at(4, SLOT(2), SLOT(8))).values[FP],
			 word_in(8));
	returns_by(9, program, stopped_at(23, SLOT(0), SLOT(8)));
	assert_int_equal(returns_by(9, program, stopped_at(24, SLOT(9), 5)).values[FP], 5);
}

TEST(an_early_return_leaves_the_rest_of_the_function_as_it_was)
{
	const struct cursor program =
		BYTES(DW_CFA_def_cfa_offset, 32, DW_CFA_offset | SAVED, 2, DW_CFA_advance_loc1, 100,
		      DW_CFA_remember_state, DW_CFA_def_cfa_offset, 8, DW_CFA_restore | SAVED,
		      DW_CFA_advance_loc2, 0, 1, DW_CFA_restore_state);

	assert_int_equal(returns_by(3, program, stopped_at(99, SLOT(0), 0)).values[SAVED],
			 word_in(2));
	assert_int_equal(returns_by(0, program, stopped_at(355, SLOT(0), 0)).values[SAVED],
			 ORIGINAL);
	assert_int_equal(returns_by(3, program, stopped_at(356, SLOT(0), 0)).values[SAVED],
			 word_in(2));
}

TEST(a_whole_stack_ends_at_its_outermost_frame)
{
	struct unwind_registers registers = stopped_at(10, SLOT(0), 0xbad);
	struct tables tables = { 0 };

	/* The innermost uses the frame pointer for something else, and its caller needs it. */
	add_function(&tables, 3 * CODE, false, BYTES(DW_CFA_undefined, IP));
	add_function(&tables, CODE, false, BYTES(DW_CFA_def_cfa_offset, 24, DW_CFA_offset | FP, 2));
	add_function(&tables, 2 * CODE, false, WITH_FRAME_POINTER);
	stack[1] = SLOT(12);
	stack[2] = 2 * CODE + 9;
	stack[13] = 3 * CODE + 5;
	assert_true(step(&tables, &registers));
	assert_int_equal(registers.values[IP], 2 * CODE + 9);
	assert_true(step(&tables, &registers));
	assert_int_equal(registers.values[IP], 3 * CODE + 5);
	assert_int_equal(registers.values[SP], SLOT(14));
	assert_false(step(&tables, &registers));
	assert_true(unwind_is_outermost(fde_table_find(&tables.fdes, 3 * CODE), 3 * CODE));
	assert_false(unwind_is_outermost(fde_table_find(&tables.fdes, CODE), CODE));
	assert_null(fde_table_find(&tables.fdes, CODE - 1));
	assert_null(fde_table_find(&tables.fdes, CODE + CODE_BYTES));
	tables_free(&tables);
}

/* As GNU ld writes it: an entry has pushed one word once 11 of its 16 bytes have run. */
TEST(an_entry_of_a_plt)
{
	const struct cursor program = BYTES(
		DW_CFA_def_cfa_expression, 11, DW_OP_breg0 + SP, 8, DW_OP_breg0 + IP, 0,
		DW_OP_lit15, DW_OP_and, DW_OP_lit11, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus);

	returns_by(4, program, stopped_at(32 + 10, SLOT(4), 0));
	returns_by(5, program, stopped_at(32 + 11, SLOT(4), 0));
}

/* As gcc writes it: the old stack pointer is saved one word below the frame pointer. */
TEST(a_realigned_stack)
{
	const struct cursor program =
		BYTES(DW_CFA_def_cfa_expression, 3, DW_OP_breg0 + FP, 0x78, DW_OP_deref,
		      DW_CFA_expression, FP, 2, DW_OP_breg0 + FP, 0);

	stack[7] = SLOT(20);
	assert_int_equal(returns_by(19, program, stopped_at(0, SLOT(0), SLOT(8))).values[FP],
			 word_in(8));
}

TEST(only_a_signal_frame_may_lead_to_a_lower_stack)
{
	const struct cursor program =
		BYTES(DW_CFA_def_cfa_expression, 3, DW_OP_breg0 + SP, 16, DW_OP_deref,
		      DW_CFA_expression, IP, 2, DW_OP_breg0 + SP, 24);
	struct unwind_registers registers = stopped_at(0, SLOT(20), 0);

	stack[22] = SLOT(1);
	assert_false(step_in(program, false, &registers));
	assert_true(step_in(program, true, &registers));
	assert_int_equal(registers.values[SP], SLOT(1));
	assert_int_equal(registers.values[IP], word_in(23));
}

TEST(vfork_keeps_its_return_address_in_a_register)
{
	struct unwind_registers registers = stopped_at(0, SLOT(4), 0);

	registers.values[SCRATCH] = 0x4321;
	assert_true(step_in(BYTES(DW_CFA_def_cfa_offset, 0, DW_CFA_register, IP, SCRATCH), false,
			    &registers));
	assert_int_equal(registers.values[IP], 0x4321);
	assert_int_equal(registers.values[SP], SLOT(4));
}

/* A copy of a stack starts at its pointer, and a table still names the slots of popped registers.
 */
TEST(a_register_below_the_copied_stack_keeps_its_value)
{
	assert_int_equal(returns_by(0, BYTES(DW_CFA_offset | SAVED, 2), stopped_at(0, SLOT(0), 0))
				 .values[SAVED],
			 ORIGINAL);
}

TEST(a_failed_step_changes_no_register)
{
	const struct cursor programs[] = {
		BYTES(DW_CFA_def_cfa_offset, 0x80, 0x10), /* past the end of the memory */
		BYTES(DW_CFA_def_cfa_offset, 0),	  /* it would never end */
		BYTES(DW_CFA_def_cfa, 99, 8),
		BYTES(DW_CFA_high_user, 0),
		BYTES(DW_CFA_def_cfa_expression, 0),
		BYTES(DW_CFA_def_cfa_expression, 9, DW_OP_lit0),
		BYTES(DW_CFA_def_cfa_expression, 2, DW_OP_plus, DW_OP_plus),
		BYTES(DW_CFA_def_cfa_expression, 2, DW_OP_lit8, DW_OP_deref),
		BYTES(DW_CFA_register, IP, 99),
	};
	const struct unwind_registers before = stopped_at(0, SLOT(4), 0);

	for (size_t i = 0; i < COUNT_OF(programs); i++) {
		struct unwind_registers registers = before;

		assert_false(step_in(programs[i], false, &registers));
		assert_memory_equal(&registers, &before, sizeof(before));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(each_instruction_of_a_prologue_and_an_epilogue, fill_stack),
		cmocka_unit_test_setup(an_early_return_leaves_the_rest_of_the_function_as_it_was,
				       fill_stack),
		cmocka_unit_test_setup(a_whole_stack_ends_at_its_outermost_frame, fill_stack),
		cmocka_unit_test_setup(an_entry_of_a_plt, fill_stack),
		cmocka_unit_test_setup(a_realigned_stack, fill_stack),
		cmocka_unit_test_setup(only_a_signal_frame_may_lead_to_a_lower_stack, fill_stack),
		cmocka_unit_test_setup(vfork_keeps_its_return_address_in_a_register, fill_stack),
		cmocka_unit_test_setup(a_register_below_the_copied_stack_keeps_its_value,
				       fill_stack),
		cmocka_unit_test_setup(a_failed_step_changes_no_register, fill_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
