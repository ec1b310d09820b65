/*
 * Every path from an instruction to a `ret` takes down the same frame, so any one gives its size.
 * A path may also run past a call that never returns, into another function. It then meets a
 * prologue after a call, and is passed over.
 */
#include "symbol/aarch64/epilogues.h"

#include "base/map.h"
#include "symbol/aarch64/encodings.h"

enum {
	INSTRUCTION_LIMIT = 1024,
	FIRST_SIZE_REGISTER = 12,
	LAST_SIZE_REGISTER = 17,
	LOOK_BACK_BYTES = 32,
	NOT_LOADED = INT32_MIN
};

struct saved {
	int64_t at;	/* where the path loads it from; or NOT_LOADED */
	bool is_stored; /* by the path, so at its start the register still has the value */
};

/* Places are in bytes above the base: the stack pointer at the start, or else the frame pointer. */
struct path {
	uint64_t address;
	uint32_t base;
	int64_t top;
	int64_t fp_value; /* if the path sets it; or NOT_LOADED */
	struct saved link, fp;
	uint32_t constant; /* the instruction that last set a register to a frame's size; or 0 */
	bool is_top_lost;
	bool has_called; /* so x30 does not hold the return address, unless it is loaded */
};

enum outcome {
	GOES_ON,
	DEAD_END,
	RETURNS
};

static void note_access(struct path *path, uint32_t number, int64_t offset, bool is_load)
{
	struct saved *saved = number == CFI_LINK_REGISTER ? &path->link : &path->fp;

	if (number != CFI_LINK_REGISTER && number != CFI_FRAME_POINTER)
		return;
	if (is_load)
		saved->at = path->top + offset;
	else
		saved->is_stored |= !path->has_called && saved->at == NOT_LOADED;
}

/* Takes an instruction whose base is the stack pointer. Returns how far it moves that. */
static int64_t access_stack(struct path *path, uint32_t insn)
{
	const bool is_vector = a64_bits(insn, 26, 1), is_load = a64_bits(insn, 22, 1);

	if (A64_IS(insn, PAIR)) {
		const uint32_t mode = a64_bits(insn, 23, 2), size = a64_bits(insn, 30, 2);
		const int64_t offset = a64_signed(insn, 15, 7) *
				       (4 << (is_vector ? size : size / 2)),
			      first = mode == 1 ? 0 : offset;

		if (size == 2 && !is_vector) {
			note_access(path, A64_TARGET(insn), first, is_load);
			note_access(path, a64_bits(insn, 10, 5), first + WORD_BYTES, is_load);
		}
		return mode % 2 ? offset : 0;
	}
	if (A64_IS(insn, LOAD_WORD) || A64_IS(insn, STORE_WORD))
		note_access(path, A64_TARGET(insn), (int64_t)a64_bits(insn, 10, 12) * WORD_BYTES,
			    is_load);
	if (!A64_IS(insn, INDEXED))
		return 0;
	if (a64_bits(insn, 30, 2) == 3 && !is_vector)
		note_access(path, A64_TARGET(insn),
			    a64_bits(insn, 11, 1) ? a64_signed(insn, 12, 9) : 0, is_load);
	return a64_signed(insn, 12, 9);
}

static int64_t constant_added(uint32_t insn)
{
	const int64_t amount = (int64_t)a64_bits(insn, 10, 12) << 12 * a64_bits(insn, 22, 1);

	return a64_bits(insn, 30, 1) ? -amount : amount;
}

/* gcc puts the size of a large frame in one of x12 to x17. */
static void note_constant(struct path *path, uint32_t insn)
{
	if (A64_TARGET(insn) >= FIRST_SIZE_REGISTER && A64_TARGET(insn) <= LAST_SIZE_REGISTER)
		path->constant = A64_IS(insn, SET_SMALL) ? insn : 0;
}

static enum outcome move_stack(struct path *path, uint32_t insn)
{
	const bool adds = A64_IS(insn, ADD_OR_SUBTRACT),
		   is_to_stack = A64_TARGET(insn) == CFI_STACK_POINTER;
	int64_t amount = 0;

