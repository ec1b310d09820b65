/* Decodes A64 by the groups of Arm's manual. An instruction that it does not know may do anything.
 */
#include "arch/insn.h"

#include "arch/aarch64/encoding.h"

#define FIELD(lowest, width) a64_field(insn->bits, lowest, width)
#define RD FIELD(0, 5)
#define RN FIELD(5, 5)
#define RA FIELD(10, 5)
#define RM FIELD(16, 5)

#define GO_LOADS_LIMIT UINT32_C(0xf9400b90)	 /* ldr x16, [x28, 16] */
#define GO_COMPARES_LIMIT UINT32_C(0xeb10023f)	 /* cmp x17, x16 */
#define COMPARES_STACK UINT32_C(0xeb3063ff)	 /* cmp sp, x16 */
#define SME_START_STREAMING UINT32_C(0xd503477f) /* smstart */

enum {
	SME_WITH_ARRAY = 0x400,
	HINT_PACIASP = 25,
	HINT_PACIBSP = 27,
	HINT_AUTIASP = 29,
	HINT_AUTIBSP = 31,
	HINT_BTI = 32, /* and its three variants */
	THREAD_POINTER = 0x5e82,
};

static uint32_t or_stack(uint32_t number)
{
	return UINT32_C(1) << number;
}

static uint32_t or_zero(uint32_t number)
{
	return number == A64_SP ? 0 : or_stack(number);
}

static void overwrite(struct register_use *use, uint32_t registers)
{
	use->overwritten |= registers;
	use->changed |= registers;
}

static void add_immediate(struct insn *insn, struct register_use *use)
{
	const int64_t amount = (int64_t)FIELD(10, 12) << 12 * FIELD(22, 1);
	const bool sets_flags = FIELD(29, 1);

	use->read = or_stack(RN);
	overwrite(use, sets_flags ? or_zero(RD) : or_stack(RD));
	if (sets_flags || (RN != A64_SP && RD != A64_SP))
		return;
	if (RN != A64_SP) {
		insn->effect = STACK_LOAD;
	} else if (RD == A64_SP) {
		insn->effect = STACK_ADJUST;
		insn->immediate = FIELD(30, 1) ? -amount : amount;
	} else if (RD == A64_FP || !amount) {
		insn->effect = RD == A64_FP ? STACK_TO_FRAME : STACK_SAVE;
	} else {
		insn->is_lea = true;
		insn->base = BASE_STACK;
	}
}

static bool with_immediate(struct insn *insn, struct register_use *use)
{
	const uint64_t offset = (uint64_t)(a64_signed(insn->bits, 5, 19) * 4 + FIELD(29, 2));

	insn->is_tame = true;
	switch (FIELD(23, 3)) {
	case 0:
	case 1:
		insn->is_lea = a64_is_adr(insn->bits);
		insn->base = insn->is_lea ? BASE_PC : BASE_OTHER;
		insn->target = insn->is_lea
				       ? insn->address + offset
				       : (insn->address / A64_ADRP_BYTES + offset) * A64_ADRP_BYTES;
		break;
	case 2:
		add_immediate(insn, use);
		return true;
	case 3: /* on memory's tags */
		return false;
	case 4: /* logical */
		use->read = or_zero(RN);
		overwrite(use, FIELD(29, 2) == 3 ? 0 : or_stack(RD));
		break;
	case 5: /* movk keeps the other bits */
		use->read = FIELD(29, 2) == 3 ? or_zero(RD) : 0;
		break;
	case 6: /* and so does bfm */
		use->read = or_zero(RN) | (FIELD(29, 2) == 1 ? or_zero(RD) : 0);
		break;
	default:
		use->read = or_zero(RN) | or_zero(RM);
	}
	overwrite(use, or_zero(RD));
	return true;
}

