/*
 * In code with no tables, every path from a return address to a `ret` pops the same frame, so any
 * one gives its size. A path may also run past a call that never returns, into another function.
 * The stack is aligned to 16 bytes at a call, and such a path ends with it misaligned, so it is
 * passed over.
 */
#include "source/heap/caller_rules.h"

#include <dwarf.h>

#include "arch/insn.h"
#include "base/map.h"

enum {
	INSTRUCTION_LIMIT = 4096,
	CALL_LIMIT_BYTES = 8,
	CFI_RBX = 3,
	OPCODE_POP_RBX = 0x5b,
	OPCODE_POP_RBP = 0x5d,
	OPCODE_LEAVE = 0xc9,
	REGISTER_RSP = 4,
};

/* Places are in words above the stack pointer at the start. */
struct path {
	uint64_t address;
	int64_t top;
	int64_t rbp_end, rbx_end; /* one more than where it was popped from; or 0 */
	bool is_from_call;
	bool has_pushed; /* so a pop may belong to a function that it has jumped to */
};

enum outcome {
	GOES_ON,
	DEAD_END,
	RETURNS,
	HAS_FRAME_POINTER
};

static enum outcome move_stack(struct path *path, const struct insn *insn)
{
	const bool is_one_byte = insn->length == 1;

	if ((is_one_byte && insn->opcode == OPCODE_LEAVE) || insn->effect == STACK_LOAD ||
	    (insn->is_lea && insn->named_register == REGISTER_RSP))
		return !path->has_pushed && !path->rbp_end &&
				       (is_one_byte || insn->base == BASE_FRAME)
			       ? HAS_FRAME_POINTER
			       : DEAD_END;
	path->has_pushed |= insn->effect == STACK_PUSH;
	path->top += insn->effect == STACK_POP	    ? 1
		     : insn->effect == STACK_PUSH   ? -1
		     : insn->effect == STACK_ADJUST ? insn->immediate / WORD_BYTES
						    : 0;
	if (is_one_byte && insn->opcode == OPCODE_POP_RBP && !(path->has_pushed && path->rbp_end))
		path->rbp_end = path->top;
	if (is_one_byte && insn->opcode == OPCODE_POP_RBX && !(path->has_pushed && path->rbx_end))
		path->rbx_end = path->top;
	return GOES_ON;
}

static enum outcome follow(struct path *path, const struct insn *insn)
{
	const bool is_aligned = path->top >= 0 && path->top < RT_CFA_WORDS_MASK &&
				(path->top % 2 || !path->is_from_call);

	path->address = insn->kind == INSN_JUMP ? insn->target : insn_end(insn);
	/* A jump through the GOT is a tail call. */
	if (insn->kind == INSN_RETURN ||
	    (insn->kind == INSN_JUMP_INDIRECT && insn->base == BASE_PC))
		return is_aligned ? RETURNS : DEAD_END;
	if (insn->kind == INSN_TRAP || insn->kind == INSN_JUMP_INDIRECT)
		return DEAD_END;
	/* A whole frame is gone before a tail call, so the rest of the path tells nothing. */
	if (insn->effect == STACK_PUSH && is_aligned && (path->rbp_end || path->rbx_end))
		return RETURNS;
	return move_stack(path, insn);
}

static uint64_t words_below_cfa(const struct path *path, int64_t end)
{
	const int64_t words = path->top + 2 - end;

	return end > 0 && words > 0 && words <= RT_SAVED_WORDS_MASK ? (uint64_t)words : 0;
}

bool caller_rule_from_code(const struct elf_file *file, uint64_t address, bool is_return,
			   union rt_unwind_rule *rule)
{
	SCOPED ARRAY(struct path) branches = { 0 };
	SCOPED struct map seen = { 0 };
	struct path path = { .address = address, .is_from_call = is_return };
	enum outcome outcome = GOES_ON;

	while (outcome == GOES_ON && seen.count < INSTRUCTION_LIMIT) {
		struct insn insn;

		outcome = DEAD_END;
		if (!map_get(&seen, path.address) &&
		    insn_decode(elf_file_at(file, path.address), path.address, &insn)) {
			map_put(&seen, path.address, &seen);
			if (insn.kind == INSN_BRANCH) {
				path.address = insn.target;
				ARRAY_PUSH(branches, path);
			}
			outcome = follow(&path, &insn);
		}
		if (outcome == DEAD_END && branches.count) {
			path = branches.items[--branches.count];
			outcome = GOES_ON;
		}
	}
	if (outcome == HAS_FRAME_POINTER)
		*rule = RT_FRAME_POINTER_RULE;
	else if (outcome == RETURNS)
		*rule = (union rt_unwind_rule){
			.cfa = RT_CFA_RSP,
			.cfa_words = (uint64_t)(path.top + 1) & RT_CFA_WORDS_MASK,
			.rbp_words = words_below_cfa(&path, path.rbp_end) & RT_SAVED_WORDS_MASK,
			.rbx_words = words_below_cfa(&path, path.rbx_end) & RT_SAVED_WORDS_MASK
		};
	return outcome >= RETURNS;
}

static uint64_t words_saved_below(const struct cfi_row *row, size_t number)
{
	const int32_t words = -(row->registers[number].offset / WORD_BYTES);

	return row->registers[number].rule == CFI_SAVED && words > 0 && words <= RT_SAVED_WORDS_MASK
		       ? (uint64_t)words
		       : 0;
}

/* The only expression that compilers write at a call is that of a realigned frame. */
static enum rt_cfa find_cfa(const struct cfi_row *row, int64_t *offset)
{
	struct cursor code = row->cfa_expression;

	*offset = row->cfa_offset;
	if (row->cfa_register != CFI_UNKNOWN)
		return row->cfa_register == CFI_STACK_POINTER	? RT_CFA_RSP
		       : row->cfa_register == CFI_FRAME_POINTER ? RT_CFA_RBP
		       : row->cfa_register == CFI_RBX		? RT_CFA_RBX
								: RT_CFA_NONE;
	if (cursor_byte(&code) != DW_OP_breg0 + CFI_FRAME_POINTER)
		return RT_CFA_NONE;
	*offset = -cursor_sleb128(&code);
	return cursor_byte(&code) == DW_OP_deref && !cursor_left(&code) ? RT_CFA_AT_RBP
									: RT_CFA_NONE;
}

union rt_unwind_rule caller_rule_from_table(const struct fde *fde, uint64_t address)
{
	const struct cfi_row row = fde_row_at(fde, address);
	int64_t offset;
	const enum rt_cfa cfa = find_cfa(&row, &offset);
	const uint64_t words = (uint64_t)offset / WORD_BYTES;

	if (words_saved_below(&row, CFI_RETURN_ADDRESS) != 1 || words > RT_CFA_WORDS_MASK)
		return (union rt_unwind_rule){ .cfa = RT_CFA_NONE };
	return (union rt_unwind_rule){
		.cfa = cfa,
		.cfa_words = words & RT_CFA_WORDS_MASK,
		.rbp_words = words_saved_below(&row, CFI_FRAME_POINTER) & RT_SAVED_WORDS_MASK,
		.rbx_words = words_saved_below(&row, CFI_RBX) & RT_SAVED_WORDS_MASK
	};
}

bool caller_rule_follows_call(const struct elf_file *file, uint64_t address)
{
	struct insn insn;

	for (uint64_t length = 2; length <= CALL_LIMIT_BYTES; length++)
		if (insn_decode(elf_file_at(file, address - length), address - length, &insn) &&
		    insn_is_call(&insn) && insn.length == length)
			return true;
	return false;
}
