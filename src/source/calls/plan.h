/*
 * Everything that could be patched in one ELF file, worked out once and applied to each process
 * that maps it. A plan keeps no reference to the file. Its addresses are the file's own.
 */
#pragma once

#include "base/map.h"
#include "runtime/abi.h"
#include "symbol/elf_file.h"

enum {
	JUMP_BYTES = 5,
	SHORT_JUMP_BYTES = 2,
	WINDOW_LIMIT_BYTES = 22
};

/* Instructions that move to a stub, so that a jump to it can take their place. */
struct window {
	uint64_t address;
	uint64_t island; /* padding that holds the jump, when there is room only for a short one; or
			    0 */
	uint32_t reads;	 /* a bit for each offset where an instruction loads the return address */
	bool holds_probe;
	uint8_t size; /* of the instructions, which padding may follow */
	uint8_t original[WINDOW_LIMIT_BYTES];
};

static inline size_t window_jump_size(const struct window *window)
{
	return window->island ? SHORT_JUMP_BYTES : JUMP_BYTES;
}

/* What the compiler did to ask for a function to be traced. */
enum mark {
	MARK_NONE,
	MARK_NOPS, /* left room at its entry */
	MARK_CALL, /* made it call mcount or the like */
};

/* What the recorder must know to nest a function's calls. */
enum traits {
	TRAIT_IMPORT = 1,
	TRAIT_RETURNS_TWICE = 2,
	TRAIT_SWITCHES_STACK = 4,
	TRAIT_HAS_VALUES = 8,
	TRAIT_SPAN = 16,
	TRAIT_SCOPE = 32, /* a span that ends with its block */
};

struct planned_function {
	uint64_t address, size;
	char *name;	     /* or NULL */
	const char *refusal; /* why it cannot be patched, or NULL */
	struct window entry;
	enum mark mark;
	uint8_t traits;
	bool is_fragment; /* a part of another function, or code that is never called */
};

struct planned_import {
	char *name;
	uint64_t slot;
	enum mark mark; /* MARK_CALL if calling it marks the caller */
	uint8_t traits;
	bool is_removable, is_hidden, is_called;
};

enum edit_kind {
	EDIT_REMOVE_CALL,
	EDIT_RETURN,
	EDIT_CALL_IMPORT,
	EDIT_JUMP_IMPORT,
	EDIT_LOAD_IMPORT,
};

/* One instruction that is rewritten where it stands, at the same length. */
struct edit {
	uint64_t address;
	enum edit_kind kind;
	uint32_t import;
	uint8_t size;
	uint8_t original[7];
};

struct planned_hook {
	struct window window;
	enum rt_hook hook;
	bool at_entry; /* otherwise the window only leads to a syscall or a return */
	bool rehooks_at_return;
};

struct planned_probe {
	char *name;
	uint64_t address, semaphore;
	bool is_placed; /* in a window */
};

struct plan {
	char *path, *soname, *build_id;
	struct elf_range loaded, code;
	uint64_t code_offset;	  /* in the file, of code.start */
	const char *refusal;	  /* why no call can be traced, or NULL */
	struct elf_range libweft; /* its code */
	uint64_t span_link;	  /* or 0 */
	bool has_marks, is_static_executable, is_libc;
	uint64_t loader_state, restorer;	  /* see struct rt_state */
	ARRAY(struct planned_function) functions; /* by address; empty unless they were asked for */
	ARRAY(struct window)
	reads; /* patched whatever is traced, for a thunk that a tail call brings or for a probe */
	ARRAY(struct planned_import) imports; /* by slot */
	ARRAY(struct edit) edits;
	ARRAY(struct planned_hook) hooks;
	ARRAY(struct edit) profiling_switches;
	ARRAY(struct planned_probe) probes;
};

struct plan_request {
	const char *path;
	const char *root;	      /* of the process, for debug files */
	const char *symbol_directory; /* or NULL */
	const struct map *imported;   /* by plan_name_key(): the names that traced programs call */
	bool (*wants_probe)(void *context, const char *provider, const char *name); /* or NULL */
	void *context;
	bool is_executable;
	bool wants_functions; /* even if the compiler marked none */
};

struct plan *plan_create(const struct elf_file *file, const struct plan_request *request);
void plan_destroy(struct plan *plan);

uint64_t plan_name_key(const char *name);

/* The function that holds an address, or NULL. */
struct planned_function *plan_function_at(const struct plan *plan, uint64_t address);

bool plan_links_libweft(const char *path);
/* Why a program made of this file cannot have weft's runtime in it, or NULL. */
const char *plan_refuses_runtime(const struct elf_file *file);
