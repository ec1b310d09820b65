/* What a language of scripts provides. The callbacks and their contexts are uftrace's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

#define SCRIPT_VERSION "weft " WEFT_VERSION

enum script_callback {
	SCRIPT_BEGIN,
	SCRIPT_ENTRY,
	SCRIPT_EXIT,
	SCRIPT_EVENT,
	SCRIPT_END,
	SCRIPT_CALLBACKS
};

#define SCRIPT_CALLBACK_NAMES                                                                      \
	{                                                                                          \
		"uftrace_begin", "uftrace_entry", "uftrace_exit", "uftrace_event", "uftrace_end"   \
	}

/* The result of a function below when the script has asked to exit. */
enum {
	SCRIPT_HAS_EXITED = 1
};

struct script_value {
	enum {
		SCRIPT_INTEGER,
		SCRIPT_WORD, /* 64 bits, which uftrace gives Python unsigned and Lua signed */
		SCRIPT_REAL,
		SCRIPT_TEXT
	} type;
	int64_t integer;
	double real;
	const char *text; /* any bytes */
	size_t text_size;
};

struct script_step {
	enum script_callback callback;
	uint32_t tid, depth;
	uint64_t time_ns, duration_ns, address;
	const char *name;
	/* An entry's arguments, an exit's result, or the one text of an event's fields. */
	const struct script_value *values;
	size_t value_count;
};

struct script {
	const char *path;
	struct buffer text;
	const struct interpreter *interpreter;
	void *state; /* the interpreter's */
	/* Loading fills in these two. */
	bool has_callback[SCRIPT_CALLBACKS];
	ARRAY(char *) patterns; /* of UFTRACE_FUNCS */
	int exit_status;	/* if it has asked to exit */
};

struct interpreter {
	const char *extension;
	/* Starts the interpreter and compiles the script, but runs none of it. */
	int (*open)(struct script *script, struct error *error);
	/* Runs its top level. */
	int (*load)(struct script *script, struct error *error);
	/* The next three are called only if the script has that callback. */
	int (*begin)(struct script *script, bool is_recording, char *const *command,
		     struct error *error);
	int (*step)(struct script *script, const struct script_step *step, struct error *error);
	int (*end)(struct script *script, struct error *error);
	/* Also after a failure to open. Returns false if the script's output was not all written.
	 */
	bool (*close)(struct script *script);
};

extern const struct interpreter python_interpreter, lua_interpreter;
