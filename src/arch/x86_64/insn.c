#include "arch/insn.h"

#include <Zydis/Zydis.h>

enum {
	RSP = 4,
	RBP = 5,
	REGISTER_OPERAND = 3,
	OPCODE_CALL = 0xe8,
	OPCODE_TEST_IMMEDIATE = 0xa9,
	OPCODE_TEST_MEMORY = 0x85,
};

static enum insn_kind kind_of(const ZydisDecodedInstruction *raw)
{
	const bool is_relative = raw->raw.imm[0].is_relative;
	const bool is_far = raw->opcode == 0xff && (raw->raw.modrm.reg & 1);

	switch (raw->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
		return INSN_NOP;
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_HLT:
		return INSN_TRAP;
	case ZYDIS_MNEMONIC_RET:
		return raw->opcode == 0xc3 ? INSN_RETURN : INSN_IMMOVABLE;
	case ZYDIS_MNEMONIC_CALL:
		return is_relative ? INSN_CALL : is_far ? INSN_IMMOVABLE : INSN_CALL_INDIRECT;
	case ZYDIS_MNEMONIC_JMP:
		return is_relative ? INSN_JUMP : is_far ? INSN_IMMOVABLE : INSN_JUMP_INDIRECT;
	case ZYDIS_MNEMONIC_SYSCALL:
		return INSN_SYSCALL;
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_XBEGIN:
		return INSN_IMMOVABLE;
	default:
		return !is_relative	     ? INSN_PLAIN
		       : raw->opcode >= 0xe0 ? INSN_SHORT_BRANCH
					     : INSN_BRANCH;
	}
}

/* Zydis keeps the other encodings' prefixes in the same union. */
static bool has_rex(const ZydisDecodedInstruction *raw)
{
	return raw->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
}

/* Outside the legacy encoding, r12 and r13 are taken for the stack's registers. */
static void read_memory_operand(const ZydisDecodedInstruction *raw, struct insn *insn)
{
	const ZydisDecodedInstructionRaw *parts = &raw->raw;
	const bool has_sib = parts->modrm.rm == RSP;
	const unsigned base = has_sib ? parts->sib.base : parts->modrm.rm;

	insn->displacement = parts->disp.value;
	insn->displacement_offset = parts->disp.offset;
	insn->is_indexed = has_sib && (parts->sib.index != RSP || !has_rex(raw) || parts->rex.X);
	if (parts->modrm.mod == 0 && base == RBP) {
		insn->base = has_sib ? BASE_OTHER : BASE_PC;
		insn->target = has_sib ? 0 : insn_end(insn) + (uint64_t)parts->disp.value;
	} else if (!has_rex(raw) || !parts->rex.B) {
		insn->base = base == RSP ? BASE_STACK : base == RBP ? BASE_FRAME : BASE_OTHER;
	}
}

/* Whether the operation itself is safe on every processor, whatever its operands hold. */
static bool is_tame_operation(const ZydisDecodedInstruction *raw)
{
	const bool has_fixed_address =
		raw->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && (raw->opcode & 0xfc) == 0xa0;

	switch (raw->meta.category) {
	case ZYDIS_CATEGORY_BINARY:
		return raw->mnemonic != ZYDIS_MNEMONIC_DIV && raw->mnemonic != ZYDIS_MNEMONIC_IDIV;
	case ZYDIS_CATEGORY_CONVERT:
		return raw->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;
	case ZYDIS_CATEGORY_DATAXFER:
		return !has_fixed_address && raw->opcode != 0xf7; /* maskmov */
	case ZYDIS_CATEGORY_BITBYTE:
	case ZYDIS_CATEGORY_CMOV:
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_LOGICAL:
	case ZYDIS_CATEGORY_LOGICAL_FP:
	case ZYDIS_CATEGORY_NOP:
	case ZYDIS_CATEGORY_POP:
	case ZYDIS_CATEGORY_PUSH:
	case ZYDIS_CATEGORY_ROTATE:
	case ZYDIS_CATEGORY_SETCC:
	case ZYDIS_CATEGORY_SHIFT:
	case ZYDIS_CATEGORY_UNCOND_BR:
	case ZYDIS_CATEGORY_WIDENOP:
		return true;
	default:
		return raw->mnemonic == ZYDIS_MNEMONIC_LEA ||
		       raw->mnemonic == ZYDIS_MNEMONIC_LEAVE ||
		       raw->mnemonic == ZYDIS_MNEMONIC_ENDBR64;
	}
}

static void judge(const ZydisDecodedInstruction *raw, bool has_memory, struct insn *insn)
{
	const bool is_safe_place =
		!has_memory || insn->is_lea || (!insn->is_indexed && insn->base != BASE_OTHER);

	insn->may_fault = !is_safe_place || raw->mnemonic == ZYDIS_MNEMONIC_DIV ||
			  raw->mnemonic == ZYDIS_MNEMONIC_IDIV ||
			  raw->meta.category == ZYDIS_CATEGORY_STRINGOP;
	if (!has_rex(raw)) {
		insn->is_tame = raw->mnemonic == ZYDIS_MNEMONIC_VZEROUPPER;
		return;
	}
	insn->named_register = (uint8_t)(raw->raw.modrm.reg | raw->raw.rex.R << 3);
	insn->is_tame = is_safe_place && is_tame_operation(raw);
	insn->compares_memory = has_memory && raw->mnemonic == ZYDIS_MNEMONIC_CMP &&
				(raw->opcode | 2) == 0x3b && raw->raw.rex.W;
	insn->compares_stack =
		insn->compares_memory && raw->raw.modrm.reg == RSP && !raw->raw.rex.R;
	insn->loads_table_entry = raw->mnemonic == ZYDIS_MNEMONIC_MOVSXD && insn->is_indexed;
}

