/*
 * In code with no tables, every path from a return address to a `ret` takes down the same frame, so
 * any one gives its size. A path may also run past a call that never returns, into another
 * function. It then moves the stack pointer down before it has loaded x30, and is passed over.
 */
#include "source/heap/caller_rules.h"

#include "base/map.h"
#include "symbol/aarch64/encodings.h"

enum {
	INSTRUCTION_LIMIT = 4096,
	NOT_LOADED = -1
};

/* Places are in bytes above the base: the stack pointer at the start, or else the frame pointer. */
struct path {
	uint64_t address;
	int64_t top, link_at, fp_at;
	enum rt_cfa base;
	bool has_called; /* so x30 does not hold the return address, unless it is loaded */
};

enum outcome {
	GOES_ON,
	DEAD_END,
	RETURNS
};

/* The places are in bytes below the CFA; or 0. */
static union rt_unwind_rule rule_of(enum rt_cfa base, int64_t cfa, int64_t link, int64_t fp)
{
	const uint64_t cfa_words = (uint64_t)cfa / WORD_BYTES,
		       link_words = (uint64_t)link / WORD_BYTES,
		       fp_words = (uint64_t)(fp - link) / WORD_BYTES;

	if (cfa_words > RT_CFA_WORDS_MASK || link_words > RT_CFA_WORDS_MASK)
		return (union rt_unwind_rule){ .cfa = RT_CFA_NONE };
	return (union rt_unwind_rule){ .cfa = base,
				       .cfa_words = cfa_words & RT_CFA_WORDS_MASK,
				       .link_words = link_words & RT_CFA_WORDS_MASK,
				       .fp_words = (fp_words <= RT_FP_WORDS_MASK ? fp_words : 0) &
						   RT_FP_WORDS_MASK };
}

static void note_load(struct path *path, uint32_t number, int64_t offset)
{
	if (number == CFI_LINK_REGISTER)
		path->link_at = path->top + offset;
	else if (number == CFI_FRAME_POINTER)
		path->fp_at = path->top + offset;
}

/* Takes an instruction whose base is the stack pointer. Returns how far it moves that. */
static int64_t access_stack(struct path *path, uint32_t insn)
{
	const bool is_vector = a64_bits(insn, 26, 1),
		   loads_words = a64_bits(insn, 22, 1) && !is_vector && a64_bits(insn, 31, 1);

	if (A64_IS(insn, PAIR)) {
		const uint32_t mode = a64_bits(insn, 23, 2), size = a64_bits(insn, 30, 2);
		const int64_t offset = a64_signed(insn, 15, 7) *
				       (4 << (is_vector ? size : size / 2)),
			      first = mode == 1 ? 0 : offset;

		if (loads_words) {
			note_load(path, A64_TARGET(insn), first);
			note_load(path, a64_bits(insn, 10, 5), first + WORD_BYTES);
		}
		return mode % 2 ? offset : 0;
	}
	if (A64_IS(insn, LOAD_WORD))
		note_load(path, A64_TARGET(insn), (int64_t)a64_bits(insn, 10, 12) * WORD_BYTES);
	if (!A64_IS(insn, INDEXED))
		return 0;
	if (loads_words)
		note_load(path, A64_TARGET(insn),
			  a64_bits(insn, 11, 1) ? a64_signed(insn, 12, 9) : 0);
	return a64_signed(insn, 12, 9);
}

static enum outcome move_stack(struct path *path, uint32_t insn)
{
	int64_t amount = 0;

	if (A64_IS(insn, ADD_OR_SUBTRACT) && A64_TARGET(insn) == CFI_STACK_POINTER) {
		amount = (int64_t)a64_bits(insn, 10, 12) << 12 * a64_bits(insn, 22, 1);
		amount = a64_bits(insn, 30, 1) ? -amount : amount;
		if (A64_BASE(insn) == CFI_FRAME_POINTER) {
			path->base = RT_CFA_FP;
			path->top = amount;
			return GOES_ON;
		}
		if (A64_BASE(insn) != CFI_STACK_POINTER)
			return DEAD_END;
	} else if (A64_IS(insn, ADD_TO_STACK)) {
		return DEAD_END;
	} else if (A64_BASE(insn) == CFI_STACK_POINTER) {
		amount = access_stack(path, insn);
	}
	/* The frame is gone before a tail call, and has not been made before a prologue. */
	if (amount < 0)
		return path->link_at != NOT_LOADED || (!path->has_called && !path->top) ? RETURNS
											: DEAD_END;
	path->top += amount;
	return GOES_ON;
}

