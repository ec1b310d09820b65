/*
 * What weft must know of a language whose frames are not the machine's: how to recognise its
 * runtime, and how to name the code that its walker finds. The walker is a BPF routine, since such
 * frames change as soon as the thread runs on. See bpf/walks.h.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "event/catalog.h"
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

/* A function of the language, as one run of it was found. */
struct language_code {
	char *name, *file; /* the name has the language's prefix */
	uint32_t line;
	uint32_t flags; /* enum function_flags */
	bool is_hidden; /* the runtime has made it for itself */
	uint8_t format; /* of the next */
	struct buffer lines;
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
	/* A language with no prefix has the machine's own code, and of the rest only `recognise`.
	 * Its walker's keys are return addresses. */
	const char *prefix;    /* of its functions' names */
	const char *program;   /* a part of its interpreter's file name */
	const char *lock_name; /* of the lock that its threads take turns with */
	bool (*recognise)(const struct elf_file *file, const char *path,
			  struct language_runtime *runtime);
	/* Whether a symbol is the runtime's, in a file that has more. */
	bool (*owns_symbol)(const char *symbol);
	/* Takes what the walker has copied from a process. Returns false if that makes no sense. */
	bool (*read_code)(struct cursor description, pid_t pid, struct language_code *code);
	/* Returns 0 if the position has no line. */
	uint32_t (*line_at)(const struct language_code *code, uint32_t position);
	/* Returns why its calls cannot be traced, or NULL. A language with no calls has none. */
	const char *(*find_hooks)(const struct elf_file *file,
				  const struct language_runtime *runtime,
				  struct language_hooks *hooks);
};

extern const struct language *const languages[LANGUAGE_COUNT];

/* The first knows only the languages that have a prefix. */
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
bool language_owns_symbol(const char *symbol);
size_t language_number(const struct language *language);
/* As a recording has it, but for its module. */
struct function language_code_function(const struct language_code *code);
/* The same for each run of one function. */
uint64_t language_code_hash(const struct language_code *code);
void language_code_free(struct language_code *code);
