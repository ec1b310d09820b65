/*
 * A window is one instruction, and a branch takes its place. A call of a gate saves x16 and x30 in
 * a new struct rt_frame, and restores them. In a row of the unwind table, one pushed word stands
 * for that frame.
 *
 * Threads may run the stubs while they change. The architecture allows that for a branch, and the
 * rest of what changes is data.
 */
#include <sys/auxv.h>

#include "arch/aarch64/encoding.h"
#include "arch/insn.h"
#include "source/calls/inject/stub_writing.h"

#define PAIR(opcode, bytes)                                                                        \
	(UINT32_C(opcode) | ((uint32_t)((bytes) / WORD_BYTES) & 0x7f) << 15 | A64_LR << 10 |       \
	 A64_SP << 5 | A64_IP0)
#define PUSH_FRAME PAIR(0xa9800000, -RT_FRAME_BYTES)
#define POP_FRAME PAIR(0xa8c00000, RT_FRAME_BYTES)
#define MOVK UINT32_C(0xf2800000)
#define LDR_LITERAL UINT32_C(0x58000000)

enum {
	BRANCH_BITS = 26,
	ADRP_BITS = 21,
	LITERAL_BYTES = 8,
	/* In the unwind table, with their share of its entries' headers. */
	FRAME_ROW_BYTES = 18,
	FRAME_PUSH_BYTES = 20,
};

static void emit(struct stubs *stubs, uint32_t bits)
{
	buffer_put_u32(&stubs->code, bits);
}

static bool fits(int64_t number, unsigned bits)
{
	return number >> (bits - 1) == number >> 63;
}

static uint32_t branch(uint32_t opcode, uint64_t address, uint64_t target)
{
	return opcode | a64_field((uint32_t)(target - address), 2, BRANCH_BITS);
}

void stub_encode_jump(uint8_t *bytes, size_t size, uint64_t address, uint64_t target)
{
	memcpy(bytes, &(uint32_t){ branch(A64_B, address, target) }, size);
}

uint64_t stub_jump_target(const uint8_t *bytes, size_t size, uint64_t address)
{
	struct insn insn;

	return insn_decode(cursor_over(bytes, size), address, &insn) ? insn.target : 0;
}

/* A call stays one, so that it leaves its own return address. */
void stub_encode_redirect(uint8_t bytes[sizeof(int32_t)], const struct window *window,
			  uint64_t address, uint64_t target)
{
	const uint32_t bits = branch(window->kind == WINDOW_CALL ? A64_BL : A64_B, address, target);

	memcpy(bytes, &bits, sizeof(bits));
}

static bool is_near(const struct stubs *stubs, uint64_t target)
{
	return fits((int64_t)(target - stubs_here(stubs)) / A64_BYTES, BRANCH_BITS);
}

static void emit_jump(struct stubs *stubs, uint64_t target)
{
	stubs->is_out_of_reach |= !is_near(stubs, target);
	emit(stubs, branch(A64_B, stubs_here(stubs), target));
}

static void emit_page(struct stubs *stubs, uint32_t number, uint64_t address)
{
	const int64_t pages =
		(int64_t)(address / A64_ADRP_BYTES - stubs_here(stubs) / A64_ADRP_BYTES);

	stubs->is_out_of_reach |= !fits(pages, ADRP_BITS);
	emit(stubs, A64_ADRP | a64_field((uint32_t)pages, 0, 2) << 29 |
			    a64_field((uint32_t)pages, 2, ADRP_BITS - 2) << 5 | number);
}

static void emit_address(struct stubs *stubs, uint32_t number, uint64_t address)
{
	emit_page(stubs, number, address);
	emit(stubs, A64_ADD | (uint32_t)(address % A64_ADRP_BYTES) << 10 | number << 5 | number);
}

static void emit_load(struct stubs *stubs, uint32_t number, uint64_t address)
{
	emit_page(stubs, number, address);
	emit(stubs, A64_LDR | (uint32_t)(address % A64_ADRP_BYTES / WORD_BYTES) << 10 |
			    number << 5 | number);
}

/* The process runs under the same kernel, so it signs the same bits. */
static uint64_t address_mask(void)
{
	register uint64_t link __asm__("x30") = UINT64_MAX >> 9;

	__asm__("hint 7 /* xpaclri */" : "+r"(link));
	return link;
}

void stubs_begin(struct stubs *stubs)
{
	stubs->keeps_scalable = stubs->keeps_scalable && (getauxval(AT_HWCAP) & HWCAP_SVE);
	stubs_put_gates(stubs);
	buffer_put(&stubs->code, &(uint64_t){ address_mask() }, sizeof(uint64_t));
	stubs_put_plain_probe(stubs);
}

/* A switch is a branch over the word. With one byte changed, it goes over the whole call. */
struct stub_byte stub_switch(const struct probe_record *record, bool is_on)
{
	return (struct stub_byte){ record->offset - A64_BYTES,
				   (uint8_t)(1 +
					     (is_on ? LITERAL_BYTES : record->size) / A64_BYTES) };
}

