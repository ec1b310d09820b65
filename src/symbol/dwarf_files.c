#include "symbol/dwarf_files.h"

#include <dwarf.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "symbol/debug_file.h"
#include "symbol/dwarf_package.h"

/* One file, as libdw has it. */
struct opened {
	struct elf_file *separate; /* NULL if the module itself has the DWARF */
	struct elf_file *image;	   /* NULL if libdw reads the file as it is */
	Dwarf *dwarf;
};

struct dwarf_files {
	struct opened own, shared;
	char *path, *root, *directory;
	struct dwarf_package *package;
};

static void close_dwarf(struct opened *opened)
{
	dwarf_end(opened->dwarf);
	elf_file_close(opened->image);
	opened->dwarf = NULL;
	opened->image = NULL;
}

static void open_dwarf(struct opened *opened, const struct elf_file *file, bool wants_copy)
{
	if (wants_copy || dwarf_file_is_compressed(file, "")) {
		struct dwarf_image image = { 0 };

		dwarf_image_add_file(&image, file, "");

		const struct buffer bytes = dwarf_image_finish(&image);

		if (elf_file_open_memory(bytes.data, bytes.size, &opened->image) < 0)
			return;
	}
	opened->dwarf = dwarf_begin_elf(elf_file_handle(opened->image ? opened->image : file),
					DWARF_C_READ, NULL);
}

static bool has_skeletons(Dwarf *dwarf)
{
	uint8_t type;

	for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, &type, NULL, NULL) == 0;)
		if (type == DW_UT_skeleton)
			return true;
	return false;
}

/* Looks for `name` beside the module, and in the user's directory. */
static struct elf_file *open_nearby(const struct dwarf_files *files, const char *name)
{
	struct elf_file *found = debug_file_open_near(files->root, files->path, name, "");

	if (!found && strchr(name, '/'))
		found = debug_file_open_near(files->root, files->path, path_base(name), "");
	return found || !files->directory
		       ? found
		       : debug_file_open(string_format("%s/%s", files->directory, path_base(name)),
					 "");
}

struct dwarf_files *dwarf_files_open(const struct elf_file *file, const char *path,
				     const char *root, const char *directory)
{
	struct dwarf_files *files = memory_zeroed(1, sizeof(*files));
	struct opened *own = &files->own;

	files->path = string_copy(path);
	files->root = string_copy(root);
	files->directory = directory ? string_copy(directory) : NULL;
	own->separate = debug_file_find_dwarf(file, path, root, directory);
	file = own->separate ? own->separate : file;
	/* libdw follows references to such a file into the wrong one, and so gives wrong types. */
	if (dwarf_section_exists(file, ".debug_sup"))
		notice("cannot use the debug information of %s, which has a supplementary file (as "
		       "from dwz --dwarf-5)",
		       path);
	else if (dwarf_section_exists(file, ".debug_info"))
		open_dwarf(own, file, false);
	if (own->dwarf && has_skeletons(own->dwarf)) {
		SCOPED char *name = string_format("%s.dwp", path_base(path));

		files->package = dwarf_package_open(open_nearby(files, name));
		/* link_split_unit() writes to it. */
		if (!own->image) {
			close_dwarf(own);
			open_dwarf(own, file, true);
		}
	}
	if (!own->dwarf) {
		dwarf_files_close(files);
		return NULL;
	}
	files->shared.separate = debug_file_find_shared(file, root, directory);
	if (files->shared.separate)
		open_dwarf(&files->shared, files->shared.separate, false);
	if (files->shared.dwarf)
		dwarf_setalt(own->dwarf, files->shared.dwarf);
	return files;
}

void dwarf_files_close(struct dwarf_files *files)
{
	if (!files)
		return;
	close_dwarf(&files->own);
	close_dwarf(&files->shared);
	elf_file_close(files->own.separate);
	elf_file_close(files->shared.separate);
	dwarf_package_close(files->package);
	free(files->path);
	free(files->root);
	free(files->directory);
	free(files);
}

Dwarf *dwarf_files_handle(const struct dwarf_files *files)
{
	return files->own.dwarf;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static struct elf_file *open_dwo(const struct dwarf_files *files, Dwarf_Die *skeleton,
				 const char *name)
{
	const char *built_in = text_of(skeleton, DW_AT_comp_dir);
	SCOPED char *there = string_format("%s/", built_in ? built_in : "");
	struct elf_file *found = debug_file_open_near(files->root, there, name, "");

	return found ? found : open_nearby(files, name);
}

/* Returns the descriptor of a file in memory, or -1. It empties the image. */
static int store_image(struct dwarf_image *image)
{
	SCOPED struct buffer bytes = dwarf_image_finish(image);
	int fd = memfd_create("dwo", MFD_CLOEXEC);

	if (fd >= 0 && file_write_all(fd, bytes.data, bytes.size) < 0) {
		file_close(fd);
		fd = -1;
	}
	return fd;
}

/*
 * libdw links a skeleton to its split unit only by opening the path that the skeleton holds, and
 * has no call that takes a file. So for that one call, the path in our copy of the strings is
 * replaced with that of a descriptor. libdw checks the unit's id, and remembers the outcome.
 */
static void link_split_unit(struct dwarf_files *files, Dwarf_Die *skeleton, const char *name,
			    int fd)
{
	const struct cursor strings = elf_file_section(files->own.image, ".debug_str", NULL);
	char saved[DWARF_IMAGE_SLACK_BYTES], *place = (char *)name;
	Dwarf_Die split;

	if ((uintptr_t)name - (uintptr_t)strings.at >= cursor_left(&strings))
		return;
	memcpy(saved, place, sizeof(saved));
	snprintf(place, sizeof(saved), "/proc/self/fd/%d", fd);
	dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
	memcpy(place, saved, sizeof(saved));
}

static void find_split_unit(struct dwarf_files *files, Dwarf_Die *skeleton, uint64_t id)
{
	const char *name = text_of(skeleton, DW_AT_dwo_name);
	struct dwarf_image image = { 0 };
	struct elf_file *dwo = NULL;

	name = name ? name : text_of(skeleton, DW_AT_GNU_dwo_name);
	if (!name)
		return;
	if (!files->package || !dwarf_package_extract(files->package, id, &image))
		dwo = open_dwo(files, skeleton, name);
	if (dwo && dwarf_file_is_compressed(dwo, ".dwo"))
		dwarf_image_add_file(&image, dwo, ".dwo");

	const int stored = image.bytes.size ? store_image(&image) : -1;

	link_split_unit(files, skeleton, name,
			stored < 0 && dwo ? elf_file_descriptor(dwo) : stored);
	file_close(stored);
	elf_file_close(dwo);
}

Dwarf_Die dwarf_files_whole_unit(struct dwarf_files *files, Dwarf_Die *unit)
{
	Dwarf_Die split = { 0 };
	uint64_t id;
	uint8_t type;

	if (dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, &id, NULL, NULL) != 0 ||
	    type != DW_UT_skeleton || !files->own.image)
		return *unit;
	find_split_unit(files, unit, id);
	dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
	return split.addr ? split : *unit;
}
