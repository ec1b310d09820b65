/*
 * A stub is described as a frame whose caller is the function that it stands in for, stopped at the
 * instruction in hand. That function may need x30, so the return address has a column of its own.
 * Unwinders do not agree on the program counter's number, so no expression can look it up. The
 * rows are written out instead, a few to each FDE.
 *
 * The runtime's gates have no frame. Its C code runs below a mark in the stub's frame, which an
 * expression searches for, and the saved registers lie beside that.
 */
#include <dwarf.h>

#include "runtime/abi.h"
#include "source/calls/inject/frame_writer.h"
#include "source/calls/inject/image.h"

enum {
	ROWS_PER_FDE = 32,
	INSN_BYTES = 4,
	SCRATCH_REGISTERS = 4, /* that a gate uses before it has saved the rest */
	FIRST_KEPT = 19,
	STUB_REGISTER = 16,
	OWN_STUB_BYTES = 4 * INSN_BYTES,
};

/* libgcc knows no size for the return address's column, so only an expression can give its value.
 */
static void put_return_in_link(struct buffer *program)
{
	PUT(program, DW_CFA_val_expression, CFI_RETURN_ADDRESS, 2, DW_OP_breg0 + CFI_LINK_REGISTER,
	    0);
}

static void put_return_saved(struct buffer *program, int16_t from_cfa)
{
	PUT(program, DW_CFA_val_expression, CFI_RETURN_ADDRESS, 5, DW_OP_const2s);
	buffer_put(program, &from_cfa, sizeof(from_cfa));
	PUT(program, DW_OP_plus, DW_OP_deref);
}

static void put_advance(struct buffer *program, uint32_t bytes)
{
	if (bytes > 0x3f) {
		PUT(program, DW_CFA_advance_loc4);
		buffer_put_u32(program, bytes);
	} else if (bytes) {
		PUT(program, (uint8_t)(DW_CFA_advance_loc | bytes));
	}
}

static void put_frame(struct buffer *program, bool is_pushed)
{
	PUT(program, DW_CFA_def_cfa_offset);
	buffer_put_varint(program, is_pushed ? RT_FRAME_BYTES : 0);
	if (is_pushed)
		PUT(program, DW_CFA_offset | STUB_REGISTER, RT_FRAME_BYTES / WORD_BYTES,
		    DW_CFA_offset | CFI_LINK_REGISTER,
		    (RT_FRAME_BYTES - RT_FRAME_LINK) / WORD_BYTES);
	else
		PUT(program, DW_CFA_same_value, STUB_REGISTER, DW_CFA_same_value,
		    CFI_LINK_REGISTER);
}

static uint32_t offset_of(const struct frame_row *row)
{
	return row->place >> FRAME_PUSHED_BITS;
}

static bool is_pushed(const struct frame_row *row)
{
	return row->place & ((1 << FRAME_PUSHED_BITS) - 1);
}

static void put_rows(struct buffer *program, const struct frame_row *rows, size_t count,
		     uint64_t module_start)
{
	for (const struct frame_row *row = rows; row < rows + count; row++) {
		const bool is_first = row == rows;

		put_advance(program, is_first ? 0 : offset_of(row) - offset_of(row - 1));
		if (is_pushed(row) != (!is_first && is_pushed(row - 1)))
			put_frame(program, is_pushed(row));
		if (!is_first && row->original == row[-1].original)
			continue;
		/* An unwinder looks up the instruction before a return address. */
		PUT(program, DW_CFA_val_expression, CFI_RETURN_ADDRESS, 1 + sizeof(uint64_t));
		frame_put_constant(program, module_start + row->original + INSN_BYTES);
	}
}

void frame_tables_put_stubs(struct buffer *out, struct elf_range stubs, uint64_t module_start,
			    const struct frame_rows *rows)
{
	const size_t total = rows->rows.count;
	struct frame_writer writer = frame_writer_begin(
		out, stubs.end, (uint32_t)(ROUND_UP(total, ROWS_PER_FDE) / ROWS_PER_FDE));
	struct buffer program = { 0 };

	for (size_t done = 0, count; (count = MIN(total - done, ROWS_PER_FDE)); done += count) {
		const struct frame_row *first = rows->rows.items + done;

		program.size = 0;
		put_rows(&program, first, count, module_start);
		frame_writer_put(
			&writer,
			(struct elf_range){ stubs.start + offset_of(first),
					    done + count < total
						    ? stubs.start + offset_of(first + count)
						    : stubs.end },
			&program);
	}
	buffer_put_u32(out, 0);
	while (out->size % sizeof(uint64_t))
		PUT(out, 0);
	buffer_free(&program);
}

/* The CFA is the frame's start, so the offsets are negative multiples of the CIE's -8. */
static void put_saved(struct buffer *program, uint8_t number, size_t offset)
{
	PUT(program, DW_CFA_offset_extended_sf, number, (uint8_t)(-(offset / WORD_BYTES) & 0x7f));
}

static void put_marked_program(struct buffer *program)
{
	frame_put_mark_search(program, 0, -RT_FRAME_MARK_AT);
	for (uint8_t number = 0; number < (uint8_t)STUB_REGISTER; number++)
		put_saved(program, number, RT_FRAME_X0 + (size_t)number * WORD_BYTES);
	for (uint8_t number = FIRST_KEPT; number <= (uint8_t)CFI_FRAME_POINTER; number++)
		put_saved(program, number,
			  RT_FRAME_X19 + (size_t)(number - FIRST_KEPT) * WORD_BYTES);
	put_return_saved(program, RT_FRAME_STUB);
}

/* They lie in a row, from `start` on. */
static void put_own_stubs(struct buffer *program, size_t count)
{
	put_return_in_link(program);
	for (size_t i = 0; i < count; i++) {
		put_advance(program, INSN_BYTES);
		put_frame(program, true);
		put_return_saved(program, RT_FRAME_LINK - RT_FRAME_BYTES);
		put_advance(program, 2 * INSN_BYTES);
		put_frame(program, false);
		put_return_in_link(program);
		put_advance(program, INSN_BYTES);
	}
}

void frame_tables_put_runtime(struct buffer *out, uint64_t address, uint64_t runtime_base)
{
	const struct rt_image *image = image_header();
	const struct elf_range own = { runtime_base + image->start,
				       runtime_base + image->write_span + OWN_STUB_BYTES };
	const uint64_t marked = runtime_base + image->marked;
	struct frame_writer writer = frame_writer_begin(out, address, 3);
	struct buffer program = { 0 };

	put_own_stubs(&program, (own.end - own.start) / OWN_STUB_BYTES);
	frame_writer_put(&writer, own, &program);
	program.size = 0;
	put_return_in_link(&program);
	for (uint8_t number = 0; number < (uint8_t)SCRATCH_REGISTERS; number++)
		PUT(&program, DW_CFA_undefined, number);
	frame_writer_put(&writer, (struct elf_range){ own.end, marked }, &program);
	program.size = 0;
	put_marked_program(&program);
	frame_writer_put(&writer, (struct elf_range){ marked, runtime_base + RT_FRAMES_OFFSET },
			 &program);
	buffer_put_u32(out, 0);
	buffer_free(&program);
}
