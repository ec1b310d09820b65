#include "symbol/debug_info.h"

#include <dwarf.h>

#include "base/text.h"
#include "symbol/debug_file.h"
#include "symbol/parameters.h"

enum {
	NESTING_LIMIT = 64
};

struct described {
	uint64_t address;
	Dwarf_Die die;
};

struct debug_info {
	struct elf_file *separate;
	Dwarf *dwarf;
	ARRAY(struct described) functions; /* by address; dwarf_addrdie fails on clang's output */
	struct map enums;
};

static void index_function(struct debug_info *info, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	/* Its cold part is a range too, and the order of the two is not defined. */
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		ARRAY_PUSH(info->functions, (struct described){ start, *die });
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void index_children(struct debug_info *info, Dwarf_Die *parent, unsigned depth)
{
	Dwarf_Die die;

	for (int status = dwarf_child(parent, &die); status == 0 && depth < NESTING_LIMIT;
	     status = dwarf_siblingof(&die, &die)) {
		const int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram)
			index_function(info, &die);
		if (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
		    tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
		    tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type ||
		    tag == DW_TAG_lexical_block)
			index_children(info, &die, depth + 1);
	}
}

static int by_address(const void *a, const void *b)
{
	return COMPARE(((const struct described *)a)->address,
		       ((const struct described *)b)->address);
}

void debug_info_each_unit(struct debug_info *info, void (*visit)(void *context, Dwarf_Die *unit),
			  void *context)
{
	Dwarf_Die unit, split;
	uint8_t type;

	for (Dwarf_CU *at = NULL;
	     dwarf_get_units(info->dwarf, at, &at, NULL, &type, &unit, &split) == 0;)
		if (unit.addr && type != DW_UT_type)
			visit(context, type == DW_UT_skeleton && split.addr ? &split : &unit);
}

static void index_unit(void *info, Dwarf_Die *unit)
{
	index_children(info, unit, 0);
}

struct debug_info *debug_info_open(const struct elf_file *file, const char *path, const char *root,
				   const char *directory)
{
	struct debug_info *info = memory_zeroed(1, sizeof(*info));

	info->separate = debug_file_find(file, path, root, ".debug_info");
	if (!info->separate && directory && elf_file_section(file, ".debug_info", NULL).failed)
		info->separate = debug_file_find_in(directory, path, elf_file_build_id(file));
	info->dwarf = dwarf_begin_elf(elf_file_handle(info->separate ? info->separate : file),
				      DWARF_C_READ, NULL);
	if (!info->dwarf) {
		debug_info_close(info);
		return NULL;
	}
	debug_info_each_unit(info, index_unit, info);
	ARRAY_SORT(info->functions, by_address);
	return info;
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	dwarf_end(info->dwarf);
	elf_file_close(info->separate);
	map_free(&info->enums, NULL);
	free(info->functions.items);
	free(info);
}

static Dwarf_Die *find(struct debug_info *info, uint64_t address)
{
	size_t after = 0;

	if (info)
		ARRAY_FIND_AFTER(after, info->functions, address, address);
	return after && info->functions.items[after - 1].address == address
		       ? &info->functions.items[after - 1].die
		       : NULL;
}

/* dwarf_decl_file() takes file 0 for none, though DWARF 5 uses it. */
static const char *file_of(Dwarf_Die *die, Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word index;

	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) != 0 ||
	    !dwarf_cu_die(attribute.cu, unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(unit, &files, NULL) != 0)
		return NULL;
	return dwarf_filesrc(files, index, NULL, NULL);
}

const char *debug_info_location(struct debug_info *info, uint64_t address, uint32_t *line)
{
	Dwarf_Die *die = find(info, address), unit;
	const char *file = die ? file_of(die, &unit) : NULL;
	Dwarf_Attribute attribute;
	int number = 0;

	if (!file || dwarf_decl_line(die, &number) != 0)
		return NULL;
	*line = (uint32_t)number;

	const char *directory =
		dwarf_formstring(dwarf_attr_integrate(&unit, DW_AT_comp_dir, &attribute));

	if (directory && text_starts_with(file, directory) && file[strlen(directory)] == '/')
		file += strlen(directory) + 1;
	while (text_starts_with(file, "./"))
		file += 2;
	return file;
}

bool debug_info_signature(struct debug_info *info, uint64_t address, const char *symbol,
			  struct type_names *names, struct signature *signature)
{
	Dwarf_Die *die = find(info, address);

	if (die)
		parameters_read(die, address, symbol, &(struct type_store){ names, &info->enums },
				signature);
	return die != NULL;
}

static const char *name_of(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	const char *linkage =
		dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));

	return linkage && text_starts_with(linkage, "_Z")
		       ? linkage
		       : dwarf_formstring(dwarf_attr_integrate(die, DW_AT_name, &attribute));
}

size_t debug_info_inlined(struct debug_info *info, uint64_t address, const char **names,
			  size_t limit)
{
	size_t after, count = 0;
	Dwarf_Die die;

	ARRAY_FIND_AFTER(after, info->functions, address, address);
	for (int status = after ? dwarf_child(&info->functions.items[after - 1].die, &die) : 1;
	     status == 0 && count < limit;) {
		const int tag = dwarf_tag(&die);
		const bool holds =
			(tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
			dwarf_haspc(&die, address) == 1;

		if (holds && tag == DW_TAG_inlined_subroutine && name_of(&die))
			names[count++] = name_of(&die);
		status = holds ? dwarf_child(&die, &die) : dwarf_siblingof(&die, &die);
	}
	return count;
}

void type_names_free(struct type_names *names)
{
	ARRAY_EACH(allocation, names->allocations)
		free(*allocation);
	free(names->allocations.items);
}