static bool with_registers(struct insn *insn, struct register_use *use)
{
	const bool is_extended = FIELD(21, 8) == 0x59, is_comparison = FIELD(21, 8) == 0xd2;

	insn->is_tame = true;
	insn->compares_stack = insn->bits == COMPARES_STACK;
	insn->compares_memory = insn->bits == GO_COMPARES_LIMIT;
	use->read = (is_extended ? or_stack(RN) : or_zero(RN)) | or_zero(RM) |
		    (FIELD(24, 5) == 0x1b ? or_zero(RA) : 0);
	if (!is_comparison)
		overwrite(use, is_extended && !FIELD(29, 1) ? or_stack(RD) : or_zero(RD));
	use->is_whole_operand = (insn->bits & 0xffe0ffe0) == 0xaa0003e0; /* mov */
	return true;
}

static bool with_vectors(struct insn *insn, struct register_use *use)
{
	const bool converts = (insn->bits & 0x5f000000) == 0x1e000000 &&
			      (!FIELD(21, 1) || !FIELD(10, 6)),
		   copies = (insn->bits & 0x9fe08400) == 0x0e000400;

	insn->is_tame = use->writes_others = true;
	if (converts || copies) {
		use->read = or_zero(RN);
		use->changed = or_zero(RD);
	}
	return true;
}

static void write_back(struct insn *insn, struct register_use *use, int64_t amount)
{
	use->changed |= or_stack(RN);
	if (RN == A64_SP) {
		insn->effect = STACK_ADJUST;
		insn->immediate = amount;
	}
}

static void transfer(const struct insn *insn, struct register_use *use, uint32_t registers,
		     bool loads)
{
	if (FIELD(26, 1))
		use->writes_others |= loads;
	else if (loads)
		overwrite(use, registers);
	else
		use->read |= registers;
}

static bool access_pair(struct insn *insn, struct register_use *use)
{
	const uint32_t size = FIELD(30, 2);

	transfer(insn, use, or_zero(RD) | or_zero(RA), FIELD(22, 1));
	if (FIELD(23, 1))
		write_back(insn, use,
			   a64_signed(insn->bits, 15, 7) * (4 << (FIELD(26, 1) ? size : size / 2)));
	return FIELD(26, 1) || size != 1 || FIELD(22, 1); /* stgp */
}

static bool access_one(struct insn *insn, struct register_use *use)
{
	const bool loads = FIELD(26, 1) ? FIELD(22, 1) : FIELD(22, 2),
		   prefetches = !FIELD(26, 1) && FIELD(30, 2) == 3 && FIELD(22, 2) == 2;

	if (!FIELD(24, 1) && FIELD(21, 1)) {
		if (FIELD(10, 2) != 2)
			return false; /* an atomic one, or one that authenticates */
		insn->is_indexed = true;
		insn->loads_table_entry = loads && FIELD(30, 2) < 3;
		use->read |= or_zero(RM);
	} else if (!FIELD(24, 1) && FIELD(10, 1)) {
		write_back(insn, use, a64_signed(insn->bits, 12, 9));
	}
	transfer(insn, use, prefetches ? 0 : or_zero(RD), loads);
	return true;
}

static bool access_memory(struct insn *insn, struct register_use *use)
{
	bool is_known = false;

	if ((insn->bits & 0x3b000000) == 0x18000000) { /* a literal */
		insn->base = BASE_PC;
		insn->target = insn->address + (uint64_t)a64_signed(insn->bits, 5, 19) * A64_BYTES;
		insn->is_tame = insn->is_fixed = true;
		transfer(insn, use, FIELD(30, 2) == 3 ? 0 : or_zero(RD), true);
		return true;
	}
	use->read = or_stack(RN);
	insn->base = RN == A64_SP ? BASE_STACK : RN == A64_FP ? BASE_FRAME : BASE_OTHER;
	/* A hook between an exclusive load and its store would make the store fail every time. */
	if (FIELD(23, 7) == 0x10)
		insn->kind = INSN_IMMOVABLE;
	else if (FIELD(27, 3) == 5)
		is_known = access_pair(insn, use);
	else if (FIELD(27, 3) == 7)
		is_known = access_one(insn, use);
	insn->is_tame = is_known && !insn->is_indexed &&
			(insn->base != BASE_OTHER || insn->bits == GO_LOADS_LIMIT);
	insn->may_fault = !insn->is_tame;
	return is_known;
}