struct stub_byte stub_set_flags(const struct probe_record *record)
{
	_Static_assert(((RT_EXIT_IF_OPEN | RT_EXIT_UNSURE) & ~0xff00) == 0, "in the second byte");
	return (struct stub_byte){ record->offset + 1, (uint8_t)(record->word >> 8) };
}

static void emit_word(struct stubs *stubs, uint64_t word)
{
	emit(stubs, A64_MOVZ(A64_IP0, word & UINT16_MAX));
	for (uint32_t part = 1; part < 4; part++)
		if (word >> 16 * part & UINT16_MAX)
			emit(stubs, MOVK | part << 21 |
					    (uint32_t)(word >> 16 * part & UINT16_MAX) << 5 |
					    A64_IP0);
}

static void emit_to_gate(struct stubs *stubs, enum rt_gate gate, bool is_direct)
{
	if (is_direct) {
		emit(stubs, branch(A64_BL, stubs_here(stubs), stubs_gate(stubs, gate)));
		return;
	}
	emit_load(stubs, A64_LR, stubs->address + gate * sizeof(uint64_t));
	emit(stubs, A64_BLR(A64_LR));
}

/* A plan counts as if a call pushed its return address, which is gone again after the call. */
static int depth_of(const struct site *site)
{
	return site->depth - (site->kind > SITE_LANDING);
}

static uint64_t word_of(const struct writing *writing, const struct site *site,
			const struct action *action)
{
	const uint32_t depth = action->gate == RT_GATE_HOOK ? 0 : (uint32_t)depth_of(site);
	const bool is_go = site->is_go || (site->kind == SITE_SYSCALL && !site->spares_red_zone);

	return (action->word | depth << RT_LAP_SHIFT) |
	       (writing->stubs->keeps_scalable && !is_go ? (uint64_t)RT_KEEPS_SCALABLE << 32 : 0);
}

/* Leaves the frame on the stack, and returns the offset for the log. */
static size_t emit_call(struct writing *writing, const struct site *site,
			const struct action *action)
{
	struct stubs *stubs = writing->stubs;
	const uint64_t probe = writing_take_probe(writing, site, action),
		       gate = stubs_gate(stubs, action->gate);
	const bool has_literal = probe || (stubs->has_switches && action->gate != RT_GATE_HOOK),
		   is_direct = is_near(stubs, gate - RT_PAGE_BYTES) &&
			       is_near(stubs, gate + RT_PAGE_BYTES);
	uint64_t word = word_of(writing, site, action);

	if (has_literal)
		emit(stubs, A64_B | (1 + LITERAL_BYTES / A64_BYTES));

	const size_t start = stubs->code.size;
	const uint64_t end =
		stubs_here(stubs) + LITERAL_BYTES + (is_direct ? 3U : 5U) * (uint64_t)A64_BYTES;

	word |= probe ? (probe - end) << 32 : 0;
	buffer_put(&stubs->code, &word, has_literal ? sizeof(word) : 0);
	emit(stubs, PUSH_FRAME);
	writing_add_row(writing, 1);
	if (has_literal)
		emit(stubs, LDR_LITERAL |
				    a64_field((uint32_t)(start - stubs->code.size), 2, 19) << 5 |
				    A64_IP0);
	else
		emit_word(stubs, word);
	emit_to_gate(stubs, action->gate, is_direct);
	return start;
}

static void emit_pop(struct writing *writing)
{
	emit(writing->stubs, POP_FRAME);
	writing_add_row(writing, 0);
}

/* The runtime returns past the first branch if it has answered. The caller writes that way out. */
static size_t emit_hook_call(struct writing *writing, const struct site *site,
			     const struct action *action)
{
	emit_call(writing, site, action);

	const size_t fork = writing->stubs->code.size;

	emit(writing->stubs, A64_B);
	emit_pop(writing);
	return fork;
}

static void rejoin(struct writing *writing, size_t fork)
{
	struct buffer *code = &writing->stubs->code;

	stub_encode_jump(code->data + fork, A64_BYTES, fork, code->size);
	writing_add_row(writing, 1);
	emit_pop(writing);
}

/* The frame is gone, so unwinders are told of the function's entry, where it has none yet. */
static void stand_for_entry(struct writing *writing, uint64_t address)
{
	const struct planned_function *function =
		plan_function_at(writing->needs->module->plan, address);

	writing->original = function ? writing->stubs->bias + function->address : writing->original;
	writing_add_row(writing, 0);
}

/* So far the function has only pushed, and perhaps signed its return address. */
static void emit_hook_of_function(struct writing *writing, const struct site *site,
				  const struct action *action)
{
	const size_t fork = emit_hook_call(writing, site, action);

	emit(writing->stubs,
	     A64_ADD | (uint32_t)site->depth * WORD_BYTES << 10 | A64_SP << 5 | A64_SP);
	emit(writing->stubs, A64_XPACLRI);
	emit(writing->stubs, A64_RET);
	rejoin(writing, fork);
}

