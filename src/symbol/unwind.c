#include "symbol/unwind.h"

#include <dwarf.h>

#include "symbol/machine_frames.h"

enum {
	STACK_LIMIT = 16
};

/* For the expressions that compilers and libc write: PLTs, signals and frames of varying size. */
struct machine {
	const struct unwind_registers *registers;
	const struct unwind_memory *memory;
	uint64_t stack[STACK_LIMIT];
	size_t depth;
};

static bool read_operand(const struct machine *machine, uint8_t op, struct cursor *code,
			 uint64_t *value)
{
	if (op >= DW_OP_lit0 && op <= DW_OP_lit31) {
		*value = op - (uint64_t)DW_OP_lit0;
	} else if ((op >= DW_OP_breg0 && op <= DW_OP_breg31) || op == DW_OP_bregx) {
		const uint64_t number =
			op == DW_OP_bregx ? cursor_varint(code) : op - (uint64_t)DW_OP_breg0;

		if (number < CFI_REGISTERS)
			*value = machine->registers->values[number];
		else if (!frame_constant_register(number, value))
			return false;
		*value += (uint64_t)cursor_sleb128(code);
	} else if (op >= DW_OP_const1u && op <= DW_OP_const8s) {
		const size_t size = (size_t)1 << (op - DW_OP_const1u) / 2;

		*value = op % 2 ? (uint64_t)cursor_signed(code, size) : cursor_unsigned(code, size);
	} else if (op == DW_OP_constu || op == DW_OP_consts) {
		*value = op == DW_OP_constu ? cursor_varint(code) : (uint64_t)cursor_sleb128(code);
	} else {
		return false;
	}
	return true;
}

static bool combine(uint8_t op, uint64_t *left, uint64_t right)
{
	switch (op) {
	case DW_OP_plus:
	case DW_OP_minus:
		*left += op == DW_OP_plus ? right : -right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left <<= right % 64;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return op == DW_OP_drop;
	}
}

static bool run(struct machine *machine, uint8_t op, struct cursor *code)
{
	uint64_t *next = machine->stack + machine->depth;

	if (machine->depth < STACK_LIMIT && read_operand(machine, op, code, next)) {
		machine->depth++;
		return true;
	}
	if (op == DW_OP_deref)
		return machine->memory->read(machine->memory->context, next[-1], &next[-1]);
	if (op == DW_OP_plus_uconst) {
		next[-1] += cursor_varint(code);
		return true;
	}
	return --machine->depth && combine(op, &next[-2], next[-1]);
}

static bool evaluate(struct cursor code, const struct unwind_registers *registers,
		     const struct unwind_memory *memory, uint64_t cfa, uint64_t *result)
{
	struct machine machine = { registers, memory, { cfa }, 1 };
	bool is_sound = cursor_left(&code);

	while (is_sound && cursor_left(&code))
		is_sound = run(&machine, cursor_byte(&code), &code);
	if (is_sound)
		*result = machine.stack[machine.depth - 1];
	return is_sound && !code.failed;
}

static bool recover(const struct fde *fde, const struct cfi_row *row, size_t number, uint64_t cfa,
		    const struct unwind_memory *memory, const struct unwind_registers *registers,
		    uint64_t *value)
{
	const enum cfi_rule rule = row->registers[number].rule;
	const int32_t offset = row->registers[number].offset;
	uint64_t address = cfa + (uint64_t)offset;

	if (rule == CFI_IN_REGISTER && (uint32_t)offset < CFI_REGISTERS) {
		*value = registers->values[offset];
		return true;
	}
	if (rule == CFI_IS_EXPRESSION)
		return evaluate(cfi_expression(fde, offset), registers, memory, cfa, value);
	return (rule == CFI_SAVED ||
		(rule == CFI_AT_EXPRESSION &&
		 evaluate(cfi_expression(fde, offset), registers, memory, cfa, &address))) &&
	       memory->read(memory->context, address, value);
}

bool unwind_is_outermost(const struct fde *fde, uint64_t address)
{
	return fde_row_at(fde, address).registers[fde->return_column].rule == CFI_UNDEFINED;
}

static bool step_by_row(const struct fde *fde, const struct cfi_row *row,
			const struct unwind_memory *memory, struct unwind_registers *registers)
{
	struct unwind_registers caller = *registers;
	uint64_t cfa;

	if (row->cfa_register < CFI_REGISTERS)
		cfa = registers->values[row->cfa_register] + (uint64_t)row->cfa_offset;
	else if (!evaluate(row->cfa_expression, registers, memory, 0, &cfa))
		return false;
	caller.values[CFI_STACK_POINTER] = cfa;
	/* In an epilogue, a register that cannot be read has been popped, and so is right already.
	 */
	for (size_t i = 0; i < CFI_RETURN_ADDRESS; i++)
		recover(fde, row, i, cfa, memory, registers, &caller.values[i]);

	const enum cfi_rule rule = row->registers[fde->return_column].rule;
	/* A leaf may leave its return address in a register, as vfork does, and have no frame. */
	const bool has_no_frame = rule == CFI_IN_REGISTER || rule == CFI_SAME;
	uint64_t next = registers->values[fde->return_column];

	if (rule != CFI_SAME &&
	    !recover(fde, row, fde->return_column, cfa, memory, registers, &next))
		return false;
	caller.values[CFI_RETURN_ADDRESS] = next = frame_plain_address(next);
	if (has_no_frame && next == registers->values[CFI_RETURN_ADDRESS])
		return false;
	if (!fde->is_signal_frame && cfa + has_no_frame <= registers->values[CFI_STACK_POINTER])
		return false;
	*registers = caller;
	return true;
}

bool unwind_step(const struct fde *fde, uint64_t address, const struct unwind_memory *memory,
		 struct unwind_registers *registers)
{
	const struct cfi_row row = fde_row_at(fde, address);

	return step_by_row(fde, &row, memory, registers);
}

bool unwind_step_by_code(const struct elf_file *file, const struct fde *fde, uint64_t address,
			 const struct unwind_memory *memory, struct unwind_registers *registers)
{
	struct cfi_row row;

	return frame_row_from_code(file, fde, address, &row) &&
	       step_by_row(&(struct fde){ .return_column = CFI_RETURN_COLUMN }, &row, memory,
			   registers);
}
