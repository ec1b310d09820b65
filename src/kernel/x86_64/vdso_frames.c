/*
 * An unwinder in the process looks in the vDSO's tables only for an address inside its loaded
 * segment, whose bounds the loader has noted. So the code goes in the segment's last sections, the
 * alternative instructions, which the kernel has no use for once it has booted.
 *
 * The search table has no room for another entry. Its last one is pointed at a new FDE, which
 * describes the last function as before and then runs on over the code.
 *
 * A debugger reads .eh_frame from end to end instead. The old FDE becomes one that covers no code
 * and is long enough to reach the new one, and the section grows to match.
 */
#include "kernel/x86_64/vdso_frames.h"

#include <dwarf.h>
#include <elf.h>

#include "base/file.h"

enum {
	SECTION_LIMIT = 32,
	OPERAND_MASK = 0x3f, /* of the instructions that have one in their first byte */
	INDEX_COUNT_OFFSET = 8,
};

struct image {
	uint8_t *bytes; /* in which an offset is also an address */
	size_t size;
	Elf64_Ehdr header;
	Elf64_Shdr sections[SECTION_LIMIT];
};

struct __attribute__((packed)) fde_head {
	uint32_t length, cie_distance;
	int32_t code_distance;
	uint32_t code_bytes;
	uint8_t augmentation_bytes;
};

static struct cursor image_at(const struct image *image, uint64_t offset)
{
	struct cursor rest = cursor_over(image->bytes, image->size);

	cursor_take(&rest, offset);
	return rest;
}

static bool image_copy(const struct image *image, uint64_t offset, void *to, size_t size)
{
	const struct cursor rest = image_at(image, offset);

	return !rest.failed && size <= cursor_left(&rest) && memcpy(to, rest.at, size);
}

static Elf64_Shdr *image_section(struct image *image, const char *wanted)
{
	for (Elf64_Shdr *at = image->sections; at < image->sections + image->header.e_shnum; at++) {
		struct cursor names = image_at(
			image, image->sections[image->header.e_shstrndx].sh_offset + at->sh_name);
		const char *name = cursor_terminated(&names);

		if (name && strcmp(name, wanted) == 0 && at->sh_addr == at->sh_offset &&
		    at->sh_addr < image->size && at->sh_size <= image->size - at->sh_addr)
			return at;
	}
	return NULL;
}

/* How far the instructions move the location. Fails at one that a vDSO is not known to use. */
static uint64_t sum_advances(struct cursor *program)
{
	uint64_t sum = 0;

	while (cursor_left(program)) {
		const int byte = cursor_byte(program),
			  op = byte > OPERAND_MASK ? byte & ~OPERAND_MASK : byte;

		switch (op) {
		case DW_CFA_advance_loc:
			sum += (uint64_t)(byte & OPERAND_MASK);
			break;
		case DW_CFA_advance_loc1:
		case DW_CFA_advance_loc2:
			sum += cursor_unsigned(program, op == DW_CFA_advance_loc1 ? 1 : 2);
			break;
		case DW_CFA_def_cfa:
			cursor_varint(program);
			__attribute__((fallthrough));
		case DW_CFA_offset:
		case DW_CFA_def_cfa_register:
		case DW_CFA_def_cfa_offset:
			cursor_varint(program);
			break;
		case DW_CFA_nop:
		case DW_CFA_restore:
		case DW_CFA_remember_state:
		case DW_CFA_restore_state:
			break;
		default:
			cursor_fail(program);
			return 0;
		}
	}
	return sum;
}

/* Writes what is to lie at `place`: the FDE at `old` with the rules added, and then the code. */
static bool put_fde_and_code(struct buffer *out, const struct image *image, uint64_t old,
			     uint64_t place, struct cursor code, struct cursor rules)
{
	/* From its version on: the factors of code and data, and how addresses are written. */
	static const uint8_t usual_cie[] = { 1,	 'z', 'R',
					     0,	 1,   0x78,
					     16, 1,   DW_EH_PE_pcrel | DW_EH_PE_sdata4 };
	uint8_t cie[sizeof(usual_cie)];
	struct fde_head head;

	if (!image_copy(image, old, &head, sizeof(head)) ||
	    !image_copy(image, old + 3 * sizeof(uint32_t) - head.cie_distance, cie, sizeof(cie)) ||
	    memcmp(cie, usual_cie, sizeof(cie)) != 0)
		return false;

	struct cursor rest = image_at(image, old + sizeof(head));
	struct cursor program = cursor_take(&rest, head.length + sizeof(uint32_t) - sizeof(head));
	const uint64_t start =
		old + offsetof(struct fde_head, code_distance) + (uint64_t)head.code_distance;

	buffer_put(out, &head, sizeof(head));
	buffer_put(out, program.at, cursor_left(&program));

	/* LLVM's unwinder misreads DW_CFA_set_loc. */
	const uint64_t advance = place - start - sum_advances(&program);

	buffer_put(out, &(uint8_t){ DW_CFA_advance_loc2 }, 1);
	buffer_put(out, &(uint16_t){ (uint16_t)advance }, sizeof(uint16_t));
	buffer_put(out, rules.at, cursor_left(&rules));
	while (out->size % sizeof(uint32_t))
		buffer_put(out, &(uint8_t){ DW_CFA_nop }, 1);
	head.length = (uint32_t)(out->size - sizeof(uint32_t));
	head.cie_distance += (uint32_t)(place - old);
	head.code_distance -= (int32_t)(place - old);
	buffer_put_u32(out, 0);
	buffer_put(out, code.at, cursor_left(&code));
	head.code_bytes = (uint32_t)(place + out->size - start);
	memcpy(out->data, &head, sizeof(head));
	return !program.failed && advance <= UINT16_MAX;
}

