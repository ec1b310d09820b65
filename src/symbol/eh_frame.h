/* The unwind tables: where functions lie, where their frames are, and where exceptions land. */
#pragma once

#include "symbol/elf_file.h"

enum {
	CFI_UNKNOWN = 255
};

struct fde {
	uint64_t start, size;
	uint64_t lsda; /* or 0 */
	struct cursor cie_program, program;
	int32_t data_alignment;
	uint32_t code_alignment;
	uint8_t return_column; /* the register whose rule gives the return address */
	bool is_signal_frame;
};

struct fde_table {
	ARRAY(struct fde) fdes; /* by address */
};

enum cfi_rule {
	CFI_SAME,
	CFI_SAVED,
	CFI_UNDEFINED,
	CFI_IN_REGISTER,
	CFI_AT_EXPRESSION,
	CFI_IS_EXPRESSION,
	CFI_OTHER
};

/* The canonical frame address (CFA) is the stack pointer before the call. */
struct cfi_row {
	uint32_t cfa_register; /* CFI_UNKNOWN if it is given by an expression */
	int64_t cfa_offset;
	struct cursor cfa_expression;
	struct {
		enum cfi_rule rule;
		int32_t offset; /* from the CFA; or a register; or for cfi_expression() */
	} registers[CFI_REGISTERS];
};

/* Walks forward through one function's rows. */
struct cfi_walk {
	const struct fde *fde;
	struct cursor program;
	uint64_t next_address;
	struct cfi_row row, initial, remembered[8];
	size_t remembered_count;
	bool has_restored; /* a register or a whole row, as an epilogue does */
};

void fde_table_read(struct fde_table *table, const struct elf_file *file);
/* From the contents of .debug_frame, which must last as long as the table. */
void fde_table_read_debug(struct fde_table *table, struct cursor section);
const struct fde *fde_table_find(const struct fde_table *table, uint64_t address);

void cfi_walk_begin(struct cfi_walk *walk, const struct fde *fde);

/* The row in force at an address, which is no lower than the last one asked for. */
const struct cfi_row *cfi_walk_to(struct cfi_walk *walk, uint64_t address);

/* For one address. Walk to find several. */
struct cfi_row fde_row_at(const struct fde *fde, uint64_t address);
/* Whether the rows hold in the prologue and the epilogues too, and not only at calls. */
bool fde_holds_everywhere(const struct fde *fde);
/* Whether the frame is as a call leaves it, with at most the return address. */
bool fde_is_like_entry(const struct fde *fde, uint64_t address);

struct cursor cfi_expression(const struct fde *fde, int32_t offset);

/* Returns false if the table cannot be read to its end. */
bool fde_each_landing_pad(const struct fde *fde, const struct elf_file *file,
			  void (*visit)(void *context, uint64_t address), void *context);
