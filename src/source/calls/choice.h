/* Which functions the user wants patched (-P, -U, -Z and --force), and which calls kept. */
#pragma once

#include "select/step_filter.h"
#include "source/calls/plan.h"

struct patch_rule {
	struct name_pattern pattern;
	char *module; /* the start of its name, or a glob; NULL for the executable */
	char *typed;
	bool is_patch, has_matched;
};

struct choice {
	ARRAY(struct patch_rule) rules; /* a later rule overrides an earlier one */
	uint64_t smallest_bytes;
	struct function_rules filters; /* with `steps`, which of the calls are kept */
	struct step_rules steps;
	bool is_glob, is_forced, skips_imports;
};

/* Takes "PATTERN[@MODULE]", or several with semicolons between them. */
int choice_add_rule(struct choice *choice, const char *text, bool is_patch, struct error *error);

/* Whether a -P names this library. */
bool choice_wants_module(const struct choice *choice, const char *path, const char *soname);
bool choice_wants_function(struct choice *choice, const struct plan *plan, bool is_executable,
			   const struct planned_function *function);

/* The enum function_rule that apply to a function or a library call. */
uint8_t choice_marks(struct choice *choice, const struct plan *plan, const char *name,
		     uint64_t address);

void choice_warn_unmatched(const struct choice *choice);
void choice_free(struct choice *choice);