/* Edits the image, whose bytes from `place` to `end` are free. Returns the code's offset, or 0. */
static uint64_t add_code(struct image *image, uint64_t place, uint64_t end, struct cursor code,
			 struct cursor rules)
{
	static const uint8_t usual_index[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					       DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	const Elf64_Shdr *index = image_section(image, ".eh_frame_hdr");
	Elf64_Shdr *frames = image_section(image, ".eh_frame");
	uint32_t count, distance, length;

	if (!index || !frames ||
	    !image_copy(image, index->sh_addr + INDEX_COUNT_OFFSET, &count, sizeof(count)) ||
	    memcmp(image->bytes + index->sh_addr, usual_index, sizeof(usual_index)) != 0)
		return 0;

	const uint64_t entry = index->sh_addr + INDEX_COUNT_OFFSET + count * 2 * sizeof(uint32_t);

	if (!image_copy(image, entry, &distance, sizeof(distance)) ||
	    !image_copy(image, index->sh_addr + distance, &length, sizeof(length)))
		return 0;

	const uint64_t old = index->sh_addr + distance,
		       after = frames->sh_addr + frames->sh_size - old - sizeof(length) - length;
	SCOPED struct buffer added = { 0 };

	uint64_t offset = 0;

	/* Only the length of 0 that ends the section may follow the old FDE. */
	if (after <= sizeof(length) && old + sizeof(struct fde_head) <= place &&
	    put_fde_and_code(&added, image, old, place, code, rules) && place + added.size <= end) {
		struct fde_head *filler = (struct fde_head *)(image->bytes + old);

		offset = place + added.size - cursor_left(&code);
		memcpy(image->bytes + place, added.data, added.size);
		distance = (uint32_t)(place - index->sh_addr);
		memcpy(image->bytes + entry, &distance, sizeof(distance));
		filler->length = (uint32_t)(place - old - sizeof(length));
		filler->code_bytes = 0;
		frames->sh_size = offset - frames->sh_addr;
		/* Of two loaded sections that overlap, gdb would forget the second, .text. */
		frames->sh_flags &= ~(uint64_t)SHF_ALLOC;
		memcpy(image->bytes + image->header.e_shoff, image->sections,
		       image->header.e_shnum * sizeof(Elf64_Shdr));
	}
	return offset;
}

static uint64_t plant(const struct remote *remote, uint64_t base, struct image *image,
		      struct cursor code, struct cursor rules)
{
	const Elf64_Ehdr *header = &image->header;

	if (remote_read(remote, base, image->bytes, image->size) < 0 ||
	    !image_copy(image, 0, &image->header, sizeof(*header)) ||
	    header->e_shnum > SECTION_LIMIT || header->e_shstrndx >= header->e_shnum ||
	    !image_copy(image, header->e_shoff, image->sections,
			header->e_shnum * sizeof(Elf64_Shdr)))
		return 0;

	const Elf64_Shdr *first = image_section(image, ".altinstructions"),
			 *last = image_section(image, ".altinstr_replacement");

	if (!first || last != first + 1 || last->sh_addr < first->sh_addr)
		return 0;

	const uint64_t end = last->sh_addr + last->sh_size;
	const uint8_t *found = memmem(image->bytes + first->sh_addr, end - first->sh_addr, code.at,
				      cursor_left(&code));

	if (found)
		return base + (uint64_t)(found - image->bytes);

	const uint64_t offset =
		add_code(image, ROUND_UP(first->sh_addr, sizeof(uint32_t)), end, code, rules);

	return offset && file_write_at(remote->memory_fd, image->bytes, image->size, base) == 0
		       ? base + offset
		       : 0;
}

uint64_t vdso_frames_plant(const struct remote *remote, const struct mapping *vdso,
			   struct cursor code, struct cursor rules)
{
	const size_t size = vdso->end - vdso->start;
	struct image image = { .bytes = memory_zeroed(size, 1), .size = size };
	const uint64_t address = plant(remote, vdso->start, &image, code, rules);

	free(image.bytes);
	return address;
}