static void branch(struct insn *insn, enum insn_kind kind, unsigned lowest, unsigned width)
{
	insn->kind = kind;
	insn->is_tame = true;
	insn->target = insn->address + (uint64_t)a64_signed(insn->bits, lowest, width) * A64_BYTES;
}

static void branch_to_register(struct insn *insn, struct register_use *use)
{
	static const enum insn_kind kinds[] = { INSN_JUMP_INDIRECT, INSN_CALL_INDIRECT, INSN_RETURN,
						INSN_IMMOVABLE };

	insn->kind = FIELD(23, 1) ? INSN_IMMOVABLE : kinds[FIELD(21, 2)];
	insn->is_tame = true;
	use->read = or_zero(RN) | (FIELD(24, 1) ? or_stack(RD) : 0);
	use->is_whole_operand = insn->kind != INSN_RETURN && !FIELD(10, 6);
}

/* Signing x30 does not count as a change, since the runtime takes the signature off. */
static void hint(struct insn *insn)
{
	const uint32_t number = FIELD(5, 7);

	insn->kind = number ? INSN_PLAIN : INSN_NOP;
	insn->is_tame = true;
	insn->ends_frame = number == HINT_AUTIASP || number == HINT_AUTIBSP;
	insn->is_fixed =
		number == HINT_PACIASP || number == HINT_PACIBSP || (number & ~6U) == HINT_BTI;
}

static bool control(struct insn *insn, struct register_use *use)
{
	const uint32_t bits = insn->bits;

	if (FIELD(26, 5) == 5) {
		branch(insn, FIELD(31, 1) ? INSN_CALL : INSN_JUMP, 0, 26);
	} else if (FIELD(24, 8) == 0x54) {
		branch(insn, INSN_BRANCH, 5, 19);
	} else if (FIELD(26, 5) == 0x0d) { /* on a register, or on one of its bits */
		branch(insn, INSN_BRANCH, 5, FIELD(25, 1) ? 14 : 19);
		use->read = or_zero(RD);
	} else if (FIELD(25, 7) == 0x6b) {
		branch_to_register(insn, use);
	} else if (FIELD(24, 8) == 0xd4) {
		insn->kind = bits == A64_SVC ? INSN_SYSCALL : INSN_TRAP;
	} else if ((bits & 0xfffff01f) == A64_NOP) {
		hint(insn);
	} else if (FIELD(20, 12) == 0xd53) { /* mrs */
		insn->is_tame = FIELD(5, 15) == THREAD_POINTER;
		overwrite(use, or_zero(RD));
	} else {
		insn->starts_mode = (bits | SME_WITH_ARRAY) == SME_START_STREAMING;
		insn->kind = FIELD(22, 10) == 0x354 ? INSN_PLAIN : INSN_IMMOVABLE;
		return false;
	}
	return true;
}

/* Returns whether `use` is complete. */
static bool decode(struct insn *insn, struct register_use *use)
{
	const uint32_t group = FIELD(25, 4);

	if (group >> 1 == 4)
		return with_immediate(insn, use);
	if (group >> 1 == 5)
		return control(insn, use);
	if ((group & 5) == 4)
		return access_memory(insn, use);
	if ((group & 5) == 5)
		return group & 2 ? with_vectors(insn, use) : with_registers(insn, use);
	insn->is_scalable = insn->may_fault = group == 2;
	insn->kind = insn->is_scalable ? INSN_PLAIN : FIELD(16, 16) ? INSN_IMMOVABLE : INSN_TRAP;
	return false;
}

