#include "arch/idioms.h"

#include <sys/syscall.h>

#include "arch/aarch64/encoding.h"
#include "arch/insn.h"

#define LOADS_SIGNAL_RETURN A64_MOVZ(8, SYS_rt_sigreturn)
#define WITHOUT_TARGET(bits) ((bits) & ~UINT32_C(0x1f))

enum {
	HALVES_DISTANCE = 4, /* between the instructions that make one constant */
};

static uint32_t insn_at(const uint8_t *at)
{
	uint32_t bits;

	memcpy(&bits, at, sizeof(bits));
	return bits;
}

static const uint8_t *find(struct cursor code, const uint8_t *from, uint32_t mask, uint32_t bits)
{
	for (size_t at = ROUND_UP((size_t)(from - code.at), A64_BYTES);
	     at + A64_BYTES <= cursor_left(&code); at += A64_BYTES)
		if ((insn_at(code.at + at) & mask) == bits)
			return code.at + at;
	return NULL;
}

const uint8_t *idiom_find_syscall(struct cursor code, const uint8_t *from)
{
	return find(code, from, UINT32_MAX, A64_SVC);
}

/* mov w0, LOW; movk w0, HIGH, lsl 16 */
const uint8_t *idiom_find_signal_return_constant(struct cursor code, const uint8_t *from)
{
	const uint32_t low = 0x52800000 | (LOADS_SIGNAL_RETURN & 0xffff) << 5,
		       high = 0x72a00000 | LOADS_SIGNAL_RETURN >> 16 << 5;

	for (; (from = find(code, from, WITHOUT_TARGET(UINT32_MAX), low)); from++) {
		const size_t left = (size_t)(code.end - from);

		if (find(cursor_over(from, MIN(left, (size_t)(1 + HALVES_DISTANCE) * A64_BYTES)),
			 from, WITHOUT_TARGET(UINT32_MAX), high))
			return from;
	}
	return NULL;
}

bool idiom_loads_number(struct cursor before, const uint32_t *numbers, size_t count)
{
	/* The end of syscall(3), which may be asked for any of them: mov x6, x7. */
	if (cursor_left(&before) >= A64_BYTES && insn_at(before.end - A64_BYTES) == 0xaa0703e6)
		return true;
	for (size_t back = A64_BYTES; back <= cursor_left(&before); back += A64_BYTES) {
		const uint32_t bits = insn_at(before.end - back) | UINT32_C(1)
									   << 31; /* as if for x8 */

		for (size_t i = 0; i < count; i++)
			if (bits == A64_MOVZ(8, numbers[i]))
				return true;
		if ((bits & 0xffe0001f) == A64_MOVZ(8, 0))
			return false;
	}
	return false;
}

bool idiom_is_signal_return(struct cursor code)
{
	return cursor_left(&code) >= SIGNAL_RETURN_BYTES &&
	       insn_at(code.at) == LOADS_SIGNAL_RETURN && insn_at(code.at + A64_BYTES) == A64_SVC;
}

bool idiom_starts_with_room(struct cursor code)
{
	const uint32_t xray_sled = A64_B | 8;
	struct insn insn;

	if (insn_decode(code, 0, &insn) && insn.is_fixed)
		cursor_take(&code, A64_BYTES);
	return insn_decode(code, 0, &insn) && (insn.kind == INSN_NOP || insn.bits == xray_sled);
}

void idiom_each_long_jump(struct cursor code, uint64_t address,
			  void (*visit)(void *context, uint64_t target), void *context)
{
	for (const uint8_t *at = code.at; (at = find(code, at, 0xfc000000, A64_B)); at++)
		visit(context, address + (uint64_t)(at - code.at) +
				       (uint64_t)a64_signed(insn_at(at), 0, 26) * A64_BYTES);
}
