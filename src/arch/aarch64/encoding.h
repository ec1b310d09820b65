/* The fields of A64's instructions, and those that weft looks for or writes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define A64_NOP UINT32_C(0xd503201f)
#define A64_XPACLRI UINT32_C(0xd50320ff)
#define A64_RET UINT32_C(0xd65f03c0)
#define A64_SVC UINT32_C(0xd4000001)
#define A64_B UINT32_C(0x14000000)
#define A64_BL UINT32_C(0x94000000)
#define A64_ADR UINT32_C(0x10000000)
#define A64_ADRP UINT32_C(0x90000000)
#define A64_ADD UINT32_C(0x91000000)
#define A64_LDR UINT32_C(0xf9400000)
#define A64_BR(number) (UINT32_C(0xd61f0000) | (number) << 5)
#define A64_BLR(number) (UINT32_C(0xd63f0000) | (number) << 5)
#define A64_MOVZ(number, value) (UINT32_C(0xd2800000) | (uint32_t)(value) << 5 | (number))

enum {
	A64_BYTES = 4,
	A64_ADRP_BYTES = 4096,
	/* The two that a linker's stubs may use at any call. */
	A64_IP0 = 16,
	A64_IP1 = 17,
	A64_FP = 29,
	A64_LR = 30,
	A64_SP = 31, /* or the zero register */
};

static inline uint32_t a64_field(uint32_t bits, unsigned lowest, unsigned width)
{
	return bits >> lowest & ((UINT32_C(1) << width) - 1);
}

static inline int64_t a64_signed(uint32_t bits, unsigned lowest, unsigned width)
{
	return (int32_t)(bits << (32 - lowest - width)) >> (32 - width);
}

static inline bool a64_is_adr(uint32_t bits)
{
	return (bits & 0x9f000000) == A64_ADR;
}

static inline bool a64_is_adrp(uint32_t bits)
{
	return (bits & 0x9f000000) == A64_ADRP;
}
