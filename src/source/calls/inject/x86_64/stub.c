#include "arch/insn.h"
#include "source/calls/inject/stub_writing.h"

enum {
	OPCODE_CALL = 0xe8,
	OPCODE_JUMP = 0xe9,
	OPCODE_SHORT_JUMP = 0xeb,
	PREFIX_IGNORED = 0x2e,
	STORE_BYTES = 8,
	STORED_WORD_OFFSET = 4,
	STUB_CALL_BYTES = 6,
	RED_ZONE_WORDS = RED_ZONE_BYTES / WORD_BYTES,
};

#define EMIT(code, ...)                                                                            \
	buffer_put(code, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

/* The offset that an instruction ending at `end` needs. Returns false if it does not fit. */
static bool encode_offset(uint8_t bytes[sizeof(int32_t)], uint64_t end, uint64_t target)
{
	const int32_t offset = (int32_t)(target - end);

	memcpy(bytes, &offset, sizeof(offset));
	return offset == (int64_t)(target - end);
}

void stub_encode_jump(uint8_t *bytes, size_t size, uint64_t address, uint64_t target)
{
	const uint64_t offset = target - address - size;

	bytes[0] = size == JUMP_BYTES ? OPCODE_JUMP : OPCODE_SHORT_JUMP;
	memcpy(bytes + 1, &offset, size - 1);
}

uint64_t stub_jump_target(const uint8_t *bytes, size_t size, uint64_t address)
{
	struct cursor offset = cursor_over(bytes + 1, size - 1);

	return address + size +
	       (uint64_t)cursor_signed(&offset, size == JUMP_BYTES ? sizeof(int32_t) : 1);
}

void stub_encode_redirect(uint8_t bytes[sizeof(int32_t)], const struct window *window,
			  uint64_t address, uint64_t target)
{
	encode_offset(bytes, address + window->size, target);
}

/* Ends an instruction with the offset to `target`. */
static void emit_offset(struct stubs *stubs, uint64_t target)
{
	uint8_t bytes[sizeof(int32_t)];

	stubs->is_out_of_reach |= !encode_offset(bytes, stubs_here(stubs) + sizeof(bytes), target);
	buffer_put(&stubs->code, bytes, sizeof(bytes));
}

static void emit_jump(struct stubs *stubs, uint64_t target)
{
	EMIT(&stubs->code, OPCODE_JUMP);
	emit_offset(stubs, target);
}

void stubs_begin(struct stubs *stubs)
{
	stubs_put_gates(stubs);
	stubs_put_plain_probe(stubs);
}

/* Six bytes either way. */
static void emit_to_gate(struct stubs *stubs, enum rt_gate gate, bool jumps)
{
	const uint64_t end = stubs_here(stubs) + STUB_CALL_BYTES;
	uint8_t bytes[STUB_CALL_BYTES] = { PREFIX_IGNORED, jumps ? OPCODE_JUMP : OPCODE_CALL };

	if (!encode_offset(bytes + 2, end, stubs_gate(stubs, gate))) {
		memcpy(bytes, (const uint8_t[]){ 0xff, jumps ? 0x25 : 0x15 }, 2);
		encode_offset(bytes + 2, end, stubs->address + gate * sizeof(uint64_t));
	}
	buffer_put(&stubs->code, bytes, sizeof(bytes));
}

/* A switch is a jump over nothing. With one byte changed, it jumps over the probe. */
static void emit_switch(struct stubs *stubs, const struct action *action)
{
	if (stubs->has_switches && action->gate != RT_GATE_HOOK)
		EMIT(&stubs->code, OPCODE_SHORT_JUMP, 0);
}

struct stub_byte stub_switch(const struct probe_record *record, bool is_on)
{
	return (struct stub_byte){ record->offset - 1, is_on ? 0 : record->size };
}

struct stub_byte stub_set_flags(const struct probe_record *record)
{
	_Static_assert(((RT_EXIT_IF_OPEN | RT_EXIT_UNSURE) & ~0xff00) == 0, "in the second byte");
	return (struct stub_byte){ record->offset + STORED_WORD_OFFSET + 1,
				   (uint8_t)(record->word >> 8) };
}

static void emit_store(struct stubs *stubs, int8_t offset, uint32_t value)
{
	EMIT(&stubs->code, 0xc7, 0x44, 0x24, (uint8_t)offset); /* movl $value, offset(%rsp) */
	buffer_put_u32(&stubs->code, value);
}

static void emit_gate_call(struct writing *writing, const struct site *site,
			   const struct action *action)
{
	struct stubs *stubs = writing->stubs;
	const int spared = site->spares_red_zone ? RED_ZONE_WORDS : 0;
	const uint32_t depth = action->gate == RT_GATE_HOOK
				       ? 0
				       : (uint32_t)(site->depth + writing->pushed + spared + 1);

	if (spared) {
		EMIT(&stubs->code, 0x48, 0x8d, 0x64, 0x24, 0x80); /* lea -128(%rsp), %rsp */
		writing_add_row(writing, spared);
	}
	emit_switch(stubs, action);

	const size_t start = stubs->code.size;
	const uint64_t probe = writing_take_probe(writing, site, action);

	emit_store(stubs, -16, action->word | depth << RT_LAP_SHIFT);
	if (probe)
		emit_store(stubs, -12,
			   (uint32_t)(probe - (stubs_here(stubs) + STORE_BYTES + STUB_CALL_BYTES)));
	emit_to_gate(stubs, action->gate, false);
	stubs_log_call(writing, site, action, start);
	if (spared) {
		EMIT(&stubs->code, 0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0); /* lea 128(%rsp), %rsp */
		writing_add_row(writing, 0);
	}
}

/* The frame is gone, so unwinders are told of the function's entry, where it has none yet. */
static void emit_last_exit(struct writing *writing, const struct site *site,
			   const struct action *action)
{
	struct stubs *stubs = writing->stubs;
	const struct plan *plan = writing->needs->module->plan;

	frame_rows_add(&stubs->rows, stubs->code.size,
		       plan->functions.items[site->subject].address - plan->code.start, 0);
	emit_switch(stubs, action);

	const size_t start = stubs->code.size;

	emit_store(stubs, -8, action->word);
	emit_to_gate(stubs, action->gate, true);
	stubs_log_call(writing, site, action, start);
}

/* Returns from the function if the runtime has answered for it. It has only pushed so far. */
static void emit_early_return(struct writing *writing, const struct site *site)
{
	struct stubs *stubs = writing->stubs;

	EMIT(&stubs->code, 0xe3, 2, 0xeb, 9);	    /* jrcxz 1f; jmp 2f; 1: */
	EMIT(&stubs->code, 0x48, 0x8d, 0xa4, 0x24); /* lea depth(%rsp), %rsp */
	buffer_put_u32(&stubs->code, (uint32_t)(site->depth + writing->pushed) * sizeof(uint64_t));
	EMIT(&stubs->code, RETURN_BYTE);
}

static void emit_sites(struct writing *writing)
{
	struct action action;

	writing_add_row(writing, 0);
	for (const struct site *site; (site = writing_next_site(writing, &action));) {
		if (site->is_last)
			emit_last_exit(writing, site, &action);
		else
			emit_gate_call(writing, site, &action);
		if (site->kind == SITE_HOOK && action.word != RT_HOOK_LOADER)
			emit_early_return(writing, site);
	}
}

static void emit_moved(struct stubs *stubs, const struct insn *insn, const uint8_t *bytes)
{
	if (insn->kind == INSN_JUMP) {
		emit_jump(stubs, insn->target);
	} else if (insn->kind == INSN_BRANCH) {
		EMIT(&stubs->code, 0x0f, 0x80 | (insn->opcode & 0x0f));
		emit_offset(stubs, insn->target);
	} else if (insn->kind == INSN_SHORT_BRANCH) {
		buffer_put(&stubs->code, bytes, insn->length - 1U);
		EMIT(&stubs->code, 2, 0xeb,
		     JUMP_BYTES); /* taken: over the short jump, to the long one */
		emit_jump(stubs, insn->target);
	} else if (insn->kind != INSN_NOP) {
		buffer_put(&stubs->code, bytes, insn->length);
		if (insn->base == BASE_PC)
			stubs->is_out_of_reach |=
				!encode_offset(stubs->code.data + stubs->code.size - insn->length +
						       insn->displacement_offset,
					       stubs_here(stubs), insn->target);
	}
}

/* The instructions of a window up to a loop's last branch run in every turn, with no hook. */
static void note_detours(struct stubs *stubs, const struct moved *moved, uint64_t address,
			 size_t last_offset)
{
	uint64_t end = stubs_here(stubs);

	for (size_t offset = last_offset + 1; offset-- > 0;) {
		if (!moved->landed[offset])
			continue;
		ARRAY_PUSH(stubs->detours,
			   (struct detour){ { moved->landed[offset], end }, address + offset });
		end = moved->landed[offset];
	}
}

static void write_moved(struct writing *writing, const struct window *window, struct moved *moved)
{
	struct stubs *stubs = writing->stubs;
	struct action action;
	const size_t probes = stubs->probes.count;
	struct insn insn;

	for (size_t offset = 0; offset < window->size; offset += insn.length) {
		moved->landed[offset] = stubs_here(stubs);
		emit_sites(writing);
		if (!insn_decode(cursor_over(moved->bytes + offset, window->size - offset),
				 writing->original, &insn)) {
			stubs->is_out_of_reach = true;
			return;
		}
		emit_moved(stubs, &insn, moved->bytes + offset);
		if (insn.kind == INSN_BRANCH && insn.target < insn.address &&
		    stubs->probes.count == probes)
			note_detours(stubs, moved, stubs->bias + window->address, offset);
		if (insn_ends_flow(&insn))
			return;
		writing->original += insn.length;
	}
	writing_add_row(writing, 0);
	if (writing->site < writing->end_site &&
	    needs_action(writing->needs, writing->site, &action)) {
		emit_gate_call(writing, writing->site, &action);
		EMIT(&stubs->code, 0xe3,
		     JUMP_BYTES); /* jrcxz: the runtime has made the syscall itself */
		emit_jump(stubs, writing->original);
		writing->original += SYSCALL_BYTES;
	}
	emit_jump(stubs, writing->original);
}

/* The stub of a load runs when the import is called, as if at the start of the load's function. */
static uint64_t write_redirected(struct writing *writing, const struct window *window,
				 const struct moved *moved)
{
	const struct plan *plan = writing->needs->module->plan;
	struct stubs *stubs = writing->stubs;
	const uint64_t start = stubs_here(stubs);
	struct insn insn = { 0 };

	stubs->is_out_of_reach |=
		!insn_decode(cursor_over(moved->bytes, window->size), writing->original, &insn);
	writing->pushed = window->kind == WINDOW_CALL;
	emit_sites(writing);
	if (window->kind == WINDOW_LOAD)
		stubs->rows.rows.items[stubs->rows.rows.count - 1].original =
			(uint32_t)(plan_function_at(plan, window->address)->address -
				   plan->code.start);
	if (insn.base != BASE_PC) {
		emit_jump(stubs, insn.target);
		return start;
	}
	EMIT(&stubs->code, 0xff, 0x25); /* jmp *slot(%rip) */
	emit_offset(stubs, insn.target);
	stubs_align(stubs);
	buffer_put(&stubs->code, &start, sizeof(start));
	return stubs_here(stubs) - sizeof(start);
}

uint64_t stub_write(struct stubs *stubs, const struct needs *needs, const struct window *window,
		    struct moved *moved)
{
	struct writing writing = writing_begin(stubs, needs, window);
	const uint64_t start = stubs_here(stubs);

	if (window->kind != WINDOW_MOVED)
		return write_redirected(&writing, window, moved);
	write_moved(&writing, window, moved);
	return start;
}

size_t stub_limit_bytes(const struct needs *needs, const struct window *window)
{
	enum {
		PER_WINDOW = 72,
		PER_BYTE = 10, /* an instruction of one byte, and its row */
		PER_SITE = 82
	};

	return PER_WINDOW + (size_t)window->size * PER_BYTE +
	       writing_limit_bytes(needs, window, PER_SITE);
}
