/* Applies the time model to the time that one thread spent on a CPU. */
#pragma once

#include "view/why/explainer.h"
#include "view/why/explanation.h"

struct computing {
	const struct explainer *explainer;
	uint64_t *hooks;    /* by function: those in its self time */
	uint64_t waited_ns; /* for the recorder */
	struct map hosts;   /* by function: the samples in its self time */
	struct map leaves;  /* by that function and an untraced one that ran */
	struct map stacks;  /* by those two's names, and the owner of a language's stack */
	/* The results. */
	ARRAY(struct evidence) found; /* the untraced functions, and weft */
	uint8_t *marks;		      /* by function: enum name_mark */
};

struct computing computing_create(const struct explainer *explainer);
/* Takes a sample, with the functions of the open frames and those of them to show. */
void computing_take(struct computing *computing, const struct batch *batch, const uint32_t *open,
		    size_t depth, struct shown_stack shown);
/* Moves time out of `own_ns`, which is by function, to the results. */
void computing_split(struct computing *computing, uint64_t *own_ns, uint64_t whole_ns);
void computing_free(struct computing *computing);
