/*
 * What weft must know of a language whose frames are not the machine's: how to recognise its
 * runtime, and how to name the code that its walker finds. The walker is a BPF routine, since such
 * frames change as soon as the thread runs on. See bpf/walks.h.
 */
#pragma once

#include <sys/types.h>

#include "language/reader.h"
#include "language/table.h"
#include "runtime/abi.h"
#include "symbol/elf_file.h"

/* What an executable or a library has been found to be. */
struct language_runtime {
	const struct language *language;	/* or NULL, if it holds no runtime */
	char version[16];			/* or empty */
	bool is_known;				/* in that version; otherwise the rest is not set */
	bool is_alone;				/* the file holds no other program beside it */
	struct elf_range evaluator;		/* the function that runs the language's code */
	uint64_t probed[LANGUAGE_PROBE_COUNT];	/* the functions for bpf/goroutines.h; or zeroes */
	uint64_t layout[LANGUAGE_LAYOUT_WORDS]; /* for its walker */
};

struct language_wait {
	const char *function, *waker_name;
	bool is_in_runtime;  /* which has blocked it, and not for a lock of the program's */
	bool saw_collection; /* just before its end */
};

struct language_hook {
	uint64_t address;
	enum rt_language_hook kind;
};

/* What it takes to trace the calls that one file runs. Its addresses are the file's own. */
struct language_hooks {
	ARRAY(struct language_hook) places;
	struct rt_language state;
};

struct language {
	const char *name, *versions;
	/* It has the machine's own code, and of the rest only `recognise`. Its walker's keys are
	 * return addresses. */
	bool is_compiled;
	const char *prefix;    /* of its functions' names, if their calls can be traced; or NULL */
	const char *program;   /* a part of its interpreter's file name */
	const char *library;   /* the start of its library's, if that has no such part */
	const char *lock_name; /* of the locks that its walker knows */
	bool has_one_lock;     /* which all its threads take turns with */
	bool (*recognise)(const struct elf_file *file, const char *path,
			  struct language_runtime *runtime);
	/* Whether a symbol is the runtime's, in a file that has more. */
	bool (*owns_symbol)(const char *symbol);
	/* Takes what the walker has copied from a process. Returns false if that makes no sense. */
	bool (*read_code)(struct cursor description, pid_t pid, struct language_code *code);
	/* Returns 0 if the position has no line. */
	uint32_t (*line_at)(const struct language_code *code, uint32_t position);
	/*
	 * A language with a JIT has this in the place of those two. Its walker describes a place in
	 * the code, and the frames that run there are read from the process, innermost first.
	 */
	bool (*read_place)(struct cursor description, struct language_reader *reader);
	/* Completes the layout. Returns -EAGAIN until the runtime has started. It may be NULL. */
	int (*read_runtime)(struct language_reader *reader, uint64_t bias,
			    struct language_runtime *runtime);
	/* Returns its kind, as in event/wait_cause.h; or NULL if it was no pause. It may be NULL.
	 */
	const char *(*pause_of)(const struct language_wait *wait);
	/* Returns why its calls cannot be traced, or NULL. A language with no calls has none. */
	const char *(*find_hooks)(const struct elf_file *file,
				  const struct language_runtime *runtime,
				  struct language_hooks *hooks);
};

extern const struct language *const languages[LANGUAGE_COUNT];

/* The first knows only the languages that are not compiled. */
struct language_runtime language_recognise(const struct elf_file *file, const char *path);
struct language_runtime language_recognise_any(const struct elf_file *file, const char *path);
/* Whether it is worth opening a file to recognise it. */
bool language_may_be_in(const char *path);
/* The language whose prefix a name or a pattern has, or NULL. "py::x" is a name of C++. */
const struct language *language_of_name(const char *text);
/* Of an executable's name, or of the interpreter in a script's first line; or NULL. */
const struct language *language_of_program(const char *path, bool *is_script);
/* The one whose interpreter's name is a part of the text, or NULL. */
const struct language *language_named_in(const char *text);
/* A quick look, which may also find a symbol that the file imports. */
bool language_is_exported(const struct elf_file *file, const char *symbol);
bool language_owns_symbol(const char *symbol);
size_t language_number(const struct language *language);
