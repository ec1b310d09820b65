/* Selectors, compiled for each kind of event that they match. */
#pragma once

#include "decode/tracepoint.h"
#include "select/selector.h"

/* One selector with one schema. */
struct selected {
	const struct selector *selector;
	const struct schema *schema;
	struct schema shown; /* with its alias */
	uint32_t kind; /* counts from 0; schemas of one name have the same under one selector */
	struct expression *of[ATTRIBUTE_COUNT]; /* each may be NULL */
	ARRAY(struct expression *) sums;
	struct selected *next; /* for the same schema */
};

struct selected_kind {
	const struct selector *selector;
	char *name, *label;
	uint64_t count;
	bool has_failed;
};

/* Set the first four, and leave the rest zero. */
struct selection {
	const struct selector_list *list;
	const struct tracepoints *formats; /* for the names of values; or NULL */
	/* Gives it defaults, and says what it lacks. It may be NULL. */
	int (*complete)(void *context, struct selected *selected, struct error *error);
	void *context;
	struct map by_schema;
	ARRAY(struct selected_kind) kinds;
};

/* What the expression of printkey= sees in place of the event. */
extern const struct schema schema_of_printkey;

/* Those of later stages come first. One that does not compile is left out, with a notice. */
struct selected *selection_for(struct selection *selection, const struct schema *schema);
/* Whether a selector compiles for a schema. */
int selection_check(const struct selection *selection, const struct selector *selector,
		    const struct schema *schema, struct error *error);
void selection_free(struct selection *selection);

/* Compiles an attribute that the selector lacks. It returns an error only for one that the user
 * gave, with an option. */
int selected_default(struct selected *selected, enum attribute attribute, const char *text,
		     const char *option, struct error *error);
/* Applies its filter and its CPUs. */
bool selected_passes(const struct selected *selected, const struct event *event,
		     const struct expression_world *world);
