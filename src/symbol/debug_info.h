/* A module's functions as DWARF describes them. */
#pragma once

#include "symbol/elf_file.h"
#include "symbol/parameters.h"

struct debug_info;

/* A place in the source. The file is as debug_info_location() gives it; NULL if not known. */
struct source_line {
	const char *file;
	uint32_t line;
};

/* Its texts last as long as the debug_info. */
struct source_frame {
	const char *inlined_name; /* NULL for the outermost */
	struct source_line declared;
	struct source_line running; /* in all but the innermost, the call of the next */
};

/*
 * Also looks for a separate file, as debug_file_find() does, and in `directory` if given. Returns
 * NULL if there is no DWARF. The file must stay open.
 */
struct debug_info *debug_info_open(const struct elf_file *file, const char *path, const char *root,
				   const char *directory);
void debug_info_close(struct debug_info *info);

/* Visits the DIE of each compile unit. For a split unit, that is the DIE in its .dwo or .dwp. */
void debug_info_each_unit(struct debug_info *info, void (*visit)(void *context, Dwarf_Die *unit),
			  void *context);

/* The file, relative to where it was compiled if it lies there, or NULL. `info` may be NULL. */
const char *debug_info_location(struct debug_info *info, uint64_t address, uint32_t *line);
/* Fills in an empty signature for the function that starts at an address, if it is described. */
bool debug_info_signature(struct debug_info *info, uint64_t address, const char *symbol,
			  struct type_names *names, struct signature *signature);
/* As parameters_find(). Also false if the function is not described. `info` may be NULL. */
bool debug_info_parameter(struct debug_info *info, uint64_t address, const char *symbol,
			  struct type_names *names, unsigned number, struct found_parameter *found);
/* As value_type_spec(). */
struct value_spec debug_info_type_spec(struct debug_info *info, Dwarf_Die *type,
				       struct type_names *names);
/*
 * What runs at an address: the function that holds it, then each that is inlined there, outermost
 * first. Returns how many frames it filled in, which is at least 1. `info` may be NULL.
 */
size_t debug_info_frames(struct debug_info *info, uint64_t address, struct source_frame *frames,
			 size_t limit);
void type_names_free(struct type_names *names);
