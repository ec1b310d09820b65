/* What each site of a module must do, given the functions that are traced. */
#pragma once

#include "source/calls/plan/library.h"

struct action {
	uint32_t word; /* a cell's tag, or an enum rt_hook */
	enum rt_gate gate;
	bool may_be_loose;
	const struct callee_detail *detail; /* of an entry; or NULL */
	bool waits;			    /* it is switched off until the budget needs it */
};

/* Set the first four, and leave the rest zero. */
struct needs {
	const struct library *library;
	const struct known_module *module;
	const bool *blocked; /* by function: it cannot be patched in this process; or NULL */
	bool lacks_language; /* in this process, its language's hooks must stay out */
	/* These hold NEED_CELL and an enum rt_exit_probe. The arrays are by function. */
	uint16_t *at_exits, *after_calls;
	uint16_t after_pointers, after_imports, at_landings;
};

void needs_work_out(struct needs *needs);
/* Returns false if the site has nothing to do. */
bool needs_action(const struct needs *needs, const struct site *site, struct action *action);
void needs_free(struct needs *needs);