static void emit_sites(struct writing *writing, const struct insn *insn)
{
	const uint64_t original = writing->original;
	struct action action;

	writing_add_row(writing, 0);
	for (const struct site *site; (site = writing_next_site(writing, &action));
	     writing->original = original) {
		if (site->kind == SITE_HOOK && action.word != RT_HOOK_LOADER) {
			emit_hook_of_function(writing, site, &action);
			continue;
		}
		if (site->is_last ? insn->bits == A64_RET : insn->is_load)
			stand_for_entry(writing, site->address);

		const size_t start = emit_call(writing, site, &action);

		emit_pop(writing);
		stubs_log_call(writing, site, &action, start);
	}
}

/* The same test, but its branch goes over the next instruction. */
static void emit_test(struct stubs *stubs, const struct insn *insn)
{
	const bool tests_bit = a64_field(insn->bits, 25, 6) == 0x1b;

	emit(stubs, (insn->bits & ~(a64_field(UINT32_MAX, 0, tests_bit ? 14 : 19) << 5)) | 2 << 5);
}

/* The hook comes after the window's instruction, and the syscall stays in its place. */
static void emit_end(struct writing *writing)
{
	struct action action;

	writing->original += A64_BYTES;
	writing_add_row(writing, 0);
	if (writing->site < writing->end_site &&
	    needs_action(writing->needs, writing->site, &action)) {
		const size_t fork = emit_hook_call(writing, writing->site, &action);

		emit_jump(writing->stubs, writing->original + SYSCALL_BYTES);
		rejoin(writing, fork);
	}
	emit_jump(writing->stubs, writing->original);
}

static void write_moved(struct writing *writing, const struct window *window,
			const struct insn *insn)
{
	struct stubs *stubs = writing->stubs;

	/* A conditional jump that does not move has its site only where it is taken. */
	const bool tests_first = insn->kind == INSN_BRANCH && window->kind == WINDOW_JUMP;

	if (!tests_first)
		emit_sites(writing, insn);
	if (insn->kind == INSN_BRANCH) {
		writing_add_row(writing, 0);
		emit_test(stubs, insn);
		emit_jump(stubs, insn_end(insn));
	}
	if (tests_first)
		emit_sites(writing, insn);
	if (insn->kind == INSN_CALL || insn_is_direct_jump(insn)) {
		emit_jump(stubs, insn->target);
		return;
	}
	if (a64_is_adrp(insn->bits))
		emit_page(stubs, insn->named_register, insn->target);
	else if (a64_is_adr(insn->bits))
		emit_address(stubs, insn->named_register, insn->target);
	else if (insn->kind != INSN_NOP)
		emit(stubs, insn->bits);
	if (!insn_ends_flow(insn))
		emit_end(writing);
}

/* The register gets the address of a stub that runs when the import is called. */
static void write_load(struct writing *writing, struct insn *insn)
{
	struct stubs *stubs = writing->stubs;
	const struct plan *plan = writing->needs->module->plan;
	const uint64_t slot = stubs->bias + plan->imports.items[writing->site->subject].slot;

	writing_add_row(writing, 0);
	emit_address(stubs, insn->named_register, stubs_here(stubs) + UINT64_C(3) * A64_BYTES);
	emit_jump(stubs, insn_end(insn));
	insn->is_load = true;
	emit_sites(writing, insn);
	emit_load(stubs, A64_IP0, slot);
	emit(stubs, A64_BR(A64_IP0));
}

uint64_t stub_write(struct stubs *stubs, const struct needs *needs, const struct window *window,
		    struct moved *moved)
{
	struct writing writing = writing_begin(stubs, needs, window);
	const uint64_t start = stubs_here(stubs);
	struct insn insn;

	stubs->is_out_of_reach |=
		!insn_decode(cursor_over(moved->bytes, window->size), writing.original, &insn);
	if (window->kind == WINDOW_LOAD)
		write_load(&writing, &insn);
	else
		write_moved(&writing, window, &insn);
	return start;
}

/* Each row stands twice, since debuggers get a copy. */
size_t stub_limit_bytes(const struct needs *needs, const struct window *window)
{
	enum {
		PER_WINDOW = 28 + 2 * (2 * FRAME_ROW_BYTES),
		PER_SITE = 36 + sizeof(struct probe_record) + 2 * FRAME_PUSH_BYTES,
		PER_HOOK = 24 + 2 * FRAME_PUSH_BYTES,
	};
	const struct site *sites = needs->module->plan->sites.items + window->first_site;
	size_t bytes = PER_WINDOW + writing_limit_bytes(needs, window, PER_SITE);

	for (size_t i = 0; i < window->site_count; i++)
		bytes += sites[i].kind == SITE_HOOK || sites[i].kind == SITE_SYSCALL ? PER_HOOK : 0;
	return bytes;
}