static enum stack_effect effect_of(const ZydisDecodedInstruction *raw, struct insn *insn)
{
	const ZydisDecodedInstructionRaw *parts = &raw->raw;
	const unsigned reg = parts->modrm.reg | (unsigned)parts->rex.R << 3;
	const unsigned rm = parts->modrm.mod == REGISTER_OPERAND
				    ? parts->modrm.rm | (unsigned)parts->rex.B << 3
				    : 16;

	switch (raw->mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		return STACK_PUSH;
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
		return STACK_POP;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		if (rm != RSP || !parts->imm[0].size)
			return STACK_UNTOUCHED;
		insn->immediate *= raw->mnemonic == ZYDIS_MNEMONIC_SUB ? -1 : 1;
		return STACK_ADJUST;
	case ZYDIS_MNEMONIC_MOV:
		if (raw->opcode != 0x89 && raw->opcode != 0x8b)
			return STACK_UNTOUCHED;

		const unsigned to = raw->opcode == 0x89 ? rm : reg,
			       from = raw->opcode == 0x89 ? reg : rm;

		return to == RSP     ? STACK_LOAD
		       : from != RSP ? STACK_UNTOUCHED
		       : to == RBP   ? STACK_TO_FRAME
				     : STACK_SAVE;
	default:
		return STACK_UNTOUCHED;
	}
}

bool insn_decode(struct cursor bytes, uint64_t address, struct insn *insn)
{
	ZydisDecodedInstruction raw;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	if (!cursor_left(&bytes) || ZYAN_FAILED(ZydisDecoderDecodeInstruction(
					    &decoder, NULL, bytes.at, cursor_left(&bytes), &raw)))
		return false;
	*insn = (struct insn){
		.address = address,
		.immediate = raw.raw.imm[0].value.s,
		.kind = kind_of(&raw),
		.length = raw.length,
		.opcode = raw.opcode,
		.is_lea = raw.mnemonic == ZYDIS_MNEMONIC_LEA,
		.is_load = raw.mnemonic == ZYDIS_MNEMONIC_MOV && raw.opcode == 0x8b &&
			   raw.raw.rex.W && raw.raw.modrm.mod != REGISTER_OPERAND,
	};

	const bool has_memory = (raw.attributes & ZYDIS_ATTRIB_HAS_MODRM) &&
				raw.raw.modrm.mod != REGISTER_OPERAND && insn->kind != INSN_NOP;

	if (raw.raw.imm[0].is_relative)
		insn->target = insn_end(insn) + (uint64_t)insn->immediate;
	else if (has_memory)
		read_memory_operand(&raw, insn);
	judge(&raw, has_memory, insn);
	insn->effect = effect_of(&raw, insn);
	return true;
}

static uint32_t bit_of(ZydisRegister name)
{
	const ZydisRegister whole =
		ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

	return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
		       ? 1U << (whole - ZYDIS_REGISTER_RAX)
		       : 0;
}

static bool is_whole_register(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size == 64 &&
	       bit_of(operand->reg.value);
}

bool insn_register_use(struct cursor bytes, struct register_use *use)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction raw;
	ZydisDecoder decoder;

	*use = (struct register_use){ 0 };
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!cursor_left(&bytes) ||
	    ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes.at, cursor_left(&bytes), &raw,
					       operands)))
		return false;
	for (size_t i = 0; i < raw.operand_count && raw.mnemonic != ZYDIS_MNEMONIC_NOP; i++) {
		const ZydisDecodedOperand *operand = &operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
			use->read |= bit_of(operand->mem.base) | bit_of(operand->mem.index);
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ))
			use->read |= bit_of(operand->reg.value);
		/* A compiler does not mix a byte into a pointer, so any write ends the old value.
		 */
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    (operand->actions & ZYDIS_OPERAND_ACTION_WRITE))
			use->overwritten |= bit_of(operand->reg.value);
		use->writes_others |=
			operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
			(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
			!bit_of(operand->reg.value) &&
			ZydisRegisterGetClass(operand->reg.value) != ZYDIS_REGCLASS_FLAGS;
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			use->changed |= bit_of(operand->reg.value);
	}
	if (raw.mnemonic == ZYDIS_MNEMONIC_XOR && operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    operands[0].reg.value == operands[1].reg.value)
		use->read = 0;
	if (raw.mnemonic == ZYDIS_MNEMONIC_MOV)
		use->is_whole_operand =
			is_whole_register(&operands[0]) && is_whole_register(&operands[1]);
	if (raw.mnemonic == ZYDIS_MNEMONIC_CALL || raw.mnemonic == ZYDIS_MNEMONIC_JMP)
		use->is_whole_operand = is_whole_register(&operands[0]);
	return true;
}

/* Each instruction has its whole address. */
void insn_follow(struct insn_trail *trail, struct insn *insn)
{
	(void)trail, (void)insn;
}

bool insn_is_padding(const struct insn *insn)
{
	return insn->kind == INSN_NOP || insn->opcode == BREAKPOINT_BYTE;
}

bool insn_adds_registers(const struct insn *insn)
{
	return insn->effect == STACK_UNTOUCHED && insn->opcode <= 3;
}

code_unit insn_disarm(const struct insn *insn, uint64_t *address)
{
	*address = insn->address;
	if (!insn_is_call(insn))
		return RETURN_BYTE;
	*address = insn_end(insn) - JUMP_BYTES - (insn->opcode != OPCODE_CALL);
	return insn->opcode == OPCODE_CALL ? OPCODE_TEST_IMMEDIATE : OPCODE_TEST_MEMORY;
}
