/*
 * A stub is described as a frame whose caller is the function that it stands in for, stopped at the
 * instruction in hand. One FDE serves all the stubs of a module: its expressions look the program
 * counter up in a sorted table of rows.
 *
 * The runtime has two FDEs. Its gates have no frame. Its C code runs below a mark on the stack,
 * which an expression searches for, and the saved registers lie above that.
 */
#include <dwarf.h>

#include "runtime/abi.h"
#include "source/calls/inject/frame_writer.h"
#include "source/calls/inject/image.h"
#include "symbol/eh_frame.h"

enum {
	STUB_TABLE_BYTES = 224,
};

/* Leaves the address of the last row that starts at or before the program counter. */
static void put_search(struct buffer *out, const struct stub_frames *frames)
{
	frame_put_constant(out, frames->rows_address);
	PUT(out, DW_OP_constu);
	buffer_put_varint(out, frames->row_count);

	const size_t top = out->size; /* with the first row and the count */

	PUT(out, DW_OP_dup, DW_OP_lit2, DW_OP_lt, DW_OP_bra, 0, 0);

	const size_t test = out->size;

	/* The count less its half, the first row, and the half's size. */
	PUT(out, DW_OP_dup, DW_OP_lit1, DW_OP_shr, DW_OP_swap, DW_OP_over, DW_OP_minus, DW_OP_rot,
	    DW_OP_lit3, DW_OP_shl);
	PUT(out, DW_OP_over, DW_OP_over, DW_OP_plus, DW_OP_deref_size, 4,
	    DW_OP_lit0 + FRAME_PUSHED_BITS, DW_OP_shr);
	frame_put_constant(out, frames->stubs.start);
	PUT(out, DW_OP_plus, DW_OP_breg16, 0, DW_OP_le, DW_OP_mul, DW_OP_plus, DW_OP_swap);
	frame_close_loop(out, top, test);
	PUT(out, DW_OP_drop);
}

static void put_stub_program(struct buffer *program, const struct stub_frames *frames)
{
	struct buffer expression = { 0 };

	put_search(&expression, frames);
	PUT(&expression, DW_OP_deref_size, 4, DW_OP_lit0 + (1 << FRAME_PUSHED_BITS) - 1, DW_OP_and,
	    DW_OP_lit3, DW_OP_shl, DW_OP_breg7, 0, DW_OP_plus);
	PUT(program, DW_CFA_def_cfa_expression);
	buffer_put_sized(program, expression.data, expression.size);
	expression.size = 0;
	put_search(&expression, frames);
	PUT(&expression, DW_OP_plus_uconst, offsetof(struct frame_row, original), DW_OP_deref_size,
	    4);
	/* An unwinder takes one off a return address. */
	frame_put_constant(&expression, frames->module_start + 1);
	PUT(&expression, DW_OP_plus);
	PUT(program, DW_CFA_val_expression, CFI_RETURN_ADDRESS);
	buffer_put_sized(program, expression.data, expression.size);
	buffer_free(&expression);
}

void frame_tables_put_stubs(struct buffer *out, struct elf_range stubs, uint64_t module_start,
			    const struct frame_rows *rows)
{
	const struct stub_frames frames = { stubs, module_start, stubs.end + STUB_TABLE_BYTES,
					    rows->rows.count };
	struct frame_writer writer = frame_writer_begin(out, stubs.end, 1);
	struct buffer program = { 0 };

	put_stub_program(&program, &frames);
	frame_writer_put(&writer, stubs, &program);
	while (out->size < writer.index + STUB_TABLE_BYTES)
		PUT(out, 0);
	buffer_put(out, rows->rows.items, rows->rows.count * sizeof(struct frame_row));
	buffer_free(&program);
}

static void put_marked_program(struct buffer *program)
{
	/* The words of struct rt_frame from its mark on, by DWARF's numbers. */
	static const uint8_t saved[] = {
		CFI_UNKNOWN, 3, CFI_FRAME_POINTER, 12, 13, 14, 15, CFI_UNKNOWN, 5, 4, 2, 1, 0
	};

	frame_put_mark_search(program, -RT_FRAME_MARK_BELOW, RT_FRAME_MARK_BELOW + WORD_BYTES);
	for (size_t i = 0; i < COUNT_OF(saved); i++)
		if (saved[i] != CFI_UNKNOWN)
			PUT(program, DW_CFA_offset | saved[i],
			    (uint8_t)(RT_FRAME_MARK_BELOW / WORD_BYTES + 1 - i));
	for (uint8_t number = 8; number <= 11; number++)
		PUT(program, DW_CFA_undefined, number);
}

void frame_tables_put_runtime(struct buffer *out, uint64_t address, uint64_t runtime_base)
{
	const uint64_t marked = runtime_base + image_header()->marked;
	struct frame_writer writer = frame_writer_begin(out, address, 2);
	struct buffer program = { 0 };

	/* A gate may have saved these, or not yet. LLVM's unwinder looks one byte before a signal's
	 * address. */
	PUT(&program, DW_CFA_undefined, 0, DW_CFA_undefined, 1, DW_CFA_undefined, 2,
	    DW_CFA_undefined, 4, DW_CFA_undefined, 5);
	frame_writer_put(&writer,
			 (struct elf_range){ runtime_base + image_header()->gates[0] - 1, marked },
			 &program);
	program.size = 0;
	put_marked_program(&program);
	frame_writer_put(&writer, (struct elf_range){ marked, runtime_base + RT_FRAMES_OFFSET },
			 &program);
	buffer_put_u32(out, 0);
	buffer_free(&program);
}
