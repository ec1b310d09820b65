/* One instruction, reduced to what patching needs to know. */
#pragma once

#include "arch/machine.h"
#include "base/cursor.h"

enum insn_kind {
	INSN_PLAIN,
	INSN_NOP,
	INSN_TRAP,
	INSN_RETURN,
	INSN_CALL,
	INSN_CALL_INDIRECT,
	INSN_JUMP,
	INSN_JUMP_INDIRECT,
	INSN_BRANCH,	   /* conditional */
	INSN_SHORT_BRANCH, /* one that has no long form */
	INSN_SYSCALL,
	INSN_IMMOVABLE,
};

/* What the instruction does to the stack pointer, beyond a call or return. */
enum stack_effect {
	STACK_UNTOUCHED,
	STACK_PUSH,
	STACK_POP,
	STACK_ADJUST,	/* by adding `immediate` */
	STACK_TO_FRAME, /* copies it to the frame pointer */
	STACK_LOAD,	/* copies anything to it */
	STACK_SAVE,	/* copies it anywhere else */
};

enum base_register {
	BASE_OTHER,
	BASE_STACK,
	BASE_FRAME,
	BASE_PC
};

struct insn {
	uint64_t address;
	uint64_t target; /* of a direct transfer, or of a PC-relative operand */
	int64_t displacement, immediate;
	enum insn_kind kind;
	enum stack_effect effect;
	enum base_register base; /* of the memory operand */
	uint8_t named_register;	 /* by its number in instructions */
	uint32_t bits;		 /* where all instructions have one length */
	uint8_t length, opcode, displacement_offset;
	bool is_lea, is_indexed;
	bool is_tame;		/* it raises no signal, unless the stack overflows */
	bool is_fixed;		/* it cannot move, as one that an indirect branch must land on */
	bool is_scalable;	/* it uses vectors that a syscall cuts short */
	bool starts_mode;	/* one of the processor's, which a syscall would end */
	bool ends_frame;	/* it comes only just before a return or a tail call */
	bool may_fault;		/* it divides, or uses memory that may not be there */
	bool compares_stack;	/* the stack pointer, with a limit in memory */
	bool compares_memory;	/* with a register */
	bool loads_table_entry; /* a signed 32-bit one, by index */
	bool is_load;		/* a move of 64 bits from memory to a register */
};

struct register_use {
	uint32_t read, overwritten;
	uint32_t spent;	       /* nothing reads these afterwards */
	uint32_t changed;      /* also those that only may be */
	bool writes_others;    /* a vector or a floating-point register */
	bool is_whole_operand; /* it copies one whole register to another, or calls or jumps to one
				*/
};

/* Much slower than insn_decode(). */
bool insn_register_use(struct cursor bytes, struct register_use *use);

/* Decodes the instruction at the start of `bytes`, which lie at `address`. */
bool insn_decode(struct cursor bytes, uint64_t address, struct insn *insn);

/* What the instructions so far have left in the registers. It starts as zeroes. */
struct insn_trail {
	uint64_t values[32];
	uint32_t pages, sure_pages, addresses, slots; /* sets of registers */
};

/* Where one instruction has an address's upper part and a later one the rest, gives that one the
 * whole address as its target. */
void insn_follow(struct insn_trail *trail, struct insn *insn);

bool insn_is_padding(const struct insn *insn);
bool insn_adds_registers(const struct insn *insn);
/* The one unit that makes a call harmless, or a jump a return. Sets where it goes. */
code_unit insn_disarm(const struct insn *insn, uint64_t *address);

static inline uint64_t insn_end(const struct insn *insn)
{
	return insn->address + insn->length;
}

/* Whether the next instruction can be reached only by a jump. */
static inline bool insn_ends_flow(const struct insn *insn)
{
	return insn->kind == INSN_RETURN || insn->kind == INSN_JUMP ||
	       insn->kind == INSN_JUMP_INDIRECT;
}

static inline bool insn_is_call(const struct insn *insn)
{
	return insn->kind == INSN_CALL || insn->kind == INSN_CALL_INDIRECT;
}

static inline bool insn_is_direct_jump(const struct insn *insn)
{
	return insn->kind == INSN_JUMP || insn->kind == INSN_BRANCH ||
	       insn->kind == INSN_SHORT_BRANCH;
}
