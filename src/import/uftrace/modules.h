/* What a uftrace.data knows about each module: its symbols, from NAME.sym and NAME.dbg. */
#pragma once

#include "import/uftrace/values.h"

struct uftrace_symbol {
	uint64_t address;
	char type;
	const char *name;
	uint64_t size;			    /* or 0 if the file does not give it */
	const char *declared[2], *location; /* from the .dbg; or NULL */
	/* Once it has been called. */
	uint32_t id;
	bool forks;
	struct signature signature;
};

struct uftrace_module {
	char *path;
	struct buffer symbol_text, debug_text;
	ARRAY(struct uftrace_symbol) symbols; /* each reaches to the next */
	uint32_t id;			      /* in the store; 0 until a function of it is called */
	bool is_cut;
};

/* Which file a module was. */
struct uftrace_origin {
	const char *path, *build_id; /* the second may be empty */
	bool shares_base_name;	     /* with another file of the recording */
};

/* It has no symbols if those in the directory are another file's. */
struct uftrace_module *uftrace_module_read(const char *directory,
					   const struct uftrace_origin *origin,
					   struct uftrace_values *values);
/* The symbol that holds an address, or NULL. */
struct uftrace_symbol *uftrace_module_find(const struct uftrace_module *module, uint64_t address);
bool uftrace_module_defines(const struct uftrace_module *module, const char *name);
void uftrace_module_destroy(void *module);
