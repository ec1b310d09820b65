/* Which functions the user wants patched (-P, -U, -Z and --force), and which calls kept. */
#pragma once

#include <signal.h>

#include "select/function_rules.h"
#include "select/step_filter.h"
#include "source/calls/plan/plan.h"
#include "symbol/demangle.h"

struct patch_rule {
	struct name_pattern pattern;
	char *module; /* the start of its name, or a glob; NULL for the executable */
	char *typed;
	bool is_patch, has_matched;
	bool is_implied; /* the user has not typed it */
};

struct probe_rule {
	struct name_pattern provider, name;
	char *typed;
	bool has_matched;
};

/* One that a selector needs, in any module. */
struct named_function {
	struct name_pattern pattern;
	bool has_matched;
};

/* One of -W var:NAME. */
struct watched_variable {
	char *name;
	const char *fault; /* why the latest one of that name cannot be watched; or NULL */
	bool has_matched;
};

struct heap;

struct choice {
	ARRAY(struct patch_rule) rules; /* a later rule overrides an earlier one */
	ARRAY(struct probe_rule) probes;
	ARRAY(struct named_function) named;
	ARRAY(struct watched_variable) variables;
	struct map told_members; /* by their text, those that were said to be out of reach */
	struct heap *heap;	 /* if set, only allocators are patched, and it takes their calls */
	const char *go_function; /* that `why` is asked about, so it alone is patched; or NULL */
	const char *log_filter;	 /* of the spans; or NULL for all */
	uint32_t smallest_bytes;
	struct function_rules filters; /* with `steps`, which of the calls are kept */
	struct step_rules steps;
	uint32_t signal_rules[NSIG]; /* what each signal of --signal does */
	enum name_style style;	     /* in which filters name functions */
	bool is_glob, is_forced, skips_imports, skips_all, nests_imports;
	bool wants_all_values, wants_source, estimates_returns, watches_cpu;
	bool takes_only_named, wants_languages;
	bool awaits_changes;	  /* of the filters, so what they hide now is patched too */
	bool spares_interpreters; /* their own functions are traced only if a rule is for them */
	bool has_events;	  /* from the kernel, which are placed among the calls */
};

/* Takes "PATTERN[@MODULE]", or several with semicolons between them. */
int choice_add_rule(struct choice *choice, const char *text, bool is_patch, struct error *error);

/* Puts a rule for all of a language's functions before the others. */
void choice_imply_language(struct choice *choice, const struct language *language);

/* Takes "PROVIDER:NAME", or just a provider. */
int choice_add_probe(struct choice *choice, const char *text, struct error *error);
/* Takes "cpu" or "var:NAME". */
int choice_add_watch(struct choice *choice, const char *text, struct error *error);
bool choice_wants_probe(void *choice, const char *provider, const char *name);
bool choice_wants_values(const struct choice *choice);
/* Whether a filter, a trigger or a selector names any. */
bool choice_names_functions(const struct choice *choice);
/* Whether a function with these marks can change what is recorded. */
bool choice_needs_patch(const struct choice *choice, const struct marks *marks);
/* Whether a -P names this library. */
bool choice_wants_module(const struct choice *choice, const char *path, const char *soname);
/* Whether the choice takes any function of such a library. A selector may have been meant for
 * another. */
bool choice_reaches_module(struct choice *choice, const char *path, const struct elf_file *file);
/* Whether functions of any library may be chosen. */
bool choice_wants_libraries(const struct choice *choice);
/* Where the user has named it by an alias, that becomes the function's name. */
bool choice_wants_function(struct choice *choice, const struct plan *plan, bool is_executable,
			   struct planned_function *function);
/* Whether a -P or a selector has the language's prefix. */
bool choice_wants_language(const struct choice *choice, const struct language *language);
bool choice_wants_language_function(struct choice *choice, const struct function *function);
/* Whether a -P or a selector without such a prefix may be for this module. */
bool choice_has_rule_for(const struct choice *choice, const char *path, const char *soname,
			 bool is_executable);
/* Go is left alone unless the user has asked for some functions. */
bool choice_wants_go(const struct choice *choice);
/* Whether a selector names this function. */
bool choice_names(struct choice *choice, const struct function *function, const char *path);
bool choice_wants_import(struct choice *choice, const char *name);
bool patch_rule_is_for(const struct patch_rule *rule, const struct plan *plan, bool is_executable);
void choice_free(struct choice *choice);
