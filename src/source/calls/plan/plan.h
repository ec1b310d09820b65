/*
 * Everything that could be patched in one ELF file, worked out once and applied to each process
 * that maps it. A plan keeps no reference to the file. Its addresses are the file's own.
 *
 * A site is a place where a stub can call the runtime. A window is the code that is changed to
 * reach that stub. Any set of windows may be patched, since each leaves the program's state as it
 * was.
 */
#pragma once

#include "arch/machine.h"
#include "base/map.h"
#include "language/go/layout.h"
#include "language/language.h"
#include "runtime/abi.h"
#include "symbol/elf_file.h"

enum window_kind {
	WINDOW_MOVED, /* its instructions move to the stub, and a jump takes their place */
	/* These hold one instruction, of which only the last four bytes change. */
	WINDOW_JUMP,
	WINDOW_CALL,
	WINDOW_LOAD, /* of an import that is then called through the register */
};

struct window {
	uint64_t address;
	/* Where there is room only for a short jump: what holds the long one; or 0. It is padding,
	 * or the spare bytes of another window. */
	uint64_t island;
	uint32_t first_site;
	uint8_t site_count;
	uint8_t kind;	 /* an enum window_kind */
	uint8_t size;	 /* of the instructions, which padding may follow */
	bool is_exposed; /* it changes a function's first instruction, where a uprobe may come and
			    go */
	bool is_host;	 /* of another's island */
	uint8_t original[WINDOW_LIMIT_BYTES];
};

static inline size_t window_jump_size(const struct window *window)
{
	return window->island ? SHORT_JUMP_BYTES : JUMP_BYTES;
}

/* Sites at one address act in this order. The comments say what the subject is. */
enum site_kind {
	SITE_AFTER_FUNCTION, /* the function that was called */
	SITE_AFTER_IMPORT,   /* the import */
	SITE_AFTER_POINTER,
	SITE_LANDING,  /* where an exception arrives, or where a goroutine ends */
	SITE_HOOK,     /* an enum rt_hook */
	SITE_ENTRY,    /* the function */
	SITE_LANGUAGE, /* an enum rt_language_hook */
	SITE_PROBE,    /* the SDT probe */
	SITE_JUMP,     /* the function, which leaves for code that may not be traced */
	SITE_IMPORT,   /* the import */
	SITE_EXIT,     /* the function */
	SITE_HANDOVER, /* the function, which jumps to another. Only a budget uses it, as an exit.
			*/
	SITE_SYSCALL,  /* the only kind that follows its instruction, which is the window's last */
};

struct site {
	uint64_t address;
	uint32_t subject;
	uint8_t kind; /* an enum site_kind */
	int8_t depth; /* the slot lies this many words above the stack pointer, if calls push */
	bool spares_red_zone;
	bool is_shared : 1; /* after a call: other paths lead here too */
	bool is_go : 1;
	bool is_last : 1; /* an exit just before the `ret` of a whole function */
	union {
		uint32_t import;    /* of a jump: one more than the import that it leads to; or 0 */
		uint32_t successor; /* of a handover: the function that it jumps to */
		int32_t slid_bytes; /* after a call: from its return address */
	};
};

/* Where a call or a jump out of a function leads. */
enum route_kind {
	ROUTE_FUNCTION,
	ROUTE_IMPORT,
	ROUTE_POINTER
};

/* A return address with no site after it. */
struct bare_return {
	uint64_t address;
	/* One more than the function that holds it, whose next call or return is near; or 0 if the
	 * call never returns. */
	uint32_t holder;
};

/* The callee's return ends the function too. */
struct tail_jump {
	uint32_t from, to;
	enum route_kind kind : 8;
	bool has_handover;
};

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
	TRAIT_JUMPS = 64, /* it may make a tail call */
	TRAIT_LOOPS =
		128, /* it may jump back to its own entry, or it is a thunk that jumps there */
};

struct planned_function {
	uint64_t address, size;
	char *name, *aliases; /* as in struct function, but each may be NULL */
	const char *refusal;  /* why it cannot be patched, or NULL */
	enum mark mark;
	uint8_t traits;
	bool is_go;
	bool is_fragment;     /* a part of another function, or code that is never called */
	bool is_taken;	      /* a pointer, or another module, may lead to it */
	bool has_hidden_exit; /* one with no site, or a jump to another module or by a pointer */
	bool is_leaf;	      /* neither it nor one that it jumps to makes a call */
	bool may_end_unseen;  /* it has, or jumps to a function that has */
};

