/* The end of ../stack_walk.h: how a rule leads from a frame to its caller. */
#pragma once

enum {
	ADDRESS_BITS = 56
};

/* Where a signal's frame keeps the registers: their words in a ucontext_t. */
enum {
	CONTEXT_RBP = 15,
	CONTEXT_RBX = 16,
	CONTEXT_RSP = 20,
	CONTEXT_RIP = 21
};

struct walk {
	uint64_t address; /* perhaps with RT_ADDRESS_IS_EXACT */
	uint64_t rsp, rbp, rbx;
	uint64_t readable_page;
};

static inline struct walk walk_from(const struct rt_frame *frame, const uint64_t *slot)
{
	return (struct walk){ *slot, (uint64_t)(slot + 1), frame->rbp, frame->rbx,
			      (uint64_t)slot / RT_PAGE_BYTES };
}

static inline bool read_word(struct walk *walk, uint64_t address, uint64_t *word)
{
	return read_checked(&walk->readable_page, address, word);
}

static bool leave_signal_frame(struct walk *walk)
{
	const uint64_t *context = (const uint64_t *)walk->rsp;
	const bool is_read = read_word(walk, (uint64_t)(context + CONTEXT_RBP), &walk->rbp) &&
			     read_word(walk, (uint64_t)(context + CONTEXT_RBX), &walk->rbx) &&
			     read_word(walk, (uint64_t)(context + CONTEXT_RSP), &walk->rsp) &&
			     read_word(walk, (uint64_t)(context + CONTEXT_RIP), &walk->address);

	walk->address |= RT_ADDRESS_IS_EXACT;
	return is_read;
}

static inline bool walk_to_caller(struct walk *walk, union rt_unwind_rule rule)
{
	const uint64_t base = rule.cfa == RT_CFA_RSP   ? walk->rsp
			      : rule.cfa == RT_CFA_RBX ? walk->rbx
						       : walk->rbp;
	const uint64_t offset = rule.cfa_words * sizeof(uint64_t);
	uint64_t cfa = base + offset;

	if (rule.cfa == RT_CFA_NONE || rule.cfa == RT_CFA_SIGNAL)
		return rule.cfa == RT_CFA_SIGNAL && leave_signal_frame(walk);
	if (rule.cfa == RT_CFA_AT_RBP &&
	    !(read_word(walk, base - offset, &cfa) && read_word(walk, base, &walk->rbp)))
		return false;
	if (cfa <= walk->rsp)
		return false;
	walk->rsp = cfa;
	return (!rule.rbx_words ||
		read_word(walk, cfa - rule.rbx_words * sizeof(uint64_t), &walk->rbx)) &&
	       (!rule.rbp_words ||
		read_word(walk, cfa - rule.rbp_words * sizeof(uint64_t), &walk->rbp)) &&
	       read_word(walk, cfa - sizeof(uint64_t), &walk->address) &&
	       walk->address >= RT_PAGE_BYTES && !(walk->address >> ADDRESS_BITS);
}
