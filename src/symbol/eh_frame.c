#include "symbol/eh_frame.h"

#include <dwarf.h>

#include "base/map.h"

enum {
	CFA_NEGATE_RA_STATE_WITH_PC = 0x2c
};

/* Bytes that know their own address, for pointers that are relative to it. */
struct place {
	const uint8_t *bytes;
	uint64_t address;
};

struct cie {
	struct fde shared;
	uint8_t address_encoding, lsda_encoding;
	bool has_augmentation;
};

static uint64_t read_pointer(struct cursor *cursor, uint8_t encoding, struct place place)
{
	const uint64_t here = place.address + (uint64_t)(cursor->at - place.bytes);
	uint64_t value;

	if (encoding == DW_EH_PE_omit)
		return 0;
	switch (encoding & 0x0f) {
	case DW_EH_PE_uleb128:
		value = cursor_varint(cursor);
		break;
	case DW_EH_PE_sleb128:
		value = (uint64_t)cursor_sleb128(cursor);
		break;
	case DW_EH_PE_udata2:
	case DW_EH_PE_udata4:
		value = cursor_unsigned(cursor, (encoding & 7) == DW_EH_PE_udata2 ? 2 : 4);
		break;
	case DW_EH_PE_sdata2:
	case DW_EH_PE_sdata4:
		value = (uint64_t)cursor_signed(cursor, (encoding & 7) == DW_EH_PE_udata2 ? 2 : 4);
		break;
	default:
		value = cursor_unsigned(cursor, 8);
	}
	return value && (encoding & 0x70) == DW_EH_PE_pcrel ? here + value : value;
}

static struct cie *read_cie(struct cursor entry, struct place place)
{
	struct cie cie = { .address_encoding = DW_EH_PE_absptr, .lsda_encoding = DW_EH_PE_omit };
	const uint8_t version = cursor_byte(&entry);
	const char *augmentation = cursor_terminated(&entry);

	cursor_take(&entry, version >= 4 ? 2 : 0); /* the sizes of an address and a segment */
	cie.shared.is_signal_frame = strchr(augmentation, 'S');
	cie.shared.code_alignment = (uint32_t)cursor_varint(&entry);
	cie.shared.data_alignment = (int32_t)cursor_sleb128(&entry);

	const uint64_t return_column = cursor_varint(&entry);

	cie.shared.return_column = (uint8_t)MIN(return_column, CFI_RETURN_ADDRESS);
	cie.has_augmentation = augmentation[0] == 'z';

	struct cursor data = cursor_take(&entry, cie.has_augmentation ? cursor_varint(&entry) : 0);

	for (const char *letter = augmentation; cie.has_augmentation && *letter; letter++) {
		if (*letter == 'R')
			cie.address_encoding = cursor_byte(&data);
		else if (*letter == 'L')
			cie.lsda_encoding = cursor_byte(&data);
		else if (*letter == 'P')
			read_pointer(&data, cursor_byte(&data), place);
	}
	cie.shared.cie_program = entry;
	return entry.failed || data.failed ? NULL : memory_copy(&cie, sizeof(cie));
}

static void read_fde(struct fde_table *table, const struct cie *cie, struct cursor entry,
		     struct place place)
{
	struct fde fde = cie->shared;

	fde.start = read_pointer(&entry, cie->address_encoding, place);
	fde.size = read_pointer(&entry, cie->address_encoding & 0x0f, place);
	if (cie->has_augmentation) {
		struct cursor data = cursor_sized(&entry);

		if (cursor_left(&data))
			fde.lsda = read_pointer(&data, cie->lsda_encoding, place);
	}
	fde.program = entry;
	if (!entry.failed && fde.size && fde.size <= UINT32_MAX)
		ARRAY_PUSH(table->fdes, fde);
}

static struct cursor find_section(const struct elf_file *file, uint64_t *address)
{
	const uint64_t header_address = elf_file_layout(file)->eh_frame_header;
	struct elf_range range;
	const struct cursor section = elf_file_section(file, ".eh_frame", &range);

	*address = range.start;
	if (!section.failed || !header_address)
		return section;

	struct cursor header = elf_file_at(file, header_address);
	const struct place place = { header.at, header_address };
	const uint8_t encoding = (uint8_t)(cursor_unsigned(&header, 4) >> 8);

	*address = read_pointer(&header, encoding, place);
	return elf_file_at(file, *address);
}

DEFINE_ORDER(by_start, struct fde, start)