bool insn_decode(struct cursor bytes, uint64_t address, struct insn *insn)
{
	*insn = (struct insn){ .address = address,
			       .bits = (uint32_t)cursor_unsigned(&bytes, A64_BYTES),
			       .length = A64_BYTES };
	decode(insn, &(struct register_use){ 0 });
	insn->named_register = (uint8_t)RD;
	return !bytes.failed && address % A64_BYTES == 0;
}

bool insn_register_use(struct cursor bytes, struct register_use *use)
{
	struct insn insn = { .bits = (uint32_t)cursor_unsigned(&bytes, A64_BYTES) };

	*use = (struct register_use){ 0 };
	if (bytes.failed || !decode(&insn, use))
		return false;
	/* GCC makes each tail call by a pointer through x16. */
	if (use->is_whole_operand && use->overwritten == or_stack(A64_IP0) &&
	    cursor_unsigned(&bytes, A64_BYTES) == A64_BR(A64_IP0))
		use->spent = use->read;
	return true;
}

/*
 * The trail follows the order of addresses and not of execution. So past a call or the end of a
 * flow, a page is only likely. That is enough to tell which functions' addresses are taken.
 */
void insn_follow(struct insn_trail *trail, struct insn *insn)
{
	struct register_use use = { 0 };
	const uint32_t base = or_zero(RN);
	const uint64_t value = trail->values[RN];
	const uint32_t changed = decode(&(struct insn){ .bits = insn->bits }, &use)
					 ? use.changed
					 : or_stack(RD) | base;

	if ((insn->bits & 0xffc00000) == A64_ADD && (trail->pages & base)) {
		insn->is_lea = true;
		insn->base = BASE_PC;
		insn->target = value + FIELD(10, 12);
	} else if ((insn->bits & 0x3f000000) == 0x39000000 && (trail->sure_pages & base)) {
		insn->is_load = (insn->bits & 0xffc00000) == A64_LDR;
		insn->is_tame = true;
		insn->may_fault = false;
		insn->base = BASE_PC;
		insn->target = value + (FIELD(10, 12) << FIELD(30, 2));
	} else if (insn->bits == A64_BR(A64_IP1) && (trail->slots & base)) { /* in a PLT */
		insn->base = BASE_PC;
		insn->target = value;
	} else if ((FIELD(25, 4) & 5) == 4 && insn->base != BASE_PC && (trail->addresses & base)) {
		insn->is_load = false; /* whatever its offset, it counts as a use of that address */
		insn->base = BASE_PC;
		insn->target = value;
	}
	trail->addresses &= ~changed;
	trail->pages &= ~changed;
	trail->sure_pages &= ~changed;
	trail->slots &= ~changed;
	if (insn_is_call(insn) || insn_ends_flow(insn)) {
		trail->pages &= PRESERVED_REGISTERS;
		trail->sure_pages = trail->addresses = trail->slots = 0;
	} else if (a64_is_adrp(insn->bits)) {
		trail->values[RD] = insn->target;
		trail->pages |= or_zero(RD);
		trail->sure_pages |= or_zero(RD);
	} else if (insn->is_lea && insn->base == BASE_PC) {
		trail->values[RD] = insn->target;
		trail->addresses |= or_zero(RD);
	} else if (insn->is_load && RN == A64_IP0) {
		trail->values[RD] = insn->target;
		trail->slots |= or_zero(RD);
	}
}

bool insn_is_padding(const struct insn *insn)
{
	return insn->kind == INSN_NOP || !insn->bits;
}

bool insn_adds_registers(const struct insn *insn)
{
	return FIELD(24, 8) == 0x8b;
}

code_unit insn_disarm(const struct insn *insn, uint64_t *address)
{
	*address = insn->address;
	return insn_is_call(insn) ? A64_NOP : A64_RET;
}
