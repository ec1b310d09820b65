#include "source/calls/stub.h"

#include "source/calls/insn.h"

enum {
	STUB_ALIGNMENT = 16,
	OPCODE_CALL = 0xe8,
	OPCODE_JUMP = 0xe9,
	OPCODE_RETURN = 0xc3,
	OPCODE_TRAP = 0xcc,
	PREFIX_IGNORED = 0x2e,
	MODRM_REG_MASK = 0x38,
	MODRM_REG_JUMP = 0x20,
};

#define EMIT(code, ...)                                                                            \
	buffer_put(code, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

static uint64_t here(const struct stubs *stubs)
{
	return stubs->address + stubs->code.size;
}

static bool reaches(uint64_t from, uint64_t target)
{
	return (int64_t)(target - from) == (int32_t)(target - from);
}

/* Ends an instruction with the offset to `target`. */
static void emit_offset(struct stubs *stubs, uint64_t target)
{
	const uint64_t end = here(stubs) + sizeof(uint32_t);

	stubs->is_out_of_reach |= !reaches(end, target);
	buffer_put_u32(&stubs->code, (uint32_t)(target - end));
}

static void emit_jump(struct stubs *stubs, uint64_t target)
{
	EMIT(&stubs->code, OPCODE_JUMP);
	emit_offset(stubs, target);
}

/* Six bytes either way, so that what follows lies at a fixed offset. */
static void emit_to_gate(struct stubs *stubs, enum gate gate, bool is_call)
{
	if (reaches(here(stubs) + 6, stubs->gates[gate])) {
		EMIT(&stubs->code, PREFIX_IGNORED, is_call ? OPCODE_CALL : OPCODE_JUMP);
		emit_offset(stubs, stubs->gates[gate]);
	} else {
		EMIT(&stubs->code, 0xff, is_call ? 0x15 : 0x25);
		emit_offset(stubs, stubs->address + gate * sizeof(uint64_t));
	}
}

static uint64_t begin_stub(struct stubs *stubs)
{
	while (stubs->code.size % STUB_ALIGNMENT)
		EMIT(&stubs->code, OPCODE_TRAP);
	return here(stubs);
}

void stubs_begin(struct stubs *stubs, uint64_t address, uint64_t runtime_base,
		 const struct rt_image *image)
{
	*stubs = (struct stubs){
		.address = address,
		.gates = { runtime_base + image->enter, runtime_base + image->translate,
			   runtime_base + image->hook, runtime_base + image->enter_probed },
	};
	buffer_put(&stubs->code, stubs->gates, sizeof(stubs->gates));
}

static void emit_entry(struct stubs *stubs, uint32_t callee, const struct callee_detail *detail)
{
	const bool is_probed = detail && detail->is_probed;

	EMIT(&stubs->code, 0x48, 0x89, 0x44, 0x24, 0xf0); /* mov %rax, -16(%rsp) */
	EMIT(&stubs->code, 0x48, 0x8d, 0x05);		  /* lea body(%rip), %rax */
	buffer_put_u32(&stubs->code,
		       6 + (uint32_t)(is_probed ? detail->probe.size + sizeof(struct rt_probe)
						: sizeof(callee)));
	emit_to_gate(stubs, is_probed ? GATE_ENTER_PROBED : GATE_ENTER, false);
	if (is_probed) {
		buffer_put(&stubs->code, detail->probe.data, detail->probe.size);
		EMIT(&stubs->code, (uint8_t)(detail->probe.size / sizeof(struct rt_argument)),
		     detail->exit, detail->skips_exit, 0);
	}
	buffer_put_u32(&stubs->code, callee);
}

static void emit_hook(struct stubs *stubs, uint32_t hook)
{
	EMIT(&stubs->code, 0x48, 0x8d, 0x64, 0x24, 0x80); /* lea -128(%rsp), %rsp */
	EMIT(&stubs->code, 0x68);			  /* push $hook */
	buffer_put_u32(&stubs->code, hook);
	emit_to_gate(stubs, GATE_HOOK, true);
	EMIT(&stubs->code, 0x48, 0x8d, 0xa4, 0x24, 0x88, 0, 0, 0); /* lea 136(%rsp), %rsp */
}

static void emit_copy(struct stubs *stubs, const struct insn *insn, const uint8_t *bytes)
{
	buffer_put(&stubs->code, bytes, insn->length);
	if (insn->base != BASE_RIP)
		return;

	const uint32_t offset = (uint32_t)(insn->target - here(stubs));

	stubs->is_out_of_reach |= !reaches(here(stubs), insn->target);
	memcpy(stubs->code.data + stubs->code.size - insn->length + insn->displacement_offset,
	       &offset, sizeof(offset));
}

/* A push and a jump, so that the callee and any unwinder see the original return address. */
static void emit_call(struct stubs *stubs, const struct insn *insn, const uint8_t *bytes)
{
	const uint64_t return_address = insn_end(insn);

	EMIT(&stubs->code, 0xff, 0x35); /* push literal(%rip) */
	buffer_put_u32(&stubs->code, insn->kind == INSN_CALL ? JUMP_BYTES : insn->length);
	if (insn->kind == INSN_CALL) {
		emit_jump(stubs, insn->target);
	} else {
		emit_copy(stubs, insn, bytes);

		uint8_t *modrm =
			stubs->code.data + stubs->code.size - insn->length + insn->modrm_offset;

		*modrm = (uint8_t)((*modrm & ~MODRM_REG_MASK) | MODRM_REG_JUMP);
	}
	buffer_put(&stubs->code, &return_address, sizeof(return_address));
}

static void emit_moved_insn(struct stubs *stubs, const struct insn *insn, const uint8_t *bytes,
			    bool rehooks)
{
	if (insn_is_call(insn)) {
		emit_call(stubs, insn, bytes);
	} else if (insn->kind == INSN_JUMP) {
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
		if (insn->kind == INSN_RETURN && rehooks)
			emit_hook(stubs, RT_HOOK_REHOOK);
		emit_copy(stubs, insn, bytes);
	}
}

/* Follows a load of the return address, which has a REX prefix just before its opcode. */
static void emit_translation(struct stubs *stubs, const struct insn *load, const uint8_t *bytes)
{
	const uint8_t rex = 0x40 | (bytes[load->modrm_offset - 2] >> 2 & 1),
		      number = bytes[load->modrm_offset] >> 3 & 7;

	EMIT(&stubs->code, 0x48, 0x8d, 0x64, 0x24, 0x80); /* lea -128(%rsp), %rsp */
	EMIT(&stubs->code, rex, 0x50 | number);		  /* push */
	emit_to_gate(stubs, GATE_TRANSLATE, true);
	EMIT(&stubs->code, rex, 0x58 | number);			   /* pop */
	EMIT(&stubs->code, 0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0); /* lea 128(%rsp), %rsp */
}

/* Returns whether control goes on to the instruction after them. */
static bool emit_moved(struct stubs *stubs, struct moved *moved, bool rehooks)
{
	struct insn insn;

	for (size_t offset = 0; offset < moved->size; offset += insn.length) {
		if (!insn_decode(cursor_over(moved->bytes + offset, moved->size - offset),
				 moved->address + offset, &insn)) {
			stubs->is_out_of_reach = true;
			return false;
		}
		moved->landed[offset] = here(stubs);
		if (moved->probes[offset])
			emit_hook(stubs, RT_HOOK_EVENT + moved->probes[offset] - 1);
		emit_moved_insn(stubs, &insn, moved->bytes + offset, rehooks);
		if (moved->reads >> offset & 1)
			emit_translation(stubs, &insn, moved->bytes + offset);
		if (insn_ends_flow(&insn) || insn_is_call(&insn))
			return false;
	}
	return true;
}

static void emit_moved_and_resume(struct stubs *stubs, struct moved *moved, bool rehooks)
{
	if (emit_moved(stubs, moved, rehooks))
		emit_jump(stubs, moved->address + moved->size);
}

uint64_t stub_function(struct stubs *stubs, uint32_t callee, const struct callee_detail *detail,
		       struct moved *moved)
{
	const uint64_t start = begin_stub(stubs);

	emit_entry(stubs, callee, detail);
	emit_moved_and_resume(stubs, moved, false);
	return start;
}

uint64_t stub_plain(struct stubs *stubs, struct moved *moved)
{
	const uint64_t start = begin_stub(stubs);

	emit_moved_and_resume(stubs, moved, false);
	return start;
}

uint64_t stub_import(struct stubs *stubs, uint32_t callee, const struct callee_detail *detail,
		     uint64_t slot)
{
	const uint64_t start = begin_stub(stubs);

	emit_entry(stubs, callee, detail);
	EMIT(&stubs->code, 0xff, 0x25); /* jmp *slot(%rip) */
	emit_offset(stubs, slot);
	return start;
}

uint64_t stub_hook(struct stubs *stubs, const struct planned_hook *hook, struct moved *moved)
{
	const uint64_t start = begin_stub(stubs), resume = moved->address + moved->size;

	if (hook->hook == RT_HOOK_SYSCALL) {
		emit_moved(stubs, moved, false);
		emit_hook(stubs, RT_HOOK_SYSCALL);
		EMIT(&stubs->code, 0xe3,
		     JUMP_BYTES); /* jrcxz: the runtime has made the syscall itself */
		emit_jump(stubs, resume);
		emit_jump(stubs, resume + 2);
		return start;
	}
	if (hook->at_entry)
		emit_hook(stubs, hook->hook);
	emit_moved_and_resume(stubs, moved, hook->rehooks_at_return);
	return start;
}

void stub_thunks(struct buffer *code, uint32_t first, uint32_t end, const struct rt_image *image)
{
	for (uint32_t i = first; i < end; i++) {
		const uint32_t offset = RT_THUNKS_OFFSET + i * RT_THUNK_BYTES;
		const bool is_plain = i < RT_PLAIN_THUNK_COUNT;

		EMIT(code, 0xff, 0x54, 0x24, 0xf0); /* call *-16(%rsp) */
		EMIT(code, 0xff, 0x35);		    /* push real(%rip) */
		buffer_put_u32(code, RT_REALS_OFFSET + i * 8 - (offset + 10));
		EMIT(code, is_plain ? OPCODE_JUMP : OPCODE_CALL);
		buffer_put_u32(code, (is_plain ? image->exit : image->exit_probed) - (offset + 15));
		EMIT(code, is_plain ? OPCODE_TRAP : OPCODE_RETURN);
	}
}

bool stub_encode_transfer(uint8_t *bytes, size_t size, bool is_call, uint64_t address,
			  uint64_t target)
{
	const uint32_t offset = (uint32_t)(target - (address + size));

	memset(bytes, PREFIX_IGNORED, size - JUMP_BYTES);
	bytes[size - JUMP_BYTES] = is_call ? OPCODE_CALL : OPCODE_JUMP;
	memcpy(bytes + size - sizeof(offset), &offset, sizeof(offset));
	return reaches(address + size, target);
}