void fde_table_read(struct fde_table *table, const struct elf_file *file)
{
	struct place place;
	struct cursor section = find_section(file, &place.address);
	struct map cies = { 0 };

	place.bytes = section.at;
	for (uint64_t length; (length = cursor_unsigned(&section, 4)) != 0;) {
		const uint64_t offset = (uint64_t)(section.at - place.bytes);
		struct cursor entry = cursor_take(&section, length);
		const uint64_t back = cursor_unsigned(&entry, 4);
		struct cie *cie = back ? map_get(&cies, offset - back) : read_cie(entry, place);

		if (cie && back)
			read_fde(table, cie, entry, place);
		else if (cie)
			map_put(&cies, offset - 4, cie);
	}
	map_free(&cies, free);
	ARRAY_SORT(table->fdes, by_start);
}

/* Takes an entry of .debug_frame, and gives the offset of its CIE: UINT64_MAX if it is one. */
static struct cursor take_debug_entry(struct cursor *section, uint64_t *cie_offset)
{
	const uint64_t length = cursor_unsigned(section, 4);
	const bool is_wide = length == UINT32_MAX;
	struct cursor entry = cursor_take(section, is_wide ? cursor_unsigned(section, 8) : length);

	*cie_offset = cursor_unsigned(&entry, is_wide ? 8 : 4);
	if (!is_wide && *cie_offset == UINT32_MAX)
		*cie_offset = UINT64_MAX;
	return entry;
}

void fde_table_read_debug(struct fde_table *table, struct cursor section)
{
	const struct place place = { section.at };
	struct map cies = { 0 };

	for (struct cursor rest = section; cursor_left(&rest);) {
		const uint64_t offset = (uint64_t)(rest.at - section.at);
		uint64_t cie_offset;
		const struct cursor entry = take_debug_entry(&rest, &cie_offset);
		struct cie *cie = cie_offset == UINT64_MAX ? read_cie(entry, place)
							   : map_get(&cies, cie_offset);
		struct cursor start = entry;

		/* Code that the linker discarded is at address 0. */
		if (cie && cie_offset == UINT64_MAX)
			map_put(&cies, offset, cie);
		else if (cie && cursor_unsigned(&start, sizeof(uint64_t)))
			read_fde(table, cie, entry, place);
	}
	map_free(&cies, free);
	ARRAY_SORT(table->fdes, by_start);
}

const struct fde *fde_table_find(const struct fde_table *table, uint64_t address)
{
	size_t after;

	ARRAY_FIND_AFTER(after, table->fdes, start, address);

	const struct fde *fde = after ? &table->fdes.items[after - 1] : NULL;

	return fde && address - fde->start < fde->size ? fde : NULL;
}

static void set_plain_rule(struct cfi_walk *walk, uint64_t number, enum cfi_rule rule,
			   uint64_t offset)
{
	if (number < CFI_REGISTERS) {
		walk->row.registers[number].rule = rule;
		walk->row.registers[number].offset = (int32_t)offset;
	}
}

static void set_rule(struct cfi_walk *walk, uint64_t number, enum cfi_rule rule, uint64_t factored)
{
	set_plain_rule(walk, number, rule, factored * (uint64_t)walk->fde->data_alignment);
}

static void run_register_instruction(struct cfi_walk *walk, uint8_t op, uint64_t number)
{
	struct cursor *program = &walk->program;

	switch (op) {
	case DW_CFA_offset:
	case DW_CFA_offset_extended:
		set_rule(walk, number, CFI_SAVED, cursor_varint(program));
		break;
	case DW_CFA_offset_extended_sf:
		set_rule(walk, number, CFI_SAVED, (uint64_t)cursor_sleb128(program));
		break;
	case DW_CFA_restore:
	case DW_CFA_restore_extended:
		if (number < CFI_REGISTERS)
			walk->row.registers[number] = walk->initial.registers[number];
		break;
	case DW_CFA_undefined:
	case DW_CFA_same_value:
		set_rule(walk, number, op == DW_CFA_undefined ? CFI_UNDEFINED : CFI_SAME, 0);
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		set_plain_rule(walk, number,
			       op == DW_CFA_expression ? CFI_AT_EXPRESSION : CFI_IS_EXPRESSION,
			       (uint64_t)(program->at - walk->fde->program.at));
		cursor_sized(program);
		break;
	case DW_CFA_register:
		set_plain_rule(walk, number, CFI_IN_REGISTER, cursor_varint(program));
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
	case DW_CFA_GNU_negative_offset_extended:
		set_rule(walk, number, CFI_OTHER, cursor_varint(program));
		break;
	default:
		walk->row.cfa_register = CFI_UNKNOWN;
		cursor_fail(program);
	}
}

static int64_t read_cfa_offset(struct cfi_walk *walk, bool is_factored)
{
	return (int64_t)(is_factored ? (uint64_t)cursor_sleb128(&walk->program) *
					       (uint64_t)walk->fde->data_alignment
				     : cursor_varint(&walk->program));
}