	if (adds && is_to_stack && A64_BASE(insn) == CFI_FRAME_POINTER) {
		const bool is_set = path->fp_value != NOT_LOADED;

		path->base = is_set ? CFI_STACK_POINTER : CFI_FRAME_POINTER;
		path->top = (is_set ? path->fp_value : 0) + constant_added(insn);
		path->is_top_lost = false;
	} else if (adds && A64_BASE(insn) == CFI_STACK_POINTER) {
		amount = is_to_stack ? constant_added(insn) : 0;
		if (A64_TARGET(insn) == CFI_FRAME_POINTER)
			path->fp_value = path->top + constant_added(insn);
	} else if (A64_IS(insn, ADD_TO_STACK) && path->constant &&
		   A64_TARGET(path->constant) == a64_bits(insn, 16, 5)) {
		amount =
			(int64_t)a64_bits(path->constant, 5, 16) * (a64_bits(insn, 30, 1) ? -1 : 1);
		path->constant = 0;
	} else if (A64_IS(insn, SET_SMALL) || A64_IS(insn, SET_PART)) {
		note_constant(path, insn);
	} else if ((adds && is_to_stack) || A64_IS(insn, ADD_TO_STACK) ||
		   A64_IS(insn, ALIGN_STACK) || A64_IS(insn, ADD_VECTORS_TO_STACK)) {
		path->is_top_lost = true;
	} else if (A64_BASE(insn) == CFI_STACK_POINTER) {
		amount = access_stack(path, insn);
	}
	/* The frame is gone before a tail call, so the rest of the path tells nothing. */
	if (amount < 0 && path->link.at != NOT_LOADED)
		return RETURNS;
	path->top += amount;
	return amount < 0 && path->has_called ? DEAD_END : GOES_ON;
}

/* Sets where a conditional branch may lead instead. */
static enum outcome follow(struct path *path, uint32_t insn, uint64_t *branch)
{
	const uint64_t at = path->address;

	path->address += sizeof(insn);
	if (A64_IS(insn, RETURN) || (A64_IS(insn, JUMP_REGISTER) && path->link.at != NOT_LOADED))
		return RETURNS;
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

static bool is_sound(const struct path *path)
{
	return !path->is_top_lost && path->top >= 0 && path->top < INT32_MAX &&
	       (path->link.at != NOT_LOADED || !path->has_called);
}

static void set_rule(struct cfi_row *row, size_t number, struct saved saved)
{
	if (saved.at != NOT_LOADED && !saved.is_stored) {
		row->registers[number].rule = CFI_SAVED;
		row->registers[number].offset = (int32_t)(saved.at - row->cfa_offset);
	}
}

static uint32_t insn_at(const struct elf_file *file, uint64_t address)
{
	struct cursor code = elf_file_at(file, address);

	return (uint32_t)cursor_unsigned(&code, sizeof(code_unit));
}

bool epilogue_find_row(const struct elf_file *file, const struct fde *fde, uint64_t address,
		       bool is_return, struct cfi_row *row)
{
	SCOPED ARRAY(struct path) branches = { 0 };
	SCOPED struct map seen = { 0 };
	struct path path = { .address = address,
			     .base = CFI_STACK_POINTER,
			     .fp_value = NOT_LOADED,
			     .link.at = NOT_LOADED,
			     .fp.at = NOT_LOADED,
			     .has_called = is_return };
	enum outcome outcome = GOES_ON;

	for (uint64_t at = address - LOOK_BACK_BYTES; !is_return && at != address;
	     at += sizeof(code_unit))
		if (A64_IS(insn_at(file, at), SET_SMALL) || A64_IS(insn_at(file, at), SET_PART))
			note_constant(&path, insn_at(file, at));
	while (outcome == GOES_ON && seen.count < INSTRUCTION_LIMIT) {
		const uint32_t insn = insn_at(file, path.address);
		const bool is_outside = fde && path.address - fde->start >= fde->size;
		struct path other = path;

		other.address = 0;
		outcome = DEAD_END;
		if (!is_outside && !map_get(&seen, path.address)) {
			map_put(&seen, path.address, &seen);
			outcome = follow(&path, insn, &other.address);
		}
		if (fde && A64_IS(insn, JUMP) && outcome == GOES_ON &&
		    path.address - fde->start >= fde->size)
			outcome = RETURNS;
		if (outcome == RETURNS && !is_sound(&path))
			outcome = DEAD_END;
		if (other.address)
			ARRAY_PUSH(branches, other);
		if (outcome == DEAD_END && branches.count) {
			path = branches.items[--branches.count];
			outcome = GOES_ON;
		}
	}
	if (outcome != RETURNS)
		return false;
	*row = (struct cfi_row){ path.base, path.top };
	set_rule(row, CFI_LINK_REGISTER, path.link);
	set_rule(row, CFI_FRAME_POINTER, path.fp);
	return true;
}
