#include "symbol/debug_info.h"

#include <dwarf.h>

#include "base/text.h"
#include "symbol/dwarf_files.h"

enum {
	NESTING_LIMIT = 64,
	OVERLAP_LIMIT = 16
};

struct described {
	uint64_t address, end;
	Dwarf_Die die;
};

/* Its functions are listed when an address in it is first looked up. */
struct unit {
	Dwarf_Die die;
	Dwarf_Die whole; /* see dwarf_files_whole_unit(); zeroes until it is needed */
	ARRAY(struct described) functions; /* by address */
	bool is_indexed;
};

struct unit_range {
	uint64_t address, end;
	struct unit *unit;
};

struct debug_info {
	struct dwarf_files *files;
	ARRAY(struct unit *) units;
	ARRAY(struct unit_range) ranges; /* by address; dwarf_addrdie fails on clang's output */
	struct map enums;
};

static void index_function(struct unit *unit, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	/* Its cold part is a range too, and the order of the two is not defined. */
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start)
			ARRAY_PUSH(unit->functions, (struct described){ start, end, *die });
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void index_children(struct unit *unit, Dwarf_Die *parent, unsigned depth)
{
	if (depth >= NESTING_LIMIT)
		return;
	DIE_EACH_CHILD(die, parent) {
		const int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram)
			index_function(unit, &die);
		if (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
		    tag_is_aggregate(tag) || tag == DW_TAG_enumeration_type ||
		    tag == DW_TAG_lexical_block)
			index_children(unit, &die, depth + 1);
	}
}

static Dwarf_Die *whole_of(struct debug_info *info, struct unit *unit)
{
	if (!unit->whole.addr)
		unit->whole = dwarf_files_whole_unit(info->files, &unit->die);
	return &unit->whole;
}

/* Both kinds of range start with their address, so compare_u64() sorts them. */
static void index_unit(struct debug_info *info, struct unit *unit)
{
	if (unit->is_indexed)
		return;
	unit->is_indexed = true;
	index_children(unit, whole_of(info, unit), 0);
	ARRAY_SORT(unit->functions, compare_u64);
}

static void add_unit(struct debug_info *info, Dwarf_Die *die, uint8_t type)
{
	struct unit *unit = memory_copy(&(struct unit){ .die = *die }, sizeof(*unit));
	const size_t before = info->ranges.count;
	Dwarf_Addr base, start, end;

	ARRAY_PUSH(info->units, unit);
	/* Code that the linker discarded is at address 0. */
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start && start < end)
			ARRAY_PUSH(info->ranges, (struct unit_range){ start, end, unit });
	if (info->ranges.count > before || type != DW_UT_compile)
		return;
	index_unit(info, unit);
	ARRAY_EACH(function, unit->functions)
		ARRAY_PUSH(info->ranges,
			   (struct unit_range){ function->address, function->end, unit });
}

struct debug_info *debug_info_open(const struct elf_file *file, const char *path, const char *root,
				   const char *directory)
{
	struct dwarf_files *files = dwarf_files_open(file, path, root, directory);
	Dwarf_Die unit;
	uint8_t type;

	if (!files)
		return NULL;

	struct debug_info *info = memory_copy(&(struct debug_info){ files }, sizeof(*info));

	for (Dwarf_CU *at = NULL;
	     dwarf_get_units(dwarf_files_handle(files), at, &at, NULL, &type, &unit, NULL) == 0;)
		if (unit.addr && type != DW_UT_type)
			add_unit(info, &unit, type);
	ARRAY_SORT(info->ranges, compare_u64);
	return info;
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	dwarf_files_close(info->files);
	map_free(&info->enums, NULL);
	ARRAY_EACH(unit, info->units) {
		free((*unit)->functions.items);
		free(*unit);
	}
	free(info->units.items);
	free(info->ranges.items);
	free(info);
}

void debug_info_each_unit(struct debug_info *info, void (*visit)(void *context, Dwarf_Die *unit),
			  void *context)
{
	ARRAY_EACH(unit, info->units)
		visit(context, whole_of(info, *unit));
}

/*
 * Returns the range of a function that holds the address, or NULL. Several units may claim an
 * address, as when the linker kept one copy of a template. `*holder` is NULL if none does.
 */
static struct described *find_around(struct debug_info *info, uint64_t address,
				     struct unit **holder)
{
	size_t next = 0, after;

