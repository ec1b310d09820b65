#include "source/heap/caller_rules.h"

#include "symbol/aarch64/encodings.h"
#include "symbol/aarch64/epilogues.h"

static uint64_t words_saved_below(const struct cfi_row *row, size_t number)
{
	return row->registers[number].rule == CFI_SAVED
		       ? -(uint64_t)row->registers[number].offset / WORD_BYTES
		       : 0;
}

static union rt_unwind_rule rule_of(const struct cfi_row *row)
{
	const uint64_t cfa = (uint64_t)row->cfa_offset / WORD_BYTES,
		       link = words_saved_below(row, CFI_LINK_REGISTER),
		       fp = words_saved_below(row, CFI_FRAME_POINTER) - link;

	if (cfa > RT_CFA_WORDS_MASK || link > RT_CFA_WORDS_MASK)
		return (union rt_unwind_rule){ .cfa = RT_CFA_NONE };
	return (union rt_unwind_rule){
		.cfa = row->cfa_register == CFI_STACK_POINTER ? RT_CFA_SP : RT_CFA_FP,
		.cfa_words = cfa & RT_CFA_WORDS_MASK,
		.link_words = link & RT_CFA_WORDS_MASK,
		.fp_words = (fp <= RT_FP_WORDS_MASK ? fp : 0) & RT_FP_WORDS_MASK
	};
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
	return rule_of(&row);
}

bool caller_rule_from_code(const struct elf_file *file, uint64_t address, bool is_return,
			   union rt_unwind_rule *rule)
{
	struct cfi_row row;
	const bool is_found = epilogue_find_row(file, NULL, address, is_return, &row);

	if (is_found)
		*rule = rule_of(&row);
	return is_found;
}

bool caller_rule_follows_call(const struct elf_file *file, uint64_t address)
{
	struct cursor code = elf_file_at(file, address - sizeof(code_unit));
	const uint32_t insn = (uint32_t)cursor_unsigned(&code, sizeof(insn));

	return A64_IS(insn, CALL) || A64_IS(insn, CALL_REGISTER);
}