static void run_instruction(struct cfi_walk *walk)
{
	struct cursor *program = &walk->program;
	struct cfi_row *row = &walk->row;
	const uint8_t byte = cursor_byte(program), op = byte & 0xc0 ? byte & 0xc0 : byte;

	walk->has_restored |= op == DW_CFA_restore || op == DW_CFA_restore_state;
	switch (op) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* every return address is taken to be signed */
	case CFA_NEGATE_RA_STATE_WITH_PC:
		break;
	case DW_CFA_advance_loc:
		walk->next_address += (byte & 0x3fULL) * walk->fde->code_alignment;
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		walk->next_address += cursor_unsigned(program, 1U << (op - DW_CFA_advance_loc1)) *
				      walk->fde->code_alignment;
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
		row->cfa_register = (uint32_t)cursor_varint(program);
		if (op != DW_CFA_def_cfa_register)
			row->cfa_offset = read_cfa_offset(walk, op == DW_CFA_def_cfa_sf);
		break;
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		row->cfa_offset = read_cfa_offset(walk, op == DW_CFA_def_cfa_offset_sf);
		break;
	case DW_CFA_def_cfa_expression:
		row->cfa_expression = cursor_sized(program);
		row->cfa_register = CFI_UNKNOWN;
		break;
	case DW_CFA_remember_state:
		if (walk->remembered_count < COUNT_OF(walk->remembered))
			walk->remembered[walk->remembered_count++] = *row;
		break;
	case DW_CFA_restore_state:
		if (walk->remembered_count)
			*row = walk->remembered[--walk->remembered_count];
		break;
	case DW_CFA_GNU_args_size:
		cursor_varint(program);
		break;
	default:
		run_register_instruction(walk, op,
					 byte & 0xc0 ? byte & 0x3fU : cursor_varint(program));
	}
}

void cfi_walk_begin(struct cfi_walk *walk, const struct fde *fde)
{
	walk->fde = fde;
	walk->has_restored = false;
	walk->program = fde->cie_program;
	walk->next_address = walk->remembered_count = 0;
	walk->initial = walk->row = (struct cfi_row){ .cfa_register = CFI_UNKNOWN };
	cfi_walk_to(walk, UINT64_MAX);
	walk->initial = walk->row;
	walk->program = fde->program;
	walk->next_address = fde->start;
}

const struct cfi_row *cfi_walk_to(struct cfi_walk *walk, uint64_t address)
{
	while (walk->next_address <= address && cursor_left(&walk->program))
		run_instruction(walk);
	return &walk->row;
}

/* The offset is from the function's own program, and that of its CIE lies before it. */
struct cfi_row fde_row_at(const struct fde *fde, uint64_t address)
{
	struct cfi_walk walk;

	cfi_walk_begin(&walk, fde);
	return *cfi_walk_to(&walk, address);
}

bool fde_holds_everywhere(const struct fde *fde)
{
	struct cfi_walk walk;

	cfi_walk_begin(&walk, fde);
	cfi_walk_to(&walk, UINT64_MAX);
	return walk.has_restored || fde->is_signal_frame ||
	       (walk.row.cfa_register == walk.initial.cfa_register &&
		walk.row.cfa_offset == walk.initial.cfa_offset);
}

bool fde_is_like_entry(const struct fde *fde, uint64_t address)
{
	const struct cfi_row row = fde_row_at(fde, address);

	return row.cfa_register == CFI_STACK_POINTER &&
	       row.cfa_offset == (int64_t)WORD_BYTES * CALL_PUSHES_WORDS &&
	       row.registers[fde->return_column].rule == (CALL_PUSHES_WORDS ? CFI_SAVED : CFI_SAME);
}

struct cursor cfi_expression(const struct fde *fde, int32_t offset)
{
	struct cursor rest = { fde->program.at + offset,
			       offset < 0 ? fde->cie_program.end : fde->program.end };

	return rest.at < rest.end ? cursor_sized(&rest) : (struct cursor){ 0 };
}

bool fde_each_landing_pad(const struct fde *fde, const struct elf_file *file,
			  void (*visit)(void *context, uint64_t address), void *context)
{
	if (!fde->lsda)
		return true;

	struct cursor lsda = elf_file_at(file, fde->lsda);
	const struct place place = { lsda.at, fde->lsda };
	const uint8_t base_encoding = cursor_byte(&lsda);
	const uint64_t base = base_encoding == DW_EH_PE_omit
				      ? fde->start
				      : read_pointer(&lsda, base_encoding, place);

	if (cursor_byte(&lsda) != DW_EH_PE_omit)
		cursor_varint(&lsda);

	const uint8_t encoding = cursor_byte(&lsda);
	struct cursor sites = cursor_sized(&lsda);

	while (cursor_left(&sites)) {
		read_pointer(&sites, encoding, place);
		read_pointer(&sites, encoding, place);

		const uint64_t pad = read_pointer(&sites, encoding, place);

		cursor_varint(&sites);
		if (pad)
			visit(context, base + pad);
	}
	return !sites.failed;
}
