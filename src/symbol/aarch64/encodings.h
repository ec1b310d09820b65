/* The instructions that linkers write, and those that take down a frame. */
#pragma once

#include <stdbool.h>

#include "arch/machine.h"

/* Each is the mask of the fixed bits, and their value. */
#define A64_NOP 0xffffffff, 0xd503201f
#define A64_ADR 0x9f000000, 0x10000000
#define A64_ADRP 0x9f000000, 0x90000000
#define A64_ADD_SMALL 0xffc00000, 0x91000000
#define A64_ADD_OR_SUBTRACT 0xbf800000, 0x91000000 /* a constant */
#define A64_ADD_TO_STACK 0xbfe0001f, 0x8b20001f	   /* or subtracts; a register */
#define A64_SET_SMALL 0xffe00000, 0xd2800000
#define A64_SET_PART 0xff800000, 0xf2800000
#define A64_ALIGN_STACK 0xff80001f, 0x9200001f
#define A64_ADD_VECTORS_TO_STACK 0xffe0f81f, 0x0420501f
#define A64_STORE_WORD 0xffc00000, 0xf9000000
#define A64_LOAD_WORD 0xffc00000, 0xf9400000
#define A64_PUSH_PAIR 0xffff83e0, 0xa9bf03e0
#define A64_PAIR 0x3a000000, 0x28000000	   /* loads or stores two registers */
#define A64_INDEXED 0x3b200400, 0x38000400 /* loads or stores one, and moves the base */
#define A64_JUMP 0xfc000000, 0x14000000
#define A64_CALL 0xfc000000, 0x94000000
#define A64_JUMP_REGISTER 0xfefff000, 0xd61f0000
#define A64_CALL_REGISTER 0xfefff000, 0xd63f0000
#define A64_RETURN 0xfffff000, 0xd65f0000
#define A64_BRANCH_ON_FLAGS 0xff000000, 0x54000000
#define A64_BRANCH_ON_ZERO 0x7e000000, 0x34000000
#define A64_BRANCH_ON_BIT 0x7e000000, 0x36000000

#define A64_IS(insn, name) a64_matches(insn, A64_##name)
#define A64_TARGET(insn) a64_bits(insn, 0, 5)
#define A64_BASE(insn) a64_bits(insn, 5, 5)

static inline bool a64_matches(uint32_t insn, uint32_t mask, uint32_t value)
{
	return (insn & mask) == value;
}

static inline uint32_t a64_bits(uint32_t insn, unsigned lowest, unsigned count)
{
	return insn >> lowest & ((1U << count) - 1);
}

static inline int64_t a64_signed(uint32_t insn, unsigned lowest, unsigned count)
{
	return (int32_t)(insn << (32 - lowest - count)) >> (32 - count);
}
