/* "SYSTEM:NAME/FILTER/ATTRIBUTE/.../", as it was typed. docs/selectors.md has the grammar. */
#pragma once

#include "kernel/cpus.h"
#include "select/expression.h"

enum selector_kind {
	SELECT_EVENT,
	SELECT_SYSCALL,
	SELECT_PROBE,
	SELECT_PROFILE,
	SELECT_REQUEST,
	SELECT_SPAN,
	SELECT_CALL,
	SELECT_ENTRY,
	SELECT_EXIT
};

enum attribute {
	ATTRIBUTE_FILTER,
	ATTRIBUTE_KEY,
	ATTRIBUTE_COMM,
	ATTRIBUTE_PTR,
	ATTRIBUTE_SIZE,
	ATTRIBUTE_NUM,
	ATTRIBUTE_ROLE,
	ATTRIBUTE_EXEC,
	ATTRIBUTE_PRINTKEY,
	ATTRIBUTE_COUNT
};

enum {
	SELECTOR_ARGUMENT_LIMIT = 12
};

/* What the samples of a profile say. */
enum sample_detail {
	SAMPLES_FOR_SUMS,
	SAMPLES_SINGLE, /* each is read by itself; see source/sampler/singles.h */
	SAMPLES_WITH_REGISTERS
};

struct summed {
	struct typed_text source;
	bool sorts;
};

struct selector {
	enum selector_kind kind;
	const char *typed;	/* the whole list that it is in */
	char *pattern;		/* a glob, with no quotes */
	char *alias, *command;	/* each may be NULL; the second has the options of a profile */
	char *push, *pull, *vm; /* each may be NULL */
	struct typed_text of[ATTRIBUTE_COUNT];
	ARRAY(struct summed) sums;
	struct cpus *cpus;	   /* or NULL */
	uint64_t max_stack, limit; /* or 0 */
	uint32_t stage;
	/* The values of a function that it names: bit 0 is the return value, and bit N argN. */
	uint32_t values, strings;
	bool is_untraced, is_trigger;
	/* Only a profiler's own selectors have the rest. */
	bool is_optional; /* a recording need not have its events */
	bool takes_cut;	  /* also events with flags, such as a wait that was under way */
	enum sample_detail sample_detail;
};

struct selector_list {
	ARRAY(struct selector) items;
	uint32_t stages;
};

/* Adds a stage. The text must last. Errors name the option. */
int selector_list_add(struct selector_list *list, const char *option, const char *text,
		      struct error *error);
bool selectors_need_frames(const struct selector_list *selectors);
void selector_list_free(struct selector_list *list);
/* Adds a condition to its filter. */
void selector_restrict(struct selector *selector, const char *condition);
/* Gives it an attribute, unless it has its own. */
void selector_default(struct selector *selector, enum attribute attribute, const char *text);
/* Notes the values of a function that an expression names. */
void selector_note_values(struct selector *selector, const char *expression);
/* Whether a list of events has anything that only a selector can say. */
bool selector_is_meant(const char *text);
/* Whether it is for this machine's events of this name and class. */
bool selector_matches(const struct selector *selector, const char *name, uint32_t class);
/* The same, for pulled events too. */
bool selector_matches_schema(const struct selector *selector, const struct schema *schema);
/* Refuses push= and pull=, for a command that stores events. */
int selector_list_check_local(const struct selector_list *list, struct error *error);

/* What follows "func:" and the like. */
static inline const char *selector_name(const struct selector *selector)
{
	const char *colon = strchr(selector->pattern, ':');

	return colon ? colon + 1 : selector->pattern;
}

static inline bool attribute_is_numeric(enum attribute attribute)
{
	return attribute != ATTRIBUTE_KEY && attribute != ATTRIBUTE_COMM &&
	       attribute != ATTRIBUTE_EXEC && attribute != ATTRIBUTE_PRINTKEY;
}

static inline bool selector_needs_frames(const struct selector *selector)
{
	return selector->kind >= SELECT_SPAN && !selector->pull;
}