/* Sets where a conditional branch may lead instead. */
static enum outcome follow(struct path *path, uint32_t insn, uint64_t *branch)
{
	const uint64_t at = path->address;
	const bool has_link = path->link_at != NOT_LOADED || !path->has_called;

	path->address += sizeof(insn);
	if (A64_IS(insn, RETURN) || (A64_IS(insn, JUMP_REGISTER) && path->link_at != NOT_LOADED))
		return has_link ? RETURNS : DEAD_END;
	if (A64_IS(insn, JUMP_REGISTER) || UNIT_IS_BREAKPOINT(insn) || !insn)
		return DEAD_END;
	if (A64_IS(insn, CALL) || A64_IS(insn, CALL_REGISTER))
		path->has_called = true;
	else if (A64_IS(insn, JUMP))
		path->address = at + (uint64_t)a64_signed(insn, 0, 26) * sizeof(insn);
	else if (A64_IS(insn, BRANCH_ON_FLAGS) || A64_IS(insn, BRANCH_ON_ZERO))
		*branch = at + (uint64_t)a64_signed(insn, 5, 19) * sizeof(insn);
	else if (A64_IS(insn, BRANCH_ON_BIT))
		*branch = at + (uint64_t)a64_signed(insn, 5, 14) * sizeof(insn);
	else
		return move_stack(path, insn);
	return GOES_ON;
}

bool caller_rule_from_code(const struct elf_file *file, uint64_t address, bool is_return,
			   union rt_unwind_rule *rule)
{
	SCOPED ARRAY(struct path) branches = { 0 };
	SCOPED struct map seen = { 0 };
	struct path path = { address, 0, NOT_LOADED, NOT_LOADED, RT_CFA_SP, is_return };
	enum outcome outcome = GOES_ON;

	while (outcome == GOES_ON && seen.count < INSTRUCTION_LIMIT) {
		struct cursor code = elf_file_at(file, path.address);
		struct path other = path;

		other.address = 0;
		outcome = DEAD_END;
		if (!map_get(&seen, path.address)) {
			map_put(&seen, path.address, &seen);
			outcome = follow(&path, (uint32_t)cursor_unsigned(&code, sizeof(code_unit)),
					 &other.address);
		}
		if (other.address)
			ARRAY_PUSH(branches, other);
		if (outcome == DEAD_END && branches.count) {
			path = branches.items[--branches.count];
			outcome = GOES_ON;
		}
	}
	if (outcome == RETURNS)
		*rule = rule_of(path.base, path.top,
				path.link_at == NOT_LOADED ? 0 : path.top - path.link_at,
				path.fp_at == NOT_LOADED ? 0 : path.top - path.fp_at);
	return outcome == RETURNS;
}

static int64_t bytes_saved_below(const struct cfi_row *row, size_t number)
{
	return row->registers[number].rule == CFI_SAVED ? -(int64_t)row->registers[number].offset
							: 0;
}

union rt_unwind_rule caller_rule_from_table(const struct fde *fde, uint64_t address)
{
	const struct cfi_row row = fde_row_at(fde, address);
	const enum cfi_rule link = row.registers[CFI_LINK_REGISTER].rule;

	if (fde->return_column != CFI_LINK_REGISTER || link == CFI_UNDEFINED)
		return (union rt_unwind_rule){ .cfa = RT_CFA_NONE };
	/* A frame with SVE's vectors in it is described by expressions. */
	if ((link != CFI_SAVED && link != CFI_SAME) ||
	    (row.cfa_register != CFI_STACK_POINTER && row.cfa_register != CFI_FRAME_POINTER))
		return RT_FRAME_POINTER_RULE;
	return rule_of(row.cfa_register == CFI_STACK_POINTER ? RT_CFA_SP : RT_CFA_FP,
		       row.cfa_offset, bytes_saved_below(&row, CFI_LINK_REGISTER),
		       bytes_saved_below(&row, CFI_FRAME_POINTER));
}

bool caller_rule_follows_call(const struct elf_file *file, uint64_t address)
{
	struct cursor code = elf_file_at(file, address - sizeof(code_unit));
	const uint32_t insn = (uint32_t)cursor_unsigned(&code, sizeof(insn));

	return A64_IS(insn, CALL) || A64_IS(insn, CALL_REGISTER);
}
