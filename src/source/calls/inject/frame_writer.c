#include "source/calls/inject/frame_writer.h"

#include <dwarf.h>

#include "runtime/abi.h"

enum {
	JUMP_OP_BYTES = 3
};

void frame_rows_add(struct frame_rows *rows, size_t offset, uint64_t original, unsigned pushed)
{
	/* An instruction that was left out has no code to describe. */
	if (rows->rows.count &&
	    rows->rows.items[rows->rows.count - 1].place >> FRAME_PUSHED_BITS == offset)
		rows->rows.count--;
	ARRAY_PUSH(rows->rows, (struct frame_row){ (uint32_t)offset << FRAME_PUSHED_BITS | pushed,
						   (uint32_t)original });
}

static void set_u32(struct buffer *out, size_t offset, uint64_t value)
{
	memcpy(out->data + offset, &(uint32_t){ (uint32_t)value }, sizeof(uint32_t));
}

static void end_entry(struct buffer *out, size_t start)
{
	while ((out->size - start) % sizeof(uint32_t))
		PUT(out, DW_CFA_nop);
	set_u32(out, start, out->size - start - sizeof(uint32_t));
}

struct frame_writer frame_writer_begin(struct buffer *out, uint64_t address, uint32_t count)
{
	struct frame_writer writer = { out, out->size, .address = address };

	PUT(out, 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
	    DW_EH_PE_datarel | DW_EH_PE_sdata4);
	buffer_put_u32(out, (uint32_t)sizeof(uint32_t) * (2 + 2 * count));
	for (uint32_t i = 0; i <= 2 * count; i++)
		buffer_put_u32(out, count);
	writer.cie = out->size;
	PUT(out, 0, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78 /* -8 */, CFI_RETURN_ADDRESS, 1,
	    DW_EH_PE_absptr);
	PUT(out, DW_CFA_def_cfa, CFI_STACK_POINTER, CALL_PUSHES_WORDS * WORD_BYTES);
	if (CALL_PUSHES_WORDS > 0)
		PUT(out, DW_CFA_offset | CFI_RETURN_ADDRESS, CALL_PUSHES_WORDS);
	end_entry(out, writer.cie);
	return writer;
}

void frame_writer_put(struct frame_writer *writer, struct elf_range code,
		      const struct buffer *program)
{
	struct buffer *out = writer->out;
	const size_t start = out->size, entry = writer->index + sizeof(struct rt_frame_index) +
						writer->count++ * 2 * sizeof(uint32_t);

	set_u32(out, entry, code.start - writer->address);
	set_u32(out, entry + sizeof(uint32_t), start - writer->index);
	buffer_put_u32(out, 0);
	buffer_put_u32(out, (uint32_t)(out->size - writer->cie));
	buffer_put(out, (const uint64_t[]){ code.start, code.end - code.start },
		   2 * sizeof(uint64_t));
	PUT(out, 0);
	buffer_put(out, program->data, program->size);
	end_entry(out, start);
}

void frame_put_constant(struct buffer *out, uint64_t value)
{
	PUT(out, DW_OP_const8u);
	buffer_put(out, &value, sizeof(value));
}

void frame_close_loop(struct buffer *out, size_t top, size_t test)
{
	const int16_t back = (int16_t)(top - out->size - JUMP_OP_BYTES);

	PUT(out, DW_OP_skip);
	buffer_put(out, &back, sizeof(back));
	out->data[test - sizeof(back)] = (uint8_t)(out->size - test);
}

static void put_sum(struct buffer *expression, int16_t amount)
{
	PUT(expression, DW_OP_const2s);
	buffer_put(expression, &amount, sizeof(amount));
	PUT(expression, DW_OP_plus);
}

void frame_put_mark_search(struct buffer *program, int16_t start, int16_t distance)
{
	struct buffer expression = { 0 };

	PUT(&expression, DW_OP_breg0 + CFI_STACK_POINTER, 0);
	put_sum(&expression, start);

	const size_t top = expression.size;

	PUT(&expression, DW_OP_dup, DW_OP_dup, DW_OP_deref, DW_OP_xor);
	frame_put_constant(&expression, RT_FRAME_MARK);
	PUT(&expression, DW_OP_eq, DW_OP_bra, 0, 0);

	const size_t test = expression.size;

	PUT(&expression, DW_OP_plus_uconst, WORD_BYTES);
	frame_close_loop(&expression, top, test);
	put_sum(&expression, distance);
	PUT(program, DW_CFA_def_cfa_expression);
	buffer_put_sized(program, expression.data, expression.size);
	buffer_free(&expression);
}

DEFINE_ORDER(by_island, struct island_frame, island)

void frame_tables_put_islands(struct buffer *out, uint64_t address, struct island_frames *frames)
{
	struct frame_writer writer =
		frame_writer_begin(out, address, (uint32_t)frames->islands.count);
	struct buffer program = { 0 };

	ARRAY_SORT(frames->islands, by_island);
	ARRAY_EACH(frame, frames->islands) {
		program.size = 0;
		PUT(&program, DW_CFA_def_cfa_offset, 0, DW_CFA_val_expression, CFI_RETURN_ADDRESS,
		    1 + sizeof(uint64_t));
		frame_put_constant(&program, frame->window + 1);
		frame_writer_put(&writer, (struct elf_range){ frame->island, frame->island + 1 },
				 &program);
	}
	buffer_put_u32(out, 0);
	buffer_free(&program);
}