struct planned_import {
	char *name;
	uint64_t slot;
	uint64_t definition; /* as in struct elf_import */
	enum mark mark;	     /* MARK_CALL if calling it marks the caller */
	uint8_t traits;
	bool is_removable, is_hidden, is_called, never_returns, reads_memory;
	bool is_taken;	    /* it may be called through a pointer */
	bool serves_others; /* its PLT entry is the function's address for every module */
};

/* One unit that makes a call harmless, or turns a jump or a function into a return. */
struct edit {
	uint64_t address;
	code_unit original, edited;
};

struct planned_probe {
	char *name;
	uint64_t address, semaphore;
	bool is_placed; /* it has a site */
};

struct plan {
	char *path, *soname, *build_id;
	struct elf_range loaded, code;
	uint64_t code_offset;	  /* in the file, of code.start */
	const char *refusal;	  /* why no call can be traced, or NULL */
	struct elf_range libweft; /* its code */
	uint64_t span_link;	  /* or 0 */
	bool has_language_sites;  /* all that the request has hooks for */
	bool has_go, has_marks, is_static_executable, is_libc;
	bool has_scalable_vectors;
	bool traces_itself;		 /* as in struct plan_glance */
	bool starts_threads;		 /* it is C++'s library, which calls a thread's function */
	uint64_t loader_state, restorer; /* see struct rt_state */
	ARRAY(struct planned_function) functions; /* by address; empty unless they were asked for */
	ARRAY(struct planned_import) imports;	  /* by slot */
	ARRAY(struct window) windows;		  /* by address */
	ARRAY(struct site) sites;		  /* by address and kind */
	ARRAY(struct tail_jump) tail_jumps;
	ARRAY(struct bare_return) bare_returns;
	ARRAY(struct edit) edits;
	ARRAY(struct edit) profiling_switches;
	ARRAY(struct planned_probe) probes;
	ARRAY(char *) reasons; /* the texts of the refusals, in a plan from the cache */
};

/* What a file's symbols tell, with no look at its code. */
struct plan_glance {
	bool is_made_for_tracing; /* by the compiler, or with spans */
	bool traces_itself;	  /* a leak checker does at the end, which fails if weft holds it */
};

struct plan_request {
	const char *path;
	const char *root;	      /* of the process, for debug files */
	const char *symbol_directory; /* or NULL */
	bool (*wants_probe)(void *context, const char *provider, const char *name); /* or NULL */
	void *context;
	bool is_executable;
	bool wants_functions;		    /* even if the compiler marked none */
	bool skips_functions;		    /* even of an executable */
	const struct language_hooks *hooks; /* or NULL */
	bool takes_go;
	bool starts_profiling; /* the program has -pg's start file, which each library's .init calls
				*/
	bool takes_values;     /* so a site must find the arguments or the result in place */
	bool takes_stacks;     /* so an entry must find its caller's registers too */
};

void plan_drop_functions(struct plan *plan);
void plan_destroy(struct plan *plan);

uint64_t plan_name_key(const char *name);

/* The function that holds an address, or NULL. */
struct planned_function *plan_function_at(const struct plan *plan, uint64_t address);

/* The window that holds an address, or NULL. */
const struct window *plan_window_at(const struct plan *plan, uint64_t address);

/* The sections that list the entries at which the compiler left room, up to a NULL. */
extern const char *const plan_nop_mark_sections[];
struct plan_glance plan_glance_at(const struct elf_file *file);
bool plan_is_libweft_import(const char *name);
bool plan_links_libweft(const char *path);
#define PLAN_SPARES_GO "by default Go has stacks and waits, and -P adds an executable's calls"

/* Returns NULL unless it is a Go whose calls can be traced. */
const struct go_layout *plan_go_layout(const struct language_runtime *runtime);
/* Why a program made of this file cannot have weft's runtime in it, or NULL. */
const char *plan_refuses_runtime(const struct elf_file *file, bool takes_go);
