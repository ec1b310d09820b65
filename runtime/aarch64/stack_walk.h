/* The end of ../stack_walk.h: how a rule leads from a frame to its caller. */
#pragma once

enum {
	ADDRESS_BITS = 52
};

struct walk {
	uint64_t address; /* perhaps with RT_ADDRESS_IS_EXACT */
	uint64_t sp, fp;
	uint64_t link; /* 0 once a call has overwritten it */
	uint64_t readable_page;
	bool is_sp_low; /* a frame pointer led here, and it does not tell where its frame ends */
};

static inline struct walk walk_from(const struct rt_frame *frame, const uint64_t *slot)
{
	return (struct walk){ .address = machine_return_address(frame),
			      .sp = (uint64_t)(slot + 1),
			      .fp = frame->frame_pointer,
			      .readable_page = (uint64_t)frame / RT_PAGE_BYTES };
}

static inline bool read_word(struct walk *walk, uint64_t address, uint64_t *word)
{
	return read_checked(&walk->readable_page, address, word);
}

static bool leave_signal_frame(struct walk *walk)
{
	const uint64_t *x = (const uint64_t *)(walk->sp + RT_SIGNAL_FRAME_X0);
	const bool is_read = !walk->is_sp_low && read_word(walk, (uint64_t)(x + 29), &walk->fp) &&
			     read_word(walk, (uint64_t)(x + 30), &walk->link) &&
			     read_word(walk, (uint64_t)(x + 31), &walk->sp) &&
			     read_word(walk, (uint64_t)(x + 32), &walk->address);

	walk->address |= RT_ADDRESS_IS_EXACT;
	return is_read;
}

static inline bool walk_to_caller(struct walk *walk, union rt_unwind_rule rule)
{
	const uint64_t link_below = rule.link_words * sizeof(uint64_t),
		       fp_below = link_below + rule.fp_words * sizeof(uint64_t);
	uint64_t link = walk->link, cfa = (rule.cfa == RT_CFA_SP ? walk->sp : walk->fp) +
					  rule.cfa_words * sizeof(uint64_t);

	if (rule.cfa == RT_CFA_NONE || rule.cfa == RT_CFA_SIGNAL)
		return rule.cfa == RT_CFA_SIGNAL && leave_signal_frame(walk);
	if (walk->is_sp_low && rule.cfa == RT_CFA_SP && rule.fp_words == 1)
		cfa = walk->fp + fp_below;
	if (cfa < walk->sp + link_below ||
	    (rule.link_words && !read_word(walk, cfa - link_below, &link)) ||
	    (rule.fp_words && !read_word(walk, cfa - fp_below, &walk->fp)))
		return false;
	walk->sp = cfa;
	walk->is_sp_low = rule.is_cfa_low;
	walk->link = 0;
	walk->address = machine_plain_address(link);
	return walk->address >= RT_PAGE_BYTES && !(walk->address >> ADDRESS_BITS);
}
