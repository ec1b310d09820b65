/*
 * A stub is described as a frame whose caller is the function that it stands in for, stopped at the
 * instruction in hand. One FDE serves all the stubs of a module: its expressions look the program
 * counter up in a sorted table of rows.
 *
 * The runtime has two FDEs. Its gates have no frame. Its C code runs below a mark on the stack,
 * which an expression searches for, and the saved registers lie above that.
 */
#include "source/calls/inject/frame_tables.h"

#include <dwarf.h>

#include "runtime/abi.h"
#include "source/calls/inject/image.h"
#include "symbol/eh_frame.h"

#define PUT(out, ...)                                                                              \
	buffer_put(out, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

enum {
	JUMP_OP_BYTES = 3,
	STUB_TABLE_BYTES = 224,
};

struct writer {
	struct buffer *out;
	size_t index, cie; /* offsets in the buffer */
	uint64_t address;  /* of the index */
	uint32_t count;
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

static struct writer begin(struct buffer *out, uint64_t address, uint32_t count)
{
	struct writer writer = { out, out->size, .address = address };

	PUT(out, 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
	    DW_EH_PE_datarel | DW_EH_PE_sdata4);
	buffer_put_u32(out, (uint32_t)sizeof(uint32_t) * (2 + 2 * count));
	for (uint32_t i = 0; i <= 2 * count; i++)
		buffer_put_u32(out, count);
	writer.cie = out->size;
	PUT(out, 0, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78 /* -8 */, CFI_RETURN_ADDRESS, 1,
	    DW_EH_PE_absptr);
	PUT(out, DW_CFA_def_cfa, CFI_STACK_POINTER, WORD_BYTES, DW_CFA_offset | CFI_RETURN_ADDRESS,
	    1);
	end_entry(out, writer.cie);
	return writer;
}

static void put_fde(struct writer *writer, struct elf_range code, const struct buffer *program)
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

static void put_constant(struct buffer *out, uint64_t value)
{
	PUT(out, DW_OP_const8u);
	buffer_put(out, &value, sizeof(value));
}

/* The expression so far ends a loop that started at `top`, and that the branch ending at `test`
 * leaves. */
static void close_loop(struct buffer *out, size_t top, size_t test)
{
	const int16_t back = (int16_t)(top - out->size - JUMP_OP_BYTES);

	PUT(out, DW_OP_skip);
	buffer_put(out, &back, sizeof(back));
	out->data[test - sizeof(back)] = (uint8_t)(out->size - test);
}

/* Leaves the address of the last row that starts at or before the program counter. */
static void put_search(struct buffer *out, const struct stub_frames *frames)
{
	put_constant(out, frames->rows_address);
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
	put_constant(out, frames->stubs.start);
	PUT(out, DW_OP_plus, DW_OP_breg16, 0, DW_OP_le, DW_OP_mul, DW_OP_plus, DW_OP_swap);
	close_loop(out, top, test);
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
	put_constant(&expression, frames->module_start + 1);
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
	struct writer writer = begin(out, stubs.end, 1);
	struct buffer program = { 0 };

	put_stub_program(&program, &frames);
	put_fde(&writer, stubs, &program);
	while (out->size < writer.index + STUB_TABLE_BYTES)
		PUT(out, 0);
	buffer_put(out, rows->rows.items, rows->rows.count * sizeof(struct frame_row));
	buffer_free(&program);
}

DEFINE_ORDER(by_island, struct island_frame, island)

void frame_tables_put_islands(struct buffer *out, uint64_t address, struct island_frames *frames)
{
	struct writer writer = begin(out, address, (uint32_t)frames->islands.count);
	struct buffer program = { 0 };

	ARRAY_SORT(frames->islands, by_island);
	ARRAY_EACH(frame, frames->islands) {
		program.size = 0;
		PUT(&program, DW_CFA_def_cfa_offset, 0, DW_CFA_val_expression, CFI_RETURN_ADDRESS,
		    1 + sizeof(uint64_t));
		put_constant(&program, frame->window + 1);
		put_fde(&writer, (struct elf_range){ frame->island, frame->island + 1 }, &program);
	}
	buffer_put_u32(out, 0);
	buffer_free(&program);
}

static void put_marked_program(struct buffer *program)
{
	/* The words of struct rt_frame from its mark on, by DWARF's numbers. */
	static const uint8_t saved[] = {
		CFI_UNKNOWN, 3, CFI_FRAME_POINTER, 12, 13, 14, 15, CFI_UNKNOWN, 5, 4, 2, 1, 0
	};
	struct buffer expression = { 0 };

	PUT(&expression, DW_OP_breg7);
	PUT(&expression, (uint8_t)-RT_FRAME_MARK_BELOW | 0x80, 0x7f); /* as a signed LEB128 */

	const size_t top = expression.size;

	PUT(&expression, DW_OP_dup, DW_OP_dup, DW_OP_deref, DW_OP_xor);
	put_constant(&expression, RT_FRAME_MARK);
	PUT(&expression, DW_OP_eq, DW_OP_bra, 0, 0);

	const size_t test = expression.size;

	PUT(&expression, DW_OP_plus_uconst, WORD_BYTES);
	close_loop(&expression, top, test);
	PUT(&expression, DW_OP_plus_uconst, RT_FRAME_MARK_BELOW + WORD_BYTES);
	PUT(program, DW_CFA_def_cfa_expression);
	buffer_put_sized(program, expression.data, expression.size);
	for (size_t i = 0; i < COUNT_OF(saved); i++)
		if (saved[i] != CFI_UNKNOWN)
			PUT(program, DW_CFA_offset | saved[i],
			    (uint8_t)(RT_FRAME_MARK_BELOW / WORD_BYTES + 1 - i));
	for (uint8_t number = 8; number <= 11; number++)
		PUT(program, DW_CFA_undefined, number);
	buffer_free(&expression);
}

void frame_tables_put_runtime(struct buffer *out, uint64_t address, uint64_t runtime_base)
{
	const uint64_t marked = runtime_base + image_header()->marked;
	struct writer writer = begin(out, address, 2);
	struct buffer program = { 0 };

	/* A gate may have saved these, or not yet. LLVM's unwinder looks one byte before a signal's
	 * address. */
	PUT(&program, DW_CFA_undefined, 0, DW_CFA_undefined, 1, DW_CFA_undefined, 2,
	    DW_CFA_undefined, 4, DW_CFA_undefined, 5);
	put_fde(&writer, (struct elf_range){ runtime_base + image_header()->gates[0] - 1, marked },
		&program);
	program.size = 0;
	put_marked_program(&program);
	put_fde(&writer, (struct elf_range){ marked, runtime_base + RT_FRAMES_OFFSET }, &program);
	buffer_put_u32(out, 0);
	buffer_free(&program);
}