	*holder = NULL;
	if (info)
		ARRAY_FIND_AFTER(next, info->ranges, address, address);
	for (size_t tries = 0; next-- > 0 && tries < OVERLAP_LIMIT; tries++) {
		struct unit *unit = info->ranges.items[next].unit;

		if (address >= info->ranges.items[next].end)
			continue;
		index_unit(info, unit);
		ARRAY_FIND_AFTER(after, unit->functions, address, address);
		if (after && address < unit->functions.items[after - 1].end) {
			*holder = unit;
			return &unit->functions.items[after - 1];
		}
		*holder = *holder ? *holder : unit;
	}
	return NULL;
}

static Dwarf_Die *find(struct debug_info *info, uint64_t address)
{
	struct unit *unit;
	struct described *function = find_around(info, address, &unit);

	return function && function->address == address ? &function->die : NULL;
}

static struct source_line source_line_of(Dwarf_Die *unit, const char *file, uint64_t line)
{
	Dwarf_Attribute attribute;
	const char *directory =
		dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &attribute));

	if (!file || !line)
		return (struct source_line){ 0 };
	if (directory && text_starts_with(file, directory) && file[strlen(directory)] == '/')
		file += strlen(directory) + 1;
	while (text_starts_with(file, "./"))
		file += 2;
	return (struct source_line){ file, (uint32_t)line };
}

/* dwarf_decl_file() takes file 0 for none, though DWARF 5 uses it. */
static struct source_line line_in(Dwarf_Die *die, unsigned file_name, unsigned line_name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index, line;
	Dwarf_Files *files;
	Dwarf_Die unit;

	if (dwarf_formudata(dwarf_attr_integrate(die, line_name, &attribute), &line) != 0 ||
	    dwarf_formudata(dwarf_attr_integrate(die, file_name, &attribute), &index) != 0 ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&unit, &files, NULL) != 0)
		return (struct source_line){ 0 };
	return source_line_of(&unit, dwarf_filesrc(files, index, NULL, NULL), line);
}

static struct source_line declaration_of(Dwarf_Die *die)
{
	return line_in(die, DW_AT_decl_file, DW_AT_decl_line);
}

const char *debug_info_location(struct debug_info *info, uint64_t address, uint32_t *line)
{
	Dwarf_Die *die = find(info, address);
	const struct source_line found = die ? declaration_of(die) : (struct source_line){ 0 };

	if (found.file)
		*line = found.line;
	return found.file;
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

bool debug_info_parameter(struct debug_info *info, uint64_t address, const char *symbol,
			  struct type_names *names, unsigned number, struct found_parameter *found)
{
	Dwarf_Die *die = find(info, address);

	return die && parameters_find(die, address, symbol,
				      &(struct type_store){ names, &info->enums }, number, found);
}

struct value_spec debug_info_type_spec(struct debug_info *info, Dwarf_Die *type,
				       struct type_names *names)
{
	return value_type_spec(type, &(struct type_store){ names, &info->enums });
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

static struct source_line line_at(struct unit *unit, uint64_t address)
{
	Dwarf_Line *row = unit ? dwarf_getsrc_die(&unit->die, address) : NULL;
	int line;

	return row && dwarf_lineno(row, &line) == 0
		       ? source_line_of(&unit->die, dwarf_linesrc(row, NULL, NULL), (uint32_t)line)
		       : (struct source_line){ 0 };
}

size_t debug_info_frames(struct debug_info *info, uint64_t address, struct source_frame *frames,
			 size_t limit)
{
	struct unit *unit;
	struct described *function = find_around(info, address, &unit);
	size_t count = 1;
	Dwarf_Die die;

	frames[0] = (struct source_frame){ 0 };
	if (function)
		frames[0].declared = declaration_of(&function->die);
	for (int status = function ? dwarf_child(&function->die, &die) : 1; status == 0;) {
		const int tag = dwarf_tag(&die);
		const bool holds =
			(tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
			dwarf_haspc(&die, address) == 1;

		if (holds && tag == DW_TAG_inlined_subroutine) {
			frames[count - 1].running = line_in(&die, DW_AT_call_file, DW_AT_call_line);
			/* The address's own line is in a function that gets no frame. */
			if (count == limit || !name_of(&die))
				return count;
			frames[count++] =
				(struct source_frame){ name_of(&die), declaration_of(&die) };
		}
		status = holds ? dwarf_child(&die, &die) : dwarf_siblingof(&die, &die);
	}
	frames[count - 1].running = line_at(unit, address);
	return count;
}

void type_names_free(struct type_names *names)
{
	ARRAY_EACH(allocation, names->allocations)
		free(*allocation);
	free(names->allocations.items);
}
