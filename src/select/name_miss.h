/* Works out why a pattern found no call, by looking in the modules' files. */
#pragma once

#include "select/function_names.h"
#include "symbol/module_symbols.h"

struct name_miss {
	const struct name_pattern *pattern;
	struct nearest nearest;
	/* The first module that has such a function, and that has it inlined; or NULL. */
	char *holder, *inliner;
	bool is_out_of_scope; /* the holder is not among the modules that the pattern is for */
	bool is_untraceable;  /* for the caller to set: any function that can be would have matched
			       */
	bool may_be_in_vdso;
	size_t searches;
};

struct name_miss name_miss_begin(const struct name_pattern *pattern);
void name_miss_offer(struct name_miss *miss, const struct function *function);
/* Does nothing if the file is gone, or is another build. Search the likeliest first. */
void name_miss_search(struct name_miss *miss, struct module_place place, const char *build_id,
		      bool is_in_scope);
/* A clause to put in brackets after the notice. It frees the rest. Free the result. */
char *name_miss_finish(struct name_miss *miss);
/* In its place, for a pattern that has matched: a notice if the function also runs elsewhere. */
void name_miss_tell_unseen(struct name_miss *miss);

/* All of that, for a recording. */
char *name_miss_explain(const struct catalog *catalog, const struct name_pattern *pattern);
char *name_miss_explain_name(const struct catalog *catalog, const char *name);
